"""Which of a table's columns a run takes for each name that it uses, and an account of that for a dry run."""

import re
import shlex
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from ledger.contracts import limits
from ledger.contracts.tables.columns import ticked, ticked_by_place
from ledger.contracts.tables.headed import HeadedTable, described
from ledger.contracts.tables.headings import Heading, column_name
from ledger.contracts.tables.reader import InputRow, InputTable
from ledger.contracts.tables.selection import TableReading, TableRequest

_KEY_NAME = re.compile(r"(?:^|_)(?:n|no|nr|num|ref|key|code)(?:_|$)|id$|^id|number|numero|nummer|customer|client")
_MOST_KEYS = 5

Chosen = Mapping[str, Sequence[Heading]]
"""By name: a column, or those over which one question is spread."""


def key_column(table: HeadedTable, request: TableRequest) -> Heading | None:
    if (given := request.id or request.headings.get("id")) or len(table.find("id")) > 1:
        return table.one(given or "id", "--id ")
    return table.key


def recorded_key(table: HeadedTable, key: Heading | None) -> str | None:
    """Nothing for the column `id`, or where there is no key."""
    return None if key is None or table.find("id") == [key] else key.text


def likely_keys(table: HeadedTable) -> list[Heading]:
    return [column for column in table.columns if _KEY_NAME.search(column_name(column.text[:100]))][:_MOST_KEYS]


def report_no_key(table: HeadedTable) -> None:
    meant = next((column.text for column in likely_keys(table)), "HEADING")
    table.whole.report(
        "must be a table with a header",
        f'no row names the column "id". Its columns are: {table.listing()}. '
        f"Name the one that tells its rows apart, as in: --id {shlex.quote(meant)}",
    )


def _with_options(table: HeadedTable, parts: Sequence[Heading]) -> list[Heading]:
    """Columns with one heading are a multi-select if each holds only an option of its own, and some cells are empty."""
    taken = replace(table, problems=[]).take({str(part.at): part for part in parts}, limits.MOST_PEOPLE)
    held = [set(taken.column(name)) for name in taken.names] if taken else []
    options = [option for cells in held for option in cells - {""}]
    if any(len(cells - {""}) > 1 for cells in held) or len(set(options)) < len(options) or "" not in set().union(*held):
        return []
    return [replace(part, option=max(cells) or part.text) for part, cells in zip(parts, held, strict=True)]


def choose_columns(table: HeadedTable, names: Sequence[str], request: TableRequest) -> Chosen:
    """A name that is not certain is reported, and left out."""
    chosen = {}
    for name in names:
        heading = request.headings.get(name, name)
        found, parts = table.find(heading), table.spread(heading)
        if found == parts and parts[1:]:
            found, parts = [], _with_options(table, parts)
        if not (found or parts) and len(listed := table.several(heading)) > 1:
            parts = [replace(part, option=part.option or part.text) for part in listed]
        if not found and parts and all(part.option for part in parts):
            chosen[name] = parts
        elif column := table.one(heading, f"--column {name}="):
            chosen[name] = [column]
    return chosen


def _joined(parts: Sequence[Heading], cells: Sequence[Sequence[str]]) -> list[str]:
    """The options that each row ticked, or for a grid what it said to each."""
    ticks = [[ticked(cell, part.option) for cell in column] for part, column in zip(parts, cells, strict=True)]
    if ticked_by_place(cells):
        ticks = [list(map(bool, column)) for column in cells]
    is_grid = 2 * sum(None in column for column in ticks) >= len(parts)
    words = (
        [
            f"{part.option}: {cell}" if cell and (is_grid or tick is None) else part.option if tick else ""
            for cell, tick in zip(column, marks, strict=True)
        ]
        for part, column, marks in zip(parts, cells, ticks, strict=True)
    )
    return ["; ".join(filter(None, row)) for row in zip(*words, strict=True)]


def take_chosen(table: HeadedTable, chosen: Chosen, most: int) -> InputTable | None:
    """With one column for each name."""
    if all(len(parts) == 1 for parts in chosen.values()):
        return table.take({name: parts[0] for name, parts in chosen.items()}, most)
    if (taken := table.take({str(part.at): part for parts in chosen.values() for part in parts}, most)) is None:
        return None
    cells = {name: [taken.column(str(part.at)) for part in parts] for name, parts in chosen.items()}
    columns = (_joined(chosen[name], each) if each[1:] else each[0] for name, each in cells.items())
    rows = [InputRow(row.line, new) for row, new in zip(taken.rows, zip(*columns, strict=True), strict=True)]
    return replace(taken, names=list(chosen), rows=rows)


def reading_of(table: HeadedTable, chosen: Chosen, taken: InputTable) -> TableReading:
    """Names that start with # are the reader's own."""
    columns = {name: tuple(map(described, parts)) for name, parts in chosen.items() if name[0] != "#"}
    used = {part.at for name in columns for part in chosen[name]}
    unused = sum(bool(column.text) and column.at not in used for column in table.columns)
    return TableReading(table.source.path, table.format, len(taken.rows), columns, unused, tuple(taken.notes))
