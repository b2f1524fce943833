"""What fills the report of a swarm, and that of a comparison."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate
from typing import Any

from ledger.contracts.images import image_or_text
from ledger.core.swarm.outputs import tally_of
from ledger.core.swarm.state import Swarm
from ledger.methods.grouping import others
from ledger.methods.weighting import votes
from ledger.projections.swarm.calibrated import calibration_of
from ledger.projections.swarm.judged import judged
from ledger.projections.swarm.judged_tables import judged_tables
from ledger.projections.swarm.roster import fields, roster
from ledger.projections.swarm.standings import skipped
from ledger.projections.swarm.status import void_notices
from ledger.projections.swarm.survey_charts import tally_charts
from ledger.projections.swarm.uncertainty import missing_sentence, uncertainty
from ledger.projections.swarm.worked import worked
from ledger.text import js
from ledger.text.encoding import text_of
from ledger.text.escaping import clipped
from ledger.text.figures import as_heading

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
