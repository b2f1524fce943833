"""Which of several variants leads on the same cards, and which cannot be told from it."""

from collections.abc import Sequence

from msgspec import Struct

from ledger.stats.holm import holm
from ledger.stats.scores import Figure, Scores, chance, difference, summary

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
