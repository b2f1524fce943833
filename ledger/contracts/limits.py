"""Limits on whole inputs, and those that several parsers share. The limit of one key is on that key's struct.

Replay parses frozen inputs again, so no limit may be lowered, here or there.
"""

from typing import NamedTuple


class Bounds(NamedTuple):
    least: int
    most: int


SCHEMA_VERSION = Bounds(1, 1)
LARGEST_NUMBER = 10**15
PATH_LENGTH = 500
CONTEXTS = Bounds(0, 20)
LISTED_UNITS = Bounds(1, 1000)

# Whole files. From CONFIG_BYTES on, only new runs are held to them.
FILE_BYTES = 16 << 20
MOST_JSON_VALUES = 1_200_000  # More than a valid input can have: 1000 units of 1000 fields.
MOST_COLUMNS = 16_384  # As in a spreadsheet.
CONFIG_BYTES = 128 << 10
ISSUE_BYTES = 1 << 20
MOST_ISSUE_LINES = 20_000
BRIEF_BYTES = 32 << 20
MOST_UNITS_LINES = 1_500_000  # A spreadsheet may save a million empty rows.
MOST_PLACEHOLDERS = 100_000
MOST_REPEATS = 32  # Of one placeholder, in a chain's or a review's prompt.

# Tables: people, items, people's answers and units.
WORKBOOK_BYTES = 256 << 20  # Unpacked.
MOST_SHEET_CELLS = 5_000_000  # From A1 to the last cell with a value.
MOST_PEOPLE = 500_000
MOST_ITEMS = 100_000
MOST_RATINGS = 200_000  # Rows of people's answers.
ITEM_TEXT_LENGTH = 2_000_000
ITEMS_BYTES = 64 << 20  # Of all the files of a pattern.

# A Word document or a PDF.
DOCUMENT_LENGTH = 2_000_000
MOST_DOCUMENT_PAGES = 1000
DOCX_BYTES = 32 << 20  # Of its XML, unpacked.

# A study.
MOST_FACTORS = 6
FACTOR_VALUES = Bounds(1, 50)
FACTOR_VALUE_LENGTH = 500
REPEATS = Bounds(1, 50)
MOST_CELLS = 200
STUDY_NAME_LENGTH = 56  # A cell's id adds "-cell200".

# An isolated unit.
MOST_UNIT_GATES = 20
MOST_UNIT_FILES = 10_000
UNIT_FILES_BYTES = 64 << 20
"""Of the files that an isolated unit changes, before and after together. The ledger keeps them."""
MOST_COPIED_FILES = 1_000_000

# A report that is verified or imported: the page itself, and the ledgers that it carries, unpacked.
MOST_PAGE_BYTES = 256 << 20
MOST_PROOF_BYTES = 4 << 30
MOST_PROOF_LEDGERS = 10_000
