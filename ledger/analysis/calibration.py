"""One question, answered by a model for all units and by people for some: every figure that follows."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from math import ceil, copysign, fsum, inf, isclose, sqrt
from operator import mul
from typing import Any

from msgspec import Struct

from ledger.analysis import means
from ledger.analysis.agreement import Alpha, alpha, level_of
from ledger.analysis.comparisons import figure
from ledger.analysis.intervals import LEVEL, Interval, Z
from ledger.analysis.student import t_quantile, t_tail
from ledger.contracts.questions.fields import Field
from ledger.text import js

# What people would say of all units, from a model's answers for all and people's for a random few.
#
# It is prediction-powered inference with a tuned weight (PPI++: Angelopoulos, Duchi and Zrnic, 2023). That paper's
# interval is for large samples. Ours is wider where few people could mislead: see `_variance`, `_ends` and `correct`.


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


# The alternative annotator test (Calderon, Reichart and Dror, 2025): could the model stand in for one rater?


FEWEST_ITEMS = 30
"""That a rater shares with others, to be tested."""


class AltTest(Struct, frozen=True, rename="camel"):
    winning_rate: float
    """The share of the raters whom the model can be shown to match, to within `epsilon`."""
    advantage: float
    """The share of a rater's items on which the model is at least as close to the others, averaged over raters."""
    passed: bool
    epsilon: float
    raters: int
    left_out: int
    """Raters with too few items."""


def _leads(model: Any, given: Sequence[Any], numeric: bool) -> Iterator[int]:
    """For each rater of an item: 1 if they are closer to the others than the model is, -1 if further, else 0."""
    times, total = Counter(given), fsum(given) if numeric else 0.0
    for own in given:
        if numeric:  # Whoever is nearer the others' mean has the smaller root mean square error.
            centre = (total - own) / (len(given) - 1)
            theirs, its = abs(own - centre), abs(model - centre)
        else:
            theirs, its = 1 - times[own], (model == own) - times[model]
        yield 0 if isclose(theirs, its) else 1 if theirs < its else -1


def _p(leads: Sequence[int], epsilon: float) -> float:
    """One-sided, against the rater's leading by `epsilon` or more."""
    found = means.mean(leads)
    return t_tail((epsilon - found.value) / found.error, found.df) if found.error else float(found.value >= epsilon)


def discoveries(chances: Sequence[float]) -> int:
    """How many hold by Benjamini and Yekutieli's method, which allows for tests that share their data."""
    step = (1 - LEVEL) / len(chances) / fsum(1 / rank for rank in range(1, len(chances) + 1))
    return max((rank for rank, p in enumerate(sorted(chances), 1) if p <= rank * step), default=0)


def alt_test(items: Iterable[tuple[Any, Mapping[str, Any]]], epsilon: float, *, numeric: bool) -> AltTest | None:
    """Each item is the model's answer, and the people's by rater. None if no rater has enough items."""
    leads: dict[str, list[int]] = {}
    everyone: set[str] = set()
    leads_on = cache(lambda model, given: list(_leads(model, given, numeric)))
    for model, given in items:
        everyone.update(given)
        for rater, lead in zip(given, leads_on(model, tuple(given.values())), strict=True) if len(given) > 1 else ():
            leads.setdefault(rater, []).append(lead)
    if not (tested := [own for own in leads.values() if len(own) >= FEWEST_ITEMS]):
        return None
    won = discoveries([_p(own, epsilon) for own in tested]) / len(tested)
    advantage = fsum(1 - own.count(1) / len(own) for own in tested) / len(tested)
    return AltTest(
        js.rounded(won, 4), js.rounded(advantage, 4), won >= 0.5, epsilon, len(tested), len(everyone) - len(tested)
    )


# One question, answered by a model for all units and by people for some: every figure that follows.


_HELPS = 1.1
"""A smaller gain is within what chance gives a model that knows nothing."""


class Answered(Struct, frozen=True, gc=False):
    """A unit, or an item."""

    model: Sequence[Any]
    """Its answer, or each juror's."""
    people: Mapping[str, Any]
    """By rater. Empty where no person was asked."""
    weight: float = 1.0


class Figure(Struct, frozen=True):
    estimate: float | None
    low: float | None
    high: float | None


class More(Struct, frozen=True, rename="camel"):
    precision: float
    """How far the interval is to reach on either side."""
    people: int | None
    """Further units or items for people to answer. None where there is no interval to go by."""
    within_run: bool


class Compared(Struct, frozen=True, kw_only=True, rename="camel"):
    """Of a mean, or of a share."""

    model: Figure
    people: Figure
    corrected: Figure
    bias: Figure
    model_weight: float
    worth: int
    """People alone would need that many units or items for as narrow an interval."""
    helps: bool
    more: More


class Agreement(Struct, frozen=True):
    model: Alpha
    """Between the model and one person."""
    people: Alpha | None
    """None where no two people answered the same."""


class CalibratedField(Compared, frozen=True, kw_only=True):
    type: str
    rated: int
    units: int
    """Those that people answered, of those that the model did."""
    agreement: Agreement
    alt_test: AltTest | None
    option: str | None
    """Of a choice: the model's most frequent, whose share the figures above are of."""
    options: dict[str, Compared]
    oddness: float


def _figure(found: Ranged, unit: float) -> Figure:
    low, high = (figure(end * unit) for end in found.ends) if found.ends else (None, None)
    return Figure(figure(found.value * unit), low, high)


def _compared(found: Correction, precision: float, unit: float = 1) -> Compared:
    needed = people_needed(found, precision / unit)
    return Compared(
        model=_figure(found.model, unit),
        people=_figure(found.people, unit),
        corrected=_figure(found.corrected, unit),
        bias=_figure(found.bias, unit),
        model_weight=round(found.weight, 4),
        worth=round(found.rated * found.gain),
        helps=found.gain >= _HELPS,
        more=More(precision, needed and needed - found.rated, needed is not None and needed <= found.units),
    )


def _mean(values: Sequence[Any]) -> float:
    return float(values[0]) if len(values) == 1 else fsum([value / len(values) for value in values])


def _of_numbers(
    field: Field, given: Sequence[Sequence[Any]], n: int, weights: Sequence[float], precision: float | None
) -> tuple[Compared, float]:
    """`given` is the people's answers for n units, and then the model's for all, in the same order."""
    values = list(map(_mean, given))
    top = max(map(abs, values))
    unit = top if top > 1e50 or 0 < top < 1e-50 else 1.0  # Or their squares would not be numbers.
    values = [value / unit for value in values]
    least, most = (getattr(field, end, None) for end in ("min", "max"))
    bounds = -inf if least is None else least / unit, inf if most is None else most / unit
    measure = SHARE if field.type == "boolean" else Measure(*bounds, step=(field.type != "number") / unit)
    found = correct(values[:n], values[n : 2 * n], values[2 * n :], measure, weights)
    if field.type in ("boolean", "scale"):
        usual = (measure.most - measure.least) / 20
    else:  # A tenth of the people's spread, as five points are of a yes or no.
        centre = _mean(values[:n])
        usual = float(f"{sqrt(_mean([(value - centre) ** 2 for value in values[:n]])) * unit / 10:.1g}") or 1.0
    return _compared(found, precision or usual, unit), found.oddness


def _shares(field: Field, given: Sequence[Sequence[Any]]) -> dict[str, list[float]]:
    """By option, the share of each unit's answers that have it."""
    shares = {option: [0.0] * len(given) for option in field.values}
    for at, answers in enumerate(given):
        chosen = answers if field.type == "enum" else [option for answer in answers for option in answer]
        for option in set(chosen):
            shares[option][at] = chosen.count(option) / len(answers)
    return shares


def _one_answer(field: Field, answers: Sequence[Any]) -> Any:
    """For jurors together: their mean, or their most frequent answer."""
    if len(answers) == 1:
        return _plain(answers[0])
    if field.numeric and field.type != "boolean":
        return _mean(answers)
    plain = list(map(_plain, answers))
    return max(dict.fromkeys(plain), key=plain.count)


def _plain(answer: Any) -> Any:
    return frozenset(answer) if isinstance(answer, list) else answer


def calibrated(
    field: Field, units: Sequence[Answered], epsilon: float, precision: float | None = None
) -> CalibratedField:
    """The model answered all of `units`, and people at least one."""
    rated = [unit for unit in units if unit.people]
    ordered, n = [*rated, *(unit for unit in units if not unit.people)], len(rated)
    given = [*(list(unit.people.values()) for unit in rated), *(unit.model for unit in ordered)]
    weights, option, options = [unit.weight for unit in ordered], None, {}
    if field.numeric:
        leading, oddness = _of_numbers(field, given, n, weights, precision)
    else:
        found = {o: correct(v[:n], v[n : 2 * n], v[2 * n :], SHARE, weights) for o, v in _shares(field, given).items()}
        options = {name: _compared(one, precision or 0.05) for name, one in found.items()}
        option = max(found, key=lambda name: found[name].model.value)
        leading, oddness = options[option], found[option].oddness
    level = level_of(field)
    items = [(_one_answer(field, u.model), {rater: _plain(said) for rater, said in u.people.items()}) for u in rated]
    pairs = [(model, said) for model, people in items for said in people.values()]
    among = alpha([list(people.values()) for _, people in items], level)
    return CalibratedField(
        **{name: getattr(leading, name) for name in Compared.__struct_fields__},
        type=field.type,
        rated=n,
        units=len(units),
        agreement=Agreement(alpha(pairs, level, [len(u.people) for u in rated]), among if among.items else None),
        alt_test=alt_test(items, epsilon, numeric=level != "nominal"),
        option=option,
        options=options,
        oddness=round(oddness, 2),
    )
