"""Estimates and paired tests in which the card is the unit, however many answers each card gave."""

from collections.abc import Sequence
from math import fsum, isclose

from msgspec import Struct

from ledger.stats import design, intervals
from ledger.stats.design import Design
from ledger.text import js

Column = Sequence[float | None]
"""A number for each card, in the cards' order. None where it gave none."""


class Scores(Struct, frozen=True):
    """Each card's mean."""

    cards: Column
    answers: int
    share: bool
    """The answers were yes (1) and no (0)."""
    weights: Sequence[float] = ()
    """Of the cards, if they have any."""

    @property
    def given(self) -> list[float]:
        return [score for score in self.cards if score is not None]

    def design_of(self, *columns: Column) -> Design:
        """Of the cards that have a score in each of the columns."""
        return Design([w for w, *scores in zip(self.weights, *columns, strict=False) if None not in scores])

    @property
    def centre(self) -> float:
        """Of at least one score."""
        return design.centre(self.given, self.design_of(self.cards)) if self.weights else average(self.given)


class Figure(Struct, frozen=True):
    """With its 95% interval, where the answers are enough for one."""

    estimate: float | None
    low: float | None
    high: float | None
    cards: int


def figure(estimate: float, interval: intervals.Interval | None, cards: int) -> Figure:
    low, high = (js.rounded(end, 4) for end in interval) if interval else (None, None)
    return Figure(js.rounded(estimate, 4), low, high, cards)


NO_FIGURE = Figure(None, None, None, 0)


def average(values: Sequence[float]) -> float:
    return fsum(value / len(values) for value in values)


def scores_of(repeats: Sequence[Column], *, share: bool, weights: Sequence[float] = ()) -> Scores:
    if len(repeats) == 1:
        return Scores(repeats[0], sum(value is not None for value in repeats[0]), share, weights)
    given = [[value for value in card if value is not None] for card in zip(*repeats, strict=True)]
    return Scores([average(values) if values else None for values in given], sum(map(len, given)), share, weights)


def summary(scores: Scores) -> Figure:
    """Student's interval over the cards; for a share, Wilson's at the effective size."""
    if not (given := scores.given):
        return NO_FIGURE
    found = design.mean(given, drawn := scores.design_of(scores.cards))
    if not scores.share:
        return figure(found.value, found.interval(), len(given))
    rate, cards = min(max(found.value, 0), 1), drawn.independent(len(given))
    size = design.worth(found, found.value * (1 - found.value), cards, scores.answers * (cards / len(given)))
    return figure(rate, intervals.wilson(rate * size, size), len(given))


def _paired(a: Scores, b: Scores) -> tuple[list[float], list[float]]:
    pairs = [(x, y) for x, y in zip(a.cards, b.cards, strict=True) if x is not None and y is not None]
    return [x for x, _ in pairs], [y for _, y in pairs]


def difference(a: Scores, b: Scores) -> Figure:
    """B minus A, over the cards that answered both. Newcombe's interval where each said plainly yes or no."""
    first, second = _paired(a, b)
    if not first:
        return NO_FIGURE
    found = design.step(first, second, drawn := a.design_of(a.cards, b.cards))
    if not (a.share and {*first, *second} <= {0, 1}):
        return figure(found.value, found.interval(), len(first))
    if drawn:
        return figure(found.value, design.pairs(first, second, drawn).interval(), len(first))
    both = sum(x == y == 1 for x, y in zip(first, second, strict=True))
    lost, gained = first.count(1) - both, second.count(1) - both
    interval = intervals.paired_difference(both, lost, gained, len(first) - both - lost - gained)
    return figure(found.value, interval, len(first))


def _weighted_chance(first: Sequence[float], second: Sequence[float], drawn: Design) -> float:
    if {*first, *second} <= {0, 1}:
        return design.pairs(first, second, drawn).p()
    moved = Design([w for w, x, y in zip(drawn.weights, first, second, strict=True) if not isclose(x, y)])
    found, least = design.step(first, second, drawn), 0.5 ** (moved.independent(0) - 1)
    return min(1.0, max(found.p() or 0.0, least) if found.df else 1.0)


def chance(a: Scores, b: Scores) -> float:
    """The two-sided p of no difference: the paired t test, but never less than the cards that differ can show.

    Where those all differ by as much, as with one yes or no each, it is the exact sign test, which is McNemar's.
    So repeats that only say the same again add nothing.
    """
    first, second = _paired(a, b)
    steps = [y - x for x, y in zip(first, second, strict=True) if not isclose(x, y)]
    if not steps:
        return 1.0
    if drawn := a.design_of(a.cards, b.cards):
        return _weighted_chance(first, second, drawn)
    if isclose(min(map(abs, steps)), max(map(abs, steps))):
        gained = sum(step > 0 for step in steps)
        return intervals.mcnemar(len(steps) - gained, gained)
    p = design.step(first, second, drawn).p()
    return max(1.0 if p is None else p, 0.5 ** (len(steps) - 1))
