"""How answers moved from A to B, and whether that is more than chance. Paired answers stand in the same order."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from ledger.contracts.fields import Field
from ledger.methods import counting, survey_counts
from ledger.stats import design, intervals
from ledger.stats.rates import Answers, Estimate, Rate, effective, rate_of, says_yes
from ledger.stats.shifts import answering
from ledger.text import js


class RateShift(Struct, frozen=True):
    a: Rate
    b: Rate
    change: float | None


class CountShift(Struct, frozen=True):
    a: dict[str, float]
    b: dict[str, float]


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


def yes_of(answers: Answers, field: str) -> tuple[float, float]:
    """In independent answers of equal weight."""
    return effective(answers, [says_yes(answer, field) for answer in answers])


def _moved(a: Answers, b: Answers, field: str) -> float:
    (yes_a, of_a), (yes_b, of_b) = yes_of(a, field), yes_of(b, field)
    return js.rounded(yes_b / of_b - yes_a / of_a, 4)


def _bounds(answers: Answers, overall: Estimate) -> tuple[float, float]:
    """Unrounded, where the counts give them."""
    n = overall.of + overall.missing
    if design.design_of(answers).weights:
        return overall.lowest, overall.highest
    return overall.yes / n, (overall.yes + overall.missing) / n


def rate_shift(a: Answers, b: Answers, field: str, paired: bool, skips_count: bool) -> RateShift:
    a, b = (a, b) if skips_count else answering(a, b, field, paired)
    return RateShift(rate_of(a, field), rate_of(b, field), _moved(a, b, field) if a and b else None)


def count_shift(a: Answers, b: Answers, field: str, values: Sequence[str]) -> CountShift:
    return CountShift(counting.counts(a, field, values), counting.counts(b, field, values))


def number_shift(a: Answers, b: Answers, field: str, paired: bool) -> NumberShift:
    x, y = (counting.numbers(side, field) for side in answering(a, b, field, paired))
    return NumberShift(x, y, js.rounded(y["mean"] - x["mean"], 4) if x["count"] and y["count"] else None)


def survey_shift(a: Answers, b: Answers, name: str, field: Field, paired: bool) -> SurveyShift:
    return SurveyShift(*(survey_counts.summary(side, name, field) for side in answering(a, b, name, paired)))


def rate_change(first: Answers, second: Answers, field: str, paired: bool, all_a: Estimate, all_b: Estimate) -> Change:
    """`all_a` and `all_b` are over every unit of each run, compared or not."""
    (least_a, most_a), (least_b, most_b) = _bounds(first, all_a), _bounds(second, all_b)
    x, y = rate_of(first, field), rate_of(second, field)
    pairs = p = None
    if paired:
        both = sum(says_yes(u, field) and says_yes(v, field) for u, v in zip(first, second, strict=True))
        pairs = Pairs(both, x.yes - both, y.yes - both, x.of - x.yes - y.yes + both)
        table = design.Pairs(both, pairs.lost, pairs.gained, pairs.neither)
        if drawn := design.design_of(first):
            table = design.pairs([says_yes(u, field) for u in first], [says_yes(v, field) for v in second], drawn)
        (low, high), p = table.interval(), table.p()
    else:
        low, high = intervals.unpaired_difference(*yes_of(first, field), *yes_of(second, field))
    return Change(
        field=field,
        change=_moved(first, second, field),
        low=js.rounded(low, 4),
        high=js.rounded(high, 4),
        method="newcombe-paired" if paired else "newcombe-unpaired",
        pairs=pairs,
        p=p,
        # With few changes of mind the interval can leave out zero while the exact test does not. Both must agree.
        clear=(low > 0 or high < 0) and (p is None or p < 0.05),
        lowest=js.rounded(least_b - most_a, 4),
        highest=js.rounded(most_b - least_a, 4),
    )
