"""How far answers agree: raters on the same items, repeats of one card, two orders, and free texts."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import accumulate, combinations, pairwise
from math import ceil, exp, fsum, isclose, log, sqrt
from typing import Any, TypeVar

from msgspec import Struct

from ledger.analysis.distributions import LEVEL, Interval, t_quantile
from ledger.analysis.table import AnswerRow, AnswerTable
from ledger.contracts.questions.fields import Level
from ledger.text import js

Ratings = Sequence[Sequence[Any]]
"""For each item, the values that it was given. Nominal ones may be anything hashable."""


class Alpha(Struct, frozen=True):
    """Krippendorff's alpha: 1 is full agreement and 0 is chance. None where no item has two values, or none differ."""

    alpha: float | None
    low: float | None
    high: float | None
    level: Level
    items: int
    """Those with at least two values."""


def _on_a_line(items: Ratings, level: Level) -> Ratings:
    """The ordinal distance is that between middle ranks. Centred and scaled, sums of squares keep their digits."""
    times, below, place = Counter(value for item in items for value in item), 0, {}
    for value in sorted(times):
        place[value] = below + times[value] / 2 if level == "ordinal" else value
        below += times[value]
    centre = fsum(place[value] / below * n for value, n in times.items())
    scale = max(abs(at - centre) for at in place.values()) or 1
    return [[(place[value] - centre) / scale for value in item] for item in items]


def disagreement(values: Sequence[Any], level: Level) -> float:
    """The mean distance between two of at least two values: the share of unlike pairs, or the squared difference."""
    m = len(values)
    if level == "nominal":
        return (m * m - sum(n * n for n in Counter(values).values())) / (m * (m - 1))
    centre = fsum(value / m for value in values)
    return 2 * fsum((value - centre) * (value - centre) for value in values) / (m - 1)


def _expected(items: Ratings, level: Level) -> tuple[float, list[float]]:
    """The sum of the distances between all values; and that sum without each item in turn."""
    n = sum(map(len, items))
    if level == "nominal":
        times = Counter(value for item in items for value in item)
        alike = sum(count * count for count in times.values())

        @cache
        def alike_with(item: tuple[Any, ...]) -> int:
            return sum(k * (2 * times[value] - k) for value, k in Counter(item).items())

        lost = map(alike_with, map(tuple, items))
        return n * n - alike, [(n - len(item)) ** 2 - alike + less for item, less in zip(items, lost, strict=True)]
    squares = [fsum(value * value for value in item) for item in items]
    total = fsum(squares)
    return 2 * n * total, [
        2 * ((n - len(item)) * (total - own) - fsum(item) ** 2) for item, own in zip(items, squares, strict=True)
    ]


def _interval(value: float, left_out: Sequence[float], raters: float) -> Interval | None:
    """The jackknife's error, on Fisher's scale for an intraclass correlation, where alpha is close to normal."""
    k, centre = len(left_out), fsum(left_out) / len(left_out)
    error = sqrt((k - 1) / k * fsum((each - centre) ** 2 for each in left_out))
    above = 1 + (raters - 1) * value
    if error < 1e-9 or value >= 1 or above <= 0:
        return None
    reach = min(50, t_quantile((1 + LEVEL) / 2, k - 1) * error * raters / (above * (1 - value)))
    low, high = (exp(log(above / (1 - value)) + step) for step in (-reach, reach))
    return (low - 1) / (low + raters - 1), (high - 1) / (high + raters - 1)


def alpha(ratings: Iterable[Sequence[Any]], level: Level, together: Sequence[int] = ()) -> Alpha:
    """With a 95% interval over the items, where three or more differ enough to give one.

    Where `ratings` are pairs, `together` may tell how many in a row belong to each item.
    """
    items: Ratings = [item for item in ratings if len(item) > 1]
    if len({value for item in items for value in item}) < 2:
        return Alpha(None, None, None, level, len(together or items))
    items = items if level == "nominal" else _on_a_line(items, level)
    within_one = cache(lambda item: len(item) * disagreement(item, level))  # Many items have the same few ratings.
    n, within = sum(map(len, items)), list(map(within_one, map(tuple, items)))
    raters = n / len(items)
    if cuts := list(pairwise(accumulate(together, initial=0))):
        items, within = [[v for pair in items[a:b] for v in pair] for a, b in cuts], [sum(within[a:b]) for a, b in cuts]
    observed, (expected, without) = fsum(within), _expected(items, level)
    value = 1 - (n - 1) * observed / expected
    left_out = [
        1 - (n - len(item) - 1) * (observed - own) / rest if rest > 1e-9 else 0.0
        for item, own, rest in zip(items, within, without, strict=True)
    ]
    ends = _interval(value, left_out, raters) if len(items) > 2 and observed > 1e-12 else None
    low, high = (js.rounded(end, 4) for end in ends) if ends else (None, None)
    return Alpha(js.rounded(value, 4), low, high, level, len(items))


def dispute(values: Sequence[Any], level: Level) -> float:
    """The share of pairs of jurors that differ; for numbers, how far apart two typically are. 0 for one value."""
    if len(set(values)) < 2:
        return 0.0
    return disagreement(values, level) if level == "nominal" else sqrt(disagreement(values, level))


def ratings_of_items(table: AnswerTable) -> dict[str, list[Any]]:
    """By item, what its jurors said, in a form that is equal for two who said the same."""
    found: dict[str, list[Any]] = {row.who: [] for row in table.rows}
    for row in table.answered:
        found[row.who].append(table.field.comparable(row.value))
    return found


def against_the_others(table: AnswerTable, juror: int) -> tuple[AnswerTable, AnswerTable]:
    """The other jurors' answers and this one's, to be compared item by item."""
    theirs, own = list[AnswerRow](), list[AnswerRow]()
    for row in table.answered:
        (own if row.juror == juror else theirs).append(AnswerRow(row.who, row.who, row.value))
    return AnswerTable(table.field, theirs), AnswerTable(table.field, own)


def changes_of_mind(table: AnswerTable) -> dict[tuple[int, str], bool]:
    """For each variant and unit that answered it at least twice: whether its repeats differ."""
    given: dict[tuple[int, str], list[Any]] = {}
    for row in table.answered:
        given.setdefault((row.variant, row.unit), []).append(row.value)
    return {key: len(set(values)) > 1 for key, values in given.items() if len(values) > 1}


def _sign(x: float, y: float) -> int:
    return 0 if isclose(x, y) else 1 if x > y else -1


def kendall(a: Sequence[float], b: Sequence[float]) -> float | None:
    """Tau-b: 1 for the same order and -1 for its reverse. None if either has no order."""
    signs = [(_sign(a[i], a[j]), _sign(b[i], b[j])) for i, j in combinations(range(len(a)), 2)]
    untied = sum(x != 0 for x, _ in signs) * sum(y != 0 for _, y in signs)
    return sum(x * y for x, y in signs) / sqrt(untied) if untied else None


T = TypeVar("T")

MOST_TEXTS = 200
ALIKE = 0.6
"""The share of their words that two texts have in common, from which on they are the same text."""

# Scripts with no spaces count by character. Numbers are left out: a stock phrase often quotes the unit's own age.
_WORD = r"[^\W\d_]+"
_UNSPACED = "[\u3040-\u30ff\u4e00-\u9fff]"
_UNSPACED_LETTERS = "[\u0e00-\u0eff]"
"""Thai and Lao are alphabets, and any two sentences share most letters: they count by runs of three."""


def spread_sample(items: Sequence[T]) -> Sequence[T]:
    return items[:: ceil(len(items) / MOST_TEXTS) or 1]


def _words(text: str) -> frozenset[str]:
    spaced, runs = text, []
    if not text.isascii():
        runs = re.findall(f"(?=({_UNSPACED_LETTERS}{{3}}))", text)
        spaced = re.sub(_UNSPACED, r" \g<0> ", re.sub(_UNSPACED_LETTERS, " ", text))
    return frozenset(re.findall(_WORD, spaced.casefold()) + runs or [text])


def sameness(texts: Sequence[str]) -> float:
    """The share of texts that repeat an earlier one's words, or that are close to the words that most use."""
    bags = [_words(text) for text in spread_sample(texts)]
    usual = {word for word, users in Counter(word for bag in bags for word in bag).items() if 2 * users > len(bags)}
    close = sum(len(bag & usual) >= ALIKE * len(bag | usual) for bag in bags)
    return max(close, len(bags) - len(set(bags))) / len(bags)
