"""Run B against run A: how the answers moved, and whether that is more than chance."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Generic, TypeVar, cast

from msgspec import Struct
from msgspec.structs import replace

from ledger.analysis import intervals
from ledger.analysis.comparisons import (
    Change,
    CountShift,
    NumberShift,
    RateShift,
    SurveyShift,
    Tested,
    answering,
    corrected,
    count_shift,
    mean_test,
    number_shift,
    rate_change,
    rate_shift,
    survey_shift,
    yes_of,
)
from ledger.analysis.design import RateAnswers, estimate, rate_of, says_yes
from ledger.contracts.definitions.units import Card
from ledger.contracts.questions.fields import ScaleField
from ledger.contracts.questions.measures import BASES, NUMERIC
from ledger.core.caveats import Caveat
from ledger.core.provenance import provenance
from ledger.core.state import Run
from ledger.core.swarm.draft import group_problems
from ledger.core.swarm.state import Swarm
from ledger.errors import SwarmError
from ledger.methods.grouping import others
from ledger.projections.swarm.differences import (
    UNKNOWN_MODEL,
    Difference,
    confounds,
    differences,
    models,
    same_cards,
    unlike_contracts,
)
from ledger.projections.swarm.uncertainty import NOTE, TINY, absent_weight, basis_of, left_out, same_voices, tiny_groups
from ledger.projections.views import TalliedView, caveats_of, disclosure_of
from ledger.result import Result
from ledger.text.escaping import clipped, count, suggest
from ledger.text.figures import amount, chance, come_out, percent, points, signed

# The measures that a comparison tests, and its conclusion in words.


_METHODS = {"paired-t": "paired t test", "welch-t": "Welch's t test", "permutation": "exact permutation test"}
COLUMNS = ("A", "B", "change", "95% interval", "corrected", "")


def measures_to_test(a: Swarm, b: Swarm, named: Sequence[str]) -> tuple[str, ...]:
    """Those asked for; else those that a definition names; else those of the one that has a rate, A before B."""
    numeric = [name for name, field in a.definition.answer.fields.items() if field.numeric]
    for name in named:
        if name not in numeric:
            raise SwarmError(
                f'--measure takes a field that is {NUMERIC}, not "{clipped(name, 80)}". {suggest(name, numeric)}'
            )
    first, second = a.definition, b.definition
    by_rate = second.tested if second.tally.rate and not first.tally.rate else first.tested or second.tested
    return tuple(dict.fromkeys(named)) or first.tally.measure or second.tally.measure or by_rate


def _change(
    a: Swarm, b: Swarm, first: RateAnswers, second: RateAnswers, field: str, paired: bool, no: bool
) -> Change | None:
    absent = [absent_weight(run.weights, run.units, run.answers) for run in (a, b)]
    overall = (
        estimate(list(run.drawn.values()), run.n, field, skips_count=no, absent=weight)
        for run, weight in zip((a, b), absent, strict=True)
    )
    return rate_change(first, second, field, paired, *overall) if first and second else None


def _chance(change: Change, first: RateAnswers, second: RateAnswers) -> float:
    return (
        intervals.two_rates(*yes_of(first, change.field), *yes_of(second, change.field))
        if change.p is None
        else change.p
    )


def rate_test(
    a: Swarm, b: Swarm, first: RateAnswers, second: RateAnswers, field: str, paired: bool, skips_count: bool
) -> tuple[Tested, Change | None]:
    """Where a skip counts as no, the change is clear only if it also is, the same way, among those that answered."""
    answered = answering(first, second, field, paired)
    based = (first, second) if skips_count else answered
    untested = Tested(field=field, type="boolean", count_a=len(based[0]), count_b=len(based[1]))
    if (change := _change(a, b, *based, field, paired, skips_count)) is None:
        return untested, None
    p, clear = _chance(change, *based), change.clear
    if list(map(len, based)) != list(map(len, answered)):
        without = _change(a, b, *answered, field, paired, False)
        agrees = without is not None and without.change * change.change > 0
        p = max(p, _chance(without, *answered)) if without and agrees else 1.0
        clear = clear and agrees and without is not None and without.clear
    x, y = (rate_of(side, field).rate for side in based)
    figures = {"change": change.change, "low": change.low, "high": change.high, "method": change.method}
    return replace(untested, a=x, b=y, **figures, p=p, clear=clear), change


def verdict(test: Tested | None) -> str:
    if test is None or test.p is None:
        return "No rate to compare" if test is None else "Too few answers to compare"
    return "No clear difference" if not test.clear else "B is higher" if (test.change or 0) > 0 else "B is lower"


def _finding(test: Tested, change: Change | None, yes: tuple[int, int]) -> str:
    if test.p is None:
        return f'"{test.field}" was answered by {test.count_a} in A and {test.count_b} in B, so it was not tested.'
    if change and change.field == test.field:
        how = "unpaired" if change.p is None else f"exact McNemar {chance(change.p)}"
        return (
            f'"{test.field}" is {percent(test.a)} in A ({yes[0]} of {test.count_a}) and '
            f"{percent(test.b)} in B ({yes[1]} of {test.count_b}), a change of {points(test.change)} points "
            f"(95% interval {points(test.low)} to {points(test.high)}; {how})."
        )
    reach = "" if test.low is None else f"95% interval {signed(test.low)} to {signed(test.high)}; "
    return (
        f'the mean of "{test.field}" is {amount(test.a)} in A ({test.count_a} answers) and {amount(test.b)} in B '
        f"({test.count_b}), a change of {signed(test.change)} ({reach}{_METHODS[test.method or '']} {chance(test.p)})."
    )


def sentence(tests: Sequence[Tested], change: Change | None, yes: tuple[int, int]) -> str:
    """`yes` is how many said so in A and in B, where the leading measure is a rate."""
    if not tests:
        return (
            f"{verdict(None)}: neither definition names one under tally.rate, nor any other measure, "
            "so no difference was tested. Name a field with --measure."
        )
    lead, made = tests[0], [test for test in tests if test.p is not None]
    told = f"{verdict(lead)}: {_finding(lead, change, yes)}"
    if made in ([], [lead]):
        return told
    clear = ", ".join(f'"{test.field}"' for test in made if test.clear) or "none"
    return f"{told} Measures tested: {len(made)}. Clear once corrected for their number (Holm): {clear}."


def rows_of_tests(tests: Sequence[Tested]) -> Iterator[tuple[str, ...]]:
    """The field, and a figure for each of COLUMNS. One test alone is told in full by its sentence."""
    for test in tests if len(tests) > 1 else ():
        level, step = (percent, points) if test.type == "boolean" else (amount, signed)
        reach = "n/a" if test.low is None else f"{step(test.low)} to {step(test.high)}"
        p = "n/a" if test.corrected_p is None else chance(test.corrected_p)
        moved = step(test.change) + (" points" if test.type == "boolean" and test.change is not None else "")
        yield test.field, level(test.a), level(test.b), moved, reach, p, verdict(test)


# The groups in which two runs are compared.


Sides = tuple[RateAnswers, RateAnswers]


def _can_group(run: Swarm, name: str, cuts: Sequence[float]) -> bool:
    tally = replace(run.definition.tally, group_by=(name,), bands={name: tuple(cuts)} if cuts else {})
    return not group_problems(
        replace(run.definition, tally=tally), list(run.cards.values()), "", run.origin.fields if run.origin else None
    )


def shared_groups(
    a: Swarm, b: Swarm, first: RateAnswers, second: RateAnswers, paired: bool
) -> dict[str, dict[str, Sides]]:
    """By all that either run groups by and both can. A pair stays together, in the group that it has in A."""
    ours, theirs = a.definition.tally, b.definition.tally
    in_a, in_b = ({answer["id"]: answer for answer in side} for side in (first, second))
    found = {}
    for name in dict.fromkeys(ours.group_by + theirs.group_by):
        cuts = (theirs.bands | ours.bands).get(name, ())
        if _can_group(a, name, cuts) and _can_group(b, name, cuts):
            x = a.groups(name, cuts)
            y = x if paired else b.groups(name, cuts)
            found[name] = {label: (_among(in_a, x.get(label, ())), _among(in_b, y.get(label, ()))) for label in x | y}
    return found


def _among(answers: Mapping[str, Mapping[str, Any]], ids: Sequence[str]) -> RateAnswers:
    return [answers[id] for id in ids if id in answers]


# Run B against run A: how the answers moved, and whether that is more than chance.


T = TypeVar("T")

EXPLORATORY = "Groups, counts and numbers are exploratory: they carry no claim of significance."
BEYOND_THE_TESTS = "All but the measures tested is exploratory, groups too: it carries no claim of significance."


class Side(Struct, frozen=True):
    run: str
    title: str
    units: int
    valid: int
    model: str
    head: str


class Shift(Struct, Generic[T], frozen=True):
    all: T
    groups: dict[str, dict[str, T]]


class ChangedMind(Struct, frozen=True):
    unit: str
    card: Card
    a: bool
    b: bool
    quotes: dict[str, tuple[str, str]]
    """By field, what it said in A and in B."""


class Comparison(Struct, frozen=True, rename="camel"):
    a: Side
    b: Side
    differences: tuple[Difference, ...]
    paired: bool
    basis: str
    """Which answers were compared, in words."""
    sentence: str
    change: Change | None
    changed_minds: tuple[ChangedMind, ...]
    rate: Shift[RateShift] | None
    counts: dict[str, Shift[CountShift]]
    numbers: dict[str, Shift[NumberShift]]
    notes: tuple[str, ...]
    cautions: tuple[str, ...]
    tests: tuple[Tested, ...] = ()
    """Of each measure, the leading one first."""
    rate_field: str | None = None
    scales: dict[str, Shift[SurveyShift]] = {}
    choices: dict[str, Shift[SurveyShift]] = {}
    rankings: dict[str, Shift[SurveyShift]] = {}
    questions: dict[str, str] = {}
    labels: dict[str, dict[str, str]] = {}
    """The wordings and the scales' labels of A."""


def _changed_minds(
    a: Swarm, first: RateAnswers, second: RateAnswers, field: str, quoted: Sequence[str]
) -> Iterator[ChangedMind]:
    for x, y in zip(first, second, strict=True):
        if says_yes(x, field) != says_yes(y, field):
            quotes = {name: (x.get(name, ""), y.get(name, "")) for name in quoted if name in x or name in y}
            yield ChangedMind(x["id"], a.cards[x["id"]], says_yes(x, field), says_yes(y, field), quotes)


def _about_the_change(change: Change, clear: bool, missing: int) -> Iterator[str]:
    if not change.clear and (change.low > 0 or change.high < 0):
        yield "Borderline: the interval leaves out zero, but the exact test does not rule out chance. Use more units."
    if missing:
        undone = clear and change.lowest <= 0 <= change.highest
        span = (
            f"With {count(missing, 'answer')} missing, the measured change "
            f"{come_out(points(change.lowest), points(change.highest))} points, before allowing for chance."
        )
        yield f"{span} That could undo the result." if undone else span


def _about_the_means(tests: Sequence[Tested], first: RateAnswers, second: RateAnswers, missing: int) -> Iterator[str]:
    for test in tests:
        if (test.count_a, test.count_b) != (len(first), len(second)):
            yield (
                f'"{test.field}" is compared on {test.count_a} of {count(len(first), "answer")} in A and '
                f"{test.count_b} of {len(second)} in B: skipped questions are left out."
            )
    if tests and missing:
        yield f"With {count(missing, 'answer')} missing, each mean may be off: those units may differ."


def _compared_answers(a: Swarm, b: Swarm, paired: bool) -> tuple[RateAnswers, RateAnswers, str]:
    if reasons := list(unlike_contracts(a, b)):
        raise SwarmError(
            f"The runs have unlike answer contracts: {'; '.join(reasons)}. "
            'Answers to different questions cannot be compared: give both runs the same "answer" in their definition.'
        )
    if paired and a.weights != b.weights:
        raise SwarmError(
            f"Runs {a.id} and {b.id} ask the same people with unlike weights. Give both the same --weight."
        )
    in_b = b.drawn
    first, second = list(a.drawn.values()), list(in_b.values())
    for run, units in ((a, first), (b, second)):
        if not units:
            raise SwarmError(
                f"Run {run.id} has no counted answer to compare. Once its units have answered: swarm tally {run.id}"
            )
    if not paired:
        sizes = f"{count(len(first), 'answer')} in A and {len(second)} in B"
        return first, second, f"Unpaired: the runs have different cards, so {sizes} are compared as separate samples."
    first = [answer for answer in first if answer["id"] in in_b]
    if not first:
        raise SwarmError(
            f"Runs {a.id} and {b.id} have the same cards, but no unit has a counted answer in both. "
            "Collect the missing answers, and tally both runs again."
        )
    basis = f"Paired: the runs have the same cards, and {len(first)} of {count(a.n, 'unit')} answered in both."
    return first, [in_b[answer["id"]] for answer in first], basis


def _designs(of_a: str | None, of_b: str | None) -> list[str]:
    if of_a == of_b:
        return [of_a] if of_a else []
    return [f"{letter}: {said}" for letter, said in (("A", of_a), ("B", of_b)) if said]


def comparison(a: Swarm, b: Swarm, measures: Sequence[str] = (), base: str | None = None) -> Comparison:
    """`measures` and `base` stand in for the definitions'. Raises SwarmError where the runs cannot be compared."""
    if base not in (None, *BASES):
        raise SwarmError(f"--base is one of {', '.join(BASES)}.")
    paired = same_cards(a, b)
    if paired and a.cards == b.cards:
        b.share_cards(a)  # One copy less makes room for the rest, in a large run.
    first, second, basis = _compared_answers(a, b, paired)
    ours, theirs, fields = a.definition.tally, b.definition.tally, a.definition.answer.fields
    groups, found = shared_groups(a, b, first, second, paired), differences(a, b)

    def shift(measure: Callable[..., T], name: str, *arguments: object) -> Shift[T]:
        each = others(groups, name).items()
        by_group = {f: {v: measure(x, y, name, *arguments) for v, (x, y) in by.items()} for f, by in each}
        return Shift(measure(first, second, name, *arguments), by_group)

    def surveyed(section: str) -> dict[str, Shift[SurveyShift]]:
        return {name: shift(survey_shift, name, f, paired) for name, f in fields.items() if f.measure == section}

    def skips_count(name: str) -> bool:
        """As no: only in a rate that is tallied so."""
        return base == "all" if base else name in (ours.rate, theirs.rate) and ours.base == theirs.base == "all"

    names = measures_to_test(a, b, measures)
    rates = {n: rate_test(a, b, first, second, n, paired, skips_count(n)) for n in names if fields[n].type == "boolean"}
    tests = corrected(
        [rates[n][0] if n in rates else mean_test(first, second, n, fields[n].type, paired) for n in names]
    )
    cautions = list(confounds(found, a, b))
    field, change, minds = next(iter(rates), ours.rate or theirs.rate), None, tuple[ChangedMind, ...]()
    rate = shift(rate_shift, field, paired, skips_count(field)) if field else None
    if field in rates and (alone := rates[field][1]):
        change = replace(alone, clear=tests[names.index(field)].clear)
        quoted = list(ours.quotes | theirs.quotes) or [name for name, f in fields.items() if f.measure == "quotes"]
        based = (first, second) if skips_count(field) else answering(first, second, field, paired)
        minds = tuple(_changed_minds(a, *based, field, quoted)) if paired else ()
        if alone.clear and not rates[field][0].clear:
            cautions.append(
                f'The change in "{field}" rests on skipped questions, which count as no: among those that answered '
                "it is not clear. To leave the skips out, add --base answered."
            )
        cautions += _about_the_change(alone, change.clear, a.n + b.n - a.answered - b.answered)
    cautions += _about_the_means(
        [t for t in tests if t.type != "boolean"], first, second, a.n + b.n - a.answered - b.answered
    )
    if a.kind == "panel" and (fewest := min(len(first), len(second))) < TINY:
        cautions.append(f"A tiny comparison: {count(fewest, 'answer')}, fewer than {TINY}. Read it as an anecdote.")
    for name, members in groups.items():
        sizes = {value: min(len(x), len(y)) for value, (x, y) in members.items() if x or y or "." not in name}
        cautions += tiny_groups(name, sizes)
        if paired and name.startswith("answer."):
            cautions.append(f'The groups by "{name}" go by what each unit said in A.')
    for letter, run in (("A", a), ("B", b)):
        skips = left_out(run, field, skips_count(field)) if field else ()
        cautions += [f"{letter}: {text}" for text in (*same_voices(run), *skips)]
    side_a, side_b = (Side(run.id, run.title, run.n, run.answered, models(run), run.head) for run in (a, b))
    return Comparison(
        a=side_a,
        b=side_b,
        differences=found,
        paired=paired,
        basis=" ".join([basis, *_designs(basis_of(a, first), basis_of(b, second))]),
        sentence=sentence(tests, change, (rate.all.a.yes, rate.all.b.yes) if rate else (0, 0)),
        change=change,
        changed_minds=minds,
        rate=rate,
        counts={f: shift(count_shift, f, fields[f].values) for f in dict.fromkeys(ours.counts + theirs.counts)},
        numbers={f: shift(number_shift, f, paired) for f in dict.fromkeys(ours.numbers + theirs.numbers)},
        notes=(NOTE, EXPLORATORY if len(tests) == len(rates) else BEYOND_THE_TESTS),
        cautions=tuple(cautions),
        tests=tests,
        rate_field=field,
        scales=surveyed("scales"),
        choices=surveyed("choices"),
        rankings=surveyed("rankings"),
        questions=a.definition.answer.questions,
        labels={name: f.labels for name, f in fields.items() if isinstance(f, ScaleField) and f.labels},
    )


def nothing_differs(found: Comparison) -> str:
    """What to say when there is no difference to list."""
    if found.a.model == UNKNOWN_MODEL:
        return "Nothing on record: the inputs are the same, and the ledgers do not know which model answered."
    return f"Nothing on record: the inputs are the same, and both were answered by {found.a.model}."


# What `compare` returns, and the report of two runs shows.


class Compared(Result, frozen=True, kw_only=True):
    disclosure: str
    provenance: str
    comparison: Comparison
    warnings: tuple[str, ...]
    caveats: tuple[Caveat, ...] = ()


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
    sided = tuple(f"{letter}: {warning}" for letter, side in (("A", a), ("B", b)) for warning in side.warnings)
    found = comparison(a.run, b.run, measures, base)
    return Compared(
        status="compared",
        disclosure=disclosure_of(a.run, b.run),
        provenance=provenance(a.run, b.run),
        comparison=found,
        warnings=sided,
        caveats=caveats_of([a, b]),
    )
