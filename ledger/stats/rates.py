"""The share of answers that say yes, and how far it can be trusted."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct

from ledger.stats.intervals import wilson
from ledger.text import js

Answers = Sequence[Mapping[str, Any]]


class Rate(Struct, frozen=True):
    yes: int
    of: int
    rate: float | None
    low: float | None
    high: float | None
    """Wilson's interval."""


class Estimate(Rate, frozen=True):
    missing: int
    lowest: float
    highest: float
    """The rate if every missing unit said no, and if every one said yes."""


def says_yes(answer: Mapping[str, Any], field: str) -> bool:
    return answer.get(field) is True


def rate_of(answers: Answers, field: str) -> Rate:
    return share(sum(says_yes(answer, field) for answer in answers), len(answers))


def share(yes: int, of: int) -> Rate:
    rate, low, high = (js.rounded(x, 4) for x in (yes / of, *wilson(yes, of))) if of else (None, None, None)
    return Rate(yes, of, rate, low, high)


def estimate(answers: Answers, asked: int, field: str, *, skips_count: bool = True) -> Estimate:
    """Unless `skips_count`, as a no, a unit that skipped the question is neither in the base nor missing."""
    found = rate_of(answers if skips_count else [answer for answer in answers if field in answer], field)
    missing = asked - len(answers)
    base = found.of + missing
    lowest, highest = (js.rounded(yes / base, 4) for yes in (found.yes, found.yes + missing)) if base else (0, 1)
    return Estimate(found.yes, found.of, found.rate, found.low, found.high, missing, lowest, highest)
