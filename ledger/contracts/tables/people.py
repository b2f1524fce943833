"""A table of people, each of whose rows is a card."""

import re
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from ledger.contracts import limits
from ledger.contracts.definitions.units import numbered_id
from ledger.contracts.recorded import UNIT_ID, CardValue
from ledger.contracts.secrets import personal_columns, personal_ids
from ledger.contracts.shape import Source
from ledger.contracts.tables.columns import empty_cells, ids_of, numbers, numbers_of, plain_id, shown, texts_of, whole
from ledger.contracts.tables.reader import Table, read_table
from ledger.contracts.tables.selection import EMPTY, LEAST_WEIGHT, Selection, Wanted

Choose = Callable[[Sequence[str]], Sequence[int]]
"""From the ids of all rows to the positions of those that are asked."""
_CODE = re.compile(r"\+|0\d|.*[eE]|.{16}")
"""A postcode, a phone number or a part number, which only looks like an amount."""
_TOTAL = re.compile(r"(?:grand )?(?:totals?|totale|totaal|sum|summe|somme|gesamt(?:ergebnis)?|average|合計|合计):?")
_KEY_NAME = re.compile(r"(?:^|_)(?:n|no|nr|num|ref|key|code)(?:_|$)|id$|^id|number|numero|nummer|customer|client")
_NUMBER_THEM = " An id stays in the log for good. To have the rows numbered instead, give the column another heading."


def _values(table: Table, name: str) -> list[CardValue]:
    """Numbers where the whole column plainly is of numbers, so that 1,5 and 1.5 make the same card. Else its texts."""
    texts = texts_of(table, name, limits.ITEM_TEXT_LENGTH)
    given = set(map(str, texts)) - {EMPTY}
    if any(not cell[-1].isdigit() or _CODE.match(cell) for cell in given):
        return texts
    trial = replace(table, problems=[])
    read = numbers(trial, name)
    if trial.problems or len(set(read) - {None}) < len(given):  # Versions 1.1 and 1.10 are not one number.
        return texts
    return [EMPTY if value is None else whole(value) for value in read]


def _weights(table: Table, name: str) -> list[CardValue]:
    known = len(table.problems)
    values = numbers_of(table, name, "the weight")
    if len(table.problems) == known:
        for row, cell, value in zip(table.rows, table.column(name), values, strict=True):
            if isinstance(value, int | float) and value < LEAST_WEIGHT:
                fix = f"it is {shown(cell)}. Correct it, or remove the row."
                table.report(row, name, "must be above 0, since it is the weight", fix)
    return values


def _unused_key(table: Table, wanted: Wanted, first_id: str) -> Iterator[str]:
    """The file has customer numbers, under another heading than `id`."""
    if "id" in table.names or len(table.rows) < 2:
        return
    for name in table.names:
        if name in (*wanted.columns, "", "#") or table.names.count(name) > 1 or not _KEY_NAME.search(name):
            continue
        if len(set(cells := table.column(name))) == len(cells) and all(UNIT_ID.fits(plain_id(c)) for c in cells):
            yield (
                f'{table.source.path} has no column "id", so its rows are numbered from {first_id}, and the run cannot '
                f'tell who is who. To ask or to erase a person by "{name}", change that heading to "id".'
            )
            return


def read_people(
    source: Source, wanted: Wanted, prefix: str, choose: Choose, encoding: str | None, problems: list[str]
) -> Selection:
    """Every row is checked, whichever are chosen. With no `id` column, the rows are numbered after `prefix`."""
    known = len(problems)
    if (table := read_table(source, wanted.columns, limits.MOST_PEOPLE, problems, encoding)) is None:
        return Selection()
    among = len(table.rows)
    for row in table.rows[-3:]:
        if _TOTAL.fullmatch((first := next(filter(None, row.cells))).casefold()):
            table.checked(row).report("looks like a total", f"it starts with {shown(first)}. Remove that row.")
    if "id" in table.names:
        ids = ids_of(table, table.column("id"), UNIT_ID, _NUMBER_THEM)
    else:
        ids = [numbered_id(prefix, position, among) for position in range(1, among + 1)]
    columns = {
        name: _weights(table, name)
        if name == wanted.weight
        else numbers_of(table, name, "in tally.bands")
        if name in wanted.banded
        else _values(table, name)
        for name in wanted.columns
    }
    if len(problems) > known:
        return Selection()
    rows = tuple({"id": ids[at], **{name: values[at] for name, values in columns.items()}} for at in choose(ids))
    warnings = (
        *personal_columns(source.label, source.path, rows, wanted.sent),
        *_unused_key(table, wanted, ids[0]),
        *personal_ids(source.label, source.path, rows),
        *empty_cells(source.label, source.path, rows, wanted.columns),
    )
    return Selection(rows, among, warnings)
