"""What people would say of all units, from a model's answers for all and people's for a random few.

It is prediction-powered inference with a tuned weight (PPI++: Angelopoulos, Duchi and Zrnic, 2023). That paper's
interval is for large samples. Ours is wider where few people could mislead: see `_variance`, `_ends` and `correct`.
"""

from collections.abc import Sequence
from math import ceil, copysign, fsum, inf, sqrt
from operator import mul

from msgspec import Struct

from ledger.stats.intervals import LEVEL, Interval, Z
from ledger.stats.student import t_quantile

FEWEST_TO_TUNE = 10
"""With fewer people, the model's weight would be chosen by chance."""
_UNSEEN = 1.0
"""How many answers, each a step off, are taken to have been missed by luck. Thirty people who all agree with the model
do not show that it is never wrong."""


class Measure(Struct, frozen=True):
    """What is averaged."""

    least: float = -inf
    most: float = inf
    step: float = 0
    """The smallest difference between two answers, if there is one."""
    is_share: bool = False


SHARE = Measure(0, 1, 1, is_share=True)


class Ranged(Struct, frozen=True):
    value: float
    ends: Interval | None
    """None where the answers are too few, or too alike, to tell their spread."""


class Correction(Struct, frozen=True):
    model: Ranged
    people: Ranged
    corrected: Ranged
    bias: Ranged
    """The model's mean less the corrected one."""
    weight: float
    """Of the model's answers, from 0 to 1: the paper's lambda."""
    gain: float
    """How many times their number the people are worth with the model's help."""
    rated: int
    units: int
    oddness: float
    """In standard errors, how far the model's answers for the rated units are from those for the rest."""
    measure: Measure


class _Sample:
    """Weighted units, over which any values can be averaged."""

    def __init__(self, weights: Sequence[float]) -> None:
        self.total = fsum(weights)
        self.shares = [weight / self.total for weight in weights]
        self.squares = [share * share for share in self.shares]
        self.size = 1 / fsum(self.squares) if weights else 0.0
        """Kish's effective size."""

    def mean(self, values: Sequence[float]) -> float:
        return values[0] if min(values) == max(values) else fsum(map(mul, self.shares, values))

    def centred(self, values: Sequence[float]) -> list[float]:
        centre = self.mean(values)
        return [value - centre for value in values]

    def spread(self, values: Sequence[float]) -> float:
        off = self.centred(values)
        return self.mean(list(map(mul, off, off)))


def _variance(sample: _Sample, values: Sequence[float], step: float, fitted: int) -> float:
    """Of their mean. Heavy units may also be the odd ones, so the effective size is only a floor for it."""
    off = sample.centred(values)
    squared = list(map(mul, off, off))
    seen = max(sample.mean(squared) / sample.size, fsum(map(mul, sample.squares, squared)))
    return (seen * sample.size + _UNSEEN * step * step / sample.size) / (sample.size - fitted)


def _ends(
    value: float, variance: float, sample: _Sample, values: Sequence[float], fitted: int, skew: float = 0
) -> Interval | None:
    """Student's interval, drawn out towards a long tail by the first Cornish-Fisher term.

    A small sample understates its own tail, so a `skew` that is known otherwise counts if it is larger.
    Where a few values make most of the variance, it has fewer degrees of freedom, by Satterthwaite's rule.
    """
    if not variance:
        return None
    error = sqrt(variance)
    off = [each / error for each in map(mul, sample.shares, sample.centred(values))]
    leans = [error * each * (2 * Z * Z + 1) / 6 for each in (0, fsum(x**3 for x in off), skew / sqrt(sample.size))]
    doubt = fsum(each**4 for each in off) - 1 / sample.size
    free = min(sample.size - fitted, 2 / doubt if doubt > 0 else inf)
    reach = t_quantile((1 + LEVEL) / 2, max(1, int(free + 1e-9))) * error
    return value - reach + min(leans), value + reach + max(leans)


def _wilson(share: float, size: float) -> Interval:
    centre, reach = share * size + Z * Z / 2, Z * sqrt(size * share * (1 - share) + Z * Z / 4)
    return (centre - reach) / (size + Z * Z) if share else 0, (centre + reach) / (size + Z * Z) if share < 1 else 1


def _within(least: float, most: float, value: float, ends: Interval | None) -> Ranged:
    def held(figure: float) -> float:
        return min(max(figure, least), most)

    return Ranged(held(value), ends and (held(ends[0]), held(ends[1])))


def _size_as_share(sample: _Sample, values: Sequence[float]) -> float:
    """How many yes-or-no answers would tell as much: more than the units, where each is a mean of several raters."""
    share, free = sample.mean(values), sample.size - 1
    as_yes_or_no = (share * (1 - share) + _UNSEEN / sample.size) / free
    return sample.size * as_yes_or_no / _variance(sample, values, 1, 1)


def _alone(sample: _Sample, values: Sequence[float], measure: Measure) -> Ranged:
    value = sample.mean(values)
    if sample.size < 1.5:
        return Ranged(value, None)
    if measure.is_share:
        return _within(0, 1, value, _wilson(min(value, 1), _size_as_share(sample, values)))
    ends = _ends(value, _variance(sample, values, measure.step, 1), sample, values, 1)
    return _within(measure.least, measure.most, value, ends)


def tuned_weight(
    people: Sequence[float], model: Sequence[float], others: Sequence[float], weights: Sequence[float]
) -> float:
    """The weight that makes the estimate vary least. `weights` are those of `model`, and then of `others`."""
    rated, rest, everyone = _Sample(weights[: len(model)]), _Sample(weights[len(model) :]), _Sample(weights)
    if not others or not (spread := everyone.spread([*model, *others])):
        return 0.0
    together = rated.mean(list(map(mul, rated.centred(people), rated.centred(model))))
    weight = together * (1 - 1 / everyone.size) / spread / (1 + rated.size / rest.size)
    return min(max(weight, 0.0), 1.0)


def correct(
    people: Sequence[float],
    model: Sequence[float],
    others: Sequence[float],
    measure: Measure,
    weights: Sequence[float] = (),
) -> Correction:
    """`people` and `model` are of the same units, at least one; `others` are the model's for the units not rated.

    Tuning costs a degree of freedom. Where the model does not repay that, its weight is 0 and the people stand alone.
    """
    n, units = len(people), len(people) + len(others)
    weights = weights or [1.0] * units
    rated, rest, everyone = _Sample(weights[:n]), _Sample(weights[n:]), _Sample(weights)
    alone = _alone(rated, people, measure)
    weight = tuned_weight(people, model, others, weights) if rated.size > FEWEST_TO_TUNE - 0.5 else 0.0
    spread = everyone.spread([*model, *others])
    of_others = spread / rest.size if others else 0.0
    # Off a short scale, the model's answers show when the rated units lack the extremes, where it is most wrong.
    missed, skew = 1.0, 0.0
    if spread and measure.most - measure.least > 10 * measure.step:
        missed = max(1, spread / (rated.spread(model) or inf))
        skew = everyone.mean([(off / sqrt(spread)) ** 3 for off in everyone.centred([*model, *others])])
    corrected, gain = alone, 1.0
    if weight:
        left = [y - weight * f for y, f in zip(people, model, strict=True)]
        variance = _variance(rated, left, measure.step, 2) * (1 + 1 / rated.size) * missed + weight * weight * of_others
        gain = _variance(rated, people, measure.step, 1) * missed / variance if variance else 1.0
        value = min(max(weight * rest.mean(others) + rated.mean(left), measure.least), measure.most)
        if measure.is_share:
            corrected = Ranged(value, _wilson(value, _size_as_share(rated, people) * gain))
        else:
            corrected = _within(measure.least, measure.most, value, _ends(value, variance, rated, left, 2, skew))
    if gain <= 1:
        corrected, gain, weight = alone, 1.0, 0.0

    unaided = _alone(everyone, [*model, *others], measure)
    off, ends = unaided.value - corrected.value, None
    if rated.size >= 1.5:
        part, fitted = weight + rated.total / everyone.total, 2 if weight else 1
        gaps = [part * f - y for y, f in zip(people, model, strict=True)]
        step = measure.step * sqrt(2)  # An unseen answer on either side.
        variance = _variance(rated, gaps, step, fitted) * missed + (1 - part) ** 2 * of_others
        ends = _ends(off, variance, rated, gaps, fitted)
    widest, by_chance = measure.most - measure.least, sqrt(spread / rated.size + of_others)
    oddness = abs(rated.mean(model) - rest.mean(others)) / by_chance if of_others else 0.0
    bias = _within(-widest, widest, off, ends)
    return Correction(unaided, alone, corrected, bias, weight, gain, n, units, oddness, measure)


def people_needed(found: Correction, precision: float) -> int | None:
    """How many in all would bring the interval to that much on either side. Past the run's units, they stand alone.

    With n of N rated, the variance goes as (1 - explained) / n + explained / N.
    """
    if found.corrected.ends is None:
        return None
    n, units, value = found.rated, found.units, found.corrected.value
    far = max(found.corrected.ends, key=lambda end: abs(end - value))
    if abs(far - value) <= precision:
        return n
    shrunk = (precision / (far - value)) ** 2
    if found.measure.is_share:  # Wilson's interval goes by the variance at its end, and that end is to move.
        near = value + copysign(precision, far - value)
        shrunk *= far * (1 - far) / (near * (1 - near))
    explained = min(1.0, (1 - 1 / found.gain) * units / (units - n)) if units > n else 0.0
    wanted = max(shrunk / (n * found.gain), 1e-15)
    return max(n + 1, ceil(1 / wanted if wanted * units <= 1 else (1 - explained) / (wanted - explained / units)))
