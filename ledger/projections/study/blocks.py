"""A study's findings in sentences and blocks: its winner, its variants in order, and each factor's effect."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from math import floor, log10
from typing import TypeVar

from msgspec.structs import replace

from ledger.analysis.comparisons import ALSO, Gap
from ledger.analysis.estimates import Estimate
from ledger.contracts.definitions.brief import fill_known, image_or_text
from ledger.contracts.definitions.study import MODEL, is_price
from ledger.core.study import Study
from ledger.projections.study import findings
from ledger.projections.study.findings import (
    MOST_GROUPS,
    Agreement,
    Changes,
    Findings,
    Group,
    Level,
    Offer,
    Revenue,
    Reversal,
    Variant,
    cells_by_variant,
)
from ledger.projections.study.questions import answers_behind, question_section
from ledger.projections.swarm.page import shown_text
from ledger.projections.swarm.sections import with_interval
from ledger.projections.swarm.uncertainty import NOTE
from ledger.result.blocks import (
    AxisMark,
    Bars,
    Behind,
    Block,
    Bullets,
    Cards,
    Curve,
    Dot,
    Fold,
    Headline,
    Note,
    Paragraph,
    Quote,
    Section,
    Span,
    Table,
    TableRow,
    Text,
    Verbatim,
    axis_of,
    behind,
    small,
    strong,
    traced,
)
from ledger.text import js
from ledger.text.encoding import text_of
from ledger.text.escaping import clipped, count
from ledger.text.figures import amount, as_heading, chance, interval, level, origin, percent, step

E = TypeVar("E", Estimate, Gap)

NO_MEASURE = "No variant is ranked: that takes a question that is a boolean, a scale or a number, as the measure."
_METHOD = f"A lead is measured card by card. Its interval and its p are corrected for the number of variants. {NOTE}"
_CORRECTED = "The cards are those that people answered. A lead's interval and p allow for the number of variants."
_BY_RULE = (
    "A lead is measured card by card. Every interval and p is corrected for the looks, and a lead that is not the "
    "winner's for the number of variants too. A figure over several variants rests on the cards that were put to all "
    f"of them. {NOTE}"
)
_REVENUE_OPEN = "Which earns the most is open: the rule dropped variants without regard to revenue."
_BY_GROUP = (
    "Each figure is averaged over the other factors. A * is clearly ahead of the factor's other values in that group. "
    "That is corrected for the number of groups."
)
_BY_ANSWER = "A card may give this answer to one variant and not to another, so these figures are not tested."
_TOO_MANY = f'It has more than {MOST_GROUPS} groups. Cut a number into "bands", or use the export.'
_NO_MODEL_WINS = (
    "No model wins: a kinder judge is not a better one. Only real people's answers can tell which is right."
)
_MOST_NAMED = 3
_NEARLY_ALL = 0.9
_QUOTED = 3


def _question(found: Findings) -> str:
    """The measure's heading."""
    return as_heading(found.question) if found.question else found.measure or ""


def _change(found: Estimate, share: bool) -> str:
    within = "" if found.low is None else f" ({step(found.low, share)} to {step(found.high, share)})"
    return f"{step(found.estimate, share)}{' points' if share else ''}{within}"


def _lead(gap: Gap | None, share: bool) -> str:
    """The leader's, over the variant or level that has this gap."""
    if gap is None or gap.estimate is None:
        return ""
    return f"{_change(gap, share)}, {chance(gap.p_holm)}" + (f"; {_in_pairs(gap, share)}" if gap.paired else "")


def _short_by(gap: Gap | None, share: bool) -> str:
    """The same in the row of the one that trails, where a plus would read as a gain."""
    return (lead := _lead(gap, share).replace("+", "")) and f"by {lead}"


def _money(value: float | None) -> str:
    return f"{value:.2f}" if value is not None and 0.1 <= abs(value) < 1000 else amount(value)


def _in_cents(found: E) -> E:
    """Where the amounts are large enough for that."""
    if max(abs(found.low or 0), abs(found.high or 0)) < 0.1:
        return found
    return replace(found, **{end: js.rounded(x, 2) for end in ("low", "high") if (x := getattr(found, end))})


def _in_pairs(gap: Gap, share: bool) -> str:
    return f"{' against '.join(level(one, share) for one in gap.paired or ())} of the {gap.cards} that answered both"


def _on_other_cards(found: Findings) -> Iterator[str]:
    """Why a lead is not clear, or is not the difference of the two figures, where they are not of the same cards."""
    first, share = found.rivals[0], found.share
    for one in found.rivals:
        if (gap := one.behind) and gap.paired and not gap.clear:
            if "unpaired" not in gap.also and gap.cards >= _NEARLY_ALL * max(first.cards, one.cards):
                continue
            own = f"{level(first.estimate, share)} of {first.cards} against {level(one.estimate, share)} of {one.cards}"
            doubt = "do not bear that out" if "unpaired" in gap.also else "are not of the same cards"
            yield f"Beside {found.label(one.values)} it has {_in_pairs(gap, share)}. Their own figures {doubt}: {own}."


def _standing(gap: Gap | None, answered: bool) -> str:
    if not answered or gap is None:
        return "leads" if answered else "no answers"
    return "behind" if gap.clear else "not clear" if "unpaired" in gap.also else "too close"


def _dropped(found: Findings, one: Variant | Level) -> str:
    if not (isinstance(one, Variant) and one.dropped):
        return _short_by(one.behind, found.share)
    by = "" if one.dropped.behind == found.leader else f", behind {found.label(one.dropped.behind)}"
    doubt = "" if one.behind and one.behind.clear else ", not shown to be worse"
    return f"after {one.dropped.cards}{by}{doubt}: {_lead(one.behind, found.share)}"


def size(found: Findings) -> str:
    repeats = f" × {found.repeats} repeats" if found.repeats > 1 else ""
    planned = f"{count(len(found.variants), 'variant')} × {count(found.cards, 'card')}{repeats}"
    weighted = f' Every figure is weighted by "{found.weight}".' if found.weight else ""
    clustered = f" Intervals and tests go by the {count(found.items, 'item')}." if found.items else ""
    if found.until_clear:
        planned = f"{count(len(found.variants), 'variant')} × up to {count(found.cards, 'card')}{repeats}"
        clustered += f" {found.until_clear.sentence}"
    clustered += " The cost cap stopped it." * found.capped
    return f"{planned}: {found.valid} of {found.total} units counted.{weighted}{clustered}"


def _figure(found: Findings, one: Estimate) -> str:
    within = "" if one.low is None else f" (95% interval {interval(one.low, one.high, found.share)})"
    return f'{"" if found.share else "the mean of "}"{found.measure}" is {level(one.estimate, found.share)}{within}'


def _models_sentence(found: Agreement, share: bool) -> str:
    if (apart := found.difference.estimate) is None:
        return "The models answered different cards, and cannot be compared."
    by = f"{step(abs(apart), share).removeprefix('+')}{' points' if share else ''}"
    if not found.difference.clear:
        return f"The models do not clearly differ: they are {by} apart."
    return f"The models differ by {by}."


def _of_models_alone(found: Findings) -> list[str]:
    if (models := found.models) is None:
        return ["Only one model answered every variant, so there is nothing to compare."]
    ends = (f"with model {one.value}, {_figure(found, one)}" for one in (models.highest, models.lowest))
    gap = f"The difference is {_lead(models.difference, found.share) or 'unknown'}."
    return [_models_sentence(models, found.share), f"W{'; '.join(ends)[1:]}.", gap, _NO_MODEL_WINS]


def _leads_on(found: Findings) -> Iterator[str]:
    """Where a price is varied: a few words for the opening, and then the figures."""
    if found.revenue and found.revenue.leader is None:
        yield from (_REVENUE_OPEN, "To measure revenue, leave out --until-clear.")
        return
    if (revenue := found.revenue) is None or not (top := revenue.variants[0]).estimate:
        return
    own = next(one for one in revenue.variants if one.values == found.leader)
    clearly = "clearly" if revenue.winner else "though not clearly"
    booleans = [name for name, one in found.questions.items() if one.field.measure == "rate"]
    asked = as_heading(found.questions[revenue.field].question or revenue.field)
    sale = "" if booleans == [found.measure] else f' A sale is a yes to "{asked}".'
    if "revenue" in revenue.leads_on:
        also = "both take-up and revenue" if "take-up" in revenue.leads_on else "revenue, but not on take-up"
        yield f"It leads on {also}.{sale}"
        earns = f"The leader earns {_money(own.estimate)} for each card that answered, which is the most, {clearly}."
    else:
        on, best = "take-up, but not on revenue" if revenue.leads_on else "neither take-up nor revenue", top.values
        yield f"It leads on {on}: {(named := found.label(best))} earns the most, {clearly}.{sale}"
        earns = (
            f"For each card that answered, {named} earns {_money(top.estimate)}, and the leader {_money(own.estimate)}."
        )
    yield f"{earns} {_revenue_is(found, revenue)}"


def _revenue_is(found: Findings, revenue: Revenue) -> str:
    asked = as_heading(found.questions[revenue.field].question or revenue.field)
    others = " and ".join(name for name in found.factors if is_price(name) and name != revenue.factor)
    without = f", and leaves out {others}" if others else ""
    return f'Revenue is {revenue.factor} times the share of yes to "{asked}"{without}.'


def headline(found: Findings) -> list[str]:
    """The answer to the study's question. The first of these can stand alone."""
    if found.measure is None:
        return [NO_MEASURE]
    if not found.has_answers:
        return [f'No answer to "{found.measure}" is on record, so no variant leads.']
    if not found.same_cards:
        return ["No variant is ranked: a condition on an answer keeps other cards in each, so they do not compare."]
    if found.leader is None:
        return _of_models_alone(found)
    first, share, better = found.rivals[0], found.share, [f"{found.better}."] if found.better else []
    if len(found.variants) == 1:
        return [f"Over all repeats, {_figure(found, first)}.", *better]
    shown, models = level(first.estimate, share), len(found.models.orders) if found.models else 1
    gist = f"where {shown} {'would say' if found.is_corrected else 'said'} yes" if share else f"with a mean of {shown}"
    gist += f", the {found.best}est" if found.better else ""
    asked = f'Asked "{_question(found)}": ' if found.question else "There "
    figure = asked + _figure(found, first) + (f", averaged over {count(models, 'model')}" if models > 1 else "")
    on, earns = list(_leads_on(found)) or ("", "")
    rest = [*better, earns, *(_reversal_sentence(found, one) for one in found.reversals[:_MOST_NAMED])]
    if found.models and found.models.same_leader is False:
        rest.append("The models do not agree on the leader.")
    if found.winner:
        second, over_all = found.rivals[1], all(one.behind and one.behind.clear for one in found.rivals[1:])
        said = [
            f"Winner: {found.label(first.values)}, {gist}. {on}".strip(),
            f"{figure}, {'clearly ahead of' if over_all else 'and it outlasted'} every other.",
            f"Its lead over the next, {found.label(second.values)}, is {_lead(second.behind, share)}."
            if not second.dropped or second.dropped.behind == first.values
            else f"The last to be dropped was {found.label(second.values)}, {_dropped(found, second)}.",
        ]
    else:
        more = len(found.tied) - _MOST_NAMED
        tied = "; ".join(map(found.label, found.tied[:_MOST_NAMED])) + (f"; and {more} more" if more > 0 else "")
        if len(found.tied) == len(found.rivals) - 1 > 1:
            tied = f"any of the other {len(found.tied)}"
        said = [
            f"No clear winner. The leader is {found.label(first.values)}, {gist}. {on}".strip(),
            f"{figure}.",
            f"It cannot be told from {tied}." if tied else "Its lead rests on answers that the rule has not judged.",
            *list(_on_other_cards(found))[:1],
        ]
    return [*said, *filter(None, rest)]


def _reversal_sentence(found: Findings, one: Reversal) -> str:
    ahead, back = (
        f"{found.label({one.factor: own.value})} ({level(own.estimate, found.share)})"
        for own in (one.ahead, one.behind)
    )
    return f'Where {one.by} is "{one.group}", {ahead} is clearly ahead of {back}.'


def _group_note(name: str, groups: Mapping[str, Group]) -> str:
    return _TOO_MANY if not groups else _BY_ANSWER if name.startswith("answer.") else _BY_GROUP


def _effect_sentence(found: Findings, name: str) -> str:
    effect, names = found.effects[name], found.names[name]
    first, close = effect.levels[0], [names[one.value] for one in effect.levels if one.behind and not one.behind.clear]
    if effect.clear:
        return f"Clearly ahead of every other value is {names[first.value]}."
    if not close:
        return f"The leader is {names[first.value]}."
    if len(found.effects.keys() - {MODEL}) > 1 and any(one.dropped for one in found.rivals):
        shared = count(first.cards, "item" if found.items else "card")
        return f"The effect of {name} is open: it rests on the {shared} that all variants had before any was dropped."
    if len(close) == len(effect.levels) - 1:
        return f"No clear effect of {name}."
    return f"The leader is {names[first.value]}, but it cannot be told from {', '.join(close)}."


def curve_sentence(name: str, found: findings.FactorCurve, share: bool) -> str:
    if found.slope.estimate is None:
        return f"No card answered at every {name}, so there is no slope."
    slope, apart = found.slope, (found.points[-1].x - found.points[0].x) / (len(found.points) - 1)
    by = 10.0 ** floor(log10(apart) + 1e-9)  # A step of 1 says nothing of prices in thousands, or of shares.
    gives = _change(slope.times(by), share)
    return f"On a straight line, raising {name} by {amount(by)} gives {gives}."


def _agreement_lines(study: Findings, found: Agreement) -> Iterator[str]:
    tau = "" if found.tau is None else f" (Kendall's tau {amount(found.tau)})"
    if found.same_order:
        yield "The models put the variants in the same order."
    elif found.same_leader:
        yield f"The models agree on the leader, but not on the whole order{tau}."
    elif found.orders:
        yield f"The models do not agree on the leader{tau}."
    for model, order in found.orders.items():
        yield f"{model}: {study.label(order.variants[0])} leads{', clearly' if order.clear else ', not clearly'}."
    if found.orders:
        yield f"{_models_sentence(found, study.share)} {_NO_MODEL_WINS}"
    if found.same_answer is not None:
        yield f"They gave the same answer for {percent(found.same_answer)} of the units."


def _changes_sentence(found: Changes) -> str:
    if not found.cards:
        return "No card has answered a variant twice."
    each = f" on one variant or more; {percent(found.changed_pairs / found.pairs)} did on the average variant"
    said = f"{found.changed} of {count(found.cards, 'card')} changed their answer between repeats"
    return f"{said}{each if found.changed and found.pairs > found.cards else ''}."


def _behind(found: Findings, values: Mapping[str, str], field: str = "") -> Behind:
    return answers_behind(values, field or found.measure or "", *(["true"] if found.share or field else []))


def _ranked(found: Findings, labelled: Sequence[tuple[Text, Mapping[str, str], Variant | Level]]) -> Bars:
    """Models stand side by side, with no lead."""
    rows, share, ranked = [], found.share, any(one.behind for _, _, one in labelled)
    for name, values, one in labelled:
        stands = _standing(one.behind, one.cards > 0)
        figure = strong(level(one.estimate, share)), " ", small(f"({interval(one.low, one.high, share)})")
        word = "dropped" if isinstance(one, Variant) and one.dropped else stands
        gap = Span(word, "yes" if stands == "leads" else "badge"), "  ", small(_dropped(found, one))
        mark = AxisMark(one.estimate, (one.low, one.high), "outdone" if stands == "behind" else "")
        cells: list[Text] = [figure, str(one.cards), gap]
        rows.append(TableRow(name, cells[: 2 + ranked], [mark], _behind(found, values)))
    axis = axis_of((end for one in found.variants for end in (one.estimate, one.low, one.high)), share=share)
    heads = f"{'rate' if share else 'mean'} (95% interval)", "items" if found.items else "cards", "the leader's lead"
    return Bars(heads[: 2 + ranked], rows, axis)


def _variants(found: Findings, variants: Sequence[Variant], *, linked: bool) -> Bars:
    names = [(clipped(found.label(one.values), 200), one) for one in variants]
    links = [Span(name, link=f"variant-{at}") if linked else name for at, (name, _) in enumerate(names, 1)]
    return _ranked(found, [(link, one.values, one) for link, one in zip(links, variants, strict=True)])


def _effect(found: Findings, name: str) -> Section:
    effect, share, several = found.effects[name], found.share, len(found.effects) > 1
    body: list[Block] = [Paragraph(_effect_sentence(found, name))]
    if curve := found.curves.get(name):
        dots = []
        for one in curve.points:
            if one.estimate is not None:
                band = None if one.low is None or one.high is None else (one.low, one.high)
                answers = _behind(found, {name: one.value})
                dots.append(Dot(one.x, one.estimate, band, one.value, level(one.estimate, share), answers))
        axis = axis_of((end for one in curve.points for end in (one.estimate, one.low, one.high)), share=share)
        rules = [(at, level(at, share)) for at in dict.fromkeys((axis.low, axis.low / 2 + axis.high / 2, axis.high))]
        drawn = Curve(f"{_question(found)} by {name}", dots, axis, rules)
        body += [Paragraph(curve_sentence(name, curve, share)), drawn]
    if several:
        body.append(_ranked(found, [(found.names[name][one.value], {name: one.value}, one) for one in effect.levels]))
    return Section(f"Effect of {name}", body, "averaged over the other factors" if several else "", kind="ranked")


def _revenue(found: Findings, revenue: Revenue) -> Section:
    """Each pitch with its prices, the best earner first."""
    pitches: dict[str, list[Offer]] = {}
    for one in revenue.variants:
        pitches.setdefault(repr(one.values | {revenue.factor: ""}), []).append(one)
    rows = []
    for one in (one for own in pitches.values() for one in sorted(own, key=lambda offer: offer.price)):
        stands = _standing(one.behind, one.cards > 0)
        gap = (
            Span(stands, "yes" if stands == "leads" else "badge"),
            "  ",
            small(_short_by(one.behind and _in_cents(one.behind), False)),
        )
        mark = AxisMark(one.estimate, (one.low, one.high), "outdone" if stands == "behind" else "")
        cells = with_interval(one, False), with_interval(one.take_up, True), gap if revenue.leader else str(one.cards)
        answers = _behind(found, one.values, revenue.field)
        rows.append(TableRow(clipped(found.label(one.values), 200), cells, [mark], answers))
    axis = axis_of((end for one in revenue.variants for end in (0, one.estimate, one.high)), share=False)
    last = "the lead in revenue" if revenue.leader else "cards"
    bars = Bars(("revenue (95% interval)", "take-up (95% interval)", last), rows, axis)
    note = f"{_revenue_is(found, revenue)} It is for each card that answered, and take-up is that share."
    note += "" if revenue.leader else f" {_REVENUE_OPEN}"
    splits = (_revenue_by(found, revenue, name) for name in revenue.groups)
    return Section("Take-up and revenue", [bars, *splits, Note(note)], kind="ranked", id="revenue")


def _revenue_by(found: Findings, revenue: Revenue, name: str) -> Table:
    groups, rows = revenue.groups[name], []
    for own in zip(*groups.values(), strict=True):
        answers = _behind(found, own[0].values, revenue.field)
        each = zip(groups, own, strict=True)
        cells = [traced(with_interval(one, False), behind({name: label}) + answers) for label, one in each]
        rows.append(TableRow(clipped(found.label(own[0].values), 200), cells))
    return Table((f"revenue, by {name}", *groups), rows)


def _groups(found: Findings, name: str) -> Section:
    groups, note = found.groups[name], Note(_group_note(name, found.groups[name]))
    if not groups:
        return Section(f"By {name}", [note])

    def cell(label: str, values: Mapping[str, str], one: Estimate, *, leads: bool = False) -> Text:
        figure = level(one.estimate, found.share)
        return traced(strong(f"* {figure}") if leads else figure, behind({name: label}) + _behind(found, values))

    rows = [
        TableRow("items" if found.items else "cards", [str(one.cards) for one in groups.values()]),
        TableRow("all variants", [cell(label, {}, one) for label, one in groups.items()]),
    ]
    for factor in next(iter(groups.values())).effects:
        for value in found.factors[factor]:
            cells: list[Text] = []
            for label, effect in ((label, one.effects[factor]) for label, one in groups.items()):
                own = next(one for one in effect.levels if one.value == value)
                cells.append(cell(label, {factor: value}, own, leads=effect.clear and own is effect.levels[0]))
            rows.append(TableRow(found.names[factor][value], cells))
    return Section(f"By {name}", [Table(("", *groups), rows), note])


def headline_block(found: Findings, cautions: Sequence[str] = ()) -> Headline:
    said = headline(found)
    answer = said.pop(0) if found.models and found.leader is None else ""
    answers = None if found.leader is None else _behind(found, found.leader)
    figure = [Paragraph(traced(one, answers) if answers else one) for one in said[1:2]]
    body: list[Block] = [*figure, *map(Paragraph, said[2:]), Note(size(found)), Bullets(cautions, "cautions")]
    return Headline("", said[0], body, answer=answer, behind=answers)


def _measure_blocks(found: Findings, *, linked: bool) -> Iterator[Block]:
    title = f"Variants: {_question(found)}" + (f" ({found.measure})" if found.question else "")
    rivals = _variants(found, found.rivals, linked=linked and not found.pooled)
    also = {name for one in found.rivals if one.behind for name in one.behind.also}
    second = "".join(f" A lead's p and interval may also allow for {ALSO[name]}." for name in sorted(also))
    method = _CORRECTED if found.is_corrected else _BY_RULE if found.until_clear else _METHOD
    note = f"Two intervals may overlap though the lead is clear.{second} {method}" if found.leader else NOTE
    if found.better and found.measure in found.questions and not found.questions[found.measure].field.best:
        note += " If lower is better, add --best low to show or report."
    aside = found.better[:1].lower() + found.better[1:] if found.leader else ""
    yield Section(title, [rivals, Note(note)], aside, kind="ranked", id="variants")
    if found.revenue:
        yield _revenue(found, found.revenue)
    chosen = [name for name in found.effects if name != MODEL]
    yield from (_effect(found, name) for name in chosen if len(chosen) > 1 or name in found.curves)
    yield from (_groups(found, name) for name in found.groups)
    if found.models:
        orders, body = found.models.orders, list[Block](map(Paragraph, _agreement_lines(found, found.models)))
        for first in list(orders.values())[:1]:
            rows = [
                TableRow(found.label(values), [str(one.places[one.variants.index(values)]) for one in orders.values()])
                for values in first.variants
            ]
            body.append(Table(("", *(f"place by {model}" for model in orders)), rows))
        yield Section("Models", body, id="models")
    if found.pooled:
        yield Section("Variants, model by model", [_variants(found, found.variants, linked=linked)], kind="ranked")
    if found.changes:
        yield Section("Repeats", [Paragraph(_changes_sentence(found.changes))], id="repeats")


def findings_blocks(found: Findings, *, linked: bool = False) -> Iterator[Block]:
    """`linked` is for a page, where each variant leads to its part of `variant_texts`."""
    yield from _measure_blocks(found, linked=linked) if found.has_answers else ()
    yield from question_blocks(found, on_page=linked)


def question_blocks(found: Findings, *, on_page: bool = False) -> Iterator[Block]:
    """All that the ranking does not show."""
    for name, one in found.questions.items():
        if name != found.measure or one.variants[0].options or one.groups:
            yield question_section(name, one, found.label, on_page=on_page)


def study_blocks(found: Findings, cautions: Sequence[str] = (), *, linked: bool = False) -> Iterator[Block]:
    yield headline_block(found, cautions)
    yield from findings_blocks(found, linked=linked)


def variant_texts(study: Study, found: Findings) -> Section:
    """The units quoted are the first cards, which are the same in every variant."""
    by_values = {tuple(values.values()): cells for values, cells in cells_by_variant(study)}
    inputs, folds = study.opening.base.inputs, list[Block]()
    shared = {name: image_or_text(name, study.blob(file.sha256)) for name, file in inputs.contexts.items()}
    for at, variant in enumerate(found.variants if study.cells else (), 1):
        cells, body = by_values[tuple(variant.values.values())], list[Block]()
        first, quotes = cells[0], []
        for name, digest in first.contexts.items():
            text = image_or_text(name, first.blob(digest))
            filled = fill_known(text, first.varied) if isinstance(text, str) else text
            if name in found.factors or filled != text:
                body.append(shown_text(name, filled))
                shared.pop(name, None)
        for name in first.definition.tally.quotes:
            given = islice(((id, answer[name]) for id, answer in first.answers.items() if name in answer), _QUOTED)
            quotes += [Quote(id, [("", text)], origin(first.kind), name) for id, text in given]
        body.append(Cards(quotes))
        for cell in cells:
            counted = f": {cell.answered} of {cell.n} counted, head "
            body.append(Note((Span(cell.id, "code"), counted, Span(cell.head[:16], "code"))))
        folds.append(Fold(found.label(variant.values), body, open=at == 1, id=f"variant-{at}"))
    told = [Fold(f"Context: {name}", [shown_text(name, text)]) for name, text in shared.items()]
    template = Fold("The brief's template", [Verbatim(text_of(study.blob(inputs.template.sha256)))])
    folds.append(Section("What they all share", [*told, template]))
    return Section("Each variant", folds, "what it said, and the first replies", id="texts")
