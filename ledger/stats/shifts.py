"""A mean as results give it, and the test of its change from A to B."""

from collections.abc import Mapping, Sequence
from math import exp, lgamma
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ledger.contracts.measures import score
from ledger.stats import design, means
from ledger.stats.design import design_of
from ledger.stats.holm import holm
from ledger.stats.intervals import LEVEL
from ledger.stats.rates import Answers
from ledger.text import js


class Mean(Struct, frozen=True):
    count: int
    mean: float | None
    low: float | None
    high: float | None
    """Student's interval. There is none for answers that are all the same, which tell nothing of their spread."""


class Tested(Struct, frozen=True, kw_only=True, rename="camel"):
    """B's mean or rate minus A's. A figure is None where the answers are too few to give it."""

    field: str
    type: str
    a: float | None = None
    b: float | None = None
    count_a: int
    count_b: int
    change: float | None = None
    low: float | None = None
    high: float | None = None
    method: str | None = None
    p: float | None = None
    corrected_p: float | None = None
    """By Holm's method, over all the measures that are tested together."""
    clear: bool = False


def figure(value: float) -> float | None:
    """Four decimals, or four digits of what is smaller than those can show."""
    short = js.rounded(value, 4) if abs(value) >= 0.01 or value == 0 else float(f"{value:.4g}")
    return short if js.is_number(short) else value if js.is_number(value) else None


def _ends(found: means.Estimated) -> tuple[float | None, float | None]:
    ends = found.interval() if found.error else None
    return (figure(ends[0]), figure(ends[1])) if ends else (None, None)


def scores(answers: Answers, field: str) -> list[float]:
    return [value for answer in answers if (value := score(answer, field)) is not None]


def mean_of(answers: Answers, field: str, bounds: tuple[int, int] | None = None) -> Mean:
    """The interval stops at the `bounds` of a scale."""
    if not (given := scores(answers, field)):
        return Mean(0, None, None, None)
    found = design.mean(given, design_of([answer for answer in answers if field in answer]))
    low, high = _ends(found)
    if bounds and low is not None and high is not None:
        low, high = max(low, bounds[0]), min(high, bounds[1])
    return Mean(len(given), figure(found.value), low, high)


def answering(a: Answers, b: Answers, field: str, paired: bool) -> tuple[Answers, Answers]:
    """Without those that skipped the question. A unit that answered it only once would move one side alone."""

    def has(*answers: Mapping[str, Any]) -> bool:
        return all(field in answer for answer in answers)

    if not paired:
        return list(filter(has, a)), list(filter(has, b))
    kept = [(x, y) for x, y in zip(a, b, strict=True) if has(x, y)]
    return [x for x, _ in kept], [y for _, y in kept]


def _permutation_p(n: float, m: float, paired: bool) -> float:
    """Where every unit moved alike, or each run gave one answer throughout: the chance of so clean a split."""
    if paired:
        return float(0.5 ** (n - 1))
    return min(1.0, (2 if n == m else 1) * exp(lgamma(n + 1) + lgamma(m + 1) - lgamma(n + m + 1)))


def mean_test(first: Answers, second: Answers, field: str, type: str, paired: bool) -> Tested:
    first, second = answering(first, second, field, paired)
    (a, of_a), (b, of_b) = ((scores(side, field), design_of(side)) for side in (first, second))
    untested = Tested(field=field, type=type, count_a=len(a), count_b=len(b))
    if not (a and b):
        return untested
    x, y = design.mean(a, of_a), design.mean(b, of_b)
    found = design.step(a, b, of_a) if paired else means.apart(x, y)
    sides = {"a": figure(x.value), "b": figure(y.value), "change": figure(found.value)}
    if not (found.df and js.is_number(found.value) and js.is_number(found.error)):
        return replace(untested, **sides)
    method, (low, high) = "paired-t" if paired else "welch-t", _ends(found)
    if (p := found.p()) is None:
        method, p = "permutation", _permutation_p(x.df + 1, y.df + 1, paired) if found.value else 1.0
    return replace(untested, **sides, low=low, high=high, method=method, p=p, clear=p < 1 - LEVEL)


def corrected(tests: Sequence[Tested]) -> tuple[Tested, ...]:
    """One that is clear alone stays so only if it also is among all of them."""
    made = [test for test in tests if test.p is not None]
    chances = dict(zip((test.field for test in made), holm([test.p or 0 for test in made]), strict=True))
    return tuple(
        replace(
            test,
            corrected_p=chances[test.field],
            clear=test.clear and (len(made) == 1 or chances[test.field] < 1 - LEVEL),
        )
        if test.field in chances
        else test
        for test in tests
    )
