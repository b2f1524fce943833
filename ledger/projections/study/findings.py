"""What a study found: which variant leads, what each factor does, overall and by group, and whether models agree."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from itertools import combinations
from math import isclose
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from ledger import events as ev
from ledger.analysis.agreement import changes_of_mind, kendall
from ledger.analysis.comparisons import Gap, compare, corrected, has_winner, ranking, slope
from ledger.analysis.correction import Takings
from ledger.analysis.estimates import Estimate, estimate
from ledger.analysis.table import AnswerRow, AnswerTable, average, joined, on_shared_cards, table_of
from ledger.contracts.definitions.study import MODEL, amounts_in, is_price
from ledger.contracts.questions.fields import BooleanField
from ledger.contracts.recorded import Definition
from ledger.core import study as design
from ledger.core.study import Study, Values
from ledger.core.swarm.cards import weight_of
from ledger.core.swarm.state import Swarm
from ledger.methods.counting import Groups, others
from ledger.projections.study.questions import ByGroup, QuestionAsked, VariantAnswers, answers_of, question_asked
from ledger.projections.study.raced import Dropped, is_judged_by_rule, raced
from ledger.projections.swarm.stopped import Stopped, stopped
from ledger.text import js

MOST_GROUPS = 50
_OF_A_PRICE = re.compile(r"(?:^|[_-])(?:discount|rebate|off|cut|saving|change|increase|rise)s?(?:$|[_\d-])")


class Level(Estimate, frozen=True):
    """One value of a factor, over all the values of the others."""

    value: str
    behind: Gap | None


class Effect(Struct, frozen=True):
    levels: tuple[Level, ...]
    """The best first."""
    clear: bool
    """The first is clearly ahead of every other. A model never is."""


class Point(Estimate, frozen=True):
    value: str
    x: float


class FactorCurve(Struct, frozen=True):
    points: tuple[Point, ...]
    """By rising x. Their intervals are the band."""
    slope: Estimate


class Order(Struct, frozen=True):
    variants: tuple[Values, ...]
    """The best first, without the model."""
    places: tuple[int, ...]
    """Of each. Equal figures share one."""
    clear: bool


class Agreement(Struct, frozen=True, rename="camel"):
    """Of the models that answered every variant."""

    orders: dict[str, Order]
    """By model. Empty where nothing else is varied, and then the next three are None."""
    same_leader: bool | None
    same_order: bool | None
    tau: float | None
    """Kendall's, averaged over the pairs of models."""
    highest: Level
    lowest: Level
    difference: Gap
    """Between those two, corrected for all the pairs of models."""
    same_answer: float | None
    """The share of the units on which all models gave the same answer."""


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
    dropped: Dropped | None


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
    """The best first."""


class Offer(Variant, frozen=True, rename="camel"):
    """A variant whose figure is its revenue for each card asked: its price times its take-up."""

    price: float
    take_up: Estimate


class Earning(Estimate, frozen=True):
    """One variant's revenue in one group."""

    values: Values


class Revenue(Contest, frozen=True, kw_only=True, rename="camel"):
    """Once a stopping rule has dropped a variant, it has no leader, and its variants are in the order of the design."""

    variants: tuple[Offer, ...]
    factor: str
    field: str
    """The question whose yes is a sale."""
    leads_on: tuple[str, ...]
    """On which of "take-up" and "revenue" the study's leader has the highest figure."""
    groups: dict[str, dict[str, tuple[Earning, ...]]] = {}
    """By each name of `--split`, and then by the group's label."""


class Findings(Contest, frozen=True, kw_only=True):
    measure: str | None
    """The answer field that is compared. None if the definition has none that can be."""
    share: bool
    """It is a boolean, so each figure is the share of yes; else a mean."""
    question: str | None = None
    """Its wording."""
    best: str = "high"
    """Which end of it wins: "high" or "low"."""
    better: str = ""
    """The same in words."""
    names: dict[str, dict[str, str]] = {}
    """By factor, each value as a reader knows it."""
    factors: dict[str, tuple[str, ...]]
    repeats: int
    cells: int
    cards: int
    valid: int
    total: int
    pooled: Contest | None = None
    """With the models averaged, where they are varied with something else. The winner is then this one's."""
    same_cards: bool = msgspec.field(default=True, name="sameCards")
    """False where a cut by an answer kept other cards in each variant. Nothing is then ranked."""
    revenue: Revenue | None = None
    questions: dict[str, QuestionAsked] = {}
    """Every question, by its field."""
    effects: dict[str, Effect] = {}
    curves: dict[str, FactorCurve] = {}
    """Both by factor."""
    models: Agreement | None = None
    groups: Breakdowns = {}
    """By each name of `groupBy`, then by the group's label."""
    reversals: tuple[Reversal, ...] = ()
    changes: Changes | None = None
    capped: bool = False
    """The cost cap stopped it before every unit was asked."""
    weight: str | None = None
    """The column by which every figure is weighted."""
    until_clear: Stopped | None = msgspec.field(default=None, name="untilClear")
    items: int | None = None
    """Of a jury over items. Intervals and tests then go by item."""

    @property
    def rivals(self) -> tuple[Variant, ...]:
        """A model is who judges, and not a thing to choose."""
        return (self.pooled or self).variants

    @property
    def is_corrected(self) -> bool:
        """Whether its figures are what people would say."""
        return False

    @property
    def has_answers(self) -> bool:
        return any(one.answers for one in self.variants)

    def label(self, values: Mapping[str, str]) -> str:
        return ", ".join(self.names[name][value] for name, value in values.items()) or "the one variant"


class VariantTable(Struct, frozen=True):
    """One variant, and its answers to the measure."""

    values: Values
    table: AnswerTable
    cells: Sequence[Swarm] = ()


def cells_by_model(cells: Sequence[Swarm]) -> list[list[Swarm]]:
    models = dict.fromkeys(cell.planned_model for cell in cells)
    return [[cell for cell in cells if cell.planned_model == model] for model in models]


def cells_by_variant(study: Study) -> list[tuple[Values, list[Swarm]]]:
    variants = design.variants(study.opening.factors)
    return [(values, study.cells[at :: len(variants)]) for at, values in enumerate(variants)]


def _contest(asked: Sequence[VariantTable], *, by_rule: bool = False) -> Contest:
    """`by_rule` is for the very variants and answers that a stopping rule judged."""
    tables, cells = [one.table for one in asked], [one.cells for one in asked]
    if by_rule:
        places, dropped, has_won = raced(tables, cells, [one.values for one in asked])
    else:
        dropped, has_won = {}, has_winner(places := ranking(tables))
    first, *others = variants = [
        Variant(
            **asdict(place.figure),
            values=(one := asked[place.index]).values,
            answers=len(one.table.answered),
            runs=tuple(cell.id for cell in one.cells),
            behind=place.behind,
            dropped=dropped.get(place.index),
        )
        for place in places
    ]
    return Contest(
        winner=first.values if has_won else None,
        leader=first.values if first.answers else None,
        tied=tuple(one.values for one in others if one.behind and not (one.behind.clear or has_won)),
        variants=tuple(variants),
    )


def _without_model(values: Values) -> Values:
    return {name: value for name, value in values.items() if name != MODEL}


def _by_model(asked: Sequence[VariantTable]) -> dict[str, list[VariantTable]]:
    found: dict[str, list[VariantTable]] = {}
    for one in asked if MODEL in asked[0].values else ():
        found.setdefault(one.values[MODEL], []).append(one)
    return found


def _whole_models(asked: Sequence[VariantTable]) -> dict[str, list[VariantTable]]:
    return {model: own for model, own in _by_model(asked).items() if all(one.table.answered for one in own)}


def _over_models(asked: Sequence[VariantTable]) -> list[VariantTable]:
    """Each variant without its model. A model that left a variant unanswered would tilt the rest, and is left out."""
    models = _whole_models(asked) or _by_model(asked)
    return [
        VariantTable(
            _without_model(own[0].values), joined([one.table for one in own]), [c for one in own for c in one.cells]
        )
        for own in zip(*models.values(), strict=True)
    ]


def _same_answer(models: Sequence[Sequence[VariantTable]]) -> float | None:
    alike = []
    for own in zip(*models, strict=True):
        said = [{(row.unit, row.repeat): row.value for row in one.table.answered} for one in own]
        shared = (key for key in said[0] if all(key in other for other in said))
        alike += [float(all(other[key] == said[0][key] for other in said)) for key in shared]
    return js.rounded(average(alike), 4) if alike else None


def agreement(asked: Sequence[VariantTable]) -> Agreement | None:
    """None unless two models answered every variant."""
    if len(whole := _whole_models(asked)) < 2:
        return None
    tables = {model: on_shared_cards([one.table for one in own]) for model, own in whole.items()}
    rising = [Level(**asdict(estimate(table)), value=model, behind=None) for model, table in tables.items()]
    rising.sort(key=lambda one: one.estimate or 0)
    gaps = corrected([compare(tables[a.value], tables[b.value]) for a, b in combinations(rising, 2)])
    apart = rising[-1], rising[0], gaps[len(rising) - 2], _same_answer(list(whole.values()))
    if len(asked) == len(_by_model(asked)):
        return Agreement({}, None, None, None, *apart)
    orders, means = {}, [[one.table.sample.mean for one in own] for own in whole.values()]
    for model, own in whole.items():
        places = ranking([one.table for one in own])
        figures = [place.figure.estimate for place in places]
        variants = tuple(_without_model(own[place.index].values) for place in places)
        orders[model] = Order(variants, tuple(figures.index(figure) + 1 for figure in figures), has_winner(places))
    best = min if asked[0].table.field.low_wins else max
    leaders = [{at for at, mean in enumerate(own) if isclose(mean, best(own))} for own in means]
    taus = [kendall(a, b) for a, b in combinations(means, 2)]
    known = [tau for tau in taus if tau is not None]
    same_order = all(tau == 1 for tau in taus) or all(len(set(own)) == 1 for own in means)
    tau = js.rounded(average(known), 4) if known else None
    return Agreement(orders, all(own == leaders[0] for own in leaders), same_order, tau, *apart)


def levels(
    factor: ev.Factor, asked: Sequence[VariantTable], join: Callable[[list[AnswerTable]], AnswerTable] = on_shared_cards
) -> list[AnswerTable]:
    """For each of its values, the answers of all the variants that have it."""
    return [join([one.table for one in asked if one.values[factor.name] == value]) for value in factor.values]


def _on_same_cards(asked: Sequence[VariantTable]) -> list[VariantTable]:
    shared = set.intersection(*({row.unit for row in one.table.rows} for one in asked))
    return [replace(one, table=one.table.where(lambda row: row.unit in shared)) for one in asked]


def _unranked(factor: ev.Factor, tables: Sequence[AnswerTable]) -> Effect:
    each = zip(factor.values, tables, strict=True)
    return Effect(tuple(Level(**asdict(estimate(table)), value=value, behind=None) for value, table in each), False)


def effect(factor: ev.Factor, tables: Sequence[AnswerTable], rankings: int = 1) -> Effect:
    if factor.name == MODEL:
        return _unranked(factor, tables)
    places = ranking(tables, rankings=rankings)
    found = (Level(**asdict(place.figure), value=factor.values[place.index], behind=place.behind) for place in places)
    return Effect(tuple(found), has_winner(places))


def _as_effect(contest: Contest, name: str) -> Effect:
    """Of the only factor, whose values are the variants."""
    found = (Level(v.estimate, v.low, v.high, v.cards, v.values[name], v.behind) for v in contest.variants)
    return Effect(tuple(found), contest.winner is not None)


def amounts(factor: ev.Factor) -> list[float] | None:
    return None if factor.files or factor.name == MODEL else amounts_in(factor.values)


def _prices(factors: Sequence[ev.Factor]) -> list[ev.Factor]:
    found = [one for one in factors if is_price(one.name) and not (one.files or _OF_A_PRICE.search(one.name))]
    return [one for one in found if one.name == "price"] or found


def price_among(factors: Sequence[ev.Factor]) -> ev.Factor | None:
    """The one that is called `price`, or else the only one that is named like a price. None unless it is varied."""
    found = _prices(factors)
    return found[0] if len(found) == 1 and len(found[0].values) > 1 else None


def _good_yeses(definition: Definition) -> list[str]:
    return [name for name, field in definition.answer.fields.items() if field.measure == "rate" and not field.low_wins]


_BUYING = r"(?:buy|pay|subscribe|purchase|order|sign.?up)"
_NAMED_A_SALE = re.compile(rf"(?:would|will|(?:wants?|willing|intends?).?to)?.?{_BUYING}s?(?:.?(?:it|now|intent))?")
_WORDED_A_SALE = re.compile(rf"\b(?:would|will) you (?:still |really |actually |be willing to |want to )?{_BUYING}\b")


def _is_purchase(definition: Definition, name: str) -> bool:
    """Whether it plainly asks for one. "Do you pay for another service?" and `too_much_to_pay` do not."""
    asked = (definition.answer.questions.get(name) or "").lower()
    return bool(_NAMED_A_SALE.fullmatch(name.lower()) or _WORDED_A_SALE.search(asked))


def sale_field(planned: Definition, shown: Study | None = None) -> str | None:
    """The question whose yes is a sale: the tally's rate, the only one whose yes is good, or the only plain purchase.

    Otherwise it is the one that a reader names with --measure. No question is the sale where its no is better.
    """
    good = _good_yeses(planned)
    plain = [name for name in good if _is_purchase(planned, name)]
    settled = next(
        (one for one in ([name for name in good if name == planned.tally.rate], good, plain) if len(one) == 1), ()
    )
    meant = settled or (shown.measured if shown else ())
    return next((name for name in meant if name in _good_yeses(definition_of(shown) if shown else planned)), None)


def price_doubts(factors: Sequence[ev.Factor], planned: Definition, shown: Study | None = None) -> Iterator[str]:
    """Why a varied price gets no curve or no revenue."""
    if len(several := _prices(factors)) > 1:
        names = " and ".join(one.name for one in several)
        yield f'There is no revenue: {names} could each be the price. Call the one that is "price".'
    elif (price := price_among(factors)) and not amounts(price):
        yield (
            f"The values of {price.name} are not plain amounts of one thing, so there is no curve and no revenue. "
            "Write them like 4.50, $1499 or free, all in one currency and for one period."
        )
    elif price and not sale_field(planned, shown):
        yield (
            f"There is no take-up or revenue by {price.name}: that needs the question whose yes is a sale. "
            "Name it with --measure NAME on show or report, which buys nothing, "
            'or in the run file, as in rate = "buys".'
        )


def revenue_plan(opening: ev.StudyCreated) -> Iterator[str]:
    """What its revenue will be, to be told before it starts."""
    price, sale = price_among(opening.factors), sale_field(opening.base.definition)
    if price and sale and amounts(price):
        yield f'Revenue will be {price.name} times the share of yes to "{sale}".'


def revenue_left_open(opening: ev.StudyCreated) -> Iterator[str]:
    if opening.base.stopping and any(revenue_plan(opening)):
        yield (
            f'--until-clear drops variants by "{opening.base.stopping.measure}", and not by revenue. A dearer one may '
            "go first, and then the study cannot say which earns the most. To learn that, leave out --until-clear."
        )


def _has_dropped(asked: Sequence[VariantTable]) -> bool:
    return any(cell.ended == "behind" for one in asked for cell in one.cells)


def _earned(table: AnswerTable, price: float, most: float) -> AnswerTable:
    return table.recoded(Takings(min=0, max=most, price=price), lambda buys: price * buys)


def _revenue(sales: Sequence[VariantTable], factor: ev.Factor, field: str, leader: Values) -> Revenue | None:
    if not (xs := amounts(factor)) or min(xs) < 0:
        return None
    prices, offers = dict(zip(factor.values, xs, strict=True)), list[Offer]()
    earned = [replace(one, table=_earned(one.table, prices[one.values[factor.name]], max(xs))) for one in sales]
    if is_open := _has_dropped(sales):
        contest = Contest(variants=tuple(_contest([one]).variants[0] for one in earned))
    else:
        contest = _contest(earned)
    for one in contest.variants:
        price, bought = (
            prices[one.values[factor.name]],
            estimate(next(s.table for s in sales if s.values == one.values)),
        )
        offers.append(Offer(**asdict(one) | asdict(bought.times(price)), price=price, take_up=bought))
    figures = {"take-up": [one.take_up.estimate for one in offers], "revenue": [one.estimate for one in offers]}
    at = [one.values for one in offers].index(leader)
    leads_on = tuple(name for name, own in figures.items() if own[at] and own[at] == max(filter(None, own)))
    fields: dict[str, Any] = asdict(contest) | {"variants": tuple(offers)}
    return Revenue(**fields, factor=factor.name, field=field, leads_on=() if is_open else leads_on)


def _by_group(revenue: Revenue, sales: ByGroup) -> Revenue:
    def earned(sold: Sequence[VariantAnswers]) -> Iterator[Earning]:
        for one in sold:
            price = next(offer.price for offer in revenue.variants if offer.values == one.values)
            yield Earning(**asdict(one.times(price)), values=one.values)

    groups = {name: {label: tuple(earned(sold)) for label, sold in own.items()} for name, own in sales.items()}
    return replace(revenue, groups=groups)


def names_of(factor: ev.Factor) -> dict[str, str]:
    """A file goes by its name, and by as many of its folders as tell it from the others."""
    if not factor.files:
        quote = "" if amounts(factor) or factor.name == MODEL or is_price(factor.name) else '"'
        return {value: f"{factor.name.replace('_', ' ')} {quote}{value}{quote}" for value in factor.values}
    paths = [value.replace("\\", "/").split("/") for value in factor.values]
    words = [(*path[:-1], re.sub(r"(?<=.)\.[A-Za-z]{1,8}$", "", path[-1])) for path in paths]
    tries = [
        [" ".join(own[-depth:]).replace("_", " ") for own in words] for depth in range(1, max(map(len, words)) + 1)
    ]
    tries += [[path[-1] for path in paths], list(factor.values)]
    told = next(names for names in tries if len(set(names)) == len(names))
    return {
        value: f'"{name}"' if factor.name in name.lower() else f'{factor.name} "{name}"'
        for value, name in zip(factor.values, told, strict=True)
    }


def curve(factor: ev.Factor, xs: Sequence[float], tables: Sequence[AnswerTable]) -> FactorCurve:
    each = zip(factor.values, xs, tables, strict=True)
    points = [Point(**asdict(estimate(table)), value=value, x=x) for value, x, table in each]
    return FactorCurve(tuple(sorted(points, key=lambda point: point.x)), slope(xs, tables))


def _group_of_cards(asked: Sequence[VariantTable], factors: Sequence[ev.Factor], rankings: int) -> Group:
    effects = {factor.name: effect(factor, levels(factor, asked), rankings) for factor in factors}
    return Group(**asdict(estimate(on_shared_cards([one.table for one in asked]))), effects=effects)


def _group_by_answer(asked: Sequence[VariantTable], factors: Sequence[ev.Factor]) -> Group:
    overall = estimate(joined([one.table for one in asked]))
    return Group(
        **asdict(overall), effects={factor.name: _unranked(factor, levels(factor, asked, joined)) for factor in factors}
    )


def _cut(one: VariantTable, name: str, groups: Mapping[str, Sequence[str]]) -> dict[str, AnswerTable]:
    """A card is in another group by an answer in each cell, so there the variants count as repeats."""
    if not name.startswith("answer."):
        return one.table.cut(groups)
    repeats = AnswerTable(one.table.field, [replace(row, variant=0) for row in one.table.rows]).by(
        lambda row: row.repeat
    )
    cuts = [repeats[at].cut(cell.groups(name)) for at, cell in enumerate(one.cells) if at in repeats]
    return {
        label: AnswerTable(one.table.field, [row for cut in cuts if label in cut for row in cut[label].rows])
        for label in groups
    }


def _groups_in(cells: Sequence[Swarm]) -> dict[str, Groups]:
    """A cut by an answer leaves other cards in each cell."""
    found: dict[str, dict[str, dict[str, None]]] = {}
    for cell in {tuple(cell.units): cell for cell in cells if cell.units}.values():
        for name, groups in cell.breakdowns().items():
            for label, units in groups.items():
                found.setdefault(name, {}).setdefault(label, {}).update(dict.fromkeys(units))
    return {name: {label: list(units) for label, units in groups.items()} for name, groups in found.items()}


def breakdowns(
    asked: Sequence[VariantTable], factors: Sequence[ev.Factor], measure: str, every: dict[str, Groups]
) -> Breakdowns:
    """Leads are corrected for every group of cards and every factor. A name with too many groups to read has none."""
    found = Breakdowns()
    factors = [factor for factor in factors if factor.name != MODEL]
    named: dict[str, Groups] = {
        name: own if len(own) <= MOST_GROUPS else {}
        for name, own in others(every, measure).items()
        if not (name.startswith("answer.") and asked[0].table.has_people)
    }
    rankings = len(factors) * sum(len(groups) for name, groups in named.items() if not name.startswith("answer."))
    for name, groups in named.items():
        found[name], cuts = {}, [_cut(one, name, groups) for one in asked] if groups else []
        for label in groups:
            own = [VariantTable(one.values, cut[label]) for one, cut in zip(asked, cuts, strict=True)]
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


def _changes(asked: Sequence[VariantTable]) -> Changes:
    twice = changes_of_mind(joined([one.table for one in asked]))
    changed = [unit for (_, unit), differs in twice.items() if differs]
    return Changes(len(set(changed)), len({unit for _, unit in twice}), len(changed), len(twice))


Tables = Callable[[VariantTable, str], AnswerTable]
"""One variant's answers to another question than the measure."""


def _of_models(one: VariantTable, name: str) -> AnswerTable:
    if one.cells[0].definition.answer.fields[name].free_text:
        return _who_wrote(one.cells, name)
    return joined([table_of(cells, name, variant=at) for at, cells in enumerate(cells_by_model(one.cells))])


def _who_wrote(cells: Sequence[Swarm], name: str) -> AnswerTable:
    """Texts are only counted here, and so stay unread in the ledger."""
    given = ((key, cell.units[id]) for cell in cells for key, ids in cell.keyed().items() for id in ids)
    rows = [AnswerRow(unit.id, key, True) for key, unit in given if unit.answer is not None and name in unit.answer]
    return AnswerTable(cells[0].definition.answer.fields[name], rows)


def _split_answers(asked: Sequence[VariantTable], name: str, groups: Groups) -> dict[str, tuple[VariantAnswers, ...]]:
    """Each variant's answers in each group. The models of a variant are cut one by one, and then averaged."""
    cuts = [_cut(_models_as_repeats(one) if name.startswith("answer.") else one, name, groups) for one in asked]
    return {
        label: tuple(answers_of(one.values, cut[label]) for one, cut in zip(asked, cuts, strict=True))
        for label in groups
    }


def _models_as_repeats(one: VariantTable) -> VariantTable:
    """With each row's repeat as the place of its cell, which has groups of its own by an answer."""
    places = {key: at for at, key in enumerate(dict.fromkeys((row.variant, row.repeat) for row in one.table.rows))}
    rows = [replace(row, repeat=places[row.variant, row.repeat]) for row in one.table.rows]
    return replace(one, table=AnswerTable(one.table.field, rows), cells=[cell for cell in one.cells if cell.units])


def definition_of(study: Study) -> Definition:
    """A cut changes that of its cells."""
    return study.cells[0].definition if study.cells else study.opening.base.definition


def _has_same_cards(cells: Sequence[Swarm]) -> bool:
    """As far as each was asked. A cut by an answer leaves other cards in each."""
    return all(
        cell.units.keys() - longest.unasked.keys() == longest.units.keys() - cell.unasked.keys()
        for longest in sorted(cells, key=lambda cell: len(cell.unasked))[:1]
        for cell in cells
    )


def _low_wins(definition: Definition) -> bool:
    return any(definition.answer.fields[name].low_wins for name in definition.tested[:1])


def findings(study: Study) -> Findings:
    definition, asked = definition_of(study), list[VariantTable]()
    measure = next(iter(definition.tested), None)
    field = definition.answer.fields[measure] if measure else BooleanField()
    for at, (values, cells) in enumerate(cells_by_variant(study)):
        unasked = AnswerTable(field, [])
        asked.append(
            VariantTable(values, table_of(cells, measure, variant=at) if cells and measure else unasked, cells)
        )
    return findings_of(study, asked, study.opening.factors)


def findings_of(
    study: Study, asked: Sequence[VariantTable], factors: Sequence[ev.Factor], tables: Tables = _of_models
) -> Findings:
    """Every figure comes from the tables: those of `asked` for the measure, and `tables` for the other questions."""
    opening, definition, field = study.opening, definition_of(study), asked[0].table.field
    measure, pooled, rivals = next(iter(definition.tested), None), None, asked
    planned = opening.base.definition
    as_planned = opening.n == opening.base.n * design.cell_count(opening) and field.low_wins == _low_wins(planned)
    by_rule = as_planned and is_judged_by_rule(study, measure) and not any(one.table.has_people for one in asked)
    contest = _contest(asked, by_rule=by_rule and len(_by_model(asked)) < 2)
    same_cards = _has_same_cards(study.cells)
    varied = [factor for factor in factors if len(factor.values) > 1 and contest.leader is not None and same_cards]
    if len(_by_model(asked)) > 1 or not same_cards:
        contest = Contest(variants=tuple(replace(one, behind=None) for one in contest.variants))
        if same_cards and len(over := _over_models(asked)) > 1:
            rivals, pooled = over, _contest(over, by_rule=by_rule)
            contest = replace(pooled, variants=contest.variants)
    chosen = [factor.name for factor in varied if factor.name != MODEL]
    shared = _on_same_cards(asked) if len(chosen) > 1 and _has_dropped(asked) else asked
    by_level = {factor.name: levels(factor, shared) for factor in varied}
    effects = {factor.name: effect(factor, by_level[factor.name]) for factor in varied}
    if by_rule and len(chosen) == 1:
        effects[chosen[0]] = _as_effect(pooled or contest, chosen[0])
    has_answers = any(one.answers for one in contest.variants)
    every_group = _groups_in(study.cells)
    by_group = breakdowns(asked, varied, measure, every_group) if measure and has_answers else {}

    @cache
    def answers_to(name: str) -> list[VariantTable]:
        return [one if name == measure else replace(one, table=tables(one, name)) for one in rivals]

    def question(name: str) -> QuestionAsked:
        own = answers_to(name)
        by = {} if own[0].table.field.free_text else splits
        groups = {split: _split_answers(own, split, by[split]) for split in by if split != f"answer.{name}"}
        return question_asked([(one.values, one.table) for one in own], groups)

    splits = {
        name: groups
        for name, groups in every_group.items()
        if name in study.split and not (name.startswith("answer.") and asked[0].table.has_people)
    }
    questions = {name: question(name) for name in (definition.answer.fields if study.answered else ())}
    price, sale, revenue = price_among(factors), sale_field(planned, study), None
    if price and sale and contest.leader and (revenue := _revenue(answers_to(sale), price, sale, contest.leader)):
        revenue = _by_group(revenue, questions[sale].groups)
    return Findings(
        **asdict(contest),
        measure=measure,
        share=measure is not None and field.is_share,
        question=definition.answer.questions.get(measure or ""),
        best="low" if field.low_wins else "high",
        better=field.best_end if measure and (field.is_quantity or field.low_wins) else "",
        names={factor.name: names_of(factor) for factor in opening.factors},
        factors={factor.name: factor.values for factor in opening.factors},
        repeats=opening.repeats,
        cells=design.cell_count(opening),
        cards=len({id for cell in study.cells for id in cell.units}) or opening.base.n,
        valid=study.answered,
        total=sum(cell.n for cell in study.cells) or study.n,
        pooled=pooled,
        revenue=revenue,
        questions=questions,
        effects=effects,
        curves={f.name: curve(f, xs, by_level[f.name]) for f in varied if (xs := amounts(f))},
        same_cards=same_cards,
        models=agreement(asked) if same_cards else None,
        groups=by_group,
        reversals=tuple(_reversals(by_group, effects)),
        changes=_changes(asked) if opening.repeats > 1 and has_answers else None,
        until_clear=stopped(study.members(), of_study=True),
        capped=bool(study.last_stop and study.last_stop.cause == "max-cost"),
        weight=weight_of(opening.base),
        items=len({key for cell in study.members() for key in cell.keyed()}) if opening.base.items else None,
    )
