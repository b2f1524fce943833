"""When a run that asks until it is clear looks at its answers, and what it then stops asking."""

from collections.abc import Callable, Mapping, Sequence
from math import erfc, fsum, hypot, isfinite, sqrt
from typing import Literal

from msgspec import Struct

FIRST_LOOK = 20
_CHANCE = 0.05
_Z = 1.959963984540054
MEAN_TESTS, _Z_OF_MEAN = 1.7, 2.178
"""A single run's mean has the interval of one of so many tests: a skewed number stops early when it is too low."""

Scores = Mapping[int, tuple[float, float]]
"""By its turn, of each card or item that has an answer: its score, of which more is better, and its weight."""
Why = Literal["behind", "ahead", "close", "narrow"]
"""The variant is dropped; it is the last one left; no variant is likely to get clear; the interval is narrow enough."""


def looks_up_to(ceiling: int) -> tuple[int, ...]:
    """At 20 cards, at each 1.3 times as many, and at the ceiling."""
    found, cards = [], FIRST_LOOK
    while cards < ceiling:
        found.append(cards)
        cards = (cards * 13 + 5) // 10
    return *found, ceiling


def worth(looks: int) -> float:
    """How many separate tests so many looks count as. They share most of their answers, so it is fewer."""
    return 1 + 0.8 * (looks - 1)


class Lead(Struct, frozen=True):
    """Of one variant over another, on the cards that answered both."""

    total: float
    noise: float
    """The standard deviation of `total` if each card's difference were as likely to point the other way."""
    weight: float
    cards: int

    @property
    def p(self) -> float:
        return erfc(abs(self.total) / self.noise / sqrt(2)) if self.noise else 1.0

    def is_clear(self, tests: float) -> bool:
        return self.total > 0 and self.p * tests < _CHANCE


def lead(ahead: Scores, other: Scores) -> Lead:
    both = [(score - other[key][0], weight) for key, (score, weight) in ahead.items() if key in other]
    steps = [step * weight for step, weight in both]
    return Lead(
        fsum(steps) if isfinite(sum(map(abs, steps))) else 0,
        hypot(*steps),
        fsum(weight for _, weight in both),
        len(both),
    )


def _mean(scores: Scores) -> float:
    whole = fsum(weight for _, weight in scores.values())
    return fsum(score * (weight / whole) for score, weight in scores.values())


def _may_get_clear(so_far: Lead, step: float, more: float, tests: float) -> bool:
    """Whether it would, if `more` times as many cards showed the largest lead that is still likely.

    Two unseen differences of `step` are allowed for, or variants that have agreed so far would be given up at once.
    """
    if so_far.cards < FIRST_LOOK:
        return True
    unseen = step * so_far.weight / so_far.cards
    noise = hypot(so_far.noise, unseen, unseen)
    total = so_far.total + more * (so_far.total + 2 * noise)
    return Lead(total, hypot(so_far.noise, noise * sqrt(more)), 0, 0).is_clear(tests)


class Judged(Struct, frozen=True):
    leader: int | None
    ended: dict[int, Why]
    """The variants that are asked no more."""


def judge(variants: Mapping[int, Scores], cards: int, looks: Sequence[int]) -> Judged:
    """One look at a study's remaining variants, after so many cards."""
    means, tests = {at: _mean(own) for at, own in variants.items() if own}, worth(len(looks))
    if not means:
        return Judged(None, {})
    leader = max(means, key=means.__getitem__)
    ended: dict[int, Why] = {at: "behind" for at in variants if lead(variants[leader], variants[at]).is_clear(tests)}
    left = [variants[at] for at in sorted(variants, key=lambda at: at != leader) if at not in ended]
    if len(left) == 1:
        return Judged(leader, ended | {leader: "ahead"})
    every = [score for own in left for score, _ in own.values()]
    step, more = max(every) - min(every) or 1.0, looks[-1] / cards - 1
    if more and any(all(_may_get_clear(lead(a, b), step, more, tests) for b in left if b is not a) for a in left):
        return Judged(leader, ended)
    return Judged(leader, {at: ended.get(at, "close") for at in variants})


def is_narrow(scores: Scores, margin: float, is_share: bool) -> bool:
    """Whether both ends of the 95% interval are within the margin of the figure.

    A run would stop soonest where its answers happen to be alike, so a mean's spread is taken one error higher.
    """
    whole = fsum(weight for _, weight in scores.values())
    shares = [weight / whole for _, weight in scores.values()]
    if not shares or (size := 1 / fsum(share * share for share in shares)) < FIRST_LOOK / 2:
        return False
    mean = _mean(scores)
    offs = [(share, score - mean) for share, (score, _) in zip(shares, scores.values(), strict=True)]
    spread, df = hypot(*(sqrt(share) * off for share, off in offs)), size - 1
    error = max(spread / sqrt(df), hypot(*(share * off / sqrt(1 - share) for share, off in offs)))
    if not is_share:
        varies = len({score for score, _ in scores.values()}) > 1
        return varies and (_Z_OF_MEAN + 3.2 / df + 5 / df**2) * error * (1 + 1 / sqrt(2 * df)) <= margin
    size, rate = min(size, 1 + (spread / error) ** 2) if error else size, min(abs(mean), 1.0)
    pull = _Z * _Z / size
    return (abs(0.5 - rate) * pull + sqrt(rate * (1 - rate) * pull + pull * pull / 4)) / (1 + pull) <= margin


class StoppingMethod(Struct, frozen=True):
    looks_up_to: Callable[[int], tuple[int, ...]]
    worth: Callable[[int], float]
    lead: Callable[[Scores, Scores], Lead]
    judge: Callable[[Mapping[int, Scores], int, Sequence[int]], Judged]
    is_narrow: Callable[[Scores, float, bool], bool]
    mean_tests: float


METHODS = {1: StoppingMethod(looks_up_to, worth, lead, judge, is_narrow, MEAN_TESTS)}
LATEST = 1
