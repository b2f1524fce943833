"""Every question of a study: what each variant got, on what base, and with what interval."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from msgspec import Struct

from ledger.analysis.estimates import Estimate
from ledger.analysis.summaries import Share, Summary, summary
from ledger.analysis.table import AnswerTable
from ledger.contracts.questions.fields import Field
from ledger.core.study import Values
from ledger.result.blocks import Behind, Block, Section, Table, TableRow, Text, behind, notes, small, traced
from ledger.text.escaping import clipped
from ledger.text.figures import as_heading, interval, level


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


class QuestionAsked(Struct, frozen=True):
    question: str | None
    """Its wording."""
    field: Field
    variants: tuple[VariantAnswers, ...]


def _answers(values: Values, table: AnswerTable) -> VariantAnswers:
    found = Summary(base=len(table.answered)) if table.field.free_text else summary(table)
    one = found.rate or found.mean or Estimate(None, None, None, len({row.who for row in table.answered}))
    figure = one.estimate, one.low, one.high, one.cards
    base = table.rated if table.has_people else found.base
    return VariantAnswers(*figure, values, base, found.options, found.top_two, found.nps)


def question_asked(variants: Sequence[tuple[Values, AnswerTable]]) -> QuestionAsked:
    field = variants[0][1].field
    return QuestionAsked(field.ask or None, field, tuple(_answers(*one) for one in variants))


def answers_behind(values: Mapping[str, str], name: str, *picked: str) -> Behind:
    return behind({f"vary.{factor}": value for factor, value in values.items()} | {f"answer.{name}": picked})


def with_interval(found: Estimate, share: bool) -> Text:
    within = () if found.low is None else (" ", small(f"({interval(found.low, found.high, share)})"))
    return level(found.estimate, share), *within


def _cells(name: str, field: Field, one: VariantAnswers) -> Iterator[tuple[str, Text]]:
    every = answers_behind(one.values, name)
    yield "answers", str(one.answers)
    if field.numeric:
        counted = answers_behind(one.values, name, "true") if field.is_share else every
        yield "yes" if field.is_share else "mean", traced(with_interval(one, field.is_share), counted)
    if one.top_two:
        best = answers_behind(one.values, name, *map(str, field.top_two))
        yield "best two", traced(with_interval(one.top_two, True), best)
    if one.nps:
        yield "net promoter score", traced(with_interval(one.nps, False), every)
    for option, share in one.options.items():
        head = f"{option} {field.point_labels.get(option, '')}".rstrip()
        yield head, traced(with_interval(share, True), answers_behind(one.values, name, option))
        if share.mean_rank:
            yield f"{head}, mean rank", traced(with_interval(share.mean_rank, False), every)


def question_section(name: str, found: QuestionAsked, label: Callable[[Values], str]) -> Section:
    title = f"{as_heading(found.question)} ({name})" if found.question else name
    if not any(one.answers for one in found.variants):
        return Section(title, notes("No unit answered it."), id=f"question-{name}")
    field, labels = found.field, [clipped(label(one.values), 200) for one in found.variants]
    heads, *_ = zip(*_cells(name, field, found.variants[0]), strict=True)
    cells = [[cell for _, cell in _cells(name, field, one)] for one in found.variants]
    if len(labels) < len(heads):  # The longer side runs down the page.
        table = Table(("", *labels), [TableRow(head, own) for head, *own in zip(heads, *cells, strict=True)])
    else:
        each = zip(labels, cells, found.variants, strict=True)
        table = Table(("", *heads), [TableRow(a, b, behind=answers_behind(one.values, name)) for a, b, one in each])
    body: list[Block] = [table]
    body += notes(
        "The texts are with each unit's answer." if field.free_text else "In brackets is the 95% interval.",
        f"A share is of those who gave it {field.picks}." if field.picks else field.note,
        f"{field.best_end}." if field.best else None,
    )
    return Section(title, body, id=f"question-{name}")
