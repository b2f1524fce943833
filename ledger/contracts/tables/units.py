"""A fanout's units as a table. Every cell stays text: "007" and "1,5" are not guessed at."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ledger.contracts import limits
from ledger.contracts.definitions.units import fanout_cards, is_json
from ledger.contracts.shape import NAME, Node, Source, source_text
from ledger.contracts.tables.chosen import Chosen, choose_columns, key_column, reading_of, report_no_key, take_chosen
from ledger.contracts.tables.headed import HeadedTable, open_table
from ledger.contracts.tables.headings import card_name
from ledger.contracts.tables.reader import InputTable, as_utf8, table_in
from ledger.contracts.tables.records import is_json_table
from ledger.contracts.tables.selection import TableReading, TableRequest
from ledger.errors import InputError
from ledger.text import js
from ledger.text.escaping import clipped

_PATH = r"[a-z_.][\w.-]+(/[\w.-]+)+"


class FrozenUnits(NamedTuple):
    source: Source
    """As the ledger keeps it, so that replay needs neither a workbook reader nor a code page."""
    reading: TableReading | None = None
    warnings: tuple[str, ...] = ()


def _is_units_file(source: Source, text: str) -> bool:
    """JSON of our own form, and no table in JSON."""
    first = text.lstrip().partition("\n")[0]
    is_table = text.lstrip().startswith("[") or (first.rstrip().endswith("}") and '"units"' not in first)
    return is_json(source, text) and not (is_json_table(text) and is_table and not source.path.endswith(".json"))


def _named_columns(table: HeadedTable, request: TableRequest, warnings: list[str]) -> Chosen:
    if (key := key_column(table, request)) is None and not table.problems:
        report_no_key(table)
    chosen = {
        "id": [key] if key else [],
        **choose_columns(table, sorted({"scope", *request.headings} - {"id"}), request),
    }
    used = {part.at for parts in chosen.values() for part in parts}
    plain = {column.text.lower() for column in table.columns}  # Of `Prix €` and `prix`, the second has the name.
    for column in (column for column in table.columns if column.text and column.at not in used):
        if column.question == column.names[:1]:
            table.whole.report("must have distinct columns", f'"{column.names[0]}" comes twice.')
            break
        if (
            (name := card_name(column.text))
            and name not in chosen
            and (name == column.text.lower() or name not in plain)
        ):
            chosen[name] = [column]
        else:
            warnings.append(
                f'{table.source.label} column "{clipped(column.text, 60)}" is left out of the cards: '
                f"{table.source.path}. To use it, add: --column {shlex.quote(f'NAME={clipped(column.text, 60)}')}"
            )
    return chosen


def freeze_units(source: Source, request: TableRequest) -> FrozenUnits:
    """A table is kept as text where method 1 reads the same units from that, and else as JSON. Raises InputError."""
    problems, warnings = list[str](), list[str]()
    plain = as_utf8(source, ("id", "scope"), problems, request.encoding)
    if plain is None or (text := source_text(plain, problems)) is None:
        raise InputError(*problems)
    if _is_units_file(source, text):
        return FrozenUnits(plain)
    hints = [request.id or "id", request.headings.get("scope", "scope")]
    headed = open_table(source, hints, problems, request.encoding)
    chosen = _named_columns(headed, request, warnings) if headed else {}
    if problems or not headed or not (table := take_chosen(headed, chosen, limits.LISTED_UNITS.most)):
        raise InputError(*problems)
    units = [_unit(table.names, set(table.names), row.cells, table.checked(row)) for row in table.rows]
    fanout_cards(source, units, problems)
    if problems:
        raise InputError(*problems)
    values, reading = [unit.value for unit in units], reading_of(headed, chosen, table)
    before = [] if is_json(plain, text) else table_units(plain, text, limits.LISTED_UNITS.most, problems)
    if not problems and [unit.value for unit in before] == values:
        return FrozenUnits(plain, reading, tuple(table.warnings))
    frozen = Source(source.label, source.path, js.dumps({"schemaVersion": 1, "units": values}))
    return FrozenUnits(frozen, reading, (*table.warnings, *warnings))


def as_frozen(source: Source, headings: Mapping[str, str]) -> Iterator[bytes]:
    """What a run may have kept of the file: by method 1, and as it is read today. Raises InputError."""
    if plain := as_utf8(source, ("id", "scope"), [], None):
        yield plain.data
    columns = {name: heading for name, heading in headings.items() if name != "id"}
    yield freeze_units(source, TableRequest(None, headings.get("id"), columns)).source.data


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
