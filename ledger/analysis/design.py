"""Means and shares of values that are weighted, or that come in clusters such as the judgements of one item."""

from collections.abc import Mapping, Sequence
from math import fsum, hypot, sqrt
from typing import Any

from msgspec import Struct

from ledger.analysis import intervals, means
from ledger.analysis.intervals import wilson
from ledger.analysis.student import t_quantile
from ledger.methods.grouping import Answers, effective_size, items_of, weights_of
from ledger.text import js


class Design(Struct, frozen=True):
    """For each value its weight, or its cluster. With neither, the values are a simple sample."""

    weights: Sequence[float] = ()
    clusters: Sequence[str] = ()

    def __bool__(self) -> bool:
        return bool(self.weights or self.clusters)

    def independent(self, n: int) -> float:
        """How many of its `n` values tell something new, at the least."""
        return effective_size(self.weights) if self.weights else len(set(self.clusters)) or n


class Pairs(Struct, frozen=True):
    """Yes and no in A and B, scaled to the number of independent pairs that they are worth."""

    both: float
    lost: float
    gained: float
    neither: float

    def interval(self) -> intervals.Interval:
        return intervals.paired_difference(self.both, self.lost, self.gained, self.neither)

    def p(self) -> float:
        return intervals.mcnemar(round(self.lost), round(self.gained))


def design_of(answers: Answers) -> Design:
    return Design(weights_of(answers), items_of(answers))


def _shares(n: int, design: Design) -> list[float]:
    total = fsum(design.weights)
    return [weight / total for weight in design.weights] or [1 / n] * n


def centre(values: Sequence[float], design: Design) -> float:
    if min(values) == max(values):  # Or rounding would give equal values a spread.
        return values[0]
    return fsum(share * value for share, value in zip(_shares(len(values), design), values, strict=True))


def _spread(values: Sequence[float], design: Design) -> float:
    middle = centre(values, design)
    return hypot(*(sqrt(s) * (value - middle) for s, value in zip(_shares(len(values), design), values, strict=True)))


def _linearised(values: Sequence[float], design: Design) -> float:
    """The standard error that the values' own distances from their mean give, summed within each cluster.

    A heavy value draws the mean towards itself, and its distance is stretched to make up for that.
    """
    middle, sums, shares = centre(values, design), dict[str, float](), _shares(len(values), design)
    if not design.clusters:
        return hypot(*(s * (value - middle) / sqrt(1 - s) for s, value in zip(shares, values, strict=True)))
    for cluster, share, value in zip(design.clusters, shares, values, strict=True):
        sums[cluster] = sums.get(cluster, 0) + share * (value - middle)
    return hypot(*sums.values()) * sqrt(len(sums) / (len(sums) - 1)) if len(sums) > 1 else 0.0


def mean(values: Sequence[float], design: Design) -> means.Estimated:
    """Of at least one value. Where the heavy values vary most, the error of Kish's effective size is only a floor."""
    if not design:
        return means.mean(values)
    if (size := design.independent(len(values))) < 1.5:
        return means.Estimated(centre(values, design), 0.0, 0)
    spread = _spread(values, design)
    error = max(_linearised(values, design), spread / sqrt(size - 1) if design.weights else 0)
    return means.Estimated(centre(values, design), error if error > 1e-12 * spread else 0.0, size - 1)


def step(a: Sequence[float], b: Sequence[float], design: Design) -> means.Estimated:
    """B minus A, for the same units."""
    if not design:
        return means.paired_difference(a, b)
    found = mean([y / 2 - x / 2 for x, y in zip(a, b, strict=True)], design)
    return means.Estimated(2 * found.value, 2 * found.error, found.df)


def least_worth(found: means.Estimated, design: Design, n: int) -> float:
    """Of a share of `n` values: how many are independent, or fewer where its error shows that weights cost more."""
    size, variance = design.independent(n), found.value * (1 - found.value)
    return min(size, 1 + variance / found.error**2) if design.weights and found.error else size


def worth(found: means.Estimated, variance: float, least: float, most: float) -> float:
    """How many independent answers of that variance would give the same error (Korn and Graubard)."""
    if not (found.df and found.error):
        return least
    caution = (intervals.Z / t_quantile((1 + intervals.LEVEL) / 2, found.df)) ** 2
    return max(least, min(most, caution * variance / found.error**2))


def share_and_size(values: Sequence[float], design: Design) -> tuple[float, float]:
    """Of ones and zeros: the share of ones, and the size at which Wilson's interval holds for it."""
    found = mean(values, design)
    share, least = min(max(found.value, 0.0), 1.0), least_worth(found, design, len(values))
    return share, worth(found, share * (1 - share), least, len(values)) if design.clusters else least


def pairs(a: Sequence[float], b: Sequence[float], design: Design) -> Pairs:
    """Of ones and zeros."""
    found, size = step(a, b, design), design.independent(len(a))
    variance = _spread([y - x for x, y in zip(a, b, strict=True)], design) ** 2
    if design.clusters:
        size = worth(found, variance, size, len(a))
    elif found.error:
        size = min(size, 1 + variance / found.error**2)
    table = dict.fromkeys([(1.0, 1.0), (1.0, 0.0), (0.0, 1.0), (0.0, 0.0)], 0.0)
    for x, y, share in zip(a, b, _shares(len(a), design), strict=True):
        table[x, y] += share * size
    return Pairs(*table.values())


# The share of answers that say yes, and how far it can be trusted.


RateAnswers = Sequence[Mapping[str, Any]]


class Rate(Struct, frozen=True):
    yes: int
    of: int
    rate: float | None
    low: float | None
    high: float | None
    """Wilson's interval. Where answers are weighted or judge items, it is at their effective size."""


class Estimate(Rate, frozen=True):
    missing: int
    lowest: float
    highest: float
    """The rate if every missing unit said no, and if every one said yes."""


def says_yes(answer: Mapping[str, Any], field: str) -> bool:
    return answer.get(field) is True


def rate_of(answers: RateAnswers, field: str) -> Rate:
    return rate_among(answers, [says_yes(answer, field) for answer in answers])


def effective(answers: RateAnswers, said: Sequence[bool]) -> tuple[float, float]:
    """Those that said yes, and all, in independent answers of equal weight."""
    if not (design := design_of(answers)):
        return sum(said), len(said)
    rate, size = share_and_size(said, design)
    return rate * size, size


def rate_among(answers: RateAnswers, said: Sequence[bool]) -> Rate:
    """`said` has a yes or a no for each answer."""
    yes, of = effective(answers, said)
    rate, low, high = (js.rounded(x, 4) for x in (yes / of, *wilson(yes, of))) if of else (None, None, None)
    return Rate(sum(said), len(said), rate, low, high)


def estimate(answers: RateAnswers, asked: int, field: str, *, skips_count: bool = True, absent: float = 0) -> Estimate:
    """Unless `skips_count`, as a no, a unit that skipped the question is neither in the base nor missing.

    `absent` is the weight of the missing units, if the run is weighted.
    """
    based = answers if skips_count else [answer for answer in answers if field in answer]
    found, missing, weights = rate_of(based, field), asked - len(answers), weights_of(based)
    yes = fsum(w for w, answer in zip(weights, based, strict=True) if says_yes(answer, field)) if weights else found.yes
    base = (fsum(weights) or found.of) + (absent or missing)
    lowest, highest = (js.rounded(most / base, 4) for most in (yes, yes + (absent or missing))) if base else (0, 1)
    return Estimate(found.yes, found.of, found.rate, found.low, found.high, missing, lowest, highest)
