"""What a study found: its cells' answers as a table of scores, and the statistics over that."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import combinations
from math import isclose

from msgspec import Struct
from msgspec.structs import asdict, replace

from ledger import events as ev
from ledger.analysis.comparisons import ALPHA, Gap, changed_cards, is_clear, kendall, pooled, ranking, slope
from ledger.analysis.scores import Column, Figure, Scores, average, scores_of, summary
from ledger.contracts.definitions.study import MODEL
from ledger.contracts.questions.fields import Field, ScaleField
from ledger.contracts.questions.measures import score
from ledger.core import study as design
from ledger.core.study import Study, Values
from ledger.core.swarm.state import Swarm
from ledger.text import js

# A study's variants taken apart by factor: each one's effect, its curve, and whether the models agree.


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


# A study's measure within each group of its `groupBy`, at each value of each factor.


MOST_GROUPS = 50


class Group(Figure, frozen=True):
    """Its figure is over all variants."""

    effects: dict[str, Effect]
    """By factor. The levels of a group by an answer are not ranked, since the variant moves cards in and out of it."""


class Reversal(Struct, frozen=True):
    """A group in which the value that leads overall is clearly behind."""

    by: str
    group: str
    factor: str
    ahead: Level
    behind: Level


class Asked(Struct, frozen=True):
    """One variant."""

    values: Values
    cells: Sequence[Swarm]
    columns: Sequence[Column]
    scores: Scores


Breakdowns = dict[str, dict[str, Group]]


def _by_answer(name: str) -> bool:
    return name.startswith("answer.")


def _members(cell: Swarm, name: str) -> dict[str, set[int]]:
    position = {id: at for at, id in enumerate(cell.units)}
    return {label: {position[id] for id in ids} for label, ids in cell.groups(name).items()}


def _group(
    asked: Sequence[Asked], members: dict[str, Collection[int]], factors: Sequence[ev.Factor], *, ranked: bool
) -> Group:
    """`members` has the positions of the group's units, by cell."""
    first, whole = asked[0].cells[0], asked[0].scores
    jurors = len(first.items.jurors) if first.items else 1
    rows = sorted({at // jurors for own in members.values() for at in own})
    weights = [whole.weights[row] for row in rows] if whole.weights else ()

    def within(variants: Sequence[Asked]) -> Scores:
        columns = [
            [column[at] if (at := row * jurors + juror) in members[cell.id] else None for row in rows]
            for one in variants
            for cell, column in zip(one.cells, one.columns, strict=True)
            for juror in range(jurors)
        ]
        return scores_of(columns, share=whole.share, weights=weights, bounds=whole.bounds)

    def unranked(factor: ev.Factor) -> Effect:
        found = {value: within([one for one in asked if one.values[factor.name] == value]) for value in factor.values}
        return Effect(tuple(Level(**asdict(summary(own)), value=v, behind=None) for v, own in found.items()), False)

    if not ranked:
        return Group(**asdict(summary(within(asked))), effects={factor.name: unranked(factor) for factor in factors})
    scored = [(one.values, within([one])) for one in asked]
    overall = summary(pooled([scores for _, scores in scored]))
    return Group(**asdict(overall), effects={factor.name: effect(factor, scored) for factor in factors})


def breakdowns(asked: Sequence[Asked], factors: Sequence[ev.Factor], measure: str) -> Breakdowns:
    """A name with too many groups to read has none."""
    cells, found = [cell for one in asked for cell in one.cells], Breakdowns()
    factors = [factor for factor in factors if factor.name != MODEL]
    for name in (name for name in cells[0].definition.tally.group_by if name != f"answer.{measure}"):
        found[name], shared = {}, _members(cells[0], name)
        if len(labels := list(shared)) <= MOST_GROUPS:
            by_cell = {cell.id: _members(cell, name) if _by_answer(name) else shared for cell in cells}
            for label in labels:
                members: dict[str, Collection[int]] = {id: own[label] for id, own in by_cell.items()}
                found[name][label] = _group(asked, members, factors, ranked=not _by_answer(name))
    return found


def reversals(found: Breakdowns, overall: dict[str, Effect]) -> Iterator[Reversal]:
    """Corrected for every group and factor that was looked at, by Bonferroni's method."""
    looked = [
        (name, label, factor, own)
        for name, groups in found.items()
        if not _by_answer(name)
        for label, group in groups.items()
        for factor, own in group.effects.items()
    ]
    for name, label, factor, own in looked:
        usual = next(level for level in own.levels if level.value == overall[factor].levels[0].value)
        if (gap := usual.behind) and gap.clear and (p := gap.p_holm * len(looked)) < ALPHA:
            yield Reversal(name, label, factor, own.levels[0], replace(usual, behind=replace(gap, p_holm=p)))


# What a study found: its cells' answers as a table of scores, and the statistics over that.


class Variant(Figure, frozen=True):
    values: Values
    answers: int
    runs: tuple[str, ...]
    """Its cells, one for each repeat and pooled model."""
    behind: Gap | None


class Changes(Struct, frozen=True, rename="camel"):
    """Between the repeats of one variant."""

    changed: int
    """Cards that changed their answer to any variant."""
    cards: int
    """Those that answered some variant at least twice."""
    changed_pairs: int
    pairs: int
    """The same two, counting each variant of a card by itself."""


class Contest(Struct, frozen=True, kw_only=True):
    winner: Values | None = None
    """The leader, if it is clearly ahead of every other."""
    leader: Values | None = None
    tied: tuple[Values, ...] = ()
    """Those that cannot be told from the leader."""
    variants: tuple[Variant, ...]
    """The leader, then the highest first."""


class Findings(Contest, frozen=True, kw_only=True):
    measure: str | None
    """The answer field that is compared. None if the definition has none that can be."""
    share: bool
    """It is a boolean, so each figure is the share of yes; else a mean."""
    question: str | None = None
    """Its wording."""
    factors: dict[str, tuple[str, ...]]
    repeats: int
    cells: int
    cards: int
    valid: int
    total: int
    pooled: Contest | None = None
    """With the models averaged, where they are varied with something else."""
    effects: dict[str, Effect] = {}
    curves: dict[str, Curve] = {}
    """Both by factor."""
    models: Agreement | None = None
    groups: Breakdowns = {}
    """By each name of `groupBy`, then by the group's label."""
    reversals: tuple[Reversal, ...] = ()
    changes: Changes | None = None
    weight: str | None = None
    """The column by which every figure is weighted."""
    items: int | None = None
    """Of a jury over items. Intervals and tests then go by item."""

    @property
    def foremost(self) -> Contest:
        """What a result opens with. A model is who judges, and not a thing to choose."""
        return self.pooled or self

    @property
    def rivals(self) -> tuple[Variant, ...]:
        return self.foremost.variants


def cells_by_variant(study: Study) -> list[tuple[Values, list[Swarm]]]:
    variants = design.variants(study.opening.factors)
    return [(values, study.cells[at :: len(variants)]) for at, values in enumerate(variants)]


def column(cell: Swarm, field: str | None) -> Column:
    return [None if unit.answer is None or not field else score(unit.answer, field) for unit in cell.units.values()]


def scores_in(cells: Sequence[Swarm], columns: Sequence[Column], field: Field | None) -> Scores:
    """Of one variant. In a jury over items the item stands for the card, and each juror is like a repeat."""
    jurors = len(cells[0].items.jurors) if cells and cells[0].items else 1
    by_juror = [whole[at::jurors] for whole in columns for at in range(jurors)]
    weights = list(cells[0].weights.values()) if cells else []
    bounds = (field.min, field.max) if isinstance(field, ScaleField) else None
    return scores_of(by_juror, share=field is not None and field.type == "boolean", weights=weights, bounds=bounds)


def _changes(table: list[list[Column]]) -> Changes:
    changed, twice = zip(*map(changed_cards, table), strict=True)
    return Changes(len(set().union(*changed)), len(set().union(*twice)), sum(map(len, changed)), sum(map(len, twice)))


def _ranked(asked: Sequence[Asked]) -> tuple[Variant, ...]:
    return tuple(
        Variant(
            **asdict(place.figure),
            values=(one := asked[place.index]).values,
            answers=one.scores.answers,
            runs=tuple(cell.id for cell in one.cells),
            behind=place.behind,
        )
        for place in ranking([one.scores for one in asked])
    )


def _contest(asked: Sequence[Asked]) -> Contest:
    first, *others = variants = _ranked(asked)
    leader = first.values if first.answers else None
    return Contest(
        winner=leader if others and all(one.behind and one.behind.clear for one in others) else None,
        leader=leader,
        tied=tuple(one.values for one in others if one.behind and not one.behind.clear),
        variants=variants,
    )


def _over_models(asked: Sequence[Asked]) -> list[Asked]:
    """Empty unless several models have each answered several variants, and all of them."""
    alike: dict[tuple[tuple[str, str], ...], list[Asked]] = {}
    for one in asked:
        alike.setdefault(tuple(pair for pair in one.values.items() if pair[0] != MODEL), []).append(one)
    if not (1 < len(alike) < len(asked) and all(one.scores.given for one in asked)):
        return []
    return [
        Asked(dict(values), [cell for one in own for cell in one.cells], (), pooled([one.scores for one in own]))
        for values, own in alike.items()
    ]


def findings(study: Study) -> Findings:
    opening, definition, groups = study.opening, study.opening.base.definition, cells_by_variant(study)
    measure = next(iter(definition.tested), None)
    field = definition.answer.fields[measure] if measure else None
    table = [[column(cell, measure) for cell in cells] or [[None] * opening.base.n] for _, cells in groups]
    scored = [(values, scores_in(cells, own, field)) for (values, cells), own in zip(groups, table, strict=True)]
    asked = [Asked(*group, own, scores) for group, own, (_, scores) in zip(groups, table, scored, strict=True)]
    contest = _contest(asked)
    leader = contest.leader
    varied = [factor for factor in opening.factors if len(factor.values) > 1 and leader]
    effects = {factor.name: effect(factor, scored) for factor in varied}
    by_group = breakdowns(asked, varied, measure) if measure and leader is not None else {}
    return Findings(
        **asdict(contest),
        measure=measure,
        share=scored[0][1].share,
        question=definition.answer.questions.get(measure or ""),
        factors={factor.name: factor.values for factor in opening.factors},
        repeats=opening.repeats,
        cells=design.cell_count(opening),
        cards=opening.base.n,
        valid=study.answered,
        total=study.n,
        pooled=_contest(over) if (over := _over_models(asked)) else None,
        effects=effects,
        curves={f.name: curve(f, xs, effects[f.name], scored) for f in varied if (xs := amounts(f))},
        models=agreement(scored),
        groups=by_group,
        reversals=tuple(reversals(by_group, effects)),
        changes=_changes(table) if opening.repeats > 1 and leader is not None else None,
        weight=opening.base.people.weight if opening.base.people else None,
        items=len(opening.base.items.keys) if opening.base.items else None,
    )
