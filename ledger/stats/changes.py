"""How answers moved from A to B, and whether that is more than chance. Paired answers stand in the same order."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from ledger.contracts.fields import Field
from ledger.methods import counting, survey_counts
from ledger.stats import intervals
from ledger.stats.rates import Answers, Estimate, Rate, rate_of, says_yes
from ledger.stats.shifts import answering
from ledger.text import js


class RateShift(Struct, frozen=True):
    a: Rate
    b: Rate
    change: float | None


class CountShift(Struct, frozen=True):
    a: dict[str, int]
    b: dict[str, int]


class NumberShift(Struct, frozen=True, rename="camel"):
    a: dict[str, Any]
    b: dict[str, Any]
    mean_change: float | None


class SurveyShift(Struct, frozen=True):
    """A scale, choices or a ranking, as a tally has it."""

    a: dict[str, Any]
    b: dict[str, Any]


class Pairs(Struct, frozen=True):
    both: int
    lost: int
    """Yes in A, no in B."""
    gained: int
    neither: int


class Change(Struct, frozen=True):
    """B's rate minus A's."""

    field: str
    change: float
    low: float
    high: float
    method: str
    pairs: Pairs | None
    p: float | None
    """Of the exact McNemar test."""
    clear: bool
    lowest: float
    highest: float
    """The change over all units, with the missing ones answering the worst and the best way for B."""


def rate_shift(a: Answers, b: Answers, field: str, paired: bool, skips_count: bool) -> RateShift:
    a, b = (a, b) if skips_count else answering(a, b, field, paired)
    x, y = rate_of(a, field), rate_of(b, field)
    return RateShift(x, y, js.rounded(y.yes / y.of - x.yes / x.of, 4) if a and b else None)


def count_shift(a: Answers, b: Answers, field: str, values: Sequence[str]) -> CountShift:
    return CountShift(counting.counts(a, field, values), counting.counts(b, field, values))


def number_shift(a: Answers, b: Answers, field: str, paired: bool) -> NumberShift:
    x, y = (counting.numbers(side, field) for side in answering(a, b, field, paired))
    return NumberShift(x, y, js.rounded(y["mean"] - x["mean"], 4) if x["count"] and y["count"] else None)


def survey_shift(a: Answers, b: Answers, name: str, field: Field, paired: bool) -> SurveyShift:
    return SurveyShift(*(survey_counts.summary(side, name, field) for side in answering(a, b, name, paired)))


def rate_change(first: Answers, second: Answers, field: str, paired: bool, all_a: Estimate, all_b: Estimate) -> Change:
    """`all_a` and `all_b` are over every unit of each run, compared or not."""
    n_a, n_b = all_a.of + all_a.missing, all_b.of + all_b.missing
    x, y = rate_of(first, field), rate_of(second, field)
    pairs = p = None
    if paired:
        both = sum(says_yes(u, field) and says_yes(v, field) for u, v in zip(first, second, strict=True))
        pairs = Pairs(both, x.yes - both, y.yes - both, x.of - x.yes - y.yes + both)
        low, high = intervals.paired_difference(both, pairs.lost, pairs.gained, pairs.neither)
        p = intervals.mcnemar(pairs.lost, pairs.gained)
    else:
        low, high = intervals.unpaired_difference(x.yes, x.of, y.yes, y.of)
    return Change(
        field=field,
        change=js.rounded(y.yes / y.of - x.yes / x.of, 4),
        low=js.rounded(low, 4),
        high=js.rounded(high, 4),
        method="newcombe-paired" if paired else "newcombe-unpaired",
        pairs=pairs,
        p=p,
        # With few changes of mind the interval can leave out zero while the exact test does not. Both must agree.
        clear=(low > 0 or high < 0) and (p is None or p < 0.05),
        lowest=js.rounded(all_b.yes / n_b - (all_a.yes + all_a.missing) / n_a, 4),
        highest=js.rounded((all_b.yes + all_b.missing) / n_b - all_a.yes / n_a, 4),
    )
