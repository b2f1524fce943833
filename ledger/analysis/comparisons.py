"""How answers differ between runs or variants, and whether that is more than chance."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from math import exp, fsum, isclose, lgamma, sqrt
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ledger.analysis import design, intervals, means
from ledger.analysis.design import Estimate, Rate, RateAnswers, design_of, effective, rate_of, says_yes
from ledger.analysis.intervals import LEVEL
from ledger.analysis.scores import Column, Figure, Scores, average, chance, contrast, difference, summary
from ledger.contracts.questions.fields import Field
from ledger.contracts.questions.measures import score
from ledger.methods import counting
from ledger.methods import counting as survey_counts
from ledger.text import js

# Holm's correction: of several tests, the chance that any shows a difference where none is stays at the level.


def holm(chances: Sequence[float]) -> list[float]:
    """The corrected p of each test, in the order given."""
    corrected, floor = [1.0] * len(chances), 0.0
    for rank, index in enumerate(sorted(range(len(chances)), key=chances.__getitem__)):
        corrected[index] = floor = max(floor, min(1.0, (len(chances) - rank) * chances[index]))
    return corrected


# A mean as results give it, and the test of its change from A to B.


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


def scores(answers: RateAnswers, field: str) -> list[float]:
    return [value for answer in answers if (value := score(answer, field)) is not None]


def mean_of(answers: RateAnswers, field: str, bounds: tuple[int, int] | None = None) -> Mean:
    """The interval stops at the `bounds` of a scale."""
    if not (given := scores(answers, field)):
        return Mean(0, None, None, None)
    found = design.mean(given, design_of([answer for answer in answers if field in answer]))
    low, high = _ends(found)
    if bounds and low is not None and high is not None:
        low, high = max(low, bounds[0]), min(high, bounds[1])
    return Mean(len(given), figure(found.value), low, high)


def answering(a: RateAnswers, b: RateAnswers, field: str, paired: bool) -> tuple[RateAnswers, RateAnswers]:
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


def mean_test(first: RateAnswers, second: RateAnswers, field: str, type: str, paired: bool) -> Tested:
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


# How answers moved from A to B, and whether that is more than chance. Paired answers stand in the same order.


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


def yes_of(answers: RateAnswers, field: str) -> tuple[float, float]:
    """In independent answers of equal weight."""
    return effective(answers, [says_yes(answer, field) for answer in answers])


def _moved(a: RateAnswers, b: RateAnswers, field: str) -> float:
    (yes_a, of_a), (yes_b, of_b) = yes_of(a, field), yes_of(b, field)
    return js.rounded(yes_b / of_b - yes_a / of_a, 4)


def _bounds(answers: RateAnswers, overall: Estimate) -> tuple[float, float]:
    """Unrounded, where the counts give them."""
    n = overall.of + overall.missing
    if design.design_of(answers).weights:
        return overall.lowest, overall.highest
    return overall.yes / n, (overall.yes + overall.missing) / n


def rate_shift(a: RateAnswers, b: RateAnswers, field: str, paired: bool, skips_count: bool) -> RateShift:
    a, b = (a, b) if skips_count else answering(a, b, field, paired)
    return RateShift(rate_of(a, field), rate_of(b, field), _moved(a, b, field) if a and b else None)


def count_shift(a: RateAnswers, b: RateAnswers, field: str, values: Sequence[str]) -> CountShift:
    return CountShift(counting.counts(a, field, values), counting.counts(b, field, values))


def number_shift(a: RateAnswers, b: RateAnswers, field: str, paired: bool) -> NumberShift:
    x, y = (counting.numbers(side, field) for side in answering(a, b, field, paired))
    return NumberShift(x, y, js.rounded(y["mean"] - x["mean"], 4) if x["count"] and y["count"] else None)


def survey_shift(a: RateAnswers, b: RateAnswers, name: str, field: Field, paired: bool) -> SurveyShift:
    return SurveyShift(*(survey_counts.summary(side, name, field) for side in answering(a, b, name, paired)))


def rate_change(
    first: RateAnswers, second: RateAnswers, field: str, paired: bool, all_a: Estimate, all_b: Estimate
) -> Change:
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


# Which of several variants leads on the same cards, and which cannot be told from it.


ALPHA = 0.05


class Gap(Figure, frozen=True, rename="camel"):
    """The leader's figure minus another's. The interval is for this pair alone."""

    p: float
    p_holm: float
    clear: bool


class Place(Struct, frozen=True):
    index: int
    """In the order given."""
    figure: Figure
    behind: Gap | None
    """None for the leader, and for all if nobody answered."""


def _against(variants: Sequence[Scores], order: Sequence[int]) -> list[Place]:
    """Each other is tested against the first, with Holm's correction for their number."""
    leader = variants[order[0]]
    chances = [chance(leader, variants[index]) for index in order[1:]]
    places = [Place(order[0], summary(leader), None)]
    for index, p, corrected in zip(order[1:], chances, holm(chances), strict=True):
        gap = difference(variants[index], leader)
        clear = corrected < ALPHA and (gap.estimate or 0) > 0 and (gap.low or 0) >= 0
        behind = Gap(gap.estimate, gap.low, gap.high, gap.cards, p, corrected, clear)
        places.append(Place(index, summary(variants[index]), behind if leader.given else None))
    return places


def _is_ahead(gap: Gap | None) -> bool:
    return gap is not None and gap.p_holm < ALPHA and (gap.estimate or 0) < 0


def ranking(variants: Sequence[Scores]) -> list[Place]:
    """The leader, then the others from the highest down.

    The highest leads, unless another is clearly ahead of it card by card: then it is high for the cards that it lacks.
    Although the answers pick the leader, a false winner stays below the level, and so does losing the truly best.
    """
    centres = {index: scores.centre for index, scores in enumerate(variants) if scores.given}
    order = sorted(range(len(variants)), key=lambda index: (index not in centres, -centres.get(index, 0)))
    places, led = _against(variants, order), {order[0]}
    while ahead := [place.index for place in places if _is_ahead(place.behind) and place.index not in led]:
        led.add(ahead[0])
        places = _against(variants, sorted(order, key=lambda index: index != ahead[0]))
    return places


def is_clear(places: Sequence[Place]) -> bool:
    """Whether the leader is clearly ahead of every other."""
    return len(places) > 1 and all(place.behind and place.behind.clear for place in places[1:])


# What one factor does over all the others, whether two orders agree, and how steady repeated answers are.


def pooled(variants: Sequence[Scores]) -> Scores:
    """Each card's mean over the variants, which all weigh the same. Nothing, if one of them has no answer.

    A card that lacks some variants is read against the means of those that it has. Or the cards that happened to
    miss the dearest price would raise their pitch.
    """
    if not all(variant.given for variant in variants):
        return replace(variants[0], cards=[None] * len(variants[0].cards), answers=0)
    centres = [variant.centre for variant in variants]
    overall, cards = average(centres), list[float | None]()
    for card in zip(*(variant.cards for variant in variants), strict=True):
        if len(given := [score for score in card if score is not None]) in (0, len(variants)):
            cards.append(average(given) if given else None)
        else:
            usual = average([centre for centre, score in zip(centres, card, strict=True) if score is not None])
            cards.append(average(given) - usual + overall)
    return replace(variants[0], cards=cards, answers=sum(variant.answers for variant in variants))


def slope(xs: Sequence[float], levels: Sequence[Scores]) -> Figure:
    """The change for one more of `xs`: the mean of each card's least-squares line, over the cards with every level."""
    centre = average(xs)
    spread = fsum((x - centre) ** 2 for x in xs)
    return contrast([(x - centre) / spread for x in xs], levels)


def _sign(x: float, y: float) -> int:
    return 0 if isclose(x, y) else 1 if x > y else -1


def kendall(a: Sequence[float], b: Sequence[float]) -> float | None:
    """Tau-b: 1 for the same order and -1 for its reverse. None if either has no order."""
    signs = [(_sign(a[i], a[j]), _sign(b[i], b[j])) for i, j in combinations(range(len(a)), 2)]
    untied = sum(x != 0 for x, _ in signs) * sum(y != 0 for _, y in signs)
    return sum(x * y for x, y in signs) / sqrt(untied) if untied else None


def changed_cards(repeats: Iterable[Column]) -> tuple[set[int], set[int]]:
    """By position: the cards whose repeats differ, and all those that answered at least twice."""
    given = [[value for value in card if value is not None] for card in zip(*repeats, strict=True)]
    twice = {at for at, values in enumerate(given) if len(values) > 1}
    return {at for at in twice if len(set(given[at])) > 1}, twice
