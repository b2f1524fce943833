"""Run B against run A: how the answers moved, and whether that is more than chance."""

from collections.abc import Callable, Iterator, Sequence
from typing import Generic, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from ledger.contracts.measures import BASES
from ledger.contracts.survey_fields import ScaleField
from ledger.contracts.units import Card
from ledger.core.swarm.state import Swarm
from ledger.errors import SwarmError
from ledger.methods.grouping import others
from ledger.projections.swarm.breakdowns import shared_groups
from ledger.projections.swarm.differences import (
    UNKNOWN_MODEL,
    Difference,
    confounds,
    differences,
    models,
    same_cards,
    unlike_contracts,
)
from ledger.projections.swarm.tested import measures_to_test, rate_test, sentence
from ledger.projections.swarm.uncertainty import NOTE, TINY, basis_of, left_out, same_voices, tiny_groups
from ledger.stats.changes import (
    Change,
    CountShift,
    NumberShift,
    RateShift,
    SurveyShift,
    count_shift,
    number_shift,
    rate_shift,
    survey_shift,
)
from ledger.stats.rates import Answers, says_yes
from ledger.stats.shifts import Tested, answering, corrected, mean_test
from ledger.text.escaping import count
from ledger.text.figures import come_out, points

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
    a: Swarm, first: Answers, second: Answers, field: str, quoted: Sequence[str]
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


def _about_the_means(tests: Sequence[Tested], first: Answers, second: Answers, missing: int) -> Iterator[str]:
    for test in tests:
        if (test.count_a, test.count_b) != (len(first), len(second)):
            yield (
                f'"{test.field}" is compared on {test.count_a} of {count(len(first), "answer")} in A and '
                f"{test.count_b} of {len(second)} in B: skipped questions are left out."
            )
    if tests and missing:
        yield f"With {count(missing, 'answer')} missing, each mean may be off: those units may differ."


def _compared_answers(a: Swarm, b: Swarm, paired: bool) -> tuple[Answers, Answers, str]:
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
