"""Columns of a panel's table that only a cut asks for. They are read from the user's file, and never recorded."""

from pathlib import Path

from ledger import events as ev
from ledger.contracts import limits
from ledger.contracts.recorded import CardValue
from ledger.contracts.tables.headed import open_table
from ledger.contracts.tables.people_and_items import read_people
from ledger.contracts.tables.selection import TableRequest, Wanted
from ledger.core.swarm.cuts import Cut, lacking, with_table
from ledger.core.swarm.state import Swarm
from ledger.errors import InputError, SwarmError
from ledger.storage.files.reading import read_input
from ledger.text.escaping import clipped, first_few


def _columns(root: Path, run: Swarm, people: ev.People, names: dict[str, str]) -> dict[str, dict[str, CardValue]]:
    """By name, and then by unit. A name that the table lacks too is left for the cut to refuse."""
    path, problems = people.file.path, list[str]()
    lacks = f'The run keeps only the columns that it named, and "{clipped(next(iter(names.values())), 80)}" is none of'
    lacks += f" {first_few(people.columns, 20)}. Another is read from {path}, which"
    try:
        source = read_input(root, "People", path, limits.ITEMS_BYTES)
    except SwarmError:
        raise SwarmError(
            f"{lacks} is not in the project. Put it back, or name the column in the next run's groupBy."
        ) from None
    table = open_table(source, [people.key or "id", *names.values()], problems, people.encoding)
    if table and not (
        names := {name: typed for name, typed in names.items() if table.find(typed) or table.spread(typed)}
    ):
        return {}
    request, wanted = TableRequest(people.encoding, people.key, names), Wanted((), tuple(names))
    prefix = run.definition.units.id_prefix or ""
    taken = read_people(source, wanted, prefix, lambda ids: range(len(ids)), request, problems)
    if problems:
        raise InputError(*dict.fromkeys(problems))
    rows, ids = {row["id"]: row for row in taken.rows}, [id for id in run.units if id not in run.erased_cards]
    has_ids = taken.reading is not None and "id" in taken.reading.columns
    if not (has_ids or ev.Input.of(source).sha256 == people.file.sha256) or any(id not in rows for id in ids):
        raise SwarmError(f"{lacks} has changed, so its rows cannot be matched to the units. Put it back as it was.")
    return {name: {id: rows[id][name] for id in ids} for name in names}


def with_columns(root: Path, runs: list[Swarm], cut: Cut) -> Cut:
    """Of one run, or of a study's cells. An erased unit gets no value."""
    run = max(runs, key=lambda one: one.n)
    if run.people and (names := lacking(run, cut)) and (columns := _columns(root, run, run.people, names)):
        return with_table(runs, cut, columns)
    return cut
