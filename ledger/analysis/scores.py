"""Estimates and paired tests in which the card is the unit, however many answers each card gave."""

from collections.abc import Sequence
from math import floor, fsum, hypot, isclose, log10, sqrt

from msgspec import Struct
from msgspec.structs import replace

from ledger.analysis import design, intervals
from ledger.analysis.design import Design
from ledger.analysis.means import Estimated
from ledger.text import js

Column = Sequence[float | None]
"""A number for each card, in the cards' order. None where it gave none."""

_ROUNDING = 1e-12
"""What is so small a part of the answers' size comes of arithmetic, and not of the answers."""


class Scores(Struct, frozen=True):
    """Each card's mean."""

    cards: Column
    answers: int
    share: bool
    """The answers were yes (1) and no (0)."""
    weights: Sequence[float] = ()
    """Of the cards, if they have any."""
    bounds: tuple[int, int] | None = None
    """Of a scale."""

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
    """To four decimals, or to four digits if it is all smaller than those can show."""
    size = max(map(abs, (estimate, *(interval or ()))))
    decimals = min(3 - floor(log10(size)), 300) if 0 < size < 0.01 else 4
    low, high = (js.rounded(end, decimals) for end in interval) if interval else (None, None)
    return Figure(js.rounded(estimate, decimals), low, high, cards)


NO_FIGURE = Figure(None, None, None, 0)


def average(values: Sequence[float]) -> float:
    return fsum(value / len(values) for value in values)


def scores_of(
    repeats: Sequence[Column], *, share: bool, weights: Sequence[float] = (), bounds: tuple[int, int] | None = None
) -> Scores:
    if len(repeats) == 1:
        return Scores(repeats[0], sum(value is not None for value in repeats[0]), share, weights, bounds)
    given = [[value for value in card if value is not None] for card in zip(*repeats, strict=True)]
    cards = [average(values) if values else None for values in given]
    return Scores(cards, sum(map(len, given)), share, weights, bounds)


def _within(interval: intervals.Interval | None, bounds: tuple[float, float] | None) -> intervals.Interval | None:
    return (max(interval[0], bounds[0]), min(interval[1], bounds[1])) if interval and bounds else interval


def _student(found: Estimated, size: float) -> tuple[float, intervals.Interval | None]:
    """Values of that size which are all the same tell nothing of their spread, and so have no interval."""
    noise = _ROUNDING * size
    return found.value if abs(found.value) > noise else 0.0, found.interval() if found.error > noise else None


def _wilson(scores: Scores) -> tuple[float, intervals.Interval]:
    given, drawn = scores.given, scores.design_of(scores.cards)
    found = design.mean(given, drawn)
    rate, cards = min(max(found.value, 0), 1), design.least_worth(found, drawn, len(given))
    size = design.worth(found, found.value * (1 - found.value), cards, scores.answers * (cards / len(given)))
    return rate, intervals.wilson(rate * size, size)


def summary(scores: Scores) -> Figure:
    """Student's interval over the cards; for a share, Wilson's at the effective size."""
    if not (given := scores.given):
        return NO_FIGURE
    if scores.share:
        return figure(*_wilson(scores), len(given))
    value, interval = _student(design.mean(given, scores.design_of(scores.cards)), max(map(abs, given)))
    return figure(value, _within(interval, scores.bounds), len(given))


def _in_common(parts: Sequence[Scores]) -> list[Scores]:
    """With only the cards that have a score in every part. Empty if none has."""
    kept = [at for at, card in enumerate(zip(*(part.cards for part in parts), strict=True)) if None not in card]
    weights = [parts[0].weights[at] for at in kept] if parts[0].weights else ()
    return [
        replace(
            part,
            cards=[part.cards[at] for at in kept],
            answers=part.answers * len(kept) // len(part.given),
            weights=weights,
        )
        for part in (parts if kept else ())
    ]


def _score_reaches(factors: Sequence[float], shares: Sequence[Scores]) -> tuple[float, float]:
    """How far a sum of shares may lie below and above, from each one's Wilson interval and their correlations.

    This is Newcombe's method for any number of shares (Zou and Donner's MOVER). As in his, the correlations are
    taken a little lower than they look, or cards that all agree with themselves would leave no doubt.
    """
    drawn, columns = Design(shares[0].weights), [share.given for share in shares]
    wilsons, errors = list(map(_wilson, shares)), [design.mean(column, drawn).error for column in columns]
    variance = average([rate * (1 - rate) for rate, _ in wilsons])
    trust = 1 - 1 / max(1.0, 2 * drawn.independent(len(columns[0])) * variance)

    def reach(upward: bool) -> float:
        arms = [f * abs(ends[(f > 0) == upward] - rate) for f, (rate, ends) in zip(factors, wilsons, strict=True)]
        steady = [arm for arm, error in zip(arms, errors, strict=True) if error < _ROUNDING]
        scales = [0 if error < _ROUNDING else arm / error for arm, error in zip(arms, errors, strict=True)]
        together = hypot(design.mean(_sums(scales, columns), drawn).error, *steady)
        return hypot(sqrt(trust) * together, sqrt(1 - trust) * hypot(*arms))

    return reach(upward=False), reach(upward=True)


def _sums(factors: Sequence[float], columns: Sequence[Sequence[float]]) -> list[float]:
    return [sum(f * x for f, x in zip(factors, card, strict=True)) for card in zip(*columns, strict=True)]


def contrast(factors: Sequence[float], parts: Sequence[Scores]) -> Figure:
    """The sum of each part times its factor, over the cards that have them all. The factors add up to nothing.

    Student's interval is too short for shares of which few cards differ, so it is widened to the score interval.
    """
    if not (parts := _in_common(parts)):
        return NO_FIGURE
    columns, most = [part.given for part in parts], fsum(map(abs, factors)) / 2
    rising, falling = (_sums([max(sign * f, 0) for f in factors], columns) for sign in (1, -1))
    found = design.step(falling, rising, Design(parts[0].weights))
    value, interval = _student(found, max(map(abs, (*rising, *falling))))
    if parts[0].share:
        (below, above), (low, high) = _score_reaches(factors, parts), interval or (value, value)
        interval = min(low, value - below), max(high, value + above)
    bounds = (0, 1) if parts[0].share else parts[0].bounds
    widest = bounds and max(most * (bounds[1] - bounds[0]), abs(value))
    return figure(value, _within(interval, (-widest, widest) if widest else None), len(rising))


def _paired(a: Scores, b: Scores) -> tuple[list[float], list[float]]:
    pairs = [(x, y) for x, y in zip(a.cards, b.cards, strict=True) if x is not None and y is not None]
    return [x for x, _ in pairs], [y for _, y in pairs]


def difference(a: Scores, b: Scores) -> Figure:
    """B minus A, over the cards that answered both. Newcombe's interval where each said plainly yes or no."""
    first, second = _paired(a, b)
    if not (first and a.share and {*first, *second} <= {0, 1}):
        return contrast((-1, 1), (a, b))
    value, _ = _student(design.step(first, second, drawn := a.design_of(a.cards, b.cards)), 1)
    if drawn:
        return figure(value, design.pairs(first, second, drawn).interval(), len(first))
    both = sum(x == y == 1 for x, y in zip(first, second, strict=True))
    lost, gained = first.count(1) - both, second.count(1) - both
    interval = intervals.paired_difference(both, lost, gained, len(first) - both - lost - gained)
    return figure(value, interval, len(first))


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
