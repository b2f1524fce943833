"""What fills the report of a swarm, and that of a comparison."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import accumulate, islice
from typing import Any

from msgspec import Struct

from ledger.contracts.definitions.images import image_or_text
from ledger.core.swarm.outputs import tally_of
from ledger.core.swarm.state import Swarm
from ledger.methods.grouping import others, votes
from ledger.projections.swarm.calibrated import calibration_of
from ledger.projections.swarm.charts import tally_charts
from ledger.projections.swarm.judged_tables import judged_tables
from ledger.projections.swarm.jury import judged
from ledger.projections.swarm.status import skipped, standing, void_notices, worked
from ledger.projections.swarm.uncertainty import missing_sentence, uncertainty
from ledger.text import js
from ledger.text.encoding import text_of
from ledger.text.escaping import clipped
from ledger.text.figures import as_heading

# The report's table of units, with the filters that suit their cards and answers.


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


class RosterRow(Struct, frozen=True):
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
    lines: list[RosterRow]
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
        RosterRow(
            unit.id, unit.side, unit.state, unit.reason, fields(unit.card), fields(unit.answer, order), choices(row)
        )
        for row, unit in enumerate(found)
    ]
    most = max(run.n for run in runs)
    return Roster(filters, lines, most, min(most, MOST_UNITS))


# What fills the report of a swarm, and that of a comparison.


MOST_ITEMS = 500
"""In the ranking on a page. `export` has them all."""


def _quotes(run: Swarm, counted: dict[str, Any]) -> Iterator[tuple[str, list[tuple[str, str, str]]]]:
    """By field, each of the tally's quotes once: its text, its unit, and who that unit is."""
    measures = run.definition.tally
    for field, quotes in counted["quotes"].items():
        groups = [quotes["all"], *(group for by_value in quotes["groups"].values() for group in by_value.values())]
        kept = {quote["unit"]: quote["text"] for group in groups for quote in group}
        found = []
        for unit in (unit for unit in run.units.values() if unit.id in kept):
            about = [js.as_text(run.cards[unit.id][name]) for name in measures.group_by if "." not in name]
            about += [f"{name}: {said}" for name, said in fields(unit.answer, [measures.rate or "id"])]
            found.append((kept[unit.id], unit.id, " · ".join(about)))
        yield field, found


def _middle_halves(run: Swarm, field: str) -> list[tuple[float, float] | None]:
    """Without the lowest and the highest quarter, of all units and then of each group in the tally's order."""
    groups = [ids for found in others(run.breakdowns(), field).values() for ids in found.values()]
    given = {id: answer for id, answer in run.drawn.items() if field in answer}
    members = ([given[id] for id in ids if id in given] for ids in (list(run.units), *groups))
    ranked = (sorted(zip((answer[field] for answer in each), votes(each), strict=True)) for each in members)
    return [(_past_a_quarter(voted), _past_a_quarter(voted[::-1])) if voted else None for voted in ranked]


def _past_a_quarter(voted: Sequence[tuple[float, float]]) -> float:
    sums = accumulate(vote for _, vote in voted)
    return next(value for (value, _), below in zip(voted, sums, strict=True) if below > len(voted) / 4)


def _start_of(run: Swarm, item: str) -> str:
    """Of its longest text. Whoever gets the page may not have the items."""
    texts = (js.as_text(value) for name, value in run.item(item).items() if name != "id")
    return clipped(" ".join(max(texts, key=len, default="")[:1000].split()), 160)


def about_units(runs: Sequence[Swarm]) -> dict[str, Any]:
    """For `units.html`."""
    first = runs[0]
    told = {f"Context: {name}": image_or_text(name, first.blob(digest)) for name, digest in first.contexts.items()}
    told["The brief's template"] = text_of(first.blob(first.template))
    return {
        "roster": roster(runs),
        "told": told,
        "worked": worked,
        "fields": fields,
        "skipped": skipped,
        "told_below": {notice for run in runs for notice in void_notices(run)},
    }


def page(run: Swarm) -> tuple[str, dict[str, Any]]:
    from ledger.projections.swarm import corrected_words  # `show` imports this module, and starts faster without it.

    counted, doubts = tally_of(run), uncertainty(run)
    first = next(iter(run.definition.tested), "")
    leads = first in doubts.top_two or first in run.definition.tally.measure
    return "swarm.html", {
        "start_of": partial(_start_of, run),
        "judged": judged_tables(found, MOST_ITEMS) if (found := judged(run)) else [],
        "lead": doubts.means[first].all if leads and first in doubts.means else None,
        "calibration": calibration_of(run, doubts),
        "words": corrected_words,
        "tally": counted,
        "uncertainty": doubts,
        "missing": missing_sentence(doubts.rate.all) if doubts.rate and doubts.rate.all.missing else None,
        "questions": {name: as_heading(asked) for name, asked in run.definition.answer.questions.items()},
        "survey_charts": list(tally_charts(counted, doubts)) if run.answered else [],
        "quotes": list(_quotes(run, counted)),
        "middle_halves": {field: _middle_halves(run, field) for field in counted["numbers"]},
        **about_units([run]),
    }
