"""The share of answers that say yes, and how far it can be trusted."""

from collections.abc import Mapping, Sequence
from math import fsum
from typing import Any

from msgspec import Struct

from ledger.methods.weighting import weights_of
from ledger.stats.design import design_of, share_and_size
from ledger.stats.intervals import wilson
from ledger.text import js

Answers = Sequence[Mapping[str, Any]]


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


def rate_of(answers: Answers, field: str) -> Rate:
    return rate_among(answers, [says_yes(answer, field) for answer in answers])


def effective(answers: Answers, said: Sequence[bool]) -> tuple[float, float]:
    """Those that said yes, and all, in independent answers of equal weight."""
    if not (design := design_of(answers)):
        return sum(said), len(said)
    rate, size = share_and_size(said, design)
    return rate * size, size


def rate_among(answers: Answers, said: Sequence[bool]) -> Rate:
    """`said` has a yes or a no for each answer."""
    yes, of = effective(answers, said)
    rate, low, high = (js.rounded(x, 4) for x in (yes / of, *wilson(yes, of))) if of else (None, None, None)
    return Rate(sum(said), len(said), rate, low, high)


def estimate(answers: Answers, asked: int, field: str, *, skips_count: bool = True, absent: float = 0) -> Estimate:
    """Unless `skips_count`, as a no, a unit that skipped the question is neither in the base nor missing.

    `absent` is the weight of the missing units, if the run is weighted.
    """
    based = answers if skips_count else [answer for answer in answers if field in answer]
    found, missing, weights = rate_of(based, field), asked - len(answers), weights_of(based)
    yes = fsum(w for w, answer in zip(weights, based, strict=True) if says_yes(answer, field)) if weights else found.yes
    base = (fsum(weights) or found.of) + (absent or missing)
    lowest, highest = (js.rounded(most / base, 4) for most in (yes, yes + (absent or missing))) if base else (0, 1)
    return Estimate(found.yes, found.of, found.rate, found.low, found.high, missing, lowest, highest)
