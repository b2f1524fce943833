"""What `compare` returns, and its layout: the verdict, what differs, and each question in run A and in run B."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, cast

from ledger.contracts.questions.fields import Field
from ledger.core.caveats import Caveat
from ledger.core.provenance import provenance
from ledger.core.state import Run
from ledger.core.swarm.state import Swarm
from ledger.errors import SwarmError
from ledger.projections.swarm.blocks import OPTION_SECTIONS, PERCENT, by_group, group_figures, pairs, written
from ledger.projections.swarm.comparison import Comparison, CorrectedComparison, Tested, comparison, verdict, verdicts
from ledger.projections.swarm.differences import UNKNOWN_MODEL
from ledger.projections.views import TalliedView, caveats_of, disclosure_of, framed
from ledger.result import Result
from ledger.result.blocks import (
    Axis,
    AxisMark,
    Bars,
    Block,
    Bullets,
    Cards,
    Diff,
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
    moved,
    notes,
    small,
    strong,
)
from ledger.text.figures import amount, chance, heading, level, origin, percent, points, signed, step

A, B = Span("A", "side"), Span("B", "side")
_MINDS_IN_SIGHT = 12


class Compared(Result, frozen=True, kw_only=True):
    disclosure: str
    provenance: str
    comparison: Comparison
    warnings: tuple[str, ...]
    caveats: tuple[Caveat, ...] = ()
    kind: str
    fields: dict[str, Field]
    """Both of run A."""

    def _blocks(self) -> list[Block]:
        sides = {"A": self.comparison.a, "B": self.comparison.b}
        named = [f"{letter}: {one.run}, {one.valid} of {one.units} units counted" for letter, one in sides.items()]
        heads = [f"Head of {letter}: {one.head}" for letter, one in sides.items()]
        return framed(self, self.disclosure, named, comparison_blocks(self), heads)


def comparable(view: TalliedView[Run]) -> TalliedView[Swarm]:
    if isinstance(run := view.run, Swarm):
        return cast(TalliedView[Swarm], view)
    if run.kind == "study":
        raise SwarmError(f"Run {run.id} is a study, and swarm show {run.id} ranks its variants. Or name two cells.")
    raise SwarmError(
        f"Run {run.id} is a {run.kind}: it has no cards and no answer contract, so there is nothing to pair or count. "
        f"Only panels, juries and fanouts can be compared. To read it: swarm show {run.id}"
    )


def compared(
    a: TalliedView[Swarm], b: TalliedView[Swarm], *, measures: Sequence[str] = (), base: str | None = None
) -> Compared:
    if a.run.head == b.run.head:
        raise SwarmError(f"Both names stand for run {a.run.id}. Name two runs; list them with: swarm runs")
    return Compared(
        status="compared",
        disclosure=disclosure_of(a.run, b.run),
        provenance=provenance(a.run, b.run),
        comparison=comparison(a.run, b.run, measures, base),
        warnings=tuple(f"{letter}: {warning}" for letter, side in (("A", a), ("B", b)) for warning in side.warnings),
        caveats=caveats_of([a, b]),
        kind=a.run.kind,
        fields=a.run.definition.answer.fields,
    )


def _headline(found: Comparison) -> Headline:
    said, body = verdicts(found.tests), notes(found.basis, *found.notes)
    if (change := found.change) and change.field == found.tests[0].field:
        mark = AxisMark(change.change, (change.low, change.high))
        row = TableRow("change", [strong(points(change.change))], [mark])
        body.append(Bars(["points"], [row], Axis(-1, 1, ("-100", "+100"))))
    return Headline(said, "", [*body, Bullets(found.cautions, "cautions")], found.sentence.partition(f"{said}: ")[2])


def _tests(tests: Sequence[Tested], fields: Mapping[str, Field]) -> Table:
    rows = []
    for test in tests:
        share = fields[test.field].is_share
        change = step(test.change, share) + (" points" if share and test.change is not None else "")
        reach = "n/a" if test.low is None else f"{step(test.low, share)} to {step(test.high, share)}"
        p = "n/a" if test.corrected_p is None else chance(test.corrected_p)
        rows.append(TableRow(test.field, (level(test.a, share), level(test.b, share), change, reach, p, verdict(test))))
    return Table(("", A, B, "change", "95% interval", "p (Holm)", ""), rows)


def _corrected(found: CorrectedComparison, fields: Mapping[str, Field]) -> Headline:
    share, rows = fields[found.tests[0].field].is_share, []
    for by, groups in found.groups.items():
        for label, one in groups.items():
            gap, sides = one.change, (level(one.a.estimate, share), level(one.b.estimate, share))
            reach = "too few to tell" if gap.low is None else f"{step(gap.low, share)} to {step(gap.high, share)}"
            rows.append(TableRow(f"{by}: {label}", (*sides, step(gap.estimate, share), reach)))
    by_groups = [Table(("corrected", A, B, "change", "95% interval"), rows)] if rows else []
    note = Note("This assumes that what people answered was picked at random in each run.")
    return Headline(verdicts(found.tests), "", [_tests(found.tests, fields), *by_groups, note], answer=found.sentence)


def _differences(found: Comparison) -> Section:
    body: list[Block] = []
    for one in found.differences:
        title = f"{one.what}: {one.a}" if one.a == one.b else (f"{one.what}: {one.a} in ", A, f", {one.b} in ", B)
        body.append(Section(title, [Diff(one.diff)]) if one.diff else Paragraph(title))
    unknown = found.a.model == UNKNOWN_MODEL
    models = "the ledgers do not know which model answered" if unknown else f"both were answered by {found.a.model}"
    same = Paragraph(f"Nothing on record: the inputs are the same, and {models}.")
    return Section("What differs", body or [same], id="differences")


def _rate(found: Comparison, title: str) -> Iterator[Section]:
    rows = []
    for label, one in by_group(found.rate.all, found.rate.groups) if found.rate else ():
        rates = [(strong(percent(rate.rate)), " ", small(f"({rate.yes} of {rate.of})")) for rate in (one.a, one.b)]
        marks = AxisMark(one.a.rate, (one.a.low, one.a.high), "A"), AxisMark(one.b.rate, (one.b.low, one.b.high), "B")
        rows.append(TableRow(label, (*rates, points(one.change)), marks))
    note = Note("Whether the runs differ is told by the interval of the change, and not by those of their two rates.")
    yield Section(title, [Bars((A, B, "points"), rows, PERCENT), note], id="rate")


def _minds(found: Comparison, kind: str) -> Iterator[Section]:
    if not (found.rate and found.change and (both := found.change.pairs)):
        return
    quotes = []
    for mind in found.changed_minds:
        said: list[tuple[Text, str]] = [
            ((side, f", {name}") if len(mind.quotes) > 1 else side, text)
            for name, texts in mind.quotes.items()
            for side, text in zip((A, B), texts, strict=True)
        ]
        card = dict(pairs(mind.card))
        about = ", ".join(card[name] for name in found.rate.groups or ["lens"] if name in card)
        turn = Span("no, then yes", "yes") if mind.b else Span("yes, then no", "badge")
        quotes.append(Quote(mind.unit, said, origin(kind), about, turn))
    body = notes(f"{both.both} said yes both times, and {both.neither} no both times.")
    body.append(Cards(quotes[:_MINDS_IN_SIGHT]))
    if rest := quotes[_MINDS_IN_SIGHT:]:
        body.append(Fold(f"{len(rest)} more", [Cards(rest)], more=True))
    title = f"Changed their mind: {both.gained} to yes, {both.lost} to no"
    yield Section(title, body, f"{origin(kind)} quotes" if quotes else "", id="minds")


def _options(field: Field, shift: Any) -> Iterator[Block]:
    def moves(sides: Any, order: Sequence[str]) -> list[tuple[str, tuple[str | Span, ...]]]:
        before, after = (group_figures(field.summary(one), order) for one in (sides.a, sides.b))
        return [(column, moved(x, y)) for (column, x), (_, y) in zip(before, after, strict=True)]

    first, second = ({one.option: one for one in field.summary(side).options} for side in (shift.all.a, shift.all.b))
    told = (part for column, move in moves(shift.all, ()) for part in ("; ", f"{column} ", *move))
    yield Paragraph((*moved("A", "B: "), *list(told)[1:], f". {field.note}".rstrip()))
    bars = []
    for option, x in first.items():
        cells = [moved(*map(written, both)) for both in zip(x.stats, second[option].stats, strict=True)]
        bars.append(
            TableRow(x.label, cells, (AxisMark(x.share, colour="A"), AxisMark(second[option].share, colour="B")))
        )
    yield Bars([stat.name for stat in x.stats], bars)
    order = list(first)
    rows = [
        TableRow(label, [move for _, move in moves(one, order)]) for label, one in by_group(shift.all, shift.groups)
    ]
    if rows[1:]:
        yield Fold("By group, from A to B", [Table(["", *(column for column, _ in moves(shift.all, order))], rows)])


def _counts(shift: Any) -> Iterator[Block]:
    a, b = shift.all.a, shift.all.b
    of_a, of_b, bars, rows = sum(a.values()), sum(b.values()), [], []
    for value in a:
        cells = [(strong(str(n)), " ", small(f"of {amount(of)}")) for n, of in ((a[value], of_a), (b[value], of_b))]
        marks = AxisMark(a[value] / (of_a or 1), colour="A"), AxisMark(b[value] / (of_b or 1), colour="B")
        bars.append(TableRow(value, cells, marks))
    yield Bars((A, B), bars)
    for label, one in by_group(shift.all, shift.groups):
        out_of = moved(amount(sum(one.a.values())), amount(sum(one.b.values())))
        rows.append(TableRow(label, [*(moved(one.a[value], one.b[value]) for value in a), out_of]))
    yield Fold("By group, from A to B", [Table(("", *a, "out of"), rows)])


def _numbers(shift: Any) -> Iterator[Block]:
    rows, columns = [], ("count", "median", "mean")
    for label, one in by_group(shift.all, shift.groups):
        moves = [moved(amount(one.a[column]), amount(one.b[column])) for column in columns]
        rows.append(TableRow(label, [*moves, strong(signed(one.mean_change))]))
    yield Table((moved("A", "B"), *columns, "change of mean"), rows)


def comparison_blocks(result: Compared) -> Iterator[Block]:
    found, fields = result.comparison, result.fields

    def title(name: str) -> str:
        return heading(fields[name].heading, name, found.questions)

    if found.calibration:
        yield _corrected(found.calibration, fields)
        yield Section("The model alone", [], f"all that follows is {origin(result.kind)}")
    yield _headline(found)
    if found.tests[1:]:  # One test alone is told in full by the headline.
        yield Section("Measures tested", [_tests(found.tests, fields)], "corrected for their number", id="tests")
    yield _differences(found)
    yield from _rate(found, title(found.rate_field)) if found.rate_field else ()
    yield from _minds(found, result.kind)
    for name, shift in (each for section in OPTION_SECTIONS for each in getattr(found, section).items()):
        yield Section(title(name), list(_options(fields[name], shift)), kind="survey")
    yield from (Section(title(name), list(_counts(one)), kind="counts") for name, one in found.counts.items())
    yield from (Section(title(name), list(_numbers(one)), kind="numbers") for name, one in found.numbers.items())
