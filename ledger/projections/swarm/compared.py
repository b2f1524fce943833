"""What `compare` returns, and its layout: the verdict, what differs, and each question in run A and in run B."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeVar, cast

from msgspec.structs import replace

from ledger.contracts.questions.fields import Field
from ledger.core.caveats import Caveat
from ledger.core.provenance import provenance
from ledger.core.state import Run
from ledger.core.swarm.state import Swarm
from ledger.errors import SwarmError
from ledger.methods.counting import Groups
from ledger.projections.swarm.blocks import OPTION_SECTIONS, PERCENT, by_group, group_figures, pairs, written
from ledger.projections.swarm.comparison import (
    Comparison,
    CorrectedComparison,
    Tested,
    comparison,
    shared_groups,
    verdict,
    verdicts,
)
from ledger.projections.swarm.differences import UNKNOWN_MODEL, confounds
from ledger.projections.swarm.pairs import PairComparison, compared_pairs, preferences
from ledger.projections.swarm.roster import IN_BOTH
from ledger.projections.swarm.rounds import FirstRound, before_hearing, first_headline, first_round
from ledger.projections.swarm.side_by_side import shift_headline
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
    behind,
    moved,
    notes,
    small,
    strong,
    traced,
)
from ledger.text.escaping import first_few
from ledger.text.figures import amount, as_heading, chance, heading, level, origin, percent, points, signed, step

A, B = Span("A", "side"), Span("B", "side")
_MINDS_IN_SIGHT = 12
_HEARD = "Units who had heard each other are not independent, so the change between them is not tested."
_ANY, _RATED = "any question", "the rate"
"""Two labels of the groups that answered in both runs. The others are the names of questions."""

T = TypeVar("T")
Where = Mapping[str, str | Sequence[str]]


class Compared(Result, frozen=True, kw_only=True):
    disclosure: str
    provenance: str
    comparison: Comparison
    warnings: tuple[str, ...]
    caveats: tuple[Caveat, ...] = ()
    kind: str
    fields: dict[str, Field]
    """Both of run A."""
    pairs: PairComparison | None = None
    """Of two juries that compare systems."""
    first_rounds: dict[str, FirstRound] = {}
    """Of `a` and `b`, where its units have heard each other."""
    later: Comparison | None = None
    """Where they have: the last rounds, with no test. `comparison` and `pairs` are then of the first rounds."""

    def _blocks(self) -> list[Block]:
        sides = {"A": self.comparison.a, "B": self.comparison.b}
        named = [f"{letter}: {one.run}, {one.valid} of {one.units} units counted" for letter, one in sides.items()]
        heads = [f"Head of {letter}: {one.head}" for letter, one in sides.items()]
        return framed(self, self.disclosure, named, comparison_blocks(self), heads)


_ALONE = " The model alone: "
"""What stands between a study's verdict and the comparison of two of its cells."""


def comparable(view: TalliedView[Run]) -> TalliedView[Swarm]:
    if isinstance(run := view.run, Swarm):
        return cast(TalliedView[Swarm], view)
    if run.kind == "study":
        raise SwarmError(f"Run {run.id} is a study, and swarm show {run.id} ranks its variants. Or name two cells.")
    raise SwarmError(
        f"Run {run.id} is a {run.kind}: it has no cards and no answer contract, so there is nothing to pair or count. "
        f"Only panels, juries and fanouts can be compared. To read it: swarm show {run.id}"
    )


def _of_runs(a: Swarm, b: Swarm, measures: Sequence[str], base: str | None) -> tuple[Comparison, PairComparison | None]:
    found, shares = comparison(a, b, measures, base), compared_pairs(a, b) if preferences(a) else None
    if shares:  # Counts of first and second say nothing of the systems.
        counts = {name: one for name, one in found.counts.items() if name not in preferences(a)}
        found = replace(
            found, sentence=f"{shares.sentence} {found.sentence * bool(found.tests)}".strip(), counts=counts
        )
    return found, shares


def _untested(found: Comparison, shares: PairComparison | None, fields: Mapping[str, Field]) -> Comparison:
    unknown = dict.fromkeys(("low", "high", "method", "p", "corrected_p"))
    moves = [
        f"{name} wins {percent(one.a.estimate)} in A and {percent(one.b.estimate)} in B"
        for name, one in (shares.systems.items() if shares else ())
    ]
    for test in found.tests:
        share = fields[test.field].is_share
        moves.append(f"{test.field} is {level(test.a, share)} in A and {level(test.b, share)} in B")
    said = f"In the last round, {first_few(moves, 6)}. {_HEARD}" if moves else _HEARD
    tests = tuple(replace(test, clear=False, **unknown) for test in found.tests)
    return replace(found, sentence=said, change=None, tests=tests, calibration=None)


def _of_first_rounds(
    a: Swarm, b: Swarm, later: Comparison, measures: Sequence[str], base: str | None
) -> tuple[Comparison, PairComparison | None]:
    """`later` itself, where the runs have no such rounds that compare."""
    if not ((x := before_hearing(a)) and (y := before_hearing(b))):
        return later, None
    both = [id for id in a.cards if id in b.cards]
    if both and a.seed == b.seed and all(a.cards[id] == b.cards[id] for id in both) and not (a.items or a.people):
        cards = {**x.cards, **y.cards, **a.cards, **b.cards}  # The same deal, though each later round has only a part.
        x, y = replace(x, _cards=cards), replace(y, _cards=cards)
    try:
        found, shares = _of_runs(x, y, measures, base)
    except SwarmError as error:
        return replace(later, cautions=(f"Their first rounds cannot be compared. {error}", *later.cautions)), None
    said = f"Before any unit had heard another: {found.sentence}"
    models = {"a": replace(found.a, model=later.a.model), "b": replace(found.b, model=later.b.model)}
    unlike, mistaken = confounds(later.differences, a, b), set(confounds(found.differences, x, y))
    cautions = *unlike, *(one for one in found.cautions if one not in mistaken)
    return replace(found, sentence=said, differences=later.differences, cautions=cautions, **models), shares


def _warnings(a: TalliedView[Swarm], b: TalliedView[Swarm]) -> tuple[str, ...]:
    """Two cells of one study are sent to it once."""
    told = [(letter, warning) for letter, side in (("A", a), ("B", b)) for warning in side.warnings]
    once = []
    if (x := a.run.cell) and (y := b.run.cell) and x.study == y.study:
        told = [one for one in told if not one[1].startswith("This run is cell ")]
        once = [f"These are cells {x.number} and {y.number} of {x.of}. For all of them: swarm show {x.study}"]
    return *(f"{letter}: {warning}" for letter, warning in told), *once


def compared(
    a: TalliedView[Swarm], b: TalliedView[Swarm], *, measures: Sequence[str] = (), base: str | None = None
) -> Compared:
    if a.run.head == b.run.head:
        raise SwarmError(f"Both names stand for run {a.run.id}. Name two runs; list them with: swarm runs")
    (found, shares), later = _of_runs(a.run, b.run, measures, base), None
    firsts = {side: first for side, view in (("a", a), ("b", b)) if (first := first_round(view.run))}
    if a.run.has_heard or b.run.has_heard:
        later = _untested(found, shares, a.run.definition.answer.fields)
        begun = {firsts[side].run if side in firsts else view.run.id for side, view in (("a", a), ("b", b))}
        found, shares = _of_first_rounds(a.run, b.run, later, measures, base) if len(begun) > 1 else (later, None)
    if (of_study := a.basis.known.of_study or b.basis.known.of_study) and not found.calibration:
        verdict_there = of_study.partition(" On this variant: ")[0].partition(" See: ")[0]
        found = replace(found, sentence=f"{verdict_there}{_ALONE}{found.sentence}")
    return Compared(
        first_rounds=firsts,
        later=later,
        status="compared",
        disclosure=disclosure_of(a.run, b.run),
        provenance=provenance(a.run, b.run),
        comparison=found,
        pairs=shares,
        warnings=_warnings(a, b),
        caveats=caveats_of([a, b]),
        kind=a.run.kind,
        fields=a.run.definition.answer.fields,
    )


def compared_groups(a: Swarm, b: Swarm, found: Comparison) -> dict[str, tuple[Groups, Groups]]:
    """The groups that the layout's figures name. Of paired runs, only the units that answered in both count."""
    answers = a.answers, b.answers
    both = [id for id in answers[0] if id in answers[1]] if found.paired else list(answers[0] | answers[1])
    given = {_ANY: both}
    for name in a.definition.answer.fields:
        given[name] = [id for id in both if all(name in one[id] for one in answers)] if found.paired else both
    if found.rate and found.rate_field:
        given[_RATED] = given[found.rate_field] if found.rate.all.a.of < len(both) else both
    x, y = ({name: [id for id in ids if id in one] for name, ids in given.items()} for one in answers)
    return {f"compared.{name}": sides for name, sides in shared_groups(a, b, found.paired).items()} | {IN_BOTH: (x, y)}


def _by_group(overall: T, groups: Mapping[str, Mapping[str, T]], given: str) -> Iterator[tuple[Text, T, Where]]:
    """Each row's label and figures, and who is in it, of those that answered `given` in both runs."""
    named = [{}, *({f"compared.{name}": label} for name, own in groups.items() for label in own)]
    for (label, one), where in zip(by_group(overall, groups), named, strict=True):
        yield label, one, {IN_BOTH: given, **where}


def _of_side(text: Text, side: str, where: Where) -> Text:
    return traced(text, behind({"run": side, **where}))


def _moved(before: object, after: object, where: Where) -> tuple[str | Span, ...]:
    """As `moved`, with each figure leading to its own run's answers."""
    a, b = (behind({"run": side, **where}) for side in "AB")
    return Span(str(before), behind=a), " ", Span("->", "arrow"), " ", Span(str(after), behind=b)


def _answer(found: Comparison, fields: Mapping[str, Field]) -> str:
    """The verdict on the leading measure, with what tells the two runs apart."""
    if found.calibration or not found.tests or (test := found.tests[0]).p is None:
        return ""
    field, asked = fields[test.field], f"“{as_heading(found.questions.get(test.field, test.field))}”"
    a, b = level(test.a, field.is_share), level(test.b, field.is_share)
    titles = [f" (“{one.title}”)" if found.a.title != found.b.title else "" for one in (found.a, found.b)]
    said = f"{b} said yes to {asked}" if field.is_share else f"the mean answer to {asked} is {b}"
    verdict = f"clearly {'higher' if (test.change or 0) > 0 else 'lower'}" if test.clear else "no clear difference"
    what = first_few(list(dict.fromkeys(one.what for one in found.differences)), 3)
    differ = f" What differs: {what.removesuffix('.')}." if what else ""
    first = "".join(found.sentence.rpartition(_ALONE)[:2])
    return f"{first}In run B{titles[1]}, {said}, against {a} in run A{titles[0]}: {verdict}.{differ}"


def _headline(found: Comparison, fields: Mapping[str, Field]) -> Headline:
    said, body = verdicts(found.tests), notes(found.basis, *found.notes)
    if (change := found.change) and change.field == found.tests[0].field:
        mark = AxisMark(change.change, (change.low, change.high))
        row = TableRow("change", [strong(points(change.change))], [mark], behind({IN_BOTH: _RATED}))
        body.append(Bars(["points"], [row], Axis(-1, 1, ("-100", "+100"))))
    return Headline(
        said,
        "",
        [*body, Bullets(found.cautions, "cautions")],
        found.sentence.partition(f"{said}: ")[2],
        _answer(found, fields),
    )


def _tests(tests: Sequence[Tested], fields: Mapping[str, Field]) -> Table:
    rows = []
    for test in tests:
        share = fields[test.field].is_share
        change = step(test.change, share) + (" points" if share and test.change is not None else "")
        reach = "n/a" if test.low is None else f"{step(test.low, share)} to {step(test.high, share)}"
        p = "n/a" if test.corrected_p is None else chance(test.corrected_p)
        cells = level(test.a, share), level(test.b, share), change, reach, p, verdict(test)
        rows.append(TableRow(test.field, cells, behind=behind({IN_BOTH: test.field, f"answer.{test.field}": ()})))
    return Table(("", A, B, "change", "95% interval", "p (Holm)", ""), rows)


def _corrected(found: CorrectedComparison, fields: Mapping[str, Field]) -> Headline:
    share, rows = fields[found.tests[0].field].is_share, []
    for by, groups in found.groups.items():
        for label, one in groups.items():
            gap, sides = one.change, (level(one.a.estimate, share), level(one.b.estimate, share))
            reach = "too few to tell" if gap.low is None else f"{step(gap.low, share)} to {step(gap.high, share)}"
            cells = *sides, step(gap.estimate, share), reach
            rows.append(TableRow(f"{by}: {label}", cells, behind=behind({f"compared.{by}": label})))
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
    for label, one, where in _by_group(found.rate.all, found.rate.groups, _RATED) if found.rate else ():
        yes = {**where, f"answer.{found.rate_field}": "true"}
        rates = [
            _of_side((strong(percent(rate.rate)), " ", small(f"({rate.yes} of {rate.of})")), side, yes)
            for side, rate in (("A", one.a), ("B", one.b))
        ]
        marks = AxisMark(one.a.rate, (one.a.low, one.a.high), "A"), AxisMark(one.b.rate, (one.b.low, one.b.high), "B")
        rows.append(TableRow(label, (*rates, points(one.change)), marks, behind(yes)))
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


def _options(name: str, field: Field, shift: Any) -> Iterator[Block]:
    asked, everyone = f"answer.{name}", {IN_BOTH: name}

    def moves(sides: Any, order: Sequence[str], where: Where) -> list[tuple[str, tuple[str | Span, ...]]]:
        before, after = (group_figures(field.summary(one), order) for one in (sides.a, sides.b))
        return [
            (column, _moved(x, y, {**where, asked: column if column in order else ()}))
            for (column, x), (_, y) in zip(before, after, strict=True)
        ]

    first, second = ({one.option: one for one in field.summary(side).options} for side in (shift.all.a, shift.all.b))
    told = (part for column, move in moves(shift.all, (), everyone) for part in ("; ", f"{column} ", *move))
    yield Paragraph((*moved("A", "B: "), *list(told)[1:], f". {field.note}".rstrip()))
    bars = []
    for option, x in first.items():
        chose = {**everyone, asked: option}
        cells = [_moved(written(a), written(b), chose) for a, b in zip(x.stats, second[option].stats, strict=True)]
        marks = AxisMark(x.share, colour="A"), AxisMark(second[option].share, colour="B")
        bars.append(TableRow(x.label, cells, marks, behind(chose)))
    yield Bars([stat.name for stat in x.stats], bars)
    order = list(first)
    rows = [
        TableRow(label, [move for _, move in moves(one, order, where)])
        for label, one, where in _by_group(shift.all, shift.groups, name)
    ]
    if rows[1:]:
        yield Fold(
            "By group, from A to B", [Table(["", *(column for column, _ in moves(shift.all, order, everyone))], rows)]
        )


def _counts(name: str, shift: Any) -> Iterator[Block]:
    a, b, asked = shift.all.a, shift.all.b, f"answer.{name}"
    of_a, of_b, bars, rows = sum(a.values()), sum(b.values()), [], []
    for value in a:
        chose = {IN_BOTH: _ANY, asked: value}
        cells = [
            _of_side((strong(str(n)), " ", small(f"of {amount(of)}")), side, chose)
            for side, n, of in (("A", a[value], of_a), ("B", b[value], of_b))
        ]
        marks = AxisMark(a[value] / (of_a or 1), colour="A"), AxisMark(b[value] / (of_b or 1), colour="B")
        bars.append(TableRow(value, cells, marks, behind(chose)))
    yield Bars((A, B), bars)
    for label, one, where in _by_group(shift.all, shift.groups, _ANY):
        out_of = _moved(amount(sum(one.a.values())), amount(sum(one.b.values())), {**where, asked: ()})
        moves = (_moved(one.a[value], one.b[value], {**where, asked: value}) for value in a)
        rows.append(TableRow(label, [*moves, out_of]))
    yield Fold("By group, from A to B", [Table(("", *a, "out of"), rows)])


def _numbers(name: str, shift: Any) -> Iterator[Block]:
    rows, columns = [], ("count", "median", "mean")
    for label, one, where in _by_group(shift.all, shift.groups, name):
        gave = {**where, f"answer.{name}": ()}
        moves = [_moved(amount(one.a[column]), amount(one.b[column]), gave) for column in columns]
        rows.append(TableRow(label, [*moves, strong(signed(one.mean_change))], behind=behind(gave)))
    yield Table((moved("A", "B"), *columns, "change of mean"), rows)


def comparison_blocks(result: Compared) -> Iterator[Block]:
    found, fields = result.later or result.comparison, result.fields

    def title(name: str) -> str:
        return heading(fields[name].heading, name, found.questions)

    if result.later:
        early = result.comparison
        said = "The first rounds" if early.sentence != found.sentence else "Not tested"
        yield Headline(said, "", [*notes(early.basis), Bullets(early.cautions, "cautions")], answer=early.sentence)
    yield from (first_headline(first, f" of {side.upper()}") for side, first in result.first_rounds.items())
    if found.calibration:
        yield _corrected(found.calibration, fields)
        yield Section("The model alone", [], f"all that follows is {origin(result.kind)}")
    if result.later:
        yield Section("The last rounds", [Paragraph(found.sentence)], "all that follows is of them")
    elif result.pairs:
        yield shift_headline(result.pairs, [*notes(*found.notes[:1]), Bullets(found.cautions, "cautions")])
    if not result.later and (found.tests or not result.pairs):
        yield _headline(found, fields)
    if found.tests[1:] and not result.later:  # One test alone is told in full by the headline.
        yield Section("Measures tested", [_tests(found.tests, fields)], "corrected for their number", id="tests")
    yield _differences(found)
    yield from _rate(found, title(found.rate_field)) if found.rate_field else ()
    yield from _minds(found, result.kind)
    for name, shift in (each for section in OPTION_SECTIONS for each in getattr(found, section).items()):
        yield Section(title(name), list(_options(name, fields[name], shift)), kind="survey")
    yield from (Section(title(name), list(_counts(name, one)), kind="counts") for name, one in found.counts.items())
    yield from (Section(title(name), list(_numbers(name, one)), kind="numbers") for name, one in found.numbers.items())
