"""The layout of a study: its winner, its variants in order, each factor's effect, and on a page what each one said."""

from collections.abc import Iterable, Iterator, Sequence

from ledger.analysis.estimates import estimate
from ledger.analysis.table import table_of
from ledger.contracts.definitions.images import image_or_text
from ledger.contracts.definitions.template import fill_known
from ledger.core.study import Study
from ledger.core.swarm.state import Swarm
from ledger.methods.grouping import totals, votes
from ledger.projections.study import wording
from ledger.projections.study.findings import Findings, Level, Variant, cells_by_variant
from ledger.projections.swarm.page import shown_text
from ledger.result.blocks import (
    Bars,
    Block,
    Bullets,
    Cards,
    Curve,
    Dot,
    Fields,
    Fold,
    Headline,
    Mark,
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
from ledger.text.escaping import clipped
from ledger.text.figures import as_heading, interval, level, origin, percent

_QUOTED = 3


def _ranked(found: Findings, labelled: Iterable[tuple[Text, Variant | Level]]) -> Bars:
    rows, share = [], found.share
    for label, one in labelled:
        standing = wording.standing(one.behind, one.cards > 0)
        figure = strong(level(one.estimate, share)), " ", small(f"({interval(one.low, one.high, share)})")
        lead = Span(standing, "yes" if standing == "leads" else "badge"), "  ", small(wording.lead(one.behind, share))
        mark = Mark(one.estimate, (one.low, one.high), "outdone" if standing == "behind" else "")
        rows.append(TableRow(label, (figure, lead), [mark]))
    axis = axis_of((end for one in found.variants for end in (one.estimate, one.low, one.high)), share=share)
    return Bars((f"{'rate' if share else 'mean'} (95% interval)", "the leader's lead"), rows, axis)


def _variants(found: Findings, variants: Sequence[Variant], *, linked: bool) -> Bars:
    labels = (clipped(wording.label(one.values), 200) for one in variants)
    links = (Span(label, link=f"variant-{at}") if linked else label for at, label in enumerate(labels, 1))
    return _ranked(found, zip(links, variants, strict=True))


def _effect(found: Findings, name: str) -> Section:
    effect, share, several = found.effects[name], found.share, len(found.effects) > 1
    body: list[Block] = [Paragraph(wording.effect_sentence(name, effect))]
    if curve := found.curves.get(name):
        dots = []
        for one in curve.points:
            if one.estimate is not None:
                band = None if one.low is None or one.high is None else (one.low, one.high)
                dots.append(Dot(one.x, one.estimate, band, one.value, level(one.estimate, share)))
        axis = axis_of((end for one in curve.points for end in (one.estimate, one.low, one.high)), share=share)
        rules = [(at, level(at, share)) for at in dict.fromkeys((axis.low, axis.low / 2 + axis.high / 2, axis.high))]
        drawn = Curve(f"{wording.question(found)} by {name}", dots, axis, rules)
        body += [Paragraph(wording.curve_sentence(name, curve, share)), drawn]
    if several:
        body.append(_ranked(found, ((one.value, one) for one in effect.levels)))
    return Section(f"Effect of {name}", body, "averaged over the other factors" if several else "", kind="ranked")


def _groups(found: Findings, name: str) -> Section:
    groups, note = found.groups[name], Note(wording.group_note(name, found.groups[name]))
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
    first, *rest = wording.headline(found)
    yield Headline("", first, [*map(Paragraph, rest), Note(wording.size(found)), Bullets(cautions, "cautions")])
    if found.leader is None:
        return
    title = f"Variants: {wording.question(found)}" + (f" ({found.measure})" if found.question else "")
    rivals = _variants(found, found.rivals, linked=linked and not found.pooled)
    yield Section(
        title,
        [rivals, Note(f"Two intervals may overlap though the lead is clear. {wording.METHOD}")],
        kind="ranked",
        id="variants",
    )
    yield from (_effect(found, name) for name in found.effects if len(found.effects) > 1 or name in found.curves)
    yield from (_groups(found, name) for name in found.groups)
    if found.models:
        orders = found.models.orders
        rows = [
            TableRow(wording.label(values), [str(one.places[one.variants.index(values)]) for one in orders.values()])
            for values in next(iter(orders.values())).variants
        ]
        places = Table(("", *(f"place by {model}" for model in orders)), rows)
        yield Section("Models", [*map(Paragraph, wording.agreement_lines(found.models)), places], id="models")
    if found.pooled:
        yield Section("Variants, model by model", [_variants(found, found.variants, linked=linked)], kind="ranked")
    if found.changes:
        yield Section("Repeats", [Paragraph(wording.changes_sentence(found.changes))], id="repeats")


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
        folds.append(Fold(wording.label(variant.values), body, open=at == 1, id=f"variant-{at}"))
    told = [Fold(f"Context: {name}", [shown_text(name, text)]) for name, text in shared.items()]
    template = Fold("The brief's template", [Verbatim(text_of(study.blob(inputs.template.sha256)))])
    folds.append(Section("What they all share", [*told, template]))
    return Section("Each variant", folds, "what it said, and what else was answered", id="texts")
