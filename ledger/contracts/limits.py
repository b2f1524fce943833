"""How long a text and how many items each input may hold. The parsers and the JSON Schemas both read these.

Replay parses frozen inputs again, so none may be lowered. An answer type's own limits are with it, in `fields`.
"""

from typing import NamedTuple


class Span(NamedTuple):
    least: int
    most: int


SCHEMA_VERSION = Span(1, 1)
LARGEST_NUMBER = 10**15
PATH_LENGTH = 500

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

# A definition.
TITLE_LENGTH = 200
DISCLOSURE_LENGTH = 500
FANOUT_ID_LENGTH = 50
CONTEXTS = Span(0, 20)
MOST_FIELDS = 50
REQUIRED_FIELDS = Span(0, MOST_FIELDS + 1)  # `id` may be named too.
MEASURED_FIELDS = Span(0, MOST_FIELDS)
GROUP_BY = Span(0, 5)
BAND_CUTS = Span(1, 20)
QUOTES = Span(1, 10)
ASK_LENGTH = 1000

# A profile.
SUBJECT_LENGTH = 200
TARGET_LENGTH = 500
DIMENSIONS = Span(1, 10)
DIMENSION_VALUES = Span(1, 50)
VALUE_LENGTH = 100
NOTE_LENGTH = 500
MOST_RANGES = 20
MOST_POOLS = 20
POOL_TEXTS = Span(1, 200)
POOL_TEXT_LENGTH = 500

# Listed units: a jury's, and a fanout's.
LISTED_UNITS = Span(1, 1000)
MOST_CARD_FIELDS = 1000
CARD_TEXT_LENGTH = 2000
SCOPES = Span(1, 20)

# Tables: people, items, people's answers and units.
WORKBOOK_BYTES = 256 << 20  # Unpacked.
MOST_SHEET_CELLS = 5_000_000  # From A1 to the last cell with a value.
MOST_PEOPLE = 500_000
MOST_ITEMS = 100_000
MOST_RATINGS = 200_000  # Rows of people's answers.
ITEM_TEXT_LENGTH = 2_000_000
ITEMS_BYTES = 64 << 20  # Of all the files of a pattern.

# A study.
MOST_FACTORS = 6
FACTOR_VALUES = Span(1, 50)
FACTOR_VALUE_LENGTH = 500
REPEATS = Span(1, 50)
MOST_CELLS = 200
STUDY_NAME_LENGTH = 56  # A cell's id adds "-cell200".

# A chain file.
MOST_AGENTS = 200
MOST_UNIT_GATES = 20
MOST_UNIT_FILES = 10_000
UNIT_FILES_BYTES = 64 << 20
"""Of the files that an isolated unit changes, before and after together. The ledger keeps them."""
MOST_COPIED_FILES = 1_000_000

MOST_CHAINS = 200
STEPS = Span(1, 1000)
RETRIES = Span(0, 20)
MODEL_LENGTH = 200
CHAIN_TEXT_LENGTH = 1 << 20

# A report that is verified or imported: the page itself, and the ledgers that it carries, unpacked.
MOST_PAGE_BYTES = 256 << 20
MOST_PROOF_BYTES = 4 << 30
MOST_PROOF_LEDGERS = 10_000
