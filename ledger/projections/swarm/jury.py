"""The result of a jury over items."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from ledger.analysis import agreement as juries
from ledger.analysis.agreement import Alpha, Grid, alpha, given, level_of
from ledger.analysis.scores import average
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


def _grid(run: Swarm, name: str, field: Field) -> Grid:
    def value(id: str) -> Any:
        said = None if (answer := run.units[id].answer) is None else answer.get(name)
        if not isinstance(said, list | tuple):
            return said
        return tuple(said) if field.type == "ranking" else tuple(option for option in field.values if option in said)

    return [[value(id) for id in ids] for ids in run.keyed().values()]


def _mean(values: Sequence[float]) -> float | None:
    return js.rounded(average(values), 4) if values else None


def _verdict(values: Sequence[Any], field: Field) -> Any:
    if field.numeric and field.type != "boolean":
        return _mean(values)
    if field.type == "choices" and values:
        return [option for option in field.values if 2 * sum(option in chosen for chosen in values) > len(values)]
    return juries.most_common(values)


def verdicts(run: Swarm, grids: dict[str, Grid] | None = None) -> list[Verdict]:
    """The highest first."""
    fields, measure, keyed = closed_fields(run), _measure(run), run.keyed()
    grids = grids or {name: _grid(run, name, field) for name, field in fields.items()}
    scores = [_mean(given(values)) for values in grids[measure]] if measure else [None] * len(keyed)
    found = [
        Verdict(
            key,
            rank,
            scores[at],
            sum(run.units[id].answer is not None for id in ids),
            {name: _verdict(given(grids[name][at]), field) for name, field in fields.items()},
        )
        for at, ((key, ids), rank) in enumerate(zip(keyed.items(), juries.ranks(scores), strict=True))
    ]
    return sorted(found, key=lambda each: each.rank or len(found) + 1)


def _counted(ranking: Sequence[Verdict], name: str, field: Field) -> dict[str, int]:
    said = given([each.verdict[name] for each in ranking])
    times = Counter(value for one in said for value in (one if field.type == "choices" else [one]))
    return {value: times[value] for value in field.values}


def _leniency(grid: Grid, jurors: Sequence[str]) -> tuple[Leniency, ...]:
    found = []
    for at, juror in enumerate(jurors):
        step, own = juries.leniency(grid, at), given([values[at] for values in grid])
        found.append(Leniency(juror, _mean(own), step.estimate, step.low, step.high, step.cards))
    return tuple(sorted(found, key=lambda each: (each.leniency is None, -(each.leniency or 0))))


def _disputed(grid: Grid, field: Field, keys: Sequence[str], jurors: Sequence[str]) -> tuple[Dispute, ...]:
    sizes = [js.rounded(juries.dispute(given(values), level_of(field)), 4) for values in grid]
    worst = sorted((at for at, size in enumerate(sizes) if size), key=lambda at: -sizes[at])[:MOST_DISPUTED]
    return tuple(Dispute(keys[at], sizes[at], dict(zip(jurors, grid[at], strict=True))) for at in worst)


def judged(run: Swarm) -> JuryResult | None:
    """None for a run without items."""
    if (items := run.items) is None:
        return None
    fields, measure = closed_fields(run), _measure(run)
    grids = {name: _grid(run, name, field) for name, field in fields.items()}
    ranking, compared = verdicts(run, grids), fields if len(items.jurors) > 1 else {}
    return JuryResult(
        measure=measure,
        share=measure is not None and fields[measure].type == "boolean",
        jurors=items.jurors,
        ranking=tuple(ranking),
        verdicts={name: _counted(ranking, name, f) for name, f in fields.items() if f.type in ("enum", "choices")},
        leniency={name: _leniency(grids[name], items.jurors) for name, field in compared.items() if field.numeric},
        agreement={name: alpha(map(given, grids[name]), level_of(field)) for name, field in compared.items()},
        disputed={name: _disputed(grids[name], field, items.keys, items.jurors) for name, field in compared.items()},
    )
