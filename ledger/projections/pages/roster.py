"""The report's table of units, with the filters that suit their cards and answers."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from ledger.core.state import Swarm
from ledger.projections.swarm.standings import standings
from ledger.text import js

MOST_FILTERS, MOST_CHOICES = 8, 50


class Line(Struct, frozen=True):
    unit: str
    side: str
    state: str
    reason: str | None
    card: list[tuple[str, str]]
    answer: list[tuple[str, str]]
    choices: str
    """For each filter, the number of this line's choice in it."""


class Roster(Struct, frozen=True):
    filters: list[tuple[str, list[str]]]
    lines: list[Line]


def shown(value: object) -> str:
    if type(value) in (str, int):
        return str(value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list | tuple):
        return str(value[0]) if len(value) == 1 else "".join(f"\n• {item}" for item in value)
    return js.as_text(value)


def fields(values: dict[str, Any] | None, order: Sequence[str] = ()) -> list[tuple[str, str]]:
    values = values or {}
    return [(name, shown(values[name])) for name in order or values if name != "id" and name in values]


def roster(runs: Sequence[Swarm]) -> Roster:
    """Of one run, or of A and B with each unit's two lines together."""
    sides = zip("AB" if len(runs) > 1 else [""], runs, strict=True)
    found = [(side, run.units[id], *standing) for side, run in sides for id, standing in standings(run).items()]
    place = {id: number for number, id in enumerate(dict.fromkeys(unit.id for _, unit, _, _ in found))}
    found.sort(key=lambda line: place[line[1].id])

    declared = runs[0].definition.answer.fields
    columns = [("run", [line[0] for line in found]), ("state", [line[2] for line in found])]
    for name in dict.fromkeys(name for run in runs for name in run.definition.tally.group_by):
        columns.append((name, [shown(unit.card.get(name, "")) for _, unit, _, _ in found]))
    for name in (name for name, field in declared.items() if field.type in ("boolean", "enum")):
        columns.append((name, [shown((unit.answer or {}).get(name, "")) for _, unit, _, _ in found]))
    columns = [(name, values) for name, values in columns if 1 < len(set(values)) <= MOST_CHOICES + 1][:MOST_FILTERS]
    filters = [(name, [value for value in dict.fromkeys(values) if value]) for name, values in columns]

    def choices(row: int) -> str:
        pairs = zip(columns, filters, strict=True)
        return " ".join(str(offered.index(values[row])) if values[row] else "-" for (_, values), (_, offered) in pairs)

    order = list(declared)
    lines = [
        Line(unit.id, side, state, reason, fields(unit.card), fields(unit.answer, order), choices(row))
        for row, (side, unit, state, reason) in enumerate(found)
    ]
    return Roster(filters, lines)
