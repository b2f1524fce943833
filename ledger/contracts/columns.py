"""The ids, texts and numbers of a table of people or of items."""

from collections.abc import Iterator, Sequence

from ledger.contracts import limits
from ledger.contracts.cells import lost_digits, numbers, plain_id, shown
from ledger.contracts.shape import Pattern
from ledger.contracts.table import Table
from ledger.contracts.taken import EMPTY
from ledger.contracts.units import Card, CardValue
from ledger.text.escaping import count, first_few


def ids_of(table: Table, cells: Sequence[str], pattern: Pattern, otherwise: str = "") -> list[str]:
    """One for each row. `otherwise` is the way out for a table whose ids cannot be used."""
    ids, first = [plain_id(cell) for cell in cells], dict[str, int]()
    for at, (row, id) in enumerate(zip(table.rows, ids, strict=True)):
        if not id:
            table.report(row, "id", "is empty", "fill that cell, or remove the row if it is a total or a note.")
        elif advice := lost_digits(id):
            table.report(row, "id", "has lost digits", f"it is {shown(id)}.{advice}")
        elif not pattern.fits(id):
            table.report(row, "id", f"must be {pattern.rule}", f"it is {shown(id)}.{otherwise}")
        elif (twin := first.setdefault(id.casefold(), at)) != at:
            other = table.place(table.rows[twin])
            table.report(row, "id", "comes twice", f"{shown(id)} is also at {other}. Give each row an id of its own.")
    return ids


def texts_of(table: Table, name: str, longest: int) -> list[CardValue]:
    cells = table.column(name)
    for row, cell in zip(table.rows, cells, strict=True):
        if len(cell) > longest:
            table.report(row, name, f"may have at most {longest} characters", f"it has {len(cell)}. Shorten it.")
    return [cell or EMPTY for cell in cells]


def whole(value: float) -> int | float:
    return int(value) if value.is_integer() else value


def numbers_of(table: Table, name: str, use: str) -> list[CardValue]:
    """Of a column that must have one in every row. `use` completes "since it is"."""
    values = numbers(table, name)
    for row, cell, value in zip(table.rows, table.column(name), values, strict=True):
        if not cell:
            table.report(row, name, f"must be a number, since it is {use}", "it is empty. Fill it, or remove the row.")
        elif value and abs(value) > limits.LARGEST_NUMBER:
            table.report(row, name, f"must be at most {limits.LARGEST_NUMBER}", f"it is {shown(cell)}.")
    return [whole(value or 0.0) for value in values]


def empty_cells(label: str, path: str, rows: Sequence[Card], columns: Sequence[str]) -> Iterator[str]:
    for name in columns:
        if ids := [str(row["id"]) for row in rows if row[name] == EMPTY]:
            yield (
                f'{label} column "{name}" is empty in {count(len(ids), "row")} ({first_few(ids, 5)}): {path}. '
                f'"{EMPTY}" stands in its place.'
            )
