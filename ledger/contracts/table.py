"""A fanout's units as a spreadsheet saves them. Every cell stays text: "007" and "1,5" are not guessed at."""

import csv
import io
import re
from collections.abc import Iterator

from ledger.contracts.shape import NAME, Node, Source
from ledger.text.spelling import nearest

_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 30

Row = tuple[int, list[str]]


def _rows(text: str, delimiter: str) -> Iterator[Row]:
    """Each row with the line that it starts on."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield line, [cell.strip() for cell in cells]
            line = reader.line_num + 1
    except csv.Error:
        raise csv.Error(line) from None


def _column_name(heading: str) -> str:
    return re.sub(r"[\s-]+", "_", heading.lower())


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


def table_units(source: Source, text: str, most: int, problems: list[str]) -> list[Node]:
    """One node per row, shaped like a unit of the JSON form."""
    table = Node(None, source, problems)
    if (header := _find_header(text)) is None:
        missing = f'no row names both the columns "id" and "scope". {_misspelled(text)}'
        table.report("must be JSON, or CSV with a header", missing.strip())
        return []
    names, rows = header
    table.distinct(names, "columns")
    for name in names:
        if name and not NAME.fits(name):
            table.report(f"has a column that is not {NAME.rule}", f'rename "{name}".')
    units = []
    try:
        for line, cells in rows:
            if any(cells) and not _is_markup(cells) and [_column_name(cell) for cell in cells] != names:
                units.append(_unit(names, cells, Node(None, source, problems, f"line {line}")))
            if len(units) > most:
                break
    except csv.Error as error:
        table.report("is not valid CSV", f"the row at line {error} has a misplaced or unclosed quote, or a huge cell.")
        return []
    if not 1 <= len(units) <= most:
        table.report(f"must have 1 to {most} rows", f"there are {'more' if units else 'none'} under the header.")
    return units


def _unit(names: list[str], cells: list[str], row: Node) -> Node:
    for column, cell in enumerate(cells):
        if cell and (column >= len(names) or not names[column]):
            row.report(
                "has a cell under no heading",
                f"name column {column + 1}, or put quotes around a cell that holds the delimiter.",
            )
            row.failed = True
    unit = {name: cell for name, cell in zip(names, cells, strict=False) if cell and NAME.fits(name)}
    scope = [path.strip() for path in re.split("[\n;|]", unit.get("scope", "")) if path.strip()]
    if lacking := [name for name, given in (("id", unit.get("id")), ("scope", scope)) if not given]:
        row.report(
            f"has no {' and no '.join(lacking)}", "fill that cell, or remove the row if it is a total or a note."
        )
    row.failed = not row.sound
    row.value = {**unit, "scope": scope} if len(scope) > 1 else unit | {"scope": "".join(scope)}
    return row
