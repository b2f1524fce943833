"""Run B against run A: how the answers moved, and whether that is more than chance."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import compress
from typing import Any, Generic, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from ledger.analysis.comparisons import ALSO, Gap, compare, corrected
from ledger.analysis.estimates import Estimate, estimate, extremes, rounded
from ledger.analysis.table import AnswerTable, in_common
from ledger.contracts.questions.fields import NUMERIC, TYPES
from ledger.contracts.recorded import BASES, Card
from ledger.core.swarm.cuts import narrowed
from ledger.core.swarm.draft import group_problems
from ledger.core.swarm.state import Swarm
from ledger.errors import SwarmError
from ledger.methods import counting
from ledger.methods.counting import Answers, Groups, others
from ledger.projections.swarm.calibration import MOST_GROUPS, attached, table_with_people
from ledger.projections.swarm.differences import (
    Difference,
    confounds,
    differences,
    models,
    same_cards,
    unlike_contracts,
)
from ledger.projections.swarm.questions import answered_table
from ledger.projections.swarm.uncertainty import (
    NOTE,
    TINY,
    Rate,
    basis_of,
    rate_of,
    same_voices,
    skipped_answers,
    tiny_in,
)
from ledger.text import js
from ledger.text.escaping import clipped, count, suggest
from ledger.text.figures import amount, chance, come_out, level, percent, points, signed, step

T = TypeVar("T")

EXPLORATORY = "Groups, counts and numbers are exploratory: they carry no claim of significance."
BEYOND_THE_TESTS = "All but the measures tested is exploratory, groups too: it carries no claim of significance."
_METHODS = {
    "newcombe-paired": "exact McNemar",
    "newcombe-unpaired": "unpaired,",
    "sign": "exact sign test",
    "paired-t": "paired t test",
    "welch-t": "Welch's t test",
    "permutation": "exact permutation test",
}


class Tested(Struct, frozen=True, rename="camel"):
    """B's mean or rate minus A's. A figure is None where the answers are too few to give it."""

    field: str
    type: str
    a: float | None
    b: float | None
    count_a: int
    count_b: int
    change: float | None
    low: float | None
    high: float | None
    method: str | None
    p: float | None
    corrected_p: float | None
    """For all the measures that are tested together. So is the interval, and this is the p that decides."""
    clear: bool
    also: tuple[str, ...] = ()
    """The second comparisons that the p and the interval allow for: `answered`, `unpaired`."""


class Pairs(Struct, frozen=True):
    both: int
    lost: int
    """Yes in A, no in B."""
    gained: int
    neither: int


class RateChange(Struct, frozen=True, rename="camel"):
    """B's rate minus A's, as its entry among the tests has it."""

    field: str
    change: float
    low: float
    high: float
    method: str
    pairs: Pairs | None
    p: float | None
    """Of the paired test alone. None where the runs are not paired."""
    corrected_p: float | None
    clear: bool
    lowest: float
    highest: float
    """The change over all units, with the missing ones answering the worst and the best way for B."""


class RateShift(Struct, frozen=True):
    a: Rate
    b: Rate
    change: float | None


class TalliedShift(Struct, frozen=True):
    """A field's figures in A and in B, as a tally has them."""

    a: dict[str, Any]
    b: dict[str, Any]


class NumberShift(TalliedShift, frozen=True, rename="camel"):
    mean_change: float | None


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


class CorrectedShift(Struct, frozen=True):
    a: Estimate
    b: Estimate
    change: Gap


class CorrectedComparison(Struct, frozen=True):
    """What people would say in B against A, where both runs have people's answers."""

    sentence: str
    tests: tuple[Tested, ...]
    """Of each measure, the leading one first. Their counts are of what people answered."""
    groups: dict[str, dict[str, CorrectedShift]]
    """Of the leading measure. Their changes are corrected for their number."""


class Comparison(Struct, frozen=True, rename="camel"):
    a: Side
    b: Side
    differences: tuple[Difference, ...]
    paired: bool
    basis: str
    """Which answers were compared, in words."""
    sentence: str
    change: RateChange | None
    changed_minds: tuple[ChangedMind, ...]
    rate: Shift[RateShift] | None
    counts: dict[str, Shift[TalliedShift]]
    numbers: dict[str, Shift[NumberShift]]
    notes: tuple[str, ...]
    cautions: tuple[str, ...]
    tests: tuple[Tested, ...] = ()
    """Of each measure, the leading one first."""
    rate_field: str | None = None
    scales: dict[str, Shift[TalliedShift]] = {}
    choices: dict[str, Shift[TalliedShift]] = {}
    rankings: dict[str, Shift[TalliedShift]] = {}
    questions: dict[str, str] = {}
    labels: dict[str, dict[str, str]] = {}
    """The wordings and the scales' labels of A."""
    calibration: CorrectedComparison | None = None
    """`sentence` opens with it. All else here is the model's alone."""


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


def _can_group(run: Swarm, name: str, cuts: Sequence[float]) -> bool:
    tally = replace(run.definition.tally, group_by=(name,), bands={name: tuple(cuts)} if cuts else {})
    return not group_problems(
        replace(run.definition, tally=tally), list(run.cards.values()), "", run.origin.fields if run.origin else None
    )


def shared_groups(a: Swarm, b: Swarm, paired: bool) -> dict[str, tuple[Groups, Groups]]:
    """By all that either run groups by and both can. A pair stays together, in the group that it has in A."""
    ours, theirs, found = a.definition.tally, b.definition.tally, {}
    for name in dict.fromkeys(ours.group_by + theirs.group_by):
        cuts = (theirs.bands | ours.bands).get(name, ())
        if _can_group(a, name, cuts) and _can_group(b, name, cuts):
            x = a.groups(name, cuts)
            y = x if paired else b.groups(name, cuts)
            found[name] = {label: x.get(label, []) for label in x | y}, {label: y.get(label, []) for label in x | y}
    return found


def _compared_units(a: Swarm, b: Swarm, paired: bool) -> tuple[list[str], list[str], str]:
    """Those of A and of B whose answers are compared, and which they are in words."""
    if reasons := list(unlike_contracts(a, b)):
        raise SwarmError(
            f"The runs have unlike answer contracts: {'; '.join(reasons)}. "
            'Answers to different questions cannot be compared: give both runs the same "answer" in their definition.'
        )
    if paired and a.weights != b.weights:
        raise SwarmError(
            f"Runs {a.id} and {b.id} ask the same people with unlike weights. Give both the same --weight."
        )
    for run in (a, b):
        if not run.answered:
            raise SwarmError(
                f"Run {run.id} has no counted answer to compare. Once its units have answered: swarm tally {run.id}"
            )
    if not paired:
        sizes = f"{count(a.answered, 'answer')} in A and {b.answered} in B"
        basis = f"Unpaired: the runs have different cards, so {sizes} are compared as separate samples."
        return list(a.answers), list(b.answers), basis
    if not (units := list(filter(b.answers.__contains__, a.answers))):
        raise SwarmError(
            f"Runs {a.id} and {b.id} have the same cards, but no unit has a counted answer in both. "
            "Collect the missing answers, and tally both runs again."
        )
    basis = f"Paired: the runs have the same cards, and {len(units)} of {count(a.n, 'unit')} answered in both."
    return units, units, basis


class _Sides(Struct, frozen=True):
    """One numeric field's answers in A and in B."""

    whole: tuple[AnswerTable, AnswerTable]
    a: AnswerTable
    b: AnswerTable
    """Those that are compared. Of pairs, a unit that answered only once would move one side alone."""


def _sides(a: Swarm, b: Swarm, name: str, paired: bool, skip_is_no: bool) -> _Sides:
    x, y = answered_table(a, name, skip_is_no), answered_table(b, name, skip_is_no)
    if not paired or len(units := set(in_common([x, y]))) == len(x.answered) == len(y.answered):
        return _Sides((x, y), x, y)
    return _Sides((x, y), x.where(lambda row: row.unit in units), y.where(lambda row: row.unit in units))


def _on_pairs(name: str, sides: _Sides) -> str:
    """Which answers a measure is compared on, where some unit answered it in one run alone or skipped it."""
    sample, share = sides.a.sample, sides.a.field.is_share
    worth = f" (effective sample size {amount(round(sample.size, 1))})" if sample.weights else ""
    x, y = (f"{level(estimate(table).estimate, share)} of {len(table.answered)}" for table in sides.whole)
    own = (
        ""
        if len(sides.a.answered) == max(len(table.answered) for table in sides.whole)
        else f" By itself A has {x}, and B {y}."
    )
    return f'"{name}" is compared on the {count(len(sides.a.answered), "unit")} that answered it in both{worth}.{own}'


def _tests(
    names: Sequence[str], sides_of: Callable[[str], _Sides], units: int | None
) -> tuple[dict[str, Tested], dict[str, list[str]], list[str]]:
    """By measure, its test and what that is of; and the measures whose change rests on skipped questions.

    `units` is the answers of the fuller run, or None if unpaired. Only one measure's tables are held at a time.
    """
    contrasts, figures = [], list[tuple[str, float | None, float | None, int, int]]()
    tests, scopes = {}, dict[str, list[str]]()
    for name, sides in zip(names, map(sides_of, names), strict=True):
        contrasts.append(compare(*sides.whole, paired=units is not None))
        levels = estimate(sides.a).estimate, estimate(sides.b).estimate
        figures.append((sides.a.field.type, *levels, len(sides.a.answered), len(sides.b.answered)))
        scopes[name] = [_on_pairs(name, sides)] if 0 < len(sides.a.answered) < (units or 0) else []
    for name, own, gap in zip(names, figures, corrected(contrasts), strict=True):
        p, holm = (gap.p, gap.p_holm) if gap.method else (None, None)
        tests[name] = Tested(name, *own, gap.estimate, gap.low, gap.high, gap.method, p, holm, gap.clear, gap.also)
        scopes[name] += (f'The p and the interval of "{name}" also allow for {ALSO[one]}.' for one in gap.also)
    return tests, scopes, [name for name, one in zip(names, contrasts, strict=True) if one.rests_on_skips]


def _corrected_shifts(pairs: Sequence[Sequence[AnswerTable]], paired: bool) -> list[CorrectedShift]:
    gaps = corrected([compare(x, y, paired=paired) for x, y in pairs])
    return [CorrectedShift(estimate(x), estimate(y), gap) for (x, y), gap in zip(pairs, gaps, strict=True)]


def _among_people(
    tables: dict[str, list[AnswerTable]], groups: dict[str, tuple[Groups, Groups]], paired: bool
) -> CorrectedComparison:
    """`tables` has each measure's answers in A and in B, with those of people. One that they left out is not told."""
    tables = {name: own for name, own in tables.items() if own[0].rated or own[1].rated} or tables
    tests = []
    for (name, (x, _)), one in zip(tables.items(), _corrected_shifts(list(tables.values()), paired), strict=True):
        sides, gap = (one.a.estimate, one.b.estimate, one.a.cards, one.b.cards), one.change
        p, holm = (gap.p, gap.p_holm) if gap.method else (None, None)
        tests.append(
            Tested(name, x.field.type, *sides, gap.estimate, gap.low, gap.high, gap.method, p, holm, gap.clear)
        )
    lead, (x, y) = tests[0], tables[tests[0].field]
    parts = {
        (by, label): pair
        for by, (in_a, in_b) in others(groups, lead.field).items()
        if len(in_a) <= MOST_GROUPS
        for label, *pair in zip(in_a, x.cut(in_a).values(), y.cut(in_b).values(), strict=True)
    }
    by_group: dict[str, dict[str, CorrectedShift]] = {}
    for (by, label), one in zip(parts, _corrected_shifts(list(parts.values()), paired), strict=True):
        by_group.setdefault(by, {})[label] = one
    share, said = x.field.is_share, f'Corrected with people\'s answers, "{lead.field}"'
    if lead.corrected_p is None:
        few = f'People\'s answers to "{lead.field}" are too few to tell: {lead.count_a} in A and {lead.count_b} in B.'
        return CorrectedComparison(few, tuple(tests), by_group)
    reach = f"95% interval {step(lead.low, share)} to {step(lead.high, share)}; {chance(lead.corrected_p)}"
    said += (
        f" is {level(lead.a, share)} in A and {level(lead.b, share)} in B, a change of {step(lead.change, share)}"
        f"{' points' if share else ''} ({reach}), which {'is clear' if lead.clear else 'may be chance'}."
    )
    return CorrectedComparison(said, tuple(tests), by_group)


def _with_people(a: Swarm, b: Swarm) -> Iterator[str]:
    """What a reader must know of the people's answers in a comparison."""
    if bool(a.calibrated) != bool(b.calibrated):
        has, lacks = ("A", b) if a.calibrated else ("B", a)
        yield (
            f"Only {has} has people's answers, so this is the model's comparison alone. To correct it: "
            f"swarm calibrate {lacks.id} --pick 60"
        )
    elif a.calibrated and attached(a) == attached(b):
        yield "Both runs have the same answers of people, so once corrected they can differ only by chance."


def _change(test: Tested, sides: _Sides, paired: bool) -> RateChange | None:
    if test.change is None or test.low is None or test.high is None or test.method is None:
        return None
    said = Counter(zip(sides.a.scores.values(), sides.b.scores.values(), strict=paired))
    pairs = Pairs(said[1, 1], said[1, 0], said[0, 1], said[0, 0]) if paired else None
    (least_a, most_a), (least_b, most_b) = map(extremes, sides.whole)
    reach = js.rounded(least_b - most_a, 4), js.rounded(most_b - least_a, 4)
    judged = test.p if paired else None, test.corrected_p, test.clear
    return RateChange(test.field, test.change, test.low, test.high, test.method, pairs, *judged, *reach)


def _moved(a: AnswerTable, b: AnswerTable) -> float | None:
    return rounded(round(b.sample.mean - a.sample.mean, 14)) if a.answered and b.answered else None


def _rate_shifts(sides: _Sides, groups: dict[str, tuple[Groups, Groups]]) -> Shift[RateShift]:
    def shift(a: AnswerTable, b: AnswerTable) -> RateShift:
        return RateShift(rate_of(a), rate_of(b), _moved(a, b))

    cuts = {name: (sides.a.cut(x), sides.b.cut(y)) for name, (x, y) in groups.items()}
    return Shift(shift(sides.a, sides.b), {name: {g: shift(x[g], y[g]) for g in x} for name, (x, y) in cuts.items()})


def _changed_minds(a: Swarm, b: Swarm, sides: _Sides) -> Iterator[ChangedMind]:
    quoted = list(a.definition.tally.quotes | b.definition.tally.quotes)
    quoted = quoted or [name for name, field in a.definition.answer.fields.items() if field.measure == "quotes"]
    first, second = a.answers, b.answers
    for x, y in zip(sides.a.answered, sides.b.answered, strict=True):
        if x.value != y.value:
            was, now = (first[x.unit].whole(), second[x.unit].whole()) if quoted else ({}, {})
            quotes = {name: (was.get(name, ""), now.get(name, "")) for name in quoted if name in was or name in now}
            yield ChangedMind(x.unit, a.cards[x.unit], x.value, y.value, quotes)


def verdict(test: Tested | None) -> str:
    if test is None or test.p is None:
        return "No rate to compare" if test is None else "Too few answers to compare"
    return "No clear difference" if not test.clear else "B is higher" if (test.change or 0) > 0 else "B is lower"


def verdicts(tests: Sequence[Tested]) -> str:
    """That of the leading measure, and of the first other that is clear where it is not, or the other way."""
    said = verdict(tests[0] if tests else None)
    other = next((test for test in tests if test.clear and verdict(test) != said), None)
    return f'{said} in "{tests[0].field}", but {verdict(other)} in "{other.field}"' if other else said


def _method(test: Tested, design: str) -> str:
    """A test is called exact only where the counts that are shown give its p."""
    name = _METHODS[test.method or ""]
    return "combined" if test.also else f"{design} {name.removeprefix('exact ')}" if design else name


def _finding(test: Tested, yes: tuple[int, int], alone: bool, design: str) -> str:
    if test.corrected_p is None:
        return f'"{test.field}" was answered by {test.count_a} in A and {test.count_b} in B, so it was not tested.'
    step = points if TYPES[test.type].is_share else signed
    reach = "" if test.low is None else f"95% interval {step(test.low)} to {step(test.high)}; "
    how = f"({reach}{_method(test, design)} {chance(test.corrected_p)}{'' if alone else ', corrected'})"
    if TYPES[test.type].is_share:
        raw = ", unweighted" if design == "weighted" else ""
        return (
            f'"{test.field}" is {percent(test.a)} in A ({yes[0]} of {test.count_a}{raw}) and '
            f"{percent(test.b)} in B ({yes[1]} of {test.count_b}{raw}), "
            f"a change of {points(test.change)} points {how}."
        )
    return (
        f'the mean of "{test.field}" is {amount(test.a)} in A ({test.count_a} answers) and {amount(test.b)} in B '
        f"({test.count_b}), a change of {signed(test.change)} {how}."
    )


def sentence(tests: Sequence[Tested], yes: tuple[int, int], design: str, scope: Sequence[str]) -> str:
    """Of the leading measure, `yes` is how many said so in A and in B, and `scope` says what its test is of."""
    if not tests:
        return (
            f"{verdict(None)}: neither definition names one under tally.rate, nor any other measure, "
            "so no difference was tested. Name a field with --measure."
        )
    lead, made = tests[0], [test for test in tests if test.p is not None]
    told = " ".join([f"{verdicts(tests)}: {_finding(lead, yes, len(made) < 2, design)}", *scope])
    if made in ([], [lead]):
        return told
    clear = ", ".join(f'"{test.field}"' for test in made if test.clear) or "none"
    return f"{told} Measures tested: {len(made)}. Clear once corrected for their number (Holm): {clear}."


def _about_the_missing(
    change: RateChange | None, means: Sequence[Tested], compared: tuple[int, int], missing: int
) -> Iterator[str]:
    if change and missing:
        span = (
            f"With {count(missing, 'answer')} missing, the measured change "
            f"{come_out(points(change.lowest), points(change.highest))} points, before allowing for chance."
        )
        yield f"{span} That could undo the result." if change.clear and change.lowest <= 0 <= change.highest else span
    for test in means:
        if (test.count_a, test.count_b) != compared:
            yield (
                f'"{test.field}" is compared on {test.count_a} of {count(compared[0], "answer")} in A and '
                f"{test.count_b} of {compared[1]} in B: skipped questions are left out."
            )
    if means and missing:
        yield f"With {count(missing, 'answer')} missing, each mean may be off: those units may differ."


def _designs(of_a: str | None, of_b: str | None) -> list[str]:
    if of_a == of_b:
        return [of_a] if of_a else []
    return [f"{letter}: {said}" for letter, said in (("A", of_a), ("B", of_b)) if said]


def _tallied(
    a: Swarm, b: Swarm, units: tuple[Sequence[str], Sequence[str]], groups: dict[str, tuple[Groups, Groups]]
) -> Shift[tuple[Answers, Answers]]:
    """The answers of those units in A and in B, as a tally counts them."""
    x, y = ({id: drawn[id] for id in ids} for drawn, ids in zip((a.drawn, b.drawn), units, strict=True))
    by_group: dict[str, dict[str, tuple[Answers, Answers]]] = {
        name: {g: ([x[id] for id in in_a[g] if id in x], [y[id] for id in in_b[g] if id in y]) for g in in_a}
        for name, (in_a, in_b) in groups.items()
    }
    return Shift((list(x.values()), list(y.values())), by_group)


def _number_shift(a: dict[str, Any], b: dict[str, Any]) -> NumberShift:
    return NumberShift(a, b, js.rounded(b["mean"] - a["mean"], 4) if a["count"] and b["count"] else None)


def comparison(a: Swarm, b: Swarm, measures: Sequence[str] = (), base: str | None = None) -> Comparison:
    """`measures` and `base` stand in for the definitions'. Raises SwarmError where the runs cannot be compared."""
    if base not in (None, *BASES):
        raise SwarmError(f"--base is one of {', '.join(BASES)}.")
    paired = same_cards(a, b)
    if not (shared := _shared_units(a, b)):
        return _comparison(a, b, measures, base, paired)
    said = f"{count(len(shared), 'answer')} in A and B {'is' if len(shared) == 1 else 'are'} the very same, bought once"
    larger = "AB" if paired else "A" if a.answered > b.answered else "B"
    x, y = (
        narrowed(run, [lambda _, id: id not in shared]) if side in larger else run
        for side, run in zip("AB", (a, b), strict=True)
    )
    if not (x.answers.keys() & y.answers.keys() if paired else x.answered and y.answered):
        found, untested = _comparison(a, b, measures, base, paired), ("low", "high", "method", "p", "corrected_p")
        tests = tuple(replace(test, clear=False, **dict.fromkeys(untested)) for test in found.tests)
        told = f"{verdicts(tests)}: {said}, so nothing was tested. To ask again, give run --no-reuse."
        return replace(found, sentence=told, change=None, tests=tests, calibration=None)
    found = _comparison(x, y, measures, base, paired)
    told = f"{said}. They are no fresh evidence, so they are left out of {' and '.join(larger)}."
    return replace(
        found, basis=f"{told} {found.basis}", sentence=f"{found.sentence} {told}", differences=differences(a, b)
    )


def _shared_units(a: Swarm, b: Swarm) -> set[str]:
    """Those for which both runs hold one paid answer, since one of them reused it."""
    ours, theirs = (a.answers, b.answers) if a.spent.reused or b.spent.reused else ({}, {})
    return {id for id in ours if id in theirs and ours[id].purchase(a.id) == theirs[id].purchase(b.id)}


def _comparison(a: Swarm, b: Swarm, measures: Sequence[str], base: str | None, paired: bool) -> Comparison:
    if paired and a.cards == b.cards:
        b.share_cards(a)  # One copy less makes room for the rest, in a large run.
    in_a, in_b, basis = _compared_units(a, b, paired)
    ours, theirs, fields = a.definition.tally, b.definition.tally, a.definition.answer.fields
    groups, found, names = shared_groups(a, b, paired), differences(a, b), measures_to_test(a, b, measures)
    answers = _tallied(a, b, (in_a, in_b), groups)

    def shift(made: Callable[..., T], figure: Callable[..., object], name: str, *how: object, pairs: bool) -> Shift[T]:
        """Where `pairs`, only the units that answered the question in both runs count."""

        def of(x: Answers, y: Answers) -> T:
            if pairs and not all(kept := [name in u and name in v for u, v in zip(x, y, strict=True)]):
                x, y = list(compress(x, kept)), list(compress(y, kept))
            return made(figure(x, name, *how), figure(y, name, *how))

        each = others(answers.groups, name).items()
        return Shift(of(*answers.all), {by: {label: of(*pair) for label, pair in own.items()} for by, own in each})

    def surveyed(section: str) -> dict[str, Shift[TalliedShift]]:
        own = (name for name, field in fields.items() if field.measure == section)
        return {name: shift(TalliedShift, counting.summary, name, fields[name], pairs=paired) for name in own}

    def skip_is_no(name: str) -> bool:
        tallied_so = name in (ours.rate, theirs.rate) and ours.base == theirs.base == "all"
        return fields[name].is_share and (base == "all" if base else tallied_so)

    field = next((name for name in names if fields[name].is_share), ours.rate or theirs.rate)
    sides = _sides(a, b, field, paired, skip_is_no(field)) if field else None
    tests, scopes, by_skips = _tests(
        names,
        lambda name: sides if sides and name == field else _sides(a, b, name, paired, skip_is_no(name)),
        max(a.answered, b.answered) if paired else None,
    )
    scope = scopes.pop(names[0]) if names else []
    skippers = paired and names and tests[names[0]].count_a < len(in_a)
    included = [f'Those figures include units that skipped "{names[0]}".'] if skippers else []
    design = "weighted" if a.weight or b.weight else "by-item" if a.items or b.items else ""
    rate = _rate_shifts(sides, others(groups, field)) if sides and field else None
    change = _change(tests[field], sides, paired) if sides and field in tests else None

    cautions = [*confounds(found, a, b), *(line for own in scopes.values() for line in own)]
    if not base and ours.base != theirs.base and {ours.rate, theirs.rate} & {field, *names} - {None}:
        cautions.append(
            f'tally.base is "{ours.base}" in A and "{theirs.base}" in B. Both are compared with skips left out, so a '
            "rate may not be that of its own tally. To count skips as no, add --base all."
        )
    cautions += (
        f'The change in "{name}" rests on skipped questions, which count as no: among those that answered '
        "it is not clear. To leave the skips out, add --base answered."
        for name in by_skips
    )
    means = [test for name, test in tests.items() if fields[name].is_quantity]
    cautions += _about_the_missing(change, means, (len(in_a), len(in_b)), a.n + b.n - a.answered - b.answered)
    if a.kind == "panel" and (fewest := min(len(in_a), len(in_b))) < TINY:
        cautions.append(f"A tiny comparison: {count(fewest, 'answer')}, fewer than {TINY}. Read it as an anecdote.")
    sizes = {
        name: {label: min(len(x), len(y)) for label, (x, y) in own.items() if x or y or "." not in name}
        for name, own in answers.groups.items()
    }
    cautions += tiny_in(sizes)
    if by_answer := [f'"{name}"' for name in sizes if paired and name.startswith("answer.")]:
        cautions.append(f"The groups by {' and '.join(by_answer)} go by what each unit said in A.")
    for letter, run in (("A", a), ("B", b)):
        skips = skipped_answers([run], field, skip_is_no(field)) if field else ()
        cautions += [f"{letter}: {text}" for text in (*same_voices(run), *skips)]
    cautions += _with_people(a, b) if names else ()
    with_people = {
        name: [table_with_people(run, name, answered_table(run, name, skip_is_no(name))) for run in (a, b)]
        for name in (names if a.calibrated and b.calibrated else ())
    }
    of_people = _among_people(with_people, groups, paired) if with_people else None
    said = sentence(list(tests.values()), (rate.all.a.yes, rate.all.b.yes) if rate else (0, 0), design, scope)
    side_a, side_b = (Side(run.id, run.title, run.n, run.answered, models(run), run.head) for run in (a, b))
    return Comparison(
        a=side_a,
        b=side_b,
        differences=found,
        paired=paired,
        basis=" ".join([basis, *_designs(basis_of(a, in_a), basis_of(b, in_b)), *included]),
        sentence=f"{of_people.sentence} The model alone: {said}" if of_people else said,
        change=change,
        changed_minds=tuple(_changed_minds(a, b, sides)) if sides and change and paired else (),
        rate=rate,
        counts={
            name: shift(TalliedShift, counting.counts, name, fields[name].values, pairs=False)
            for name in dict.fromkeys(ours.counts + theirs.counts)
        },
        numbers={
            name: shift(_number_shift, counting.numbers, name, pairs=paired)
            for name in dict.fromkeys(ours.numbers + theirs.numbers)
        },
        notes=(NOTE, BEYOND_THE_TESTS if means else EXPLORATORY),
        cautions=tuple(cautions),
        tests=tuple(tests.values()),
        rate_field=field,
        scales=surveyed("scales"),
        choices=surveyed("choices"),
        rankings=surveyed("rankings"),
        questions=a.definition.answer.questions,
        labels={name: field.point_labels for name, field in fields.items() if field.point_labels},
        calibration=of_people,
    )
