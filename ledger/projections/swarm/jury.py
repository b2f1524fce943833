"""What a jury makes of its items: each item's verdict and rank, each juror's leniency, and where they differ."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple

from ledger.analysis.agreement import Alpha, against_the_others, alpha, dispute, ratings_of_items
from ledger.analysis.estimates import estimate
from ledger.analysis.table import AnswerTable, average, table_of
from ledger.contracts.questions.fields import Field
from ledger.core.swarm.state import Swarm
from ledger.text import js

MOST_DISPUTED = 10


class Verdict(Struct, frozen=True):
    item: str
    rank: int | None
    score: float | None
    """The mean of the measure, with yes as 1. None where no juror gave it."""
    answers: int
    verdict: dict[str, Any]
    """By closed field: the mean of numbers, the choices that most jurors made, or else the most common answer."""


class Leniency(Struct, frozen=True):
    juror: str
    mean: float | None
    leniency: float | None
    """Its scores minus the other jurors' on the same items."""
    low: float | None
    high: float | None
    items: int


class Dispute(Struct, frozen=True):
    item: str
    disagreement: float
    answers: dict[str, Any]
    """By juror."""


class JuryResult(Struct, frozen=True, kw_only=True):
    measure: str | None
    """The field by which the items are ranked. With none, they stand in their own order."""
    share: bool
    """It is a boolean, so each score is a share of yes."""
    jurors: tuple[str, ...]
    ranking: tuple[Verdict, ...]
    verdicts: dict[str, dict[str, int]]
    """For each enum and each field of choices: how many items have each value as their verdict."""
    leniency: dict[str, tuple[Leniency, ...]]
    agreement: dict[str, Alpha]
    disputed: dict[str, tuple[Dispute, ...]]
    """All three by field, the leading one first."""


def _measure(run: Swarm) -> str | None:
    numeric = (name for name, field in run.definition.answer.fields.items() if field.numeric)
    return next(iter(run.definition.tested), None) or next(numeric, None)


def closed_fields(run: Swarm) -> dict[str, Field]:
    fields, measure = run.definition.answer.fields, _measure(run)
    return {
        name: fields[name] for name in sorted(fields, key=lambda name: name != measure) if not fields[name].free_text
    }


def _tables(run: Swarm) -> dict[str, AnswerTable]:
    return {name: table_of([run], name) for name in closed_fields(run)}


def verdicts(run: Swarm, ratings: Mapping[str, Mapping[str, Sequence[Any]]] | None = None) -> list[Verdict]:
    """The highest first. Equal scores share a rank, and the next one skips as many."""
    fields, measure = closed_fields(run), _measure(run)
    ratings = ratings or {name: ratings_of_items(table) for name, table in _tables(run).items()}
    scores = {key: js.rounded(average(said), 4) for key, said in ratings[measure].items() if said} if measure else {}
    ranks: dict[float | None, int] = {}
    for place, score in enumerate(sorted(scores.values(), reverse=True), 1):
        ranks.setdefault(score, place)
    found = [
        Verdict(
            key,
            ranks.get(scores.get(key)),
            scores.get(key),
            sum(run.units[id].answer is not None for id in ids),
            {name: field.consensus(ratings[name][key]) for name, field in fields.items()},
        )
        for key, ids in run.keyed().items()
    ]
    return sorted(found, key=lambda each: each.rank or len(found) + 1)


def _counted(ranking: Sequence[Verdict], name: str, field: Field) -> dict[str, int]:
    said = [each.verdict[name] for each in ranking if each.verdict[name] is not None]
    times = Counter(option for one in said for option in field.picked(one))
    return {option: times[option] for option in field.values}


def _leniency(table: AnswerTable, jurors: Sequence[str]) -> tuple[Leniency, ...]:
    from ledger.analysis.comparisons import compare  # A tally loads this module, and only a jury's compares.

    found = []
    for at, juror in enumerate(jurors):
        others, own = against_the_others(table, at)
        found.append(Leniency(juror, estimate(own).estimate, *astuple(compare(others, own).judged())[:4]))
    return tuple(sorted(found, key=lambda each: (each.leniency is None, -(each.leniency or 0))))


def _disputed(table: AnswerTable, ratings: Mapping[str, Sequence[Any]], jurors: Sequence[str]) -> tuple[Dispute, ...]:
    sizes = {key: js.rounded(dispute(said, table.field.level), 4) for key, said in ratings.items()}
    worst = sorted(filter(sizes.__getitem__, sizes), key=lambda key: -sizes[key])[:MOST_DISPUTED]
    found = {key: Dispute(key, sizes[key], dict.fromkeys(jurors)) for key in worst}
    for row in table.answered:
        if row.who in found:
            found[row.who].answers[jurors[row.juror]] = table.field.comparable(row.value)
    return tuple(found.values())


def judged(run: Swarm) -> JuryResult | None:
    """None for a run without items."""
    if (items := run.items) is None:
        return None
    fields, measure, tables = closed_fields(run), _measure(run), _tables(run)
    ratings = {name: ratings_of_items(table) for name, table in tables.items()}
    ranking, compared = verdicts(run, ratings), fields if len(items.jurors) > 1 else {}
    return JuryResult(
        measure=measure,
        share=measure is not None and fields[measure].is_share,
        jurors=items.jurors,
        ranking=tuple(ranking),
        verdicts={name: _counted(ranking, name, f) for name, f in fields.items() if f.values and not f.picks},
        leniency={name: _leniency(tables[name], items.jurors) for name, field in compared.items() if field.numeric},
        agreement={name: alpha(ratings[name].values(), field.level) for name, field in compared.items()},
        disputed={name: _disputed(tables[name], ratings[name], items.jurors) for name in compared},
    )
