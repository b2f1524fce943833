"""What several jurors make of the same items: each item's verdict, each juror's leniency, and where they differ."""

from collections import Counter
from collections.abc import Sequence
from math import fsum, sqrt
from typing import Any

from ledger.stats import means
from ledger.stats.agreement import Level, disagreement
from ledger.stats.scores import NO_FIGURE, Figure, figure

Grid = Sequence[Sequence[Any]]
"""For each item, a value of each juror. None where a juror gave none."""


def given(values: Sequence[Any]) -> list[Any]:
    return [value for value in values if value is not None]


def most_common(values: Sequence[Any]) -> Any:
    """None where there is none, or two are level."""
    top = Counter(values).most_common(2)
    return top[0][0] if top and (len(top) == 1 or top[0][1] > top[1][1]) else None


def ranks(scores: Sequence[float | None]) -> list[int | None]:
    """1 for the highest. Equal scores share a rank, and the next one skips as many."""
    first: dict[float | None, int] = {}
    for place, score in enumerate(sorted(given(scores), reverse=True), 1):
        first.setdefault(score, place)
    return [first.get(score) for score in scores]


def leniency(grid: Grid, juror: int) -> Figure:
    """How much higher it scores than the mean of the others, on the items that they share."""
    steps = []
    for values in grid:
        others = given([*values[:juror], *values[juror + 1 :]])
        if others and values[juror] is not None:
            steps.append(values[juror] - fsum(value / len(others) for value in others))
    if not steps:
        return NO_FIGURE
    found = means.mean(steps)
    return figure(found.value, found.interval() if found.error else None, len(steps))


def dispute(values: Sequence[Any], level: Level) -> float:
    """The share of pairs of jurors that differ; for numbers, how far apart two typically are. 0 for one value."""
    if len(set(values)) < 2:
        return 0.0
    return disagreement(values, level) if level == "nominal" else sqrt(disagreement(values, level))
