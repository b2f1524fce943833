"""A fanout's units as a spreadsheet saves them. Every cell stays text: "007" and "1,5" are not guessed at."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice

from ledger.contracts import limits
from ledger.contracts.issue import slug
from ledger.contracts.shape import NAME, Node, Source
from ledger.text.escaping import clipped
from ledger.text.spelling import nearest

_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 30
_PATH = r"[a-z_.][\w.-]+(/[\w.-]+)+"

Row = tuple[int, list[str]]


def _rows(text: str, delimiter: str) -> Iterator[Row]:
    """Each row that is not empty, with the line that it starts on."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            if any(cells):
                if len(cells) > limits.MOST_COLUMNS:
                    raise csv.Error
                yield line, [cell.strip() for cell in cells]
            elif line == _HEADER_WITHIN + 1:
                yield line, []  # Where the search for the header ends.
            line = reader.line_num + 1
    except csv.Error:
        raise csv.Error(line) from None


def _column_name(heading: str) -> str:
    return re.sub(r"[\s-]+", "_", heading.lower())


def _field_names(names: list[str]) -> list[str]:
    """`Durée (min)` is `duree_min`. A column that gives no name of its own keeps its heading, and is left out."""
    taken, fields = {*names, "lens"}, []
    for name in names:
        plain = slug(name[:200], 32).replace("-", "_")
        fields.append(plain if not NAME.fits(name) and NAME.fits(plain) and plain not in taken else name)
        taken.add(fields[-1])
    return fields


def _find_header(text: str) -> tuple[list[str], Iterator[Row]] | None:
    """The first row with `id` and `scope`, under any delimiter: titles and Excel's `sep=;` may stand above it."""
    for delimiter in _DELIMITERS:
        rows = _rows(text, delimiter)
        try:
            for line, cells in rows:
                if {"id", "scope"} <= set(names := [_column_name(cell) for cell in cells]):
                    return names, rows
                if line > _HEADER_WITHIN:
                    break
        except csv.Error:
            continue
    return None


def _misspelled(text: str) -> str:
    first = text.lstrip()[:1000].partition("\n")[0]
    names = [_column_name(cell.strip(' "')) for cell in re.split(f"[{_DELIMITERS}]", first)]
    close = [(nearest(needed, names), needed) for needed in ("id", "scope") if needed not in names]
    return " ".join(f'For "{name}", did you mean "{needed}"?' for name, needed in close if name)


def _is_markup(cells: list[str]) -> bool:
    """A fence, or the rule under a Markdown table's header, as an assistant's table is pasted."""
    return all(re.fullmatch("```|:?-{2,}:?|", cell) for cell in cells)


def _unit_rows(names: list[str], rows: Iterator[Row]) -> Iterator[Row]:
    for line, cells in rows:
        is_header = len(cells) == len(names) and all(map(str.__eq__, map(_column_name, cells), names))
        if any(cells) and not _is_markup(cells) and not is_header:
            yield line, cells


def table_slips(source: Source, text: str) -> Iterator[str]:
    """Of a valid table. A delimiter in an unquoted cell shifts the rest, unseen if the row ends with an empty cell."""
    names, below = _find_header(text) or ([], iter(()))
    rows, after_scope = list(_unit_rows(names, below)), names.index("scope") + 1
    for name in _field_names(names):
        if name and not NAME.fits(name):
            yield (
                f'{source.label} column "{clipped(name, 60)}" is left out of the cards: {source.path}. '
                "To use it, give it a heading of its own that starts with a Latin letter."
            )
    with_path = {line for line, cells in rows if re.fullmatch(_PATH, "".join(cells[after_scope : after_scope + 1]))}
    all_long = all(len(cells) > len(names) for _, cells in rows)  # Some programs end each row with the delimiter.
    for line, cells in rows:
        too_long = len(cells) > len(names) and (not all_long or line in with_path)
        if too_long or (line in with_path and 2 * len(with_path) <= len(rows)):
            sign = "more cells than the header" if too_long else f'a path, "{cells[after_scope]}", after its scope'
            yield (
                f"{source.label} line {line} has {sign}, so its cells may have shifted: {source.path}. "
                "Put quotes around a cell that holds the delimiter."
            )


def table_units(source: Source, text: str, most: int, problems: list[str]) -> list[Node]:
    """One node per row, shaped like a unit of the JSON form."""
    table = Node(None, source, problems)
    if (header := _find_header(text)) is None:
        missing = f'no row names both the columns "id" and "scope". {_misspelled(text)}'
        table.report("must be JSON, or CSV with a header", missing.strip())
        return []
    names, rows = header
    table.distinct(names, "columns")
    try:
        listed = list(islice(_unit_rows(names, rows), most + 1))
    except csv.Error as error:
        table.report(
            "is not valid CSV",
            f"the row at line {error} has a misplaced or unclosed quote, a huge cell or too many cells.",
        )
        return []
    if not 1 <= len(listed) <= most:
        table.report(f"must have 1 to {most} rows", f"there are {'more' if listed else 'none'} under the header.")
        return []
    fields = _field_names(names)
    kept = set(filter(NAME.fits, fields))
    return [_unit(fields, kept, cells, Node(None, source, problems, f"line {line}")) for line, cells in listed]


def _unit(names: list[str], kept: set[str], cells: list[str], row: Node) -> Node:
    for column, cell in enumerate(cells):
        if cell and (column >= len(names) or not names[column]):
            row.report(
                "has a cell under no heading",
                f"name column {column + 1}, or put quotes around a cell that holds the delimiter.",
            )
            row.failed = True
            break
    unit = {name: cell for name, cell in zip(names, cells, strict=False) if cell and name in kept}
    scope = [path.strip() for path in re.split("[\n;|]", unit.get("scope", "")) if path.strip()]
    if lacking := [name for name, given in (("id", unit.get("id")), ("scope", scope)) if not given]:
        row.report(
            f"has no {' and no '.join(lacking)}", "fill that cell, or remove the row if it is a total or a note."
        )
    row.failed = not row.sound
    row.value = {**unit, "scope": scope} if len(scope) > 1 else unit | {"scope": "".join(scope)}
    return row
