"""A study's findings in sentences and blocks: its winner, its variants in order, and each factor's effect."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import floor, log10

from ledger.analysis.comparisons import ALSO, Gap
from ledger.analysis.estimates import Estimate, estimate
from ledger.analysis.table import table_of
from ledger.contracts.definitions.brief import fill_known, image_or_text
from ledger.contracts.definitions.study import MODEL, variant_label
from ledger.core.study import Study
from ledger.core.swarm.state import Swarm
from ledger.methods.counting import totals, votes
from ledger.projections.study import findings
from ledger.projections.study.findings import (
    MOST_GROUPS,
    Agreement,
    Changes,
    Effect,
    Findings,
    Group,
    Level,
    Reversal,
    Variant,
    cells_by_variant,
)
from ledger.projections.swarm.page import shown_text
from ledger.projections.swarm.uncertainty import NOTE
from ledger.result.blocks import (
    AxisMark,
    Bars,
    Block,
    Bullets,
    Cards,
    Curve,
    Dot,
    Fields,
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
    small,
    strong,
)
from ledger.text.encoding import text_of
from ledger.text.escaping import clipped, count
from ledger.text.figures import amount, as_heading, chance, interval, level, origin, percent, step

NO_MEASURE = 'No variant is ranked: the definition has no boolean, scale or number in its "tally" to compare.'
_METHOD = f"A lead is measured card by card. Its interval and its p are corrected for the number of variants. {NOTE}"
_BY_GROUP = (
    "Each figure is averaged over the other factors. A * is clearly ahead of the factor's other values in that group. "
    "That is corrected for the number of groups."
)
_BY_ANSWER = "A card may give this answer to one variant and not to another, so these figures are not tested."
_TOO_MANY = f'It has more than {MOST_GROUPS} groups. Cut a number into "bands", or use the export.'
_MOST_NAMED = 3
_QUOTED = 3


def label(values: Mapping[str, str]) -> str:
    return variant_label(values) or "the one variant"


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


def _in_pairs(gap: Gap, share: bool) -> str:
    return f"{' against '.join(level(one, share) for one in gap.paired or ())} of the {gap.cards} that answered both"


def _on_other_cards(first: Variant, rivals: Sequence[Variant], share: bool) -> Iterator[str]:
    """Why a lead is not clear, or is not the difference of the two figures, where they are not of the same cards."""
    for one in rivals:
        if (gap := one.behind) and gap.paired and not gap.clear:
            own = f"{level(first.estimate, share)} of {first.cards} against {level(one.estimate, share)} of {one.cards}"
            doubt = "do not bear that out" if "unpaired" in gap.also else "are not of the same cards"
            yield f"Beside {label(one.values)} it has {_in_pairs(gap, share)}. Their own figures {doubt}: {own}."


def _standing(gap: Gap | None, answered: bool) -> str:
    if not answered or gap is None:
        return "leads" if answered else "no answers"
    return "behind" if gap.clear else "not clear" if "unpaired" in gap.also else "too close"


def size(found: Findings) -> str:
    repeats = f" × {found.repeats} repeats" if found.repeats > 1 else ""
    planned = f"{count(len(found.variants), 'variant')} × {count(found.cards, 'card')}{repeats}"
    weighted = f' Every figure is weighted by "{found.weight}".' if found.weight else ""
    clustered = f" Intervals and tests go by the {count(found.items, 'item')}." if found.items else ""
    return f"{planned}: {found.valid} of {found.total} units counted.{weighted}{clustered}"


def headline(found: Findings) -> list[str]:
    """The answer to the study's question. The first sentence can stand alone."""
    if found.measure is None:
        return [NO_MEASURE]
    if found.leader is None:
        return [f'No answer to "{found.measure}" is on record, so no variant leads.']
    first, share = found.rivals[0], found.share
    figure = f'{"" if share else "the mean of "}"{found.measure}" is {level(first.estimate, share)}'
    figure += "" if first.low is None else f" (95% interval {interval(first.low, first.high, share)})"
    figure += f", averaged over {count(len(found.factors[MODEL]), 'model')}" if found.pooled else ""
    but = [_reversal_sentence(one, share) for one in found.reversals[:_MOST_NAMED]]
    if len(found.variants) == 1:
        return [f"Over all repeats, {figure}."]
    if found.foremost.winner:
        second = found.rivals[1]
        ahead = f"Its lead over the next, {label(second.values)}, is {_lead(second.behind, share)}."
        return [f"Winner: {label(first.values)}.", f"There {figure}, clearly ahead of every other.", ahead, *but]
    more = len(found.foremost.tied) - _MOST_NAMED
    tied = "; ".join(map(label, found.foremost.tied[:_MOST_NAMED])) + (f"; and {more} more" if more > 0 else "")
    if len(found.foremost.tied) == len(found.rivals) - 1 > 1:
        tied = f"any of the other {len(found.foremost.tied)}"
    why = [f"It cannot be told from {tied}.", *list(_on_other_cards(first, found.rivals, share))[:_MOST_NAMED]]
    return ["No clear winner.", f"{label(first.values)} leads: {figure}.", *why, *but]


def _reversal_sentence(found: Reversal, share: bool) -> str:
    ahead, behind = (f"{one.value} ({level(one.estimate, share)})" for one in (found.ahead, found.behind))
    return f'Where {found.by} is "{found.group}", another {found.factor} leads: {ahead} is clearly ahead of {behind}.'


def _group_note(name: str, groups: Mapping[str, Group]) -> str:
    return _TOO_MANY if not groups else _BY_ANSWER if name.startswith("answer.") else _BY_GROUP


def _effect_sentence(name: str, found: Effect) -> str:
    first, close = found.levels[0], [one.value for one in found.levels if one.behind and not one.behind.clear]
    if found.clear and name == MODEL:
        return f"The model {first.value} gives clearly higher figures. That does not make it the better judge."
    if found.clear:
        return f"{name}={first.value} is clearly ahead of every other value."
    if len(close) == len(found.levels) - 1:
        return f"No clear effect of {name}."
    return f"{name}={first.value} leads, but cannot be told from {', '.join(close)}."


def curve_sentence(name: str, found: findings.FactorCurve, share: bool) -> str:
    if found.slope.estimate is None:
        return f"No card answered at every {name}, so there is no slope."
    slope, apart = found.slope, (found.points[-1].x - found.points[0].x) / (len(found.points) - 1)
    by = 10.0 ** floor(log10(apart) + 1e-9)  # A step of 1 says nothing of prices in thousands, or of shares.
    gives = _change(slope.times(by), share)
    return f"On a straight line, raising {name} by {amount(by)} gives {gives}."


def _agreement_lines(found: Agreement) -> Iterator[str]:
    tau = "" if found.tau is None else f" (Kendall's tau {amount(found.tau)})"
    if found.same_order:
        yield "The models put the variants in the same order."
    elif found.same_leader:
        yield f"The models agree on the leader, but not on the whole order{tau}."
    else:
        yield f"The models do not agree on the leader{tau}."
    for model, order in found.orders.items():
        yield f"{model}: {label(order.variants[0])} leads{', clearly' if order.clear else ', not clearly'}."


def _changes_sentence(found: Changes) -> str:
    if not found.cards:
        return "No card has answered a variant twice."
    each = f" on one variant or more; {percent(found.changed_pairs / found.pairs)} did on the average variant"
    said = f"{found.changed} of {count(found.cards, 'card')} changed their answer between repeats"
    return f"{said}{each if found.changed and found.pairs > found.cards else ''}."


def _ranked(found: Findings, labelled: Iterable[tuple[Text, Variant | Level]]) -> Bars:
    rows, share = [], found.share
    for name, one in labelled:
        stands = _standing(one.behind, one.cards > 0)
        figure = strong(level(one.estimate, share)), " ", small(f"({interval(one.low, one.high, share)})")
        gap = Span(stands, "yes" if stands == "leads" else "badge"), "  ", small(_lead(one.behind, share))
        mark = AxisMark(one.estimate, (one.low, one.high), "outdone" if stands == "behind" else "")
        rows.append(TableRow(name, (figure, gap), [mark]))
    axis = axis_of((end for one in found.variants for end in (one.estimate, one.low, one.high)), share=share)
    return Bars((f"{'rate' if share else 'mean'} (95% interval)", "the leader's lead"), rows, axis)


def _variants(found: Findings, variants: Sequence[Variant], *, linked: bool) -> Bars:
    labels = (clipped(label(one.values), 200) for one in variants)
    links = (Span(name, link=f"variant-{at}") if linked else name for at, name in enumerate(labels, 1))
    return _ranked(found, zip(links, variants, strict=True))


def _effect(found: Findings, name: str) -> Section:
    effect, share, several = found.effects[name], found.share, len(found.effects) > 1
    body: list[Block] = [Paragraph(_effect_sentence(name, effect))]
    if curve := found.curves.get(name):
        dots = []
        for one in curve.points:
            if one.estimate is not None:
                band = None if one.low is None or one.high is None else (one.low, one.high)
                dots.append(Dot(one.x, one.estimate, band, one.value, level(one.estimate, share)))
        axis = axis_of((end for one in curve.points for end in (one.estimate, one.low, one.high)), share=share)
        rules = [(at, level(at, share)) for at in dict.fromkeys((axis.low, axis.low / 2 + axis.high / 2, axis.high))]
        drawn = Curve(f"{_question(found)} by {name}", dots, axis, rules)
        body += [Paragraph(curve_sentence(name, curve, share)), drawn]
    if several:
        body.append(_ranked(found, ((one.value, one) for one in effect.levels)))
    return Section(f"Effect of {name}", body, "averaged over the other factors" if several else "", kind="ranked")


def _groups(found: Findings, name: str) -> Section:
    groups, note = found.groups[name], Note(_group_note(name, found.groups[name]))
    if not groups:
        return Section(f"By {name}", [note])
    rows = [
        TableRow("items" if found.items else "cards", [str(one.cards) for one in groups.values()]),
        TableRow("all variants", [level(one.estimate, found.share) for one in groups.values()]),
    ]
    for factor in next(iter(groups.values())).effects:
        for value in found.factors[factor]:
            cells: list[Text] = []
            for effect in (one.effects[factor] for one in groups.values()):
                own = next(one for one in effect.levels if one.value == value)
                figure = level(own.estimate, found.share)
                cells.append(strong(f"* {figure}") if effect.clear and own is effect.levels[0] else figure)
            rows.append(TableRow(f"{factor}={value}", cells))
    return Section(f"By {name}", [Table(("", *groups), rows), note])


def study_blocks(found: Findings, cautions: Sequence[str] = (), *, linked: bool = False) -> Iterator[Block]:
    """`linked` is for a page, where each variant leads to its part of `variant_texts`."""
    first, *rest = headline(found)
    yield Headline("", first, [*map(Paragraph, rest), Note(size(found)), Bullets(cautions, "cautions")])
    if found.leader is None:
        return
    title = f"Variants: {_question(found)}" + (f" ({found.measure})" if found.question else "")
    rivals = _variants(found, found.rivals, linked=linked and not found.pooled)
    also = {name for one in found.rivals if one.behind for name in one.behind.also}
    second = "".join(f" A lead's p and interval may also allow for {ALSO[name]}." for name in sorted(also))
    note = Note(f"Two intervals may overlap though the lead is clear.{second} {_METHOD}")
    yield Section(title, [rivals, note], kind="ranked", id="variants")
    yield from (_effect(found, name) for name in found.effects if len(found.effects) > 1 or name in found.curves)
    yield from (_groups(found, name) for name in found.groups)
    if found.models:
        orders = found.models.orders
        rows = [
            TableRow(label(values), [str(one.places[one.variants.index(values)]) for one in orders.values()])
            for values in next(iter(orders.values())).variants
        ]
        places = Table(("", *(f"place by {model}" for model in orders)), rows)
        yield Section("Models", [*map(Paragraph, _agreement_lines(found.models)), places], id="models")
    if found.pooled:
        yield Section("Variants, model by model", [_variants(found, found.variants, linked=linked)], kind="ranked")
    if found.changes:
        yield Section("Repeats", [Paragraph(_changes_sentence(found.changes))], id="repeats")


def _other_answers(cells: Sequence[Swarm], measure: str | None) -> Iterator[tuple[str, str]]:
    """Of one variant: a figure for each other number or boolean, and the shares of each question's options."""
    for name, field in cells[0].definition.answer.fields.items():
        asked = as_heading(fill_known(field.ask or name, cells[0].varied))
        if field.numeric and name != measure:
            found = estimate(table_of(cells, name))
            yield asked, f"{level(found.estimate, field.is_share)} ({interval(found.low, found.high, field.is_share)})"
        elif field.values:
            answers = [answer for cell in cells for answer in cell.drawn.values() if name in answer]
            weighed = zip(answers, votes(answers), strict=True)
            voted = totals((value, vote) for answer, vote in weighed for value in field.picked(answer[name]))
            counts = sorted(voted.items(), key=lambda each: -each[1])
            said = ", ".join(f"{value} {percent(times / len(answers))}" for value, times in counts)
            yield asked + (f" ({field.picks})" if field.picks else ""), said or "n/a"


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
            given = [(id, answer[name]) for id, answer in first.answers.items() if name in answer][:_QUOTED]
            quotes += [Quote(id, [("", text)], origin(first.kind), name) for id, text in given]
        body += [Fields(list(_other_answers(cells, found.measure))), Cards(quotes)]
        for cell in cells:
            counted = f": {cell.answered} of {cell.n} counted, head "
            body.append(Note((Span(cell.id, "code"), counted, Span(cell.head[:16], "code"))))
        folds.append(Fold(label(variant.values), body, open=at == 1, id=f"variant-{at}"))
    told = [Fold(f"Context: {name}", [shown_text(name, text)]) for name, text in shared.items()]
    template = Fold("The brief's template", [Verbatim(text_of(study.blob(inputs.template.sha256)))])
    folds.append(Section("What they all share", [*told, template]))
    return Section("Each variant", folds, "what it said, and what else was answered", id="texts")
