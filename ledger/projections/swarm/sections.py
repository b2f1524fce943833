"""The layout of one question's result, by its type; and of a cut's tests."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct

from ledger.analysis.estimates import Estimate
from ledger.analysis.summaries import Share, Summary
from ledger.contracts.questions.fields import Field
from ledger.projections.swarm.questions import GroupTest, Question
from ledger.projections.swarm.wording import base_phrase, option_label, ranked_options, scale_sentence, whole_score
from ledger.result.blocks import (
    AxisMark,
    Bars,
    Behind,
    Block,
    Fold,
    Note,
    Paragraph,
    Section,
    Table,
    TableRow,
    Text,
    axis_of,
    behind,
    notes,
    small,
    strong,
    traced,
)
from ledger.text.figures import amount, between, chance, heading, interval, level, percent, span, step

INTERVAL = "95% interval"


class QuestionLayout(Struct, frozen=True):
    name: str
    field: Field
    found: Question
    weighted: bool
    """Counts would then not agree with the shares, so only the base is given."""
    sampled: bool
    """A fanout's tasks are all that there are, so its figures have no interval."""
    among: str | None = None

    @property
    def title(self) -> str:
        return heading(self.field.heading or "Texts", self.name, {self.name: self.found.ask} if self.found.ask else {})

    def rows(self) -> Iterator[tuple[Text, dict[str, str], Summary]]:
        """All, and then each group: its label, what names its units, and what it said."""
        yield self.among or "all", {}, self.found.all
        for by, groups in self.found.groups.items():
            yield from (((small(f"{by}:"), f" {label}"), {by: label}, said) for label, said in groups.items())

    def answers(self, group: dict[str, str], *options: str) -> Behind:
        return behind({**group, f"answer.{self.name}": options})

    def remarks(self, *, skips_count: bool = False) -> list[str]:
        skipped, field = self.found.skipped, self.field
        return [
            *([f"Left out: {skipped} that skipped it."] if skipped and not skips_count else ()),
            *([field.note] if field.note else ()),
            *([f"{field.best_end}."] if field.best else ()),
        ]


def rate_section(asked: QuestionLayout, *, is_rate: bool, skips_count: bool, note: str | None) -> Section:
    """`is_rate` is true of the one that `tally.rate` names."""
    rows = []
    for label, group, said in asked.rows():
        yes, answers = said.rate or Share(None, None, None, 0, 0), asked.answers(group, "true")
        of = str(said.base) if asked.weighted else f"{yes.count} of {said.base}"
        if asked.sampled:
            cells = strong(percent(yes.estimate)), small(of), span(yes.low, yes.high)
            rows.append(TableRow(label, cells, [AxisMark(yes.estimate, (yes.low, yes.high))], answers))
        else:
            silent = small(f"({said.missing} more did not report)") if said.missing else ""
            rows.append(TableRow(label, (strong(of), silent), [AxisMark(yes.estimate)], answers))
    remarks = asked.remarks(skips_count=skips_count)
    if asked.sampled:
        columns = ("weighted rate", "base", INTERVAL) if asked.weighted else ("rate", "yes", INTERVAL)
        body = [Bars(columns, rows, axis_of((), share=True)), *notes(*remarks, note)]
    else:
        body = [Bars((), rows), *notes(*remarks)]
    return Section(asked.title, body, kind="rate", id="rate" if is_rate else "")


def with_interval(found: Estimate | None, share: bool, *, sampled: bool = True) -> Text:
    if found is None or found.low is None or not sampled:
        return level(found.estimate if found else None, share)
    return level(found.estimate, share), " ", small(f"({interval(found.low, found.high, share)})")


def _by_group(asked: QuestionLayout, order: Sequence[str]) -> Table:
    """A group's row has the question's own figures, or where it has none, one for each option."""
    rows, columns = [], list[str]()
    for label, group, said in asked.rows():
        cells: list[tuple[str, Estimate | None, bool, Sequence[str]]]
        if said.top_two:
            cells = [("mean", said.mean, False, ()), ("top two", said.top_two, True, [*map(str, asked.field.top_two)])]
        elif asked.field.picks:
            cells = [(option, said.options[option].mean_rank, False, ()) for option in order]
        else:
            cells = [(option, said.options[option], True, [option]) for option in order]
        figures = [
            traced(with_interval(found, share=share, sampled=asked.sampled), asked.answers(group, *options))
            for _, found, share, options in cells
        ]
        if nps := said.nps:
            reach = (
                f" ({whole_score(nps.low)} to {whole_score(nps.high)})" if asked.sampled and nps.low is not None else ""
            )
            figures.append(traced((whole_score(nps.estimate), small(reach)), asked.answers(group)))
        rows.append(TableRow(label, [str(said.base), *figures], behind=asked.answers(group)))
        columns = columns or [*(column for column, *_ in cells), *["net promoter score"] * bool(said.nps)]
    return Table(["", "base", *columns], rows)


def options_section(asked: QuestionLayout, *, opened: bool) -> Section:
    """Of a scale, an enum, choices or a ranking. `opened` unfolds its groups."""
    field, said, bars = asked.field, asked.found.all, []
    order = ranked_options(field, said)
    for option in order:
        one = said.options[option]
        share = strong(percent(one.estimate))
        cells: list[Text] = [
            share
            if asked.weighted or field.picks
            else (strong(str(one.count)), " ", small(f"({percent(one.estimate)})"))
        ]
        cells += [span(one.low, one.high)] * asked.sampled
        cells += [with_interval(one.mean_rank, share=False, sampled=asked.sampled)] if field.picks else []
        bars.append(TableRow(option_label(field, option), cells, [AxisMark(one.estimate)], asked.answers({}, option)))
    first = field.picks or ("weighted share" if asked.weighted else "answers")
    columns = [first, *[INTERVAL] * asked.sampled, *(["mean rank"] if field.picks else ())]
    sentence = scale_sentence(said) if said.top_two and said.base else f"{base_phrase(said)}."
    remarks = asked.remarks(skips_count=len(said.options) > len(field.categories))
    body: list[Block] = [Paragraph(" ".join([sentence, *remarks])), Bars(columns, bars)]
    if asked.found.groups:
        legend = [Note(f"Each has its {INTERVAL} in brackets.")] * asked.sampled
        body.append(Fold("By group", [_by_group(asked, order), *legend], opened))
    return Section(asked.title, body, kind="counts" if field.measure == "counts" else "survey")


def numbers_section(asked: QuestionLayout) -> Section:
    rows = []
    for label, group, said in asked.rows():
        least, low, median, high, most = said.quartiles or (None,) * 5
        mean = with_interval(said.mean, share=False, sampled=asked.sampled)
        cells = strong(amount(median)), mean, between(least, most), str(said.base)
        rows.append(TableRow(label, cells, [AxisMark(median, (low, high))], asked.answers(group)))
    columns = "median", f"mean ({INTERVAL})" if asked.sampled else "mean", "range", "base"
    legend = "The dot is the median, and the band holds the middle half of the answers."
    bars = Bars(columns, rows, axis_of(asked.found.all.quartiles, share=False))
    return Section(asked.title, [bars, *notes(legend, *asked.remarks())], kind="numbers")


def tests_section(tests: Sequence[GroupTest], fields: Mapping[str, Field]) -> Section:
    rows = []
    for one in tests:
        share, gap = fields[one.field].is_share, one.gap
        what = one.field if one.option is None else f"{one.field}: {one.option}"
        reach = "n/a" if gap.low is None else f"{step(gap.low, share)} to {step(gap.high, share)}"
        verdict = ("higher" if (gap.estimate or 0) > 0 else "lower") if gap.clear else "no clear difference"
        cells = (
            *(what, level(one.figure.estimate, share), level(one.rest.estimate, share)),
            *(step(gap.estimate, share), reach, chance(gap.p_holm) if gap.method else "n/a"),
            (strong(verdict),) if gap.clear else verdict if gap.method else "too few answers",
        )
        picked = (one.option,) if one.option else ("true",) if share else ()
        answers = behind({one.by: one.group, f"answer.{one.field}": picked})
        rows.append(TableRow((small(f"{one.by}:"), f" {one.group}"), cells, behind=answers))
    made = sum(one.gap.method is not None for one in tests)
    note = (
        "Each group is compared with all other units, and shares differ in points. "
        + (f"Each p and interval is corrected for the {made} tests of this cut (Holm). " if made > 1 else "")
        + "Nothing is corrected for other cuts that were tried."
    )
    columns = "", "on", "group", "the rest", "difference", INTERVAL, "corrected", ""
    return Section("Do the groups differ?", [Table(columns, rows), Note(note)], kind="group-tests", id="group-tests")
