"""A table that was read, and method 1 of reading one, by which older ledgers replay. `headed` reads for new runs.

Every cell comes out as text. `columns` reads numbers, yes and no, and ids from it.
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import islice, product
from typing import Any, NamedTuple

from msgspec import Struct

from ledger.contracts import limits
from ledger.contracts.definitions.issue import slug
from ledger.contracts.shape import NAME, Node, Source, source_text
from ledger.text.encoding import encode
from ledger.text.escaping import clipped, nearest

SUFFIXES = (".xlsx", ".xlsm")
DAMAGED = "it is damaged or has a password; save it again, or as CSV"
_FILLED_CELL = rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Za-z]{1,7})(\d{1,10})["'][^<>]*(?<!/)>"""


class Unreadable(ValueError):
    pass


def is_workbook(data: bytes) -> bool:
    return data.startswith(b"PK\x03\x04") and b"xl/workbook.xml" in data


def sheets_as_csv(data: bytes) -> dict[str, str]:
    """The visible sheets by name, with a record for each row from the first. Raises Unreadable."""
    return {name: csv_text(rows) for name, rows in sheet_values(data).items()}


def sheet_values(data: bytes) -> dict[str, list[list[Any]]]:
    """Of the visible sheets, from A1. Raises Unreadable."""
    import zipfile  # Only a workbook pays for these imports.
    import zlib

    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(part.file_size for part in archive.infolist()) > limits.WORKBOOK_BYTES:
                raise Unreadable(f"it unpacks to more than {limits.WORKBOOK_BYTES >> 20} MiB; save the sheet as CSV")
            if sum(_area(archive.read(part)) for part in archive.infolist()) > limits.MOST_SHEET_CELLS:
                raise Unreadable(f"it spans more than {limits.MOST_SHEET_CELLS} cells; save the sheet as CSV")
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        return {
            sheet.name: book.get_sheet_by_name(sheet.name, load_merged_cells=False).to_python(skip_empty_area=False)
            for sheet in book.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
        }
    except (CalamineError, zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, OSError):
        raise Unreadable(DAMAGED) from None


def _area(xml: bytes) -> int:
    """The library holds a sheet as a full grid, so one stray cell far away would take all memory."""
    letters, height = set(), 0
    for cell in re.finditer(_FILLED_CELL, xml):
        letters.add(cell[1].upper())
        height = max(height, int(cell[2]))
    widths = (sum((letter - 64) * 26**place for place, letter in enumerate(column[::-1])) for column in letters)
    return height * max(widths, default=0)


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\r\n").writerows(map(cell_text, row) for row in rows)
    return text.getvalue().replace("\r\n", "\n")


def cell_text(value: object) -> str:
    """Of a cell with no format: Excel keeps 15 digits, and has no integers."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return f"{value:.15g}"
    return str(value).removesuffix(" 00:00:00") if isinstance(value, datetime) else str(value)


_DELIMITERS = ",;\t|"
_WIDE = 16
_HEADER_WITHIN = 30
MOST_PROBLEMS = 200


class _PackedCells(Sequence[str]):
    """A wide row as one string, cut at NUL, which no text holds. A string for each cell takes twenty times the room."""

    __slots__ = ("_count", "_text")

    def __init__(self, cells: list[str]) -> None:
        self._count, self._text = len(cells), "\0".join(cells)

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[str]:
        return iter(self._text.split("\0"))

    def __getitem__(self, at: Any) -> Any:
        return self._text.split("\0", at + 1 if isinstance(at, int) and at >= 0 else -1)[at]


class InputRow(NamedTuple):
    line: int
    """Where it starts in a text file, or its number in a sheet."""
    cells: Sequence[str]


_Rows = Iterator[tuple[int, list[str]]]
"""The line and the cells of each row, as they are read."""


class InputTable(Struct, frozen=True):
    source: Source
    names: list[str]
    """Of the columns, as fields are named: `Durée (min)` is `duree_min`."""
    rows: list[InputRow]
    delimiter: str
    problems: list[str]
    warnings: list[str] = []
    """What was left out or changed."""
    notes: list[str] = []
    """How it was read, for a dry run."""
    counted: str = ""
    """Whether its rows are numbered as lines or as rows. Method 1 leaves it empty."""
    decimal_point: bool = False
    """Whether its format settles what "1.234" means."""

    @property
    def method(self) -> int:
        return 2 if self.counted else 1

    def column(self, name: str) -> list[str]:
        """A cell for each row, empty where the row is short."""
        if self.names.count(name) > 1:
            self.whole.report("must have distinct columns", f'"{name}" comes twice.')
        at = self.names.index(name)
        return [cells[at] if at < len(cells) else "" for _, cells in self.rows]

    @property
    def whole(self) -> Node:
        return Node(None, self.source, self.problems)

    def place(self, row: InputRow) -> str:
        return f"{self.counted or _counted(self.source)} {row.line}"

    def report(self, row: InputRow, column: str, rule: str, detail: str) -> None:
        """Add `LABEL line N, column NAME RULE. In FILE, DETAIL`."""
        if len(self.problems) < MOST_PROBLEMS:
            Node(None, self.source, self.problems, f"{self.place(row)}, column {column}").report(rule, detail)

    def checked(self, row: InputRow) -> Node:
        """The row's place. A cell under no heading is reported there: the rest may have shifted."""
        node = Node(None, self.source, self.problems, self.place(row))
        for column, cell in enumerate(row.cells):
            if cell and (column >= len(self.names) or not self.names[column]):
                node.report(
                    "has a cell under no heading",
                    f"name column {column + 1}, or put quotes around a cell that holds the delimiter.",
                )
                break
        return node


def read_table(
    source: Source, needed: Sequence[str], most: int, problems: list[str], encoding: str | None = None
) -> InputTable | None:
    """CSV or a workbook, whose header is the first row that names all of `needed`. None if it cannot be read."""
    plain = as_utf8(source, needed, problems, encoding)
    text = None if plain is None else source_text(plain, problems)
    if text is None or (table := table_in(source, text, needed, most, problems)) is None:
        return None
    if table.names[0] == "" and all(row.cells[0].isdigit() for row in table.rows):
        table.names[0] = "#"  # The row numbers that pandas and R write.
    has_gap = "" in table.names
    for row in table.rows:
        if len(problems) < MOST_PROBLEMS and (has_gap or len(row.cells) > len(table.names)):
            table.checked(row)
    return table


def as_utf8(source: Source, needed: Sequence[str], problems: list[str], encoding: str | None = None) -> Source | None:
    """A workbook's sheet as CSV, or text in `encoding` as UTF-8. Unicode text stays as it is."""
    if is_workbook(source.data):
        return _sheet(source, needed, problems)
    if encoding is None:
        found: list[str] = []
        if source_text(source, found) is None:
            legacy = "legacy code page" in found[0] or "ISO-2022" in found[0]
            problems.append(found[0] + (" Or name its code page, as in --encoding windows-1252." if legacy else ""))
            return None
        return source
    try:
        return Source(source.label, source.path, encode(source.data.decode(encoding)))
    except UnicodeError:
        problems.append(f"{source.label} is not {encoding} text: {source.path}. Give another --encoding, or none.")
    except (LookupError, ValueError):
        problems.append(f'--encoding "{clipped(encoding, 60)}" is unknown. Give one such as windows-1252 or shift_jis.')
    return None


def _sheet(source: Source, needed: Sequence[str], problems: list[str]) -> Source | None:
    try:
        sheets = sheets_as_csv(source.data)
    except Unreadable as error:
        problems.append(f"{source.label} cannot be read as a workbook: {source.path}: {error}.")
        return None
    fitting = [name for name, text in sheets.items() if _find_header(text, needed, by_record=True)]
    if len(fitting) > 1:
        Node(None, source, problems).report(
            "has the table on several sheets",
            f'both "{fitting[0]}" and "{fitting[1]}" have its columns. Save the one that you mean by itself.',
        )
        return None
    return Source(source.label, source.path, encode(sheets[fitting[0]] if fitting else next(iter(sheets.values()), "")))


def table_in(
    source: Source, text: str, needed: Sequence[str], most: int, problems: list[str], form: str = "a table"
) -> InputTable | None:
    whole = Node(None, source, problems)
    if len(text) > csv.field_size_limit():
        csv.field_size_limit(len(text))  # A cell may hold a whole document.
    if (header := _find_header(text, needed, by_record=_counted(source) == "row")) is None:
        whole.report(f"must be {form} with a header", _lacking(text, needed))
        return None
    headings, delimiter, below = header
    try:
        rows = list(islice(_data_rows(headings, below), most + 1))
    except csv.Error as error:
        whole.report(
            "is not valid CSV",
            f"the row at line {error} has a misplaced or unclosed quote, a huge cell or too many cells.",
        )
        return None
    if not 1 <= len(rows) <= most:
        whole.report(f"must have 1 to {most} rows", f"there are {'more' if rows else 'none'} under the header.")
        return None
    return InputTable(source, _field_names(headings), rows, delimiter, problems)


def _counted(source: Source) -> str:
    return "row" if is_workbook(source.data) or source.path.lower().endswith(SUFFIXES) else "line"


def csv_records(text: str, delimiter: str, by_record: bool) -> _Rows:
    """Every row as it stands. Raises csv.Error with the line of one that cannot be read."""
    lines = (line[0] for line in re.finditer(r".*\n|.+", text))  # StringIO would hold four bytes for each character.
    reader, line = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True), 1
    try:
        for cells in reader:
            yield line, cells
            line = (line if by_record else reader.line_num) + 1
    except csv.Error:
        raise csv.Error(line) from None


def _rows(text: str, delimiter: str, by_record: bool) -> _Rows:
    """Each row that is not empty."""
    for line, cells in csv_records(text, delimiter, by_record):
        if any(cells):
            if len(cells) > limits.MOST_COLUMNS:
                raise csv.Error(line)
            yield line, list(map(str.strip, cells))
        elif line == _HEADER_WITHIN + 1:
            yield line, []  # Where the search for the header ends.


def _heading(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", cell.lower())


def field_name(heading: str) -> str:
    """Empty where it has no Latin letter or digit."""
    name = _heading(heading.strip())
    return name if NAME.fits(name) else slug(name[:200], 32).replace("-", "_")


def _field_names(headings: list[str]) -> list[str]:
    """A column that gives no name of its own keeps its heading."""
    taken, fields = {*headings, "lens"}, []
    for heading in headings:
        plain = field_name(heading)
        fields.append(plain if NAME.fits(plain) and plain not in taken else heading)
        taken.add(fields[-1])
    return fields


def _top(rows: _Rows) -> Iterator[list[str]]:
    """The rows that may be the header: titles and Excel's `sep=;` may stand above it."""
    try:
        for line, cells in rows:
            yield [_heading(cell) for cell in cells]
            if line > _HEADER_WITHIN:
                return
    except csv.Error:
        return


def _find_header(text: str, needed: Sequence[str], by_record: bool) -> tuple[list[str], str, _Rows] | None:
    """Headings as they stand are looked for first, and then without their accents and signs."""
    for as_written, delimiter in product((True, False), _DELIMITERS):
        rows = _rows(text, delimiter, by_record)
        for headings in _top(rows):
            if set(needed) <= set(headings if as_written else _field_names(headings)):
                return headings, delimiter, rows
    return None


def _lacking(text: str, needed: Sequence[str]) -> str:
    rows = (_field_names(row[:200]) for delimiter in _DELIMITERS for row in _top(_rows(text, delimiter, False)))
    names = max(rows, key=lambda row: (len(set(needed) & set(row)), len(row)), default=[])
    missing = [name for name in needed if name not in names]
    spare = [name for name in names if name and name not in needed]
    close = [f'For "{near}", did you mean "{name}"?' for name in missing if (near := nearest(name, spare))]
    quoted = [f'"{name}"' for name in (needed if len(needed) == 2 else missing)]
    listed = " and ".join(filter(None, (", ".join(quoted[:-1]), *quoted[-1:])))
    what = "both the columns" if len(needed) == 2 else "the columns" if len(missing) > 1 else "the column"
    seen = f"Its columns seem to be: {clipped(', '.join(filter(None, names)), 200)}." if len(names) > 1 else ""
    return f"no row names {what} {listed}. {' '.join(close) or seen}".strip()


def _is_markup(cells: list[str]) -> bool:
    """A fence, or the rule under a Markdown table's header, as an assistant's table is pasted."""
    return all(re.fullmatch("```|:?-{2,}:?|", cell) for cell in cells)


def _data_rows(headings: list[str], rows: _Rows) -> Iterator[InputRow]:
    for line, cells in rows:
        is_header = len(cells) == len(headings) and all(map(str.__eq__, map(_heading, cells), headings))
        if any(cells) and not _is_markup(cells) and not is_header:
            yield InputRow(line, _PackedCells(cells) if len(cells) > _WIDE else cells)
