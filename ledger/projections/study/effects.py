"""A study's variants taken apart by factor: each one's effect, its curve, and whether the models agree."""

import re
from collections.abc import Sequence
from itertools import combinations
from math import isclose

from msgspec import Struct
from msgspec.structs import asdict

from ledger import events as ev
from ledger.contracts.design import MODEL
from ledger.core.study.design import Values
from ledger.stats.factors import kendall, pooled, slope
from ledger.stats.ranking import Gap, is_clear, ranking
from ledger.stats.scores import Figure, Scores, average
from ledger.text import js

Scored = Sequence[tuple[Values, Scores]]

_AMOUNT = re.compile(r"([$€£¥₹]?) ?(-?[0-9]{1,15}(?:\.[0-9]{1,15}|,[0-9]{1,2})?) ?([^0-9]{0,30})")


class Level(Figure, frozen=True):
    """One value of a factor, over all the values of the others."""

    value: str
    behind: Gap | None


class Effect(Struct, frozen=True):
    levels: tuple[Level, ...]
    """The highest first."""
    clear: bool
    """The first is clearly ahead of every other."""


class Point(Figure, frozen=True):
    value: str
    x: float


class Curve(Struct, frozen=True):
    points: tuple[Point, ...]
    """By rising x. Their intervals are the band."""
    slope: Figure


class Order(Struct, frozen=True):
    variants: tuple[Values, ...]
    """The highest first, without the model."""
    places: tuple[int, ...]
    """Of each. Equal figures share one."""
    clear: bool


class Agreement(Struct, frozen=True, rename="camel"):
    orders: dict[str, Order]
    """By model."""
    same_leader: bool
    same_order: bool
    tau: float | None
    """Kendall's, averaged over the pairs of models."""


def _levels(factor: ev.Factor, scored: Scored) -> list[Scores]:
    return [pooled([scores for values, scores in scored if values[factor.name] == value]) for value in factor.values]


def effect(factor: ev.Factor, scored: Scored) -> Effect:
    places = ranking(_levels(factor, scored))
    levels = (Level(**asdict(place.figure), value=factor.values[place.index], behind=place.behind) for place in places)
    return Effect(tuple(levels), is_clear(places))


def amounts(factor: ev.Factor) -> list[float] | None:
    """Its values as numbers, if they are distinct amounts of one thing. `4,990` is ambiguous, and so is none."""
    found = [match for value in factor.values if (match := _AMOUNT.fullmatch(value))]
    xs, signs = [float(match[2].replace(",", ".")) for match in found], {(match[1], match[3]) for match in found}
    numeric = len(set(xs)) == len(factor.values) > 1 and len(signs) == 1
    return xs if numeric and not factor.files and factor.name != MODEL else None


def curve(factor: ev.Factor, xs: Sequence[float], found: Effect, scored: Scored) -> Curve:
    at = dict(zip(factor.values, xs, strict=True))
    points = [Point(one.estimate, one.low, one.high, one.cards, one.value, at[one.value]) for one in found.levels]
    return Curve(tuple(sorted(points, key=lambda point: point.x)), slope(xs, _levels(factor, scored)))


def agreement(scored: Scored) -> Agreement | None:
    """Of the models that answered every variant. None unless there are two, with something to put in order."""
    by_model: dict[str, list[tuple[Values, Scores]]] = {}
    for values, scores in scored if MODEL in scored[0][0] else ():
        by_model.setdefault(values[MODEL], []).append(({k: v for k, v in values.items() if k != MODEL}, scores))
    whole = {model: own for model, own in by_model.items() if len(own) > 1 and all(s.given for _, s in own)}
    if len(whole) < 2:
        return None
    orders, centres = {}, [[scores.centre for _, scores in own] for own in whole.values()]
    for model, own in whole.items():
        places = ranking([scores for _, scores in own])
        figures = [place.figure.estimate for place in places]
        numbers = tuple(figures.index(figure) + 1 for figure in figures)
        orders[model] = Order(tuple(own[place.index][0] for place in places), numbers, is_clear(places))
    leaders = [{at for at, centre in enumerate(own) if isclose(centre, max(own))} for own in centres]
    taus = [kendall(a, b) for a, b in combinations(centres, 2)]
    known = [tau for tau in taus if tau is not None]
    return Agreement(
        orders=orders,
        same_leader=all(own == leaders[0] for own in leaders),
        same_order=all(tau == 1 for tau in taus) or all(len(set(own)) == 1 for own in centres),
        tau=js.rounded(average(known), 4) if known else None,
    )
