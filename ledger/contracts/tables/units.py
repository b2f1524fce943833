"""A fanout's units as a table. Every cell stays text: "007" and "1,5" are not guessed at."""

import re
from collections.abc import Iterator, Sequence

from ledger.contracts import limits
from ledger.contracts.shape import NAME, Node, Source
from ledger.contracts.tables.reader import InputTable, as_utf8, table_in
from ledger.errors import SwarmError
from ledger.text.escaping import clipped

_PATH = r"[a-z_.][\w.-]+(/[\w.-]+)+"


def units_as_text(source: Source, encoding: str | None) -> Source:
    """As the ledger keeps it, so that replay needs neither a workbook reader nor a code page. Raises SwarmError."""
    problems: list[str] = []
    if (plain := as_utf8(source, ("id", "scope"), problems, encoding)) is None:
        raise SwarmError(*problems)
    return plain


def _table(source: Source, text: str, most: int, problems: list[str]) -> InputTable | None:
    return table_in(source, text, ("id", "scope"), most, problems, form="JSON, or CSV")


def table_slips(source: Source, text: str) -> Iterator[str]:
    """Of a valid table. A delimiter in an unquoted cell shifts the rest, unseen if the row ends with an empty cell."""
    if (table := _table(source, text, limits.LISTED_UNITS.most, [])) is None:
        return
    names, rows, after_scope = table.names, table.rows, table.names.index("scope") + 1
    for name in names:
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
    if (table := _table(source, text, most, problems)) is None:
        return []
    Node(None, source, problems).distinct(table.names, "columns")
    kept = set(filter(NAME.fits, table.names))
    return [_unit(table.names, kept, row.cells, table.checked(row)) for row in table.rows]


def _unit(names: list[str], kept: set[str], cells: Sequence[str], row: Node) -> Node:
    row.failed = not row.sound
    unit = {name: cell for name, cell in zip(names, cells, strict=False) if cell and name in kept}
    scope = [path.strip() for path in re.split("[\n;|]", unit.get("scope", "")) if path.strip()]
    if lacking := [name for name, given in (("id", unit.get("id")), ("scope", scope)) if not given]:
        row.report(
            f"has no {' and no '.join(lacking)}", "fill that cell, or remove the row if it is a total or a note."
        )
    row.failed = not row.sound
    row.value = {**unit, "scope": scope} if len(scope) > 1 else unit | {"scope": "".join(scope)}
    return row
