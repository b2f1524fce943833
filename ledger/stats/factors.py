"""What one factor does over all the others, whether two orders agree, and how steady repeated answers are."""

from collections.abc import Iterable, Sequence
from itertools import combinations
from math import fsum, isclose, sqrt

from msgspec.structs import replace

from ledger.stats.scores import Column, Figure, Scores, average, contrast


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
