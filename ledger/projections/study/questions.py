"""Every question of a study: what each variant got, on what base, and with what interval."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

from msgspec import Struct

from ledger.analysis.estimates import Estimate
from ledger.analysis.summaries import Share, Summary, summary
from ledger.analysis.table import AnswerTable
from ledger.contracts.questions.fields import Field
from ledger.core.study import Values
from ledger.projections.swarm.sections import with_interval
from ledger.projections.swarm.wording import whole_score
from ledger.result.blocks import Behind, Block, Fold, Section, Span, Table, TableRow, Text, behind, notes, small, traced
from ledger.text.escaping import clipped
from ledger.text.figures import as_heading

_FEW_VARIANTS = 4


class VariantAnswers(Estimate, frozen=True, rename="camel"):
    """Its figure is the share of yes or the mean, and None for a question that has neither."""

    values: Values
    answers: int
    """The base."""
    options: dict[str, Share]
    """The share that chose each option or point. Of a ranking, that put it first."""
    top_two: Share | None
    """The share of a scale's two best points."""
    nps: Estimate | None


ByGroup = dict[str, dict[str, tuple[VariantAnswers, ...]]]
"""By each name of `--split`, and then by the group's label."""


class QuestionAsked(Struct, frozen=True):
    question: str | None
    """Its wording."""
    field: Field
    variants: tuple[VariantAnswers, ...]
    groups: ByGroup = {}


def answers_of(values: Values, table: AnswerTable) -> VariantAnswers:
    found = Summary(base=len(table.answered)) if table.field.free_text else summary(table)
    one = found.rate or found.mean or Estimate(None, None, None, len({row.who for row in table.answered}))
    figure = one.estimate, one.low, one.high, one.cards
    base = table.rated if table.has_people else found.base
    return VariantAnswers(*figure, values, base, found.options, found.top_two, found.nps)


def question_asked(variants: Sequence[tuple[Values, AnswerTable]], groups: ByGroup) -> QuestionAsked:
    field = variants[0][1].field
    return QuestionAsked(field.ask or None, field, tuple(answers_of(*one) for one in variants), groups)


def answers_behind(values: Mapping[str, str], name: str, *picked: str) -> Behind:
    return behind({f"vary.{factor}": value for factor, value in values.items()} | {f"answer.{name}": picked})


Label = Callable[[Values], str]
Cells = dict[str, Text]


def _score(found: Estimate) -> Text:
    score, low, high = map(whole_score, (found.estimate, found.low, found.high))
    return (
        "n/a" if found.estimate is None else score if found.low is None else (score, " ", small(f"({low} to {high})"))
    )


def _shares(name: str, field: Field, one: VariantAnswers, group: Behind = ()) -> Cells:
    return {
        f"{option} {field.point_labels.get(option, '')}".rstrip(): traced(
            with_interval(share, True), group + answers_behind(one.values, name, option)
        )
        for option, share in one.options.items()
    }


def _ranks(name: str, one: VariantAnswers) -> Cells:
    ranks = ((option, share.mean_rank) for option, share in one.options.items() if share.mean_rank)
    return {option: traced(with_interval(rank, False), answers_behind(one.values, name)) for option, rank in ranks}


def _figures(name: str, field: Field, one: VariantAnswers, group: Behind = ()) -> Cells:
    """Those that a reader looks at first."""
    if not field.numeric:
        return _shares(name, field, one, group)
    counted = group + answers_behind(one.values, name, *["true"] * field.is_share)
    found = {"yes" if field.is_share else "mean": traced(with_interval(one, field.is_share), counted)}
    if one.nps:
        found["net promoter score"] = traced(_score(one.nps), counted)
    if one.top_two and not group:
        top = group + answers_behind(one.values, name, *map(str, field.top_two))
        found["best two" if field.best else "top two"] = traced(with_interval(one.top_two, True), top)
    return found


def _by_variant(name: str, found: QuestionAsked, label: Label, cells: Callable[[VariantAnswers], Cells]) -> Table:
    """The longer side runs down the page."""
    labels = [clipped(label(one.values), 200) for one in found.variants]
    each = [{"answers": str(one.answers), **cells(one)} for one in found.variants]
    if len(labels) < len(heads := list(each[0])) and len(labels) <= _FEW_VARIANTS:
        return Table(("", *labels), [TableRow(head, [own[head] for own in each]) for head in heads])
    rows = zip(labels, each, found.variants, strict=True)
    return Table(
        ("", *heads), [TableRow(a, list(b.values()), behind=answers_behind(one.values, name)) for a, b, one in rows]
    )


def _by_group(name: str, found: QuestionAsked, label: Label, split: str) -> Iterator[Table]:
    """A table for each figure. A base stands once above its column, unless it differs by variant."""
    groups = found.groups[split]
    columns = [found.variants, *groups.values()]
    within = [(), *(behind({split: group}) for group in groups)]
    cells = [[_figures(name, found.field, one, by) for one in own] for own, by in zip(columns, within, strict=True)]
    one_base = all(len({one.answers for one in own}) == 1 for own in columns)
    for head in cells[-1][0]:
        rows = [TableRow("answers", [str(own[0].answers) for own in columns])] if one_base else []
        for at, variant in enumerate(found.variants):
            row = [own[at][head] for own in cells]
            if not one_base:
                row = [(*_parts(cell), small(f" of {own[at].answers}")) for cell, own in zip(row, columns, strict=True)]
            rows.append(TableRow(clipped(label(variant.values), 200), row))
        yield Table((f"{head}, by {split}", "all", *groups), rows)


def _parts(text: Text) -> tuple[str | Span, ...]:
    return text if isinstance(text, tuple) else (text,)


def question_section(name: str, found: QuestionAsked, label: Label, *, on_page: bool = False) -> Section:
    """A split takes the place of the plain table. A page folds all tables but a first one of few variants."""
    title, field = f"{as_heading(found.question)} ({name})" if found.question else name, found.field
    bases = sorted(one.answers for one in found.variants)
    if not bases[-1]:
        return Section(title, notes("No unit answered it."), id=f"question-{name}")
    if field.free_text:
        each = " to ".join(map(str, dict.fromkeys((bases[0], bases[-1]))))
        return Section(
            title, notes(f"Texts for each variant: {each}. They are with the answers."), id=f"question-{name}"
        )
    tables = [table for split in found.groups for table in _by_group(name, found, label, split)]
    tables = tables or [_by_variant(name, found, label, partial(_figures, name, field))]
    shown = int(len(found.variants) <= _FEW_VARIANTS) if on_page else len(tables)
    body: list[Block] = [*tables[:shown], *(Fold(str(one.columns[0] or "by variant"), [one]) for one in tables[shown:])]
    if field.numeric and found.variants[0].options:
        body.append(
            Fold("each point's share", [_by_variant(name, found, label, partial(_shares, name, field))], more=True)
        )
    if field.picks and _ranks(name, found.variants[0]):
        body.append(Fold("the mean ranks", [_by_variant(name, found, label, partial(_ranks, name))], more=True))
    body += notes(
        "In brackets is the 95% interval.",
        f"A share is of those who gave it {field.picks}." if field.picks else field.note,
        f"{field.best_end}." if field.best else None,
    )
    return Section(title, body, id=f"question-{name}")
