"""What people would say of all units, from a model's answers for all and people's for a random few.

The method is prediction-powered inference with a tuned weight (PPI++: Angelopoulos, Duchi and Zrnic, 2023). That
paper's interval is for large samples. Ours is wider where few people could mislead: see `_variance`, `_ends` and
`correct`. The alternative annotator test (Calderon, Reichart and Dror, 2025) asks if the model could replace one rater.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from math import ceil, copysign, fsum, inf, isclose, sqrt
from operator import mul
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from ledger.analysis.agreement import Alpha, alpha, ratings_of_items
from ledger.analysis.distributions import ALPHA, Interval, Z, t_quantile, t_tail, wilson
from ledger.analysis.estimates import Estimate, estimate, reported, within
from ledger.analysis.table import AnswerTable, Sample, average
from ledger.contracts.questions.fields import Field
from ledger.text import js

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


class Correction(Struct, frozen=True):
    """Its figures are not rounded."""

    people: Estimate
    corrected: Estimate
    bias: Estimate
    """The model's mean less the corrected one."""
    weight: float
    """Of the model's answers, from 0 to 1: the paper's lambda."""
    gain: float
    """How many times their number the people are worth with the model's help."""
    units: int
    oddness: float
    """In standard errors, how far the model's answers for the rated units are from those for the rest."""
    measure: Measure


def _variance(sample: Sample, step: float, fitted: int) -> float:
    """Of its mean. Heavy units may also be the odd ones, so the effective size is only a floor for it."""
    seen = max(sample.spread**2 / sample.size, fsum(x * x for x in map(mul, sample.shares, sample.centred)))
    return (seen * sample.size + _UNSEEN * step * step / sample.size) / (sample.size - fitted)


def _ends(value: float, variance: float, sample: Sample, fitted: int, skew: float = 0) -> Interval | None:
    """Student's interval, drawn out towards a long tail by the first Cornish-Fisher term.

    A small sample understates its own tail, so a `skew` that is known otherwise counts if it is larger.
    Where a few values make most of the variance, it has fewer degrees of freedom, by Satterthwaite's rule.
    """
    if not variance:
        return None
    error = sqrt(variance)
    off = [each / error for each in map(mul, sample.shares, sample.centred)]
    leans = [error * each * (2 * Z * Z + 1) / 6 for each in (0, fsum(x**3 for x in off), skew / sqrt(sample.size))]
    doubt = fsum(each**4 for each in off) - 1 / sample.size
    free = min(sample.size - fitted, 2 / doubt if doubt > 0 else inf)
    reach = t_quantile(1 - ALPHA / 2, max(1, int(free + 1e-9))) * error
    return value - reach + min(leans), value + reach + max(leans)


def _held(least: float, most: float, value: float, ends: Interval | None, rated: Sample) -> Estimate:
    low, high = within(ends, least, most) or (None, None)
    return Estimate(min(max(value, least), most), low, high, len(rated.values))


def _share(value: float, people: Sample, gain: float = 1) -> Estimate:
    """Wilson's interval. Where each unit is a mean of several raters, they tell more than one yes or no each."""
    as_yes_or_no = (people.mean * (1 - people.mean) + _UNSEEN / people.size) / (people.size - 1)
    size = gain * people.size * as_yes_or_no / _variance(people, 1, 1)
    return _held(0, 1, value, wilson(value * size, size), people)


def _alone(people: Sample, measure: Measure) -> Estimate:
    if people.df and measure.is_share:
        return _share(people.mean, people)
    ends = _ends(people.mean, _variance(people, measure.step, 1), people, 1) if people.df else None
    return _held(measure.least, measure.most, people.mean, ends, people)


def _tuned_weight(people: Sample, model: Sample, rest: Sample, everyone: Sample) -> float:
    """The weight that makes the estimate vary least."""
    if people.size < FEWEST_TO_TUNE - 0.5 or not rest.values or not everyone.spread:
        return 0.0
    together = people.of(list(map(mul, people.centred, model.centred))).mean
    weight = together * (1 - 1 / everyone.size) / everyone.spread**2 / (1 + people.size / rest.size)
    return min(max(weight, 0.0), 1.0)


def correct(
    people: Sequence[float],
    model: Sequence[float],
    others: Sequence[float],
    measure: Measure,
    weights: Sequence[float] = (),
    shift: float = 0,
) -> Correction:
    """`people` and `model` are of the same units, at least one; `others` are the model's for the units not rated.

    `weights` are those of `model`, and then of `others`. Tuning costs a degree of freedom. Where the model does not
    repay that, its weight is 0 and the people stand alone. `shift` is added to the model's mean, for its bias.
    """
    n, units = len(people), len(people) + len(others)
    rated, its = Sample(people, weights[:n]), Sample(model, weights[:n])
    rest, everyone = Sample(others, weights[n:]), Sample([*model, *others], weights)
    alone, weight, spread = _alone(rated, measure), _tuned_weight(rated, its, rest, everyone), everyone.spread**2
    of_others = spread / rest.size if others else 0.0
    # Off a short scale, the model's answers show when the rated units lack the extremes, where it is most wrong.
    missed, skew = 1.0, 0.0
    if spread and measure.most - measure.least > 10 * measure.step:
        missed = max(1, spread / (its.spread**2 or inf))
        skew = everyone.of([(off / everyone.spread) ** 3 for off in everyone.centred]).mean
    corrected, gain = alone, 1.0
    if weight:
        left = rated.of([y - weight * f for y, f in zip(people, model, strict=True)])
        variance = _variance(left, measure.step, 2) * (1 + 1 / rated.size) * missed + weight * weight * of_others
        gain = _variance(rated, measure.step, 1) * missed / variance if variance else 1.0
        value = min(max(weight * rest.mean + left.mean, measure.least), measure.most)
        if measure.is_share:
            corrected = _share(value, rated, gain)
        else:
            corrected = _held(measure.least, measure.most, value, _ends(value, variance, left, 2, skew), rated)
    if gain <= 1:
        corrected, gain, weight = alone, 1.0, 0.0

    off, ends = everyone.mean + shift - (corrected.estimate or 0), None
    if rated.df:
        part, fitted = weight + fsum(everyone.shares[:n]), 2 if weight else 1
        gaps = rated.of([part * f - y for y, f in zip(people, model, strict=True)])
        step = measure.step * sqrt(2)  # An unseen answer on either side.
        ends = _ends(off, _variance(gaps, step, fitted) * missed + (1 - part) ** 2 * of_others, gaps, fitted)
    widest, by_chance = measure.most - measure.least, sqrt(spread / rated.size + of_others)
    oddness = abs(its.mean - rest.mean) / by_chance if of_others else 0.0
    return Correction(alone, corrected, _held(-widest, widest, off, ends, rated), weight, gain, units, oddness, measure)


def people_needed(found: Correction, precision: float) -> int | None:
    """How many in all would bring the interval to that much on either side. Past the run's units, they stand alone.

    With n of N rated, the variance goes as (1 - explained) / n + explained / N.
    """
    value, low, high = found.corrected.estimate, found.corrected.low, found.corrected.high
    if value is None or low is None or high is None:
        return None
    n, units, far = found.corrected.cards, found.units, max(low, high, key=lambda end: abs(end - value))
    if abs(far - value) <= precision:
        return n
    shrunk = (precision / (far - value)) ** 2
    if found.measure.is_share:  # Wilson's interval goes by the variance at its end, and that end is to move.
        near = value + copysign(precision, far - value)
        shrunk *= far * (1 - far) / (near * (1 - near))
    explained = min(1.0, (1 - 1 / found.gain) * units / (units - n)) if units > n else 0.0
    wanted = max(shrunk / (n * found.gain), 1e-15)
    return max(n + 1, ceil(1 / wanted if wanted * units <= 1 else (1 - explained) / (wanted - explained / units)))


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
    found = Sample(leads)
    return t_tail((epsilon - found.mean) / found.error, found.df) if found.error else float(found.mean >= epsilon)


def discoveries(chances: Sequence[float]) -> int:
    """How many hold by Benjamini and Yekutieli's method, which allows for tests that share their data."""
    step = ALPHA / len(chances) / fsum(1 / rank for rank in range(1, len(chances) + 1))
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


_HELPS = 1.1
"""A smaller gain is within what chance gives a model that knows nothing."""


class More(Struct, frozen=True, rename="camel"):
    precision: float
    """How far the interval is to reach on either side."""
    people: int | None
    """Further units or items for people to answer. None where there is no interval to go by."""
    within_run: bool


class CorrectedFigures(Struct, frozen=True, kw_only=True, rename="camel"):
    """Of a mean, or of a share."""

    model: Estimate
    people: Estimate
    corrected: Estimate
    bias: Estimate
    model_weight: float
    worth: int
    """People alone would need that many units or items for as narrow an interval."""
    helps: bool
    more: More


class ModelAndPeople(Struct, frozen=True):
    model: Alpha
    """Between the model and one person."""
    people: Alpha | None
    """None where no two people answered the same."""


class CalibratedField(CorrectedFigures, frozen=True, kw_only=True):
    type: str
    rated: int
    units: int
    """Those that people answered, of those that the model did."""
    agreement: ModelAndPeople
    alt_test: AltTest | None
    option: str | None
    """Of a choice: the model's most frequent, whose share the figures above are of."""
    options: dict[str, CorrectedFigures]
    oddness: float


def _rounded(found: Estimate, unit: float) -> Estimate:
    ends = None if found.low is None or found.high is None else (found.low * unit, found.high * unit)
    return reported((found.estimate or 0) * unit, ends, found.cards)


def _corrected(
    table: AnswerTable, people: Mapping[str, float], precision: float | None
) -> tuple[CorrectedFigures, float]:
    """The figures of a numeric table, and their `oddness`. `people` has their mean score for each card or item."""
    field, whose = table.field, list(dict.fromkeys(row.who for row in table.answered))
    model = dict(zip(whose, table.sample.values, strict=True))
    weights = {row.who: row.weight for row in table.answered}
    order, n = [*people, *(who for who in whose if who not in people)], len(people)
    top = max(table.sample.largest, *map(abs, people.values()))
    unit = top if top > 1e50 or 0 < top < 1e-50 else 1.0  # Or their squares would not be numbers.
    theirs, its = [score / unit for score in people.values()], [model[who] / unit for who in order]
    measure = Measure(field.bounds[0] / unit, field.bounds[1] / unit, field.step / unit, field.is_share)
    by_who = [weights[who] for who in order]
    # The tally counts each juror's answer once. Where some are missing, that is not quite the mean over the items.
    shift = table.sample.mean - Sample(its, by_who).mean * unit if table.sample.weights else 0
    found = correct(theirs, its[:n], its[n:], measure, by_who, shift / unit if abs(shift) > 1e-9 * top else 0)
    if field.level == "interval":  # A tenth of the people's spread, as five points are of a yes or no.
        precision = precision or float(f"{Sample(theirs).spread * unit / 10:.1g}") or 1.0
    precision = precision or (measure.most - measure.least) / 20
    needed = people_needed(found, precision / unit)
    figures = CorrectedFigures(
        model=estimate(table),
        people=_rounded(found.people, unit),
        corrected=_rounded(found.corrected, unit),
        bias=_rounded(found.bias, unit),
        model_weight=round(found.weight, 4),
        worth=round(n * found.gain),
        helps=found.gain >= _HELPS,
        more=More(precision, needed and needed - n, needed is not None and needed <= found.units),
    )
    return figures, found.oddness


def _one_answer(field: Field, answers: Sequence[Any]) -> Any:
    """For jurors together: their mean, or their most frequent answer."""
    return average(answers) if field.is_quantity else max(dict.fromkeys(answers), key=answers.count)


def calibrated(table: AnswerTable, epsilon: float, precision: float | None = None) -> CalibratedField:
    """Every figure of one question. At least one of the table's answered rows has people's answers too."""
    field, model = table.field, ratings_of_items(table)
    people = {row.who: row.people for row in table.answered if row.people}

    def of(scores: AnswerTable, score: Callable[[Any], float]) -> tuple[CorrectedFigures, float]:
        means = {who: average([score(one) for one in said.values()]) for who, said in people.items()}
        return _corrected(scores, means, precision)

    def of_option(option: str) -> tuple[CorrectedFigures, float]:
        def has(answer: Any) -> bool:
            return option in field.picked(answer)

        return of(table.share_where(has), has)

    options = {} if field.numeric else {option: of_option(option) for option in field.values}
    option = max(options, key=lambda name: options[name][0].model.estimate or 0, default=None)
    leading, oddness = of(table, field.score) if option is None else options[option]
    items = [
        (_one_answer(field, model[who]), {rater: field.comparable(one) for rater, one in said.items()})
        for who, said in people.items()
    ]
    pairs = [(its, one) for its, said in items for one in said.values()]
    among = alpha([list(said.values()) for _, said in items], field.level)
    with_model = alpha(pairs, field.level, [len(said) for _, said in items])
    return CalibratedField(
        **asdict(leading),
        type=field.type,
        rated=len(people),
        units=leading.model.cards,
        agreement=ModelAndPeople(with_model, among if among.items else None),
        alt_test=alt_test(items, epsilon, numeric=field.level != "nominal"),
        option=option,
        options={name: figures for name, (figures, _) in options.items()},
        oddness=round(oddness, 2),
    )
