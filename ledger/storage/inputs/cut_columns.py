"""Columns of a panel's table that only a cut asks for. They are read from the user's file, and never recorded."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

from msgspec.structs import replace

from ledger import events as ev
from ledger.contracts import limits
from ledger.contracts.recorded import Card
from ledger.contracts.shape import Source
from ledger.contracts.tables.headed import open_table
from ledger.contracts.tables.people_and_items import read_people
from ledger.contracts.tables.selection import TableRequest, Wanted
from ledger.core.swarm.cuts import Cut, as_amounts, as_numbers, lacking, with_table
from ledger.core.swarm.state import Swarm
from ledger.errors import InputError, SwarmError
from ledger.storage.files.reading import read_input
from ledger.text import js
from ledger.text.escaping import clipped, first_few, nearest, suggest


def _source(root: Path, file: ev.Input) -> Source | None:
    """The very file, under any name, in the project's folder or one below. Else whatever is now at its path."""
    suffix, found = Path(file.path).suffix, None
    near = (one.relative_to(root).as_posix() for one in chain(root.glob("*"), root.glob("*/*")) if one.suffix == suffix)
    for path in chain([file.path], near):
        with suppress(SwarmError):
            source = read_input(root, "People", path, limits.ITEMS_BYTES)
            if ev.Input.of(source).sha256 == file.sha256:
                return source
            found = source if path == file.path else found
    return found


def _lacks(table: ev.People | ev.Items, names: dict[str, str]) -> str:
    typed = clipped(next(iter(names.values())), 80)
    return f'The run keeps only the columns that it named, and "{typed}" is none of {first_few(table.columns, 20)}.'


def _in_table(source: Source, run: Swarm, table: ev.People | ev.Items, names: dict[str, str]) -> dict[str, str]:
    """The names that it has. Any other is left for the cut to refuse, unless it is a slip for a heading."""
    key = table.key if isinstance(table, ev.People) else None
    if not (opened := open_table(source, [key or "id", *names.values()], [], table.encoding)):
        return names
    found = {name: typed for name, typed in names.items() if opened.find(typed) or opened.spread(typed)}
    headings = [one.text for one in opened.columns]
    known = [*run.definition.answer.fields, *table.columns, *(name.removeprefix("vary.") for name in run.varied)]
    for typed in (names[name] for name in names if name not in found and isinstance(table, ev.People)):
        if nearest(typed, [*known, *headings]) in {*headings} - {*known}:
            raise SwarmError(f'The run has no such field as "{clipped(typed, 80)}". {suggest(typed, headings)}')
    return found


def _rows(source: Source, run: Swarm, people: ev.People, names: dict[str, str], *, changed: bool) -> dict[str, Card]:
    """By id. A table that has changed gives the recorded columns too, and no row unless it has ids."""
    wanted, problems = Wanted((), tuple(names)), list[str]()
    if changed:
        banded = tuple(name for name in run.definition.tally.bands if name in people.columns)
        grouped = (name for name in run.definition.tally.group_by if name in people.columns)
        wanted, names = Wanted(people.columns, (*names, *grouped), banded, people.weight), dict(people.headings) | names
    request, prefix = TableRequest(people.encoding, people.key, names), run.definition.units.id_prefix or ""
    taken = read_people(source, wanted, prefix, lambda ids: range(len(ids)), request, problems)
    if problems:
        raise InputError(*dict.fromkeys(problems))
    has_ids = taken.reading is not None and "id" in taken.reading.columns
    return {str(row["id"]): row for row in taken.rows} if has_ids or not changed else {}


def _misfit(card: Card, row: Card | None, columns: Sequence[str]) -> str | None:
    """An id alone is not enough: a new export may number other people alike."""
    if row is None:
        return f"none is known to be {card['id']}"
    unlike = (name for name in columns if js.as_text(card[name]).casefold() != js.as_text(row[name]).casefold())
    return next((f"{card['id']} has another {name} than its card" for name in unlike), None)


def with_columns(root: Path, runs: list[Swarm], cut: Cut) -> Cut:
    """Of one run, or of a study's cells. An erased unit gets no value."""
    run = max(runs, key=lambda one: one.n)
    names, later = lacking(run, cut), "name the column in the next run's groupBy."
    if items := run.items:
        names = {name: typed.removeprefix("item.") for name, typed in names.items()}
        names = {name: typed for name, typed in names.items() if typed not in (*items.columns, "id")}
        source = _source(root, items.file) if names else None
        if source and (names := _in_table(source, run, items, names)):
            raise SwarmError(f"{_lacks(items, names)} To cut a jury by it, {later}")
    if items or not (names and (people := run.people)):
        return cut
    path = people.file.path
    if (source := _source(root, people.file)) is None:
        if "#" in path:
            raise SwarmError(f"{_lacks(people, names)} Its people came from no file, so {later}")
        raise SwarmError(
            f"{_lacks(people, names)} Another is read from {path}, which is not in the project. "
            f"Put a copy in the project's folder, or {later}"
        )
    if not (names := _in_table(source, run, people, names)):
        return cut
    changed = ev.Input.of(source).sha256 != people.file.sha256
    rows = _rows(source, run, people, names, changed=changed)
    ids = [id for id in run.units if id not in run.erased_cards]
    for id in ids:
        if why := _misfit(run.cards[id], rows.get(id), people.columns if changed else ()):
            raise SwarmError(
                f"{_lacks(people, names)} Another is read from {path}, which has changed, so its rows cannot be "
                f"matched to the units: {why}. Put a copy of it as it was in the project's folder."
            )
    columns = {name: {id: rows[id][name] for id in ids} for name in names}
    columns |= {name: as_amounts(columns[name]) for name in names if names[name] in as_numbers(cut)}
    found = with_table(runs, cut, columns)
    return replace(found, table=found.table and replace(found.table, changed=changed))


def table_agrees(root: Path, runs: list[Swarm], cut: Cut) -> bool | None:
    """Whether the very table that the run read gives what a cut took from it. None where that cannot be told."""
    try:
        again, told = with_columns(root, runs, replace(cut, table=None)).table, cut.table
    except SwarmError:
        return None
    if not (again and told) or again.changed or (again.groups.keys(), again.where) != (told.groups.keys(), told.where):
        return None
    return again == replace(told, changed=False)
