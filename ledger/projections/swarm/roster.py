"""The report's table of units, with the filters that suit their cards and answers."""

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

from msgspec import Struct

from ledger.core.swarm.state import Swarm
from ledger.projections.swarm.standings import standing
from ledger.text import js

MOST_CHOICES = 50
MOST_UNITS = 1000
"""Of each run. A page with more is slow to open, and `export` has them all."""


class _Listed(Struct, frozen=True):
    side: str
    id: str
    state: str
    reason: str | None
    card: Mapping[str, Any]
    answer: Mapping[str, Any]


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
    units: int
    listed: int
    """How many the largest run has, and how many of those have a line."""


def shown(value: object) -> str:
    if type(value) in (str, int):
        return str(value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list | tuple):
        return str(value[0]) if len(value) == 1 else "".join(f"\n• {item}" for item in value)
    return js.as_text(value)


def fields(values: Mapping[str, Any] | None, order: Sequence[str] = ()) -> list[tuple[str, str]]:
    values = values or {}
    return [(name, shown(values[name])) for name in order or values if name != "id" and name in values]


def roster(runs: Sequence[Swarm]) -> Roster:
    """Of one run, or of A and B with each unit's two lines together."""
    sides = zip("AB" if len(runs) > 1 else [""], runs, strict=True)
    found = [
        _Listed(side, id, *standing(run, unit), run.cards[id], unit.answer.whole() if unit.answer else {})
        for side, run in sides
        for id, unit in islice(run.units.items(), MOST_UNITS)
    ]
    place = {id: number for number, id in enumerate(dict.fromkeys(unit.id for unit in found))}
    found.sort(key=lambda unit: place[unit.id])
    declared = runs[0].definition.answer.fields
    columns = [("run", [unit.side for unit in found]), ("state", [unit.state for unit in found])]
    for name in dict.fromkeys(name for run in runs for name in run.definition.tally.group_by):
        columns.append((name, [shown(unit.card.get(name, "")) for unit in found]))
    closed = [name for name, field in declared.items() if field.measure in ("rate", "counts", "scales")]
    for name in sorted(
        closed, key=lambda name: name not in (runs[0].definition.tally.rate, *runs[0].definition.tested)
    ):
        columns.append((name, [shown(unit.answer.get(name, "")) for unit in found]))
    columns = [(name, values) for name, values in columns if 1 < len(set(values)) <= MOST_CHOICES + 1]
    filters = [(name, [value for value in dict.fromkeys(values) if value]) for name, values in columns]

    def choices(row: int) -> str:
        pairs = zip(columns, filters, strict=True)
        return " ".join(str(offered.index(values[row])) if values[row] else "-" for (_, values), (_, offered) in pairs)

    order = list(declared)
    lines = [
        Line(unit.id, unit.side, unit.state, unit.reason, fields(unit.card), fields(unit.answer, order), choices(row))
        for row, unit in enumerate(found)
    ]
    most = max(run.n for run in runs)
    return Roster(filters, lines, most, min(most, MOST_UNITS))
