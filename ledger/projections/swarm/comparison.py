"""Run B against run A: how the answers moved, and whether that is more than chance."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Generic, TypeVar

from msgspec import Struct

from ledger.contracts.units import Card
from ledger.core.swarm.state import Swarm
from ledger.errors import SwarmError
from ledger.methods import counting
from ledger.projections.swarm.differences import (
    UNKNOWN_MODEL,
    Difference,
    confounds,
    differences,
    models,
    same_cards,
    unlike_contracts,
)
from ledger.projections.swarm.uncertainty import NOTE, TINY, left_out, same_voices, tiny_groups
from ledger.stats.changes import (
    Change,
    CountShift,
    NumberShift,
    RateShift,
    count_shift,
    number_shift,
    rate_change,
    rate_shift,
)
from ledger.stats.rates import Answers, estimate, says_yes
from ledger.text import js
from ledger.text.escaping import count
from ledger.text.figures import chance, percent, points

T = TypeVar("T")

EXPLORATORY = "Groups, counts and numbers are exploratory: they carry no claim of significance."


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


def verdict(change: Change | None) -> str:
    if change is None:
        return "No rate to compare"
    return "No clear difference" if not change.clear else "B is higher" if change.change > 0 else "B is lower"


def _sentence(change: Change, rate: RateShift) -> str:
    test = "unpaired" if change.p is None else f"exact McNemar {chance(change.p)}"
    return (
        f'{verdict(change)}: "{change.field}" is {percent(rate.a.rate)} in A ({rate.a.yes} of {rate.a.of}) and '
        f"{percent(rate.b.rate)} in B ({rate.b.yes} of {rate.b.of}), a change of {points(change.change)} points "
        f"(95% interval {points(change.low)} to {points(change.high)}; {test})."
    )


def _changed_minds(
    a: Swarm, first: Answers, second: Answers, field: str, quoted: Sequence[str]
) -> Iterator[ChangedMind]:
    for x, y in zip(first, second, strict=True):
        if says_yes(x, field) != says_yes(y, field):
            quotes = {name: (x.get(name, ""), y.get(name, "")) for name in quoted if name in x or name in y}
            yield ChangedMind(x["id"], a.cards[x["id"]], says_yes(x, field), says_yes(y, field), quotes)


def _groups(a: Swarm, b: Swarm, first: Answers, second: Answers) -> dict[str, dict[str, tuple[list[Any], list[Any]]]]:
    """By each card field that either run groups by, and that every card of both has."""
    found: dict[str, dict[str, tuple[list[Any], list[Any]]]] = {}
    for field in dict.fromkeys(a.definition.tally.group_by + b.definition.tally.group_by):
        if all(field in card for run in (a, b) for card in run.cards.values()):
            values = counting.grouped(a.cards, field) | counting.grouped(b.cards, field)
            found[field] = {value: ([], []) for value in values}
            for side, (run, answers) in enumerate(((a, first), (b, second))):
                for answer in answers:
                    found[field][js.as_text(run.cards[answer["id"]][field])][side].append(answer)
    return found


def _about_the_change(change: Change, missing: int) -> Iterator[str]:
    if not change.clear and (change.low > 0 or change.high < 0):
        yield "Borderline: the interval leaves out zero, but the exact test does not rule out chance. Use more units."
    if missing:
        undone = change.clear and change.lowest <= 0 <= change.highest
        span = (
            f"With {count(missing, 'answer')} missing, the measured change could have come out anywhere from "
            f"{points(change.lowest)} to {points(change.highest)} points, before allowing for chance."
        )
        yield f"{span} That could undo the result." if undone else span


def _compared_answers(a: Swarm, b: Swarm, paired: bool) -> tuple[Answers, Answers, str]:
    if reasons := list(unlike_contracts(a, b)):
        raise SwarmError(
            f"The runs have unlike answer contracts: {'; '.join(reasons)}. "
            'Answers to different questions cannot be compared: give both runs the same "answer" in their definition.'
        )
    in_b = b.answers
    first, second = list(a.answers.values()), list(in_b.values())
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


def comparison(a: Swarm, b: Swarm) -> Comparison:
    """Raises SwarmError where the runs cannot be compared."""
    paired = same_cards(a, b)
    first, second, basis = _compared_answers(a, b, paired)
    ours, theirs, fields = a.definition.tally, b.definition.tally, a.definition.answer.fields
    groups, found = _groups(a, b, first, second), differences(a, b)

    def shift(measure: Callable[..., T], *arguments: object) -> Shift[T]:
        by_group = {f: {v: measure(x, y, *arguments) for v, (x, y) in by.items()} for f, by in groups.items()}
        return Shift(measure(first, second, *arguments), by_group)

    cautions = list(confounds(found, a, b))
    rate, change, minds = None, None, tuple[ChangedMind, ...]()
    sentence = f"{verdict(None)}: neither definition names one under tally.rate, so no difference was tested."
    if field := ours.rate or theirs.rate:
        overall = (estimate(list(run.answers.values()), run.n, field) for run in (a, b))
        rate, change = shift(rate_shift, field), rate_change(first, second, field, paired, *overall)
        sentence = _sentence(change, rate.all)
        quoted = list(ours.quotes | theirs.quotes) or [name for name, f in fields.items() if f.measure == "quotes"]
        minds = tuple(_changed_minds(a, first, second, field, quoted)) if paired else ()
        cautions += _about_the_change(change, a.n + b.n - a.answered - b.answered)
    if a.kind == "panel" and (fewest := min(len(first), len(second))) < TINY:
        cautions.append(f"A tiny comparison: {count(fewest, 'answer')}, fewer than {TINY}. Read it as an anecdote.")
    for name, members in groups.items():
        cautions += tiny_groups(name, {value: min(len(x), len(y)) for value, (x, y) in members.items()})
    for letter, run in (("A", a), ("B", b)):
        cautions += [f"{letter}: {text}" for text in (*same_voices(run), *(left_out(run, field) if field else ()))]
    side_a, side_b = (Side(run.id, run.title, run.n, run.answered, models(run), run.head) for run in (a, b))
    return Comparison(
        a=side_a,
        b=side_b,
        differences=found,
        paired=paired,
        basis=basis,
        sentence=sentence,
        change=change,
        changed_minds=minds,
        rate=rate,
        counts={f: shift(count_shift, f, fields[f].values) for f in dict.fromkeys(ours.counts + theirs.counts)},
        numbers={f: shift(number_shift, f, paired) for f in dict.fromkeys(ours.numbers + theirs.numbers)},
        notes=(NOTE, EXPLORATORY),
        cautions=tuple(cautions),
    )


def nothing_differs(found: Comparison) -> str:
    """What to say when there is no difference to list."""
    if found.a.model == UNKNOWN_MODEL:
        return "Nothing on record: the inputs are the same, and the ledgers do not know which model answered."
    return f"Nothing on record: the inputs are the same, and both were answered by {found.a.model}."
