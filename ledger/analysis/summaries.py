"""Every figure of one question, of any closed type, from its table of answers; and a group against the rest."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from itertools import accumulate
from math import fsum, isclose
from typing import Any

from msgspec import Struct

from ledger.analysis.comparisons import Contrast, compare
from ledger.analysis.estimates import Estimate, estimate, extremes, rounded
from ledger.analysis.table import AnswerTable, Sample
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
        self.independent = not table.has_people and len({row.who for row in rows}) == len(rows)
        self.independent &= len({row.variant for row in table.rows}) < 2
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

    def coded(self, field: Field, code: Code, without: "Answers | None" = None) -> AnswerTable:
        """With each answer as a number. `without` is a part of these answers to leave out."""
        if self.independent and not self.weighed.weights:
            times = Counter[float]()
            for value, often in (self.times - without.times if without else self.times).items():
                times[code(value)] += often
            return _of_sample(field, _repeated(times))
        if without:
            own = without.table.of_unit
            return Answers(self.table.where(lambda row: row.unit not in own)).coded(field, code)
        if self.independent:
            codes = {value: code(value) for value in self.times}
            return _of_sample(field, self.weighed.of(list(map(codes.__getitem__, self.values))))
        return self.table.recoded(field, code)

    def share(self, code: Code, mean_rank: Estimate | None = None) -> Share:
        count = sum(often for value, often in self.times.items() if code(value))
        found = estimate(self.coded(_YES, code))
        return Share(found.estimate, found.low, found.high, found.cards, count, mean_rank)


def _repeated(times: Counter[float]) -> Sample:
    whole, distinct = Sample(list(times.elements())), Sample(list(times), list(times.values()))
    if times:
        whole.mean, whole.spread, whole.largest = distinct.mean, distinct.spread, distinct.largest
    return whole


def _of_sample(field: Field, sample: Sample) -> AnswerTable:
    """A table that has only what an estimate and an unpaired comparison read."""
    table = AnswerTable(field, ())
    table.sample = sample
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
        weights = dict.fromkeys(weights, 0.0)
        for value, weight in zip(answers.values, answers.weighed.weights, strict=True):
            weights[value] += weight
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
    for option, code in coded.items():
        if whole.has_skips:  # The comparison then needs the rows.
            inside, outside = part, whole.table.where(lambda row: row.unit not in part.of_unit)
        else:
            kind = field if field.numeric else _YES
            inside, outside = own.coded(kind, code), whole.coded(kind, code, without=own)
        yield option, estimate(inside), estimate(outside), compare(outside, inside, paired=False)
