"""Every figure of one question, of any closed type, from its table of answers; and a group against the rest."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import cache, cached_property, partial
from itertools import accumulate, chain, pairwise, starmap
from math import fsum, hypot, isclose
from typing import Any

from msgspec import Struct

from ledger.analysis.comparisons import Contrast, compare
from ledger.analysis.estimates import Estimate, estimate, extremes, rounded
from ledger.analysis.table import AnswerTable, Sample, average, pulls_of
from ledger.contracts.questions.fields import BooleanField, Field, NumberField
from ledger.text import js

Code = Callable[[Any], float]
_YES, _RANK, _NET = BooleanField(), NumberField(min=1), NumberField(min=-100, max=100)


class Share(Estimate, frozen=True, rename="camel", omit_defaults=True):
    count: int
    """The answers that it is the share of, before any weighting."""
    mean_rank: Estimate | None = None


class Summary(Struct, frozen=True, kw_only=True, rename="camel", omit_defaults=True):
    """What one group said to one question. It has the figures that the question's type allows."""

    base: int
    """The answers that the figures rest on."""
    missing: int = 0
    """Units with no answer at all."""
    extremes: tuple[float, float] | None = None
    """The rate if all of those had said no, and if all had said yes."""
    effective_size: float | None = None
    """Where their weights differ."""
    rate: Share | None = None
    mean: Estimate | None = None
    top_two: Share | None = None
    nps: Estimate | None = None
    """The net promoter score: the share of 9 and 10 less that of 0 to 6, from -100 to 100."""
    quartiles: tuple[float, ...] = ()
    """Of an open number: the least, the lower quartile, the median, the upper quartile and the most."""
    options: dict[str, Share] = {}
    """By option or point. Of a ranking, it is the share of first places."""


class Answers:
    """A table, made ready to be recoded many times. Where it can, it goes by how often each answer was given."""

    def __init__(self, table: AnswerTable) -> None:
        self.table, self.field, rows = table, table.field, table.answered
        self.values = [row.value for row in rows]
        if self.field.has_option_columns:
            self.values = list(map(tuple, self.values))
        self.weighed = Sample(self.values, [row.weight for row in rows])

    @cached_property
    def times(self) -> Counter[Any]:
        return Counter(self.values)

    @cached_property
    def has_skips(self) -> bool:
        return any(row.skipped for row in self.table.answered)

    @cached_property
    def pooled(self) -> dict[Any, tuple[float, float]]:
        """Of weighted answers: for each that was given, the share of the weight and the pull of all who gave it."""
        shares = defaultdict[Any, list[float]](list)
        for value, share in zip(self.values, self.weighed.shares, strict=True):
            shares[value].append(share)
        return {value: (fsum(own), hypot(*pulls_of(own))) for value, own in shares.items()}

    @cached_property
    def _by_card(self) -> tuple[list[Any], list[slice], Sample] | None:
        """The answers card by card, where each card's lie, and the cards' weights. None unless `is_balanced`."""
        if not self.table.is_balanced:
            return None
        said, weights = defaultdict[str, list[Any]](list), defaultdict[str, list[float]](list)
        for row, value in zip(self.table.answered, self.values, strict=True):
            said[row.who].append(value)
        for row in self.table.of_unit.values():
            weights[row.who].append(row.weight)
        places = list(starmap(slice, pairwise(accumulate(map(len, said.values()), initial=0))))
        return list(chain(*said.values())), places, Sample((), list(map(fsum, weights.values())))

    def _averaged(self, field: Field, code: Code) -> AnswerTable | None:
        """Each card's mean, with no new row for each answer."""
        if self._by_card is None:
            return None
        (values, places, cards), codes = self._by_card, {value: field.score(code(value)) for value in self.times}
        each = map(tuple(map(codes.__getitem__, values)).__getitem__, places)
        sample = cards.of(list(map(cache(average), each)))
        sample.answers = field.finer * len(values)
        return _of_sample(field, sample)

    def coded(self, field: Field, code: Code) -> AnswerTable:
        """With each answer as a number."""
        if not self.table.is_independent:
            return self._averaged(field, code) or self.table.recoded(field, code)
        if not self.weighed.weights:
            return _repeated(field, code, self.times)
        codes = {value: code(value) for value in self.pooled}
        weights, pulls = zip(*self.pooled.values(), strict=True)
        whole, distinct = Sample([codes[one] for one in self.values]), Sample(list(codes.values()), weights)
        whole.weights, whole.size = self.weighed.weights, self.weighed.size
        distinct.pulls = list(pulls)
        whole.robust_error = distinct.robust_error
        return _of_sample(field, whole, distinct)

    def without(self, part: "Answers") -> Callable[[Field, Code], AnswerTable]:
        """What `coded` is for all the answers but those."""
        if self.table.is_independent and not self.weighed.weights:
            return partial(_repeated, times=self.times - part.times)
        return Answers(_rest(self.table, part.table)).coded

    def share(self, code: Code, mean_rank: Estimate | None = None) -> Share:
        count = sum(often for value, often in self.times.items() if code(value))
        found = estimate(self.coded(_YES, code))
        return Share(found.estimate, found.low, found.high, found.cards, count, mean_rank)


def _rest(whole: AnswerTable, part: AnswerTable) -> AnswerTable:
    own = part.of_unit
    return whole.part([row for row in whole.rows if row.unit not in own])


def _repeated(field: Field, code: Code, times: Counter[Any]) -> AnswerTable:
    codes = Counter[float]()
    for value, often in times.items():
        codes[code(value)] += often
    return _of_sample(field, Sample(list(codes.elements())), Sample(list(codes), list(codes.values())))


def _of_sample(field: Field, whole: Sample, distinct: Sample | None = None) -> AnswerTable:
    """A table that has only what an estimate and an unpaired comparison read. `distinct` has like values as one."""
    if distinct and distinct.values:
        whole.mean, whole.spread, whole.largest = distinct.mean, distinct.spread, distinct.largest
    table = AnswerTable(field, ())
    table.sample = whole
    return table


def promoters(point: float) -> float:
    """What an answer from 0 to 10 adds to the net promoter score."""
    return 100 if point >= 9 else -100 if point <= 6 else 0


def _picks(field: Field, option: str) -> Code:
    return lambda value: option in field.picked(value)


def _quartiles(answers: Answers) -> tuple[float, ...]:
    """Where the halves meet between two values, the median lies midway."""
    weights: dict[float, float] = dict(answers.times)
    if answers.weighed.weights:
        weights = {value: weight for value, (weight, _) in answers.pooled.items()}
    rising, whole = sorted(weights), fsum(weights.values())

    def past(ranked: list[float], part: float) -> float:
        sums = zip(ranked, accumulate(map(weights.__getitem__, ranked)), strict=True)
        return next(value for value, below in sums if below > part * whole and not isclose(below, part * whole))

    falling = rising[::-1]
    median = rounded(past(rising, 0.5) / 2 + past(falling, 0.5) / 2) or 0
    return rising[0], past(rising, 0.25), median, past(falling, 0.25), rising[-1]


def summary(table: AnswerTable) -> Summary:
    """Of a closed question. The shares of options that exclude each other add up to 1."""
    answers, field = Answers(table), table.field
    found: dict[str, Any] = {"missing": len(table.rows) - len(answers.values)}
    if answers.weighed.weights:
        found["effective_size"] = round(answers.weighed.size, 1)
    if field.numeric and field.is_share:
        if found["missing"] and not table.has_people:
            found["extremes"] = tuple(js.rounded(end, 4) for end in extremes(table))
        return Summary(base=len(answers.values), rate=answers.share(bool), **found)
    if field.numeric:
        found["mean"] = estimate(answers.coded(field, field.score))
    if field.top_two:
        found["top_two"] = answers.share(field.top_two.__contains__)
    if field.has_nps:
        found["nps"] = estimate(answers.coded(_NET, promoters))
    if answers.values and not (field.categories or table.has_people):
        found["quartiles"] = _quartiles(answers)
    options = {}
    for option in field.categories:
        rank = estimate(answers.coded(_RANK, partial(field.option_cell, option=option))) if field.picks else None
        options[option] = answers.share(_picks(field, option), rank)
    return Summary(base=len(answers.values), options=options, **found)


def against_the_rest(whole: Answers, part: AnswerTable) -> Iterator[tuple[str | None, Estimate, Estimate, Contrast]]:
    """A group's figure, that of all other units, and the first less the second: once, or for each option."""
    field, own = whole.field, Answers(part)
    coded: dict[str | None, Code] = (
        {None: field.score} if field.numeric else {o: _picks(field, o) for o in field.values}
    )
    kind, others = field if field.numeric else _YES, whole.without(own)
    for option, code in coded.items():
        if whole.has_skips:  # The comparison then needs the rows.
            inside, outside = part, _rest(whole.table, part)
        else:
            inside, outside = own.coded(kind, code), others(kind, code)
        yield option, estimate(inside), estimate(outside), compare(outside, inside, paired=False)
