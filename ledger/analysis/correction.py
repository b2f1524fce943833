"""What people would say of all units, from a model's answers for all and people's for a random few.

The method is prediction-powered inference with a tuned weight (PPI++: Angelopoulos, Duchi and Zrnic, 2023). That
paper's interval is for large samples. Ours is wider where few people could mislead: see `_variance`, `_spread_out` and
`correct`. Variants are corrected one by one, and `combined` adds them up.
"""

from collections.abc import Iterator, Mapping, Sequence
from math import fsum, hypot, inf, log, sqrt
from operator import mul
from weakref import WeakKeyDictionary

from msgspec import Struct
from msgspec.structs import replace

from ledger.analysis.distributions import ALPHA, Interval, Z, t_quantile, t_tail, wilson
from ledger.analysis.table import AnswerTable, Sample, average
from ledger.contracts.questions.fields import BooleanField, NumberField

FEWEST_TO_TUNE = 10
"""People for each thing that is fitted. With fewer, the model's weight would be chosen by chance."""
_UNSEEN = 1.0
"""How many answers, each a step off, are taken to have been missed by luck. Thirty people who all agree with the model
do not show that it is never wrong."""


class Takings(NumberField, frozen=True):
    """A yes counted at its price. It is as uncertain as the share of yes, even where nobody said yes."""

    price: float = 0


def take_up(takings: AnswerTable) -> AnswerTable:
    return takings.recoded(BooleanField(), bool)


class Measure(Struct, frozen=True):
    """What is averaged."""

    least: float = -inf
    most: float = inf
    step: float = 0
    """The smallest difference between two answers, if there is one."""
    is_share: bool = False


class Inferred(Struct, frozen=True):
    """A figure of people's, not rounded."""

    estimate: float
    cards: int
    """Those that people answered."""
    low: float | None = None
    high: float | None = None
    error: float = 0.0
    """The standard error, or 0 where the people are too few to tell it."""
    df: float = 0.0
    leans: Interval = (0.0, 0.0)
    """How far a long tail draws out each end of the interval."""

    def interval(self, alpha: float = ALPHA) -> Interval | None:
        if not self.error:
            return None
        reach = t_quantile(1 - alpha / 2, self.df) * self.error
        return self.estimate - reach + self.leans[0], self.estimate + reach + self.leans[1]

    @property
    def p(self) -> float:
        """Two-sided, against zero. It needs an error."""
        nearer = abs(self.estimate) - abs(self.leans[self.estimate < 0])
        return 2 * t_tail(max(nearer, 0.0) / self.error, self.df)

    def held(self, least: float, most: float, ends: Interval | None = None) -> "Inferred":
        """With its 95% interval, and nothing past those bounds."""
        value, *both = (min(max(one, least), most) for one in (self.estimate, *(ends or self.interval() or ())))
        return replace(self, estimate=value, low=min(both, default=None), high=max(both, default=None))

    def times(self, unit: float) -> "Inferred":
        low, high = (end and end * unit for end in (self.low, self.high))
        leans = self.leans[0] * unit, self.leans[1] * unit
        return Inferred(self.estimate * unit, self.cards, low, high, self.error * unit, self.df, leans)


class Correction(Struct, frozen=True):
    people: Inferred
    corrected: Inferred
    bias: Inferred
    """The model's mean less the corrected one."""
    weight: float
    """Of the model's answers, from 0 to 1: the paper's lambda."""
    gain: float
    """How many times their number the people are worth with the model's help."""
    units: int
    oddness: float
    """In standard errors, how far the model's answers for the rated units are from those for the rest."""
    measure: Measure
    pulls: Sequence[float]
    """How far each unit moves the corrected figure, the rated ones first. Only their proportions count."""
    unseen: float
    """The part of its variance that allows for answers that were missed by luck."""
    who: Sequence[str] = ()
    """The cards or items of `pulls`."""

    def times(self, unit: float) -> "Correction":
        return replace(self, **{name: getattr(self, name).times(unit) for name in ("people", "corrected", "bias")})


def _variance(sample: Sample, step: float, fitted: float) -> float:
    """Of its mean. Heavy units may also be the odd ones, so the effective size is only a floor for it."""
    seen = max(sample.spread**2 / sample.size, fsum(x * x for x in _pulls(sample)))
    return (seen * sample.size + _UNSEEN * step * step / sample.size) / (sample.size - fitted)


def _pulls(sample: Sample) -> list[float]:
    return list(map(mul, sample.shares, sample.centred)) if sample.values else []


def _leans(error: float, *skews: float) -> Interval:
    """The first Cornish-Fisher term, for each skew that the figure may have."""
    leans = [error * each * (2 * Z * Z + 1) / 6 for each in (0, *skews)]
    return min(leans), max(leans)


def _spread_out(value: float, variance: float, sample: Sample, fitted: float, skew: float = 0) -> Inferred:
    """With Student's interval, drawn out towards a long tail.

    A small sample understates its own tail, so a `skew` that is known otherwise counts if it is larger.
    Where a few values make most of the variance, it has fewer degrees of freedom, by Satterthwaite's rule.
    """
    if not variance:
        return Inferred(value, len(sample.values))
    error = sqrt(variance)
    off = [each / error for each in _pulls(sample)]
    doubt = fsum(each**4 for each in off) - 1 / sample.size
    free = max(1, int(min(sample.size - fitted, 2 / doubt if doubt > 0 else inf) + 1e-9))
    leans = _leans(error, fsum(x**3 for x in off), skew / sqrt(sample.size))
    return Inferred(value, len(sample.values), error=error, df=free, leans=leans)


def _bounded(found: Inferred, people: Sample, measure: Measure, gain: float = 1) -> Inferred:
    """A share has Wilson's interval. Where each unit is a mean of several raters, they tell more than one yes or no."""
    if not (measure.is_share and people.df):
        return found.held(measure.least, measure.most)
    as_yes_or_no = (people.mean * (1 - people.mean) + _UNSEEN / people.size) / (people.size - 1)
    size = gain * people.size * as_yes_or_no / _variance(people, 1, 1)
    return found.held(0, 1, wilson(found.estimate * size, size))


def _parts(values: Sequence[float], n: int, weights: Sequence[float]) -> tuple[Sample, Sample, Sample]:
    """Those of the rated units, of the rest, and of all."""
    return Sample(values[:n], weights[:n]), Sample(values[n:], weights[n:]), Sample(values, weights)


class _Help(Struct, frozen=True):
    """What one guess at people's answers does for the estimate."""

    guess: Sequence[float]
    weight: float
    left: Sample
    """People's answers less the weighted guess."""
    rest: Sample
    fitted: float
    variance: float
    missed: float
    skew: float


def _help(rated: Sample, guess: Sequence[float], weights: Sequence[float], measure: Measure, cost: float) -> _Help:
    """At the weight that makes the estimate vary least. `cost` is the degrees of freedom spent on finding the guess."""
    its, rest, everyone = _parts(guess, len(rated.values), weights)
    spread, weight, missed, skew = everyone.spread**2, 0.0, 1.0, 0.0
    # Off a short scale, the model's answers show when the rated units lack the extremes, where it is most wrong.
    if spread and measure.most - measure.least > 10 * measure.step:
        missed = max(1, spread / (its.spread**2 or inf))
        skew = everyone.of([(off / everyone.spread) ** 3 for off in everyone.centred]).mean
    if rated.size >= max(FEWEST_TO_TUNE - 0.5, 2 * cost + 4) and rest.values and spread:
        together = rated.of(list(map(mul, rated.centred, its.centred))).mean
        weight = min(max(together * (1 - 1 / everyone.size) / spread / (1 + rated.size / rest.size), 0.0), 1.0)
    if not weight:
        return _Help(guess, 0.0, rated, rest, 1, inf, missed, skew)
    left = rated.of([y - weight * f for y, f in zip(rated.values, its.values, strict=True)])
    variance = _variance(left, measure.step, 2 + cost) * (1 + (1 + cost) / rated.size) * missed
    return _Help(guess, weight, left, rest, 2 + cost, variance + weight * weight * spread / rest.size, missed, skew)


def _blend(rated: Sample, jurors: Sequence[Sequence[float]]) -> list[float]:
    """The jurors' weights that fit people's answers best, none below zero: least squares, one weight at a time."""
    centred = [rated.of(own[: len(rated.values)]).centred for own in jurors]
    weighted = [list(map(mul, rated.shares, own)) for own in centred]
    products = [[sum(map(mul, own, other)) for other in (*centred, rated.centred)] for own in weighted]
    found = [0.0] * len(jurors)
    for _ in range(100):
        for at, row in enumerate(products):
            if row[at]:
                found[at] = max(0.0, found[at] + (row[-1] - sum(map(mul, row, found))) / row[at])
    return found


def _guesses(rated: Sample, jurors: Sequence[Sequence[float]]) -> Iterator[tuple[Sequence[float], float]]:
    """Each juror alone, and a blend of them, with what it costs to have picked that one by the people's answers."""
    if len(jurors) > 1:
        choice = log(len(jurors))
        yield from ((own, choice) for own in jurors)
        if rated.size >= FEWEST_TO_TUNE * len(jurors) and (used := sum(map(bool, blend := _blend(rated, jurors)))) > 1:
            yield [sum(map(mul, blend, said)) for said in zip(*jurors, strict=True)], choice + used - 1


def correct(
    people: Sequence[float],
    model: Sequence[float],
    others: Sequence[float],
    measure: Measure,
    weights: Sequence[float] = (),
    shift: float = 0,
    jurors: Sequence[Sequence[float]] = (),
) -> Correction:
    """`people` and `model` are of the same units, at least one; `others` are the model's for the units not rated.

    `weights` are those of `model`, and then of `others`, and so are the answers of each of `jurors`, whose mean the
    model is. Tuning costs a degree of freedom. Where the model does not repay that, its weight is 0 and the people
    stand alone. `shift` is added to the model's mean, for its bias.
    """
    n, said = len(people), [*model, *others]
    rated, (its, rest, everyone) = Sample(people, weights[:n]), _parts(said, n, weights)
    by_itself = _variance(rated, measure.step, 1) if rated.df else 0.0
    corrected = alone = _bounded(_spread_out(rated.mean, by_itself, rated, 1), rated, measure)
    tried = (_help(rated, guess, weights, measure, cost) for guess, cost in ((said, 0), *_guesses(rated, jurors)))
    best = min(tried, key=lambda one: one.variance / one.missed)
    if (gain := by_itself * best.missed / best.variance if best.variance else 1.0) > 1:
        value = min(max(best.weight * best.rest.mean + best.left.mean, measure.least), measure.most)
        found = _spread_out(value, best.variance, best.left, best.fitted, best.skew)
        corrected = _bounded(found, rated, measure, gain)
    else:
        best, gain = replace(best, weight=0.0, left=rated, fitted=1), 1.0

    weight, bias = best.weight, Inferred(everyone.mean + shift - corrected.estimate, n)
    if rated.df:
        part = fsum(everyone.shares[:n])
        gaps = rated.of([part * f - y for y, f in zip(best.left.values, model, strict=True)])
        beyond = everyone.of([(1 - part) * f - weight * guess for f, guess in zip(said, best.guess, strict=True)])
        variance = _variance(gaps, measure.step * sqrt(2), best.fitted) * best.missed  # An unseen one on either side.
        bias = _spread_out(bias.estimate, variance + (beyond.spread**2 / rest.size if others else 0), gaps, best.fitted)
    odd = others and everyone.spread
    unseen = _UNSEEN * measure.step**2 / rated.size / (rated.size - best.fitted) if corrected.error else 0.0
    return Correction(
        people=alone,
        corrected=corrected,
        bias=bias.held(measure.least - measure.most, measure.most - measure.least),
        weight=weight,
        gain=gain,
        units=len(said),
        oddness=abs(its.mean - rest.mean) / everyone.spread / sqrt(1 / rated.size + 1 / rest.size) if odd else 0.0,
        measure=measure,
        pulls=[*_pulls(best.left), *(weight * one for one in _pulls(best.rest))],
        unseen=unseen and min(1.0, unseen / corrected.error**2),
    )


def _by_who(table: AnswerTable) -> dict[str, float]:
    return dict(zip(dict.fromkeys(row.who for row in table.answered), table.sample.values, strict=True))


_KNOWN: WeakKeyDictionary[AnswerTable, Correction] = WeakKeyDictionary()
"""A leader is compared with every other variant, and is corrected only once."""


def correction(table: AnswerTable) -> Correction | None:
    """Of one variant's answers to a numeric field. None unless people and the model answered some of the same cards."""
    if table in _KNOWN:
        return _KNOWN[table]
    if isinstance(table.field, Takings):
        bought = correction(take_up(table))
        return bought and _KNOWN.setdefault(table, bought.times(table.field.price))
    field, said = table.field, {row.who: row.people for row in table.answered if row.people}
    if not said:
        return None
    people, model = [average([field.score(one) for one in given.values()]) for given in said.values()], _by_who(table)
    order, n = [*said, *(who for who in model if who not in said)], len(said)
    top = max(table.sample.largest, *map(abs, people))
    unit = top if top > 1e50 or 0 < top < 1e-50 else 1.0  # Or their squares would not be numbers.

    def in_order(own: Mapping[str, float]) -> list[float]:
        """Where a juror has no answer, the others stand in."""
        return [own.get(who, model[who]) / unit for who in order]

    of_who, by_juror = {row.who: row.weight for row in table.answered}, table.by(lambda row: row.juror)
    its, weights = in_order(model), [of_who[who] for who in order]
    jurors = [in_order(_by_who(own)) for own in by_juror.values() if own.answered] if len(by_juror) > 1 else []
    # The tally counts each juror's answer once. Where some are missing, that is not quite the mean over the items.
    shift = table.sample.mean - Sample(its, weights).mean * unit if table.sample.weights else 0
    shift = shift / unit if abs(shift) > 1e-9 * top else 0
    measure = Measure(field.bounds[0] / unit, field.bounds[1] / unit, field.step / unit, field.is_share)
    found = correct([one / unit for one in people], its[:n], its[n:], measure, weights, shift, jurors)
    return _KNOWN.setdefault(table, replace(found.times(unit), who=order))


def combined(factors: Sequence[float], tables: Sequence[AnswerTable]) -> Inferred | None:
    """The sum of each table's corrected figure times its factor. None if any variant has no answer of people.

    The variants of a table weigh the same. Figures that rest on the same cards move together as far as those cards pull
    them the same way, so one rule serves people who saw one variant each and people who saw them all. The degrees of
    freedom are Welch's.
    """
    terms: list[tuple[float, Correction]] = []
    for factor, table in zip(factors, tables, strict=True):
        variants = table.variants or [table]
        for variant in variants if factor else ():
            if (found := correction(variant)) is None:
                return None
            terms.append((factor / len(variants), found))
    value = sum(factor * one.corrected.estimate for factor, one in terms)
    rated = len({who for _, one in terms for who in one.who[: one.people.cards]})
    errors = [factor * one.corrected.error for factor, one in terms]
    if not (all(one.people.error or one.people.cards > 2 for _, one in terms) and 0 < (apart := hypot(*errors)) < inf):
        return Inferred(value, rated)
    pulls, unseen, doubt = dict[str, float](), 0.0, 0.0
    for part, (_, one) in zip((error / apart for error in errors), terms, strict=True):
        scale = part * sqrt(1 - one.unseen) / (hypot(*one.pulls) or inf)
        for who, pull in zip(one.who, one.pulls, strict=True):
            pulls[who] = pulls.get(who, 0.0) + scale * pull
        unseen += part * part * one.unseen * min(1, 2 / len(terms))  # One on either side, however many the variants.
        doubt += part**4 / (one.corrected.df or inf)
    if (whole := hypot(*pulls.values(), sqrt(unseen))) < 1e-9:
        return Inferred(value, rated)
    leans = _leans(whole * apart, fsum((pull / whole) ** 3 for pull in pulls.values()))
    return Inferred(value, rated, error=whole * apart, df=max(1, int(min(1 / doubt, rated - 1) + 1e-9)), leans=leans)


def corrected_mean(table: AnswerTable) -> Inferred | None:
    """Over its variants, with a 95% interval. None if any of them has no answer of people."""
    if not table.variants:
        return found.corrected if (found := correction(table)) else None
    if (mean := combined([1], [table])) is None:
        return None
    if not (table.field.is_share and mean.error):
        return mean.held(*table.field.bounds)
    share = min(max(mean.estimate, 0.0), 1.0)
    size = (share * (1 - share) + _UNSEEN / mean.cards) / mean.error**2
    return mean.held(0, 1, wilson(share * size, size, t_quantile(1 - ALPHA / 2, mean.df)))
