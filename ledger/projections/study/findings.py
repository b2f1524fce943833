"""What a study found: which variant leads, what each factor does, overall and by group, and whether models agree."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from math import isclose

from msgspec import Struct
from msgspec.structs import asdict, replace

from ledger import events as ev
from ledger.analysis.agreement import changes_of_mind, kendall
from ledger.analysis.comparisons import Gap, has_winner, ranking, slope
from ledger.analysis.estimates import Estimate, estimate
from ledger.analysis.table import AnswerRow, AnswerTable, average, joined, table_of
from ledger.contracts.definitions.study import MODEL
from ledger.contracts.questions.fields import BooleanField
from ledger.core import study as design
from ledger.core.study import Study, Values
from ledger.core.swarm.state import Swarm
from ledger.methods.counting import Groups, others
from ledger.text import js

MOST_GROUPS = 50

_AMOUNT = re.compile(r"([$€£¥₹]?) ?(-?[0-9]{1,15}(?:\.[0-9]{1,15}|,[0-9]{1,2})?) ?([^0-9]{0,30})")


class Level(Estimate, frozen=True):
    """One value of a factor, over all the values of the others."""

    value: str
    behind: Gap | None


class Effect(Struct, frozen=True):
    levels: tuple[Level, ...]
    """The highest first."""
    clear: bool
    """The first is clearly ahead of every other."""


class Point(Estimate, frozen=True):
    value: str
    x: float


class FactorCurve(Struct, frozen=True):
    points: tuple[Point, ...]
    """By rising x. Their intervals are the band."""
    slope: Estimate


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


class Group(Estimate, frozen=True):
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


Breakdowns = dict[str, dict[str, Group]]


class Variant(Estimate, frozen=True):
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
    curves: dict[str, FactorCurve] = {}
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


class Asked(Struct, frozen=True):
    """One variant, and its answers to the measure."""

    values: Values
    table: AnswerTable
    cells: Sequence[Swarm] = ()


def cells_by_variant(study: Study) -> list[tuple[Values, list[Swarm]]]:
    variants = design.variants(study.opening.factors)
    return [(values, study.cells[at :: len(variants)]) for at, values in enumerate(variants)]


def _contest(asked: Sequence[Asked]) -> Contest:
    places = ranking([one.table for one in asked])
    first, *others = variants = [
        Variant(
            **asdict(place.figure),
            values=(one := asked[place.index]).values,
            answers=len(one.table.answered),
            runs=tuple(cell.id for cell in one.cells),
            behind=place.behind,
        )
        for place in places
    ]
    return Contest(
        winner=first.values if has_winner(places) else None,
        leader=first.values if first.answers else None,
        tied=tuple(one.values for one in others if one.behind and not one.behind.clear),
        variants=tuple(variants),
    )


def _without_model(values: Values) -> Values:
    return {name: value for name, value in values.items() if name != MODEL}


def _over_models(asked: Sequence[Asked]) -> list[Asked]:
    """Empty unless several models have each answered several variants, and all of them."""
    alike: dict[tuple[tuple[str, str], ...], list[Asked]] = {}
    for one in asked:
        alike.setdefault(tuple(_without_model(one.values).items()), []).append(one)
    if not (1 < len(alike) < len(asked) and all(one.table.answered for one in asked)):
        return []
    return [
        Asked(dict(values), joined([one.table for one in own]), [cell for one in own for cell in one.cells])
        for values, own in alike.items()
    ]


def agreement(asked: Sequence[Asked]) -> Agreement | None:
    """Of the models that answered every variant. None unless there are two, with something to put in order."""
    by_model: dict[str, list[Asked]] = {}
    for one in asked if MODEL in asked[0].values else ():
        by_model.setdefault(one.values[MODEL], []).append(one)
    whole = {model: own for model, own in by_model.items() if len(own) > 1 and all(one.table.answered for one in own)}
    if len(whole) < 2:
        return None
    orders, means = {}, [[one.table.sample.mean for one in own] for own in whole.values()]
    for model, own in whole.items():
        places = ranking([one.table for one in own])
        figures = [place.figure.estimate for place in places]
        variants = tuple(_without_model(own[place.index].values) for place in places)
        orders[model] = Order(variants, tuple(figures.index(figure) + 1 for figure in figures), has_winner(places))
    leaders = [{at for at, mean in enumerate(own) if isclose(mean, max(own))} for own in means]
    taus = [kendall(a, b) for a, b in combinations(means, 2)]
    known = [tau for tau in taus if tau is not None]
    return Agreement(
        orders=orders,
        same_leader=all(own == leaders[0] for own in leaders),
        same_order=all(tau == 1 for tau in taus) or all(len(set(own)) == 1 for own in means),
        tau=js.rounded(average(known), 4) if known else None,
    )


def levels(factor: ev.Factor, asked: Sequence[Asked]) -> list[AnswerTable]:
    """For each of its values, the answers of all the variants that have it."""
    return [joined([one.table for one in asked if one.values[factor.name] == value]) for value in factor.values]


def effect(factor: ev.Factor, tables: Sequence[AnswerTable], rankings: int = 1) -> Effect:
    places = ranking(tables, rankings=rankings)
    found = (Level(**asdict(place.figure), value=factor.values[place.index], behind=place.behind) for place in places)
    return Effect(tuple(found), has_winner(places))


def amounts(factor: ev.Factor) -> list[float] | None:
    """Its values as numbers, if they are distinct amounts of one thing. `4,990` is ambiguous, and so is none."""
    found = [match for value in factor.values if (match := _AMOUNT.fullmatch(value))]
    xs, signs = [float(match[2].replace(",", ".")) for match in found], {(match[1], match[3]) for match in found}
    numeric = len(set(xs)) == len(factor.values) > 1 and len(signs) == 1
    return xs if numeric and not factor.files and factor.name != MODEL else None


def curve(factor: ev.Factor, xs: Sequence[float], tables: Sequence[AnswerTable]) -> FactorCurve:
    each = zip(factor.values, xs, tables, strict=True)
    points = [Point(**asdict(estimate(table)), value=value, x=x) for value, x, table in each]
    return FactorCurve(tuple(sorted(points, key=lambda point: point.x)), slope(xs, tables))


def _group_of_cards(asked: Sequence[Asked], factors: Sequence[ev.Factor], rankings: int) -> Group:
    effects = {factor.name: effect(factor, levels(factor, asked), rankings) for factor in factors}
    return Group(**asdict(estimate(joined([one.table for one in asked]))), effects=effects)


def _group_by_answer(asked: Sequence[Asked], factors: Sequence[ev.Factor]) -> Group:
    def unranked(factor: ev.Factor) -> Effect:
        each = zip(factor.values, levels(factor, asked), strict=True)
        return Effect(tuple(Level(**asdict(estimate(table)), value=v, behind=None) for v, table in each), False)

    overall = estimate(joined([one.table for one in asked]))
    return Group(**asdict(overall), effects={factor.name: unranked(factor) for factor in factors})


def _cut(one: Asked, name: str, groups: Mapping[str, Sequence[str]]) -> dict[str, AnswerTable]:
    """A card is in another group by an answer in each cell, so there the variants count as repeats."""
    if not name.startswith("answer."):
        return one.table.cut(groups)
    repeats = AnswerTable(one.table.field, [replace(row, variant=0) for row in one.table.rows]).by(
        lambda row: row.repeat
    )
    cuts = [repeats[at].cut(cell.groups(name)) for at, cell in enumerate(one.cells)]
    return {label: joined([cut[label] for cut in cuts] or [AnswerTable(one.table.field, [])]) for label in groups}


def breakdowns(asked: Sequence[Asked], factors: Sequence[ev.Factor], measure: str) -> Breakdowns:
    """Leads are corrected for every group of cards and every factor. A name with too many groups to read has none."""
    first, found = next(cell for one in asked for cell in one.cells), Breakdowns()
    factors = [factor for factor in factors if factor.name != MODEL]
    named: dict[str, Groups] = {
        name: own if len(own) <= MOST_GROUPS else {} for name, own in others(first.breakdowns(), measure).items()
    }
    rankings = len(factors) * sum(len(groups) for name, groups in named.items() if not name.startswith("answer."))
    for name, groups in named.items():
        found[name], cuts = {}, [_cut(one, name, groups) for one in asked] if groups else []
        for label in groups:
            own = [Asked(one.values, cut[label]) for one, cut in zip(asked, cuts, strict=True)]
            if name.startswith("answer."):
                found[name][label] = _group_by_answer(own, factors)
            else:
                found[name][label] = _group_of_cards(own, factors, rankings)
    return found


def _reversals(found: Breakdowns, overall: Mapping[str, Effect]) -> Iterator[Reversal]:
    for name, groups in found.items():
        for label, group in groups.items():
            for factor, own in group.effects.items():
                usual = next(level for level in own.levels if level.value == overall[factor].levels[0].value)
                if usual.behind and usual.behind.clear:
                    yield Reversal(name, label, factor, own.levels[0], usual)


def _changes(asked: Sequence[Asked]) -> Changes:
    twice = changes_of_mind(joined([one.table for one in asked]))
    changed = [unit for (_, unit), differs in twice.items() if differs]
    return Changes(len(set(changed)), len({unit for _, unit in twice}), len(changed), len(twice))


def findings(study: Study) -> Findings:
    opening, definition, asked = study.opening, study.opening.base.definition, list[Asked]()
    measure = next(iter(definition.tested), None)
    field = definition.answer.fields[measure] if measure else BooleanField()
    for at, (values, cells) in enumerate(cells_by_variant(study)):
        unasked = AnswerTable(
            field, [AnswerRow(id, id, None, variant=at) for cell in study.cells[:1] for id in cell.units]
        )
        asked.append(Asked(values, table_of(cells, measure, variant=at) if cells and measure else unasked, cells))
    contest = _contest(asked)
    varied = [factor for factor in opening.factors if len(factor.values) > 1 and contest.leader]
    tables = {factor.name: levels(factor, asked) for factor in varied}
    effects = {factor.name: effect(factor, tables[factor.name]) for factor in varied}
    by_group = breakdowns(asked, varied, measure) if measure and contest.leader is not None else {}
    return Findings(
        **asdict(contest),
        measure=measure,
        share=measure is not None and field.is_share,
        question=definition.answer.questions.get(measure or ""),
        factors={factor.name: factor.values for factor in opening.factors},
        repeats=opening.repeats,
        cells=design.cell_count(opening),
        cards=opening.base.n,
        valid=study.answered,
        total=study.n,
        pooled=_contest(over) if (over := _over_models(asked)) else None,
        effects=effects,
        curves={f.name: curve(f, xs, tables[f.name]) for f in varied if (xs := amounts(f))},
        models=agreement(asked),
        groups=by_group,
        reversals=tuple(_reversals(by_group, effects)),
        changes=_changes(asked) if opening.repeats > 1 and contest.leader is not None else None,
        weight=opening.base.people.weight if opening.base.people else None,
        items=len(opening.base.items.keys) if opening.base.items else None,
    )
