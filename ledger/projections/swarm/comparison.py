"""Run B against run A: how the answers moved, and whether that is more than chance."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Generic, TypeVar

from msgspec import Struct

from ledger.contracts.units import Card
from ledger.core.state import Swarm, Unit
from ledger.errors import SwarmError
from ledger.methods import counting
from ledger.methods.briefs import Blobs
from ledger.projections.swarm.differences import (
    UNKNOWN_MODEL,
    Difference,
    confounds,
    differences,
    models,
    same_cards,
    unlike_contracts,
)
from ledger.projections.swarm.uncertainty import NOTE, TINY, Rate, estimate, left_out, rate_of, same_voices, tiny_groups
from ledger.stats import intervals
from ledger.text import js
from ledger.text.escaping import count
from ledger.text.figures import chance, percent, points

T = TypeVar("T")
Units = Sequence[Unit]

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


class RateShift(Struct, frozen=True):
    a: Rate
    b: Rate
    change: float | None


class CountShift(Struct, frozen=True):
    a: dict[str, int]
    b: dict[str, int]


class NumberShift(Struct, frozen=True, rename="camel"):
    a: dict[str, Any]
    b: dict[str, Any]
    mean_change: float | None


class Pairs(Struct, frozen=True):
    both: int
    lost: int
    """Yes in A, no in B."""
    gained: int
    neither: int


class Change(Struct, frozen=True):
    """B's rate minus A's."""

    field: str
    change: float
    low: float
    high: float
    method: str
    pairs: Pairs | None
    p: float | None
    """Of the exact McNemar test."""
    clear: bool
    lowest: float
    highest: float
    """The change over all units, with the missing ones answering the worst and the best way for B."""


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


def _answered(run: Swarm) -> list[Unit]:
    return [unit for unit in run.units.values() if unit.answer is not None]


def _answers(units: Units) -> list[dict[str, Any]]:
    return [unit.answer or {} for unit in units]


def _says(unit: Unit, field: str) -> bool:
    return (unit.answer or {}).get(field) is True


def _rate_shift(a: Units, b: Units, field: str) -> RateShift:
    x, y = rate_of(a, field), rate_of(b, field)
    return RateShift(x, y, js.rounded(y.yes / y.of - x.yes / x.of, 4) if a and b else None)


def _count_shift(a: Units, b: Units, field: str, values: Sequence[str]) -> CountShift:
    return CountShift(counting.counts(_answers(a), field, values), counting.counts(_answers(b), field, values))


def _number_shift(a: Units, b: Units, field: str, paired: bool) -> NumberShift:
    first, second = _answers(a), _answers(b)
    if paired:  # A unit that gave the number only once would move one mean and not the other.
        kept = [(x, y) for x, y in zip(first, second, strict=True) if field in x and field in y]
        first, second = [x for x, _ in kept], [y for _, y in kept]
    x, y = counting.numbers(first, field), counting.numbers(second, field)
    return NumberShift(x, y, js.rounded(y["mean"] - x["mean"], 4) if x["count"] and y["count"] else None)


def _change(a: Swarm, b: Swarm, first: Units, second: Units, field: str, paired: bool) -> Change:
    x, y = rate_of(first, field), rate_of(second, field)
    pairs = p = None
    if paired:
        both = sum(_says(u, field) and _says(v, field) for u, v in zip(first, second, strict=True))
        pairs = Pairs(both, x.yes - both, y.yes - both, x.of - x.yes - y.yes + both)
        low, high = intervals.paired_difference(both, pairs.lost, pairs.gained, pairs.neither)
        p = intervals.mcnemar(pairs.lost, pairs.gained)
    else:
        low, high = intervals.unpaired_difference(x.yes, x.of, y.yes, y.of)
    all_a, all_b = (estimate(list(run.units.values()), field) for run in (a, b))
    return Change(
        field=field,
        change=js.rounded(y.yes / y.of - x.yes / x.of, 4),
        low=js.rounded(low, 4),
        high=js.rounded(high, 4),
        method="newcombe-paired" if paired else "newcombe-unpaired",
        pairs=pairs,
        p=p,
        # With few changes of mind the interval can leave out zero while the exact test does not. Both must agree.
        clear=(low > 0 or high < 0) and (p is None or p < 0.05),
        lowest=js.rounded(all_b.yes / b.n - (all_a.yes + all_a.missing) / a.n, 4),
        highest=js.rounded((all_b.yes + all_b.missing) / b.n - all_a.yes / a.n, 4),
    )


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


def _changed_minds(first: Units, second: Units, field: str, quoted: Sequence[str]) -> Iterator[ChangedMind]:
    for u, v in zip(first, second, strict=True):
        if _says(u, field) != _says(v, field):
            x, y = _answers((u, v))
            quotes = {name: (x.get(name, ""), y.get(name, "")) for name in quoted if name in x or name in y}
            yield ChangedMind(u.id, u.card, _says(u, field), _says(v, field), quotes)


def _groups(a: Swarm, b: Swarm, first: Units, second: Units) -> dict[str, dict[str, tuple[list[Unit], list[Unit]]]]:
    """By each card field that either run groups by, and that every card of both has."""
    found: dict[str, dict[str, tuple[list[Unit], list[Unit]]]] = {}
    for field in dict.fromkeys(a.definition.tally.group_by + b.definition.tally.group_by):
        if all(field in unit.card for run in (a, b) for unit in run.units.values()):
            found[field] = {value: ([], []) for value in counting.grouped(a, field) | counting.grouped(b, field)}
            for side, units in enumerate((first, second)):
                for unit in units:
                    found[field][js.as_text(unit.card[field])][side].append(unit)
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


def _compared_units(a: Swarm, b: Swarm, paired: bool) -> tuple[list[Unit], list[Unit], str]:
    if reasons := list(unlike_contracts(a, b)):
        raise SwarmError(
            f"The runs have unlike answer contracts: {'; '.join(reasons)}. "
            'Answers to different questions cannot be compared: give both runs the same "answer" in their definition.'
        )
    first, second = _answered(a), _answered(b)
    for run, units in ((a, first), (b, second)):
        if not units:
            raise SwarmError(
                f"Run {run.id} has no counted answer to compare. Once its units have answered: swarm tally {run.id}"
            )
    if not paired:
        sizes = f"{count(len(first), 'answer')} in A and {len(second)} in B"
        return first, second, f"Unpaired: the runs have different cards, so {sizes} are compared as separate samples."
    first = [unit for unit in first if b.units[unit.id].answer is not None]
    if not first:
        raise SwarmError(
            f"Runs {a.id} and {b.id} have the same cards, but no unit has a counted answer in both. "
            "Collect the missing answers, and tally both runs again."
        )
    basis = f"Paired: the runs have the same cards, and {len(first)} of {count(a.n, 'unit')} answered in both."
    return first, [b.units[unit.id] for unit in first], basis


def comparison(a: Swarm, b: Swarm, blob_a: Blobs, blob_b: Blobs) -> Comparison:
    """Raises SwarmError where the runs cannot be compared."""
    paired = same_cards(a, b)
    first, second, basis = _compared_units(a, b, paired)
    ours, theirs, fields = a.definition.tally, b.definition.tally, a.definition.answer.fields
    groups, found = _groups(a, b, first, second), differences(a, b, blob_a, blob_b)

    def shift(measure: Callable[..., T], *arguments: object) -> Shift[T]:
        by_group = {f: {v: measure(x, y, *arguments) for v, (x, y) in by.items()} for f, by in groups.items()}
        return Shift(measure(first, second, *arguments), by_group)

    cautions = list(confounds(found, a, b))
    rate, change, minds = None, None, tuple[ChangedMind, ...]()
    sentence = f"{verdict(None)}: neither definition names one under tally.rate, so no difference was tested."
    if field := ours.rate or theirs.rate:
        rate, change = shift(_rate_shift, field), _change(a, b, first, second, field, paired)
        sentence = _sentence(change, rate.all)
        quoted = list(ours.quotes | theirs.quotes) or [name for name, f in fields.items() if f.type == "string"]
        minds = tuple(_changed_minds(first, second, field, quoted)) if paired else ()
        cautions += _about_the_change(change, a.n + b.n - len(_answered(a)) - len(_answered(b)))
    if a.kind == "panel" and (fewest := min(len(first), len(second))) < TINY:
        cautions.append(f"A tiny comparison: {count(fewest, 'answer')}, fewer than {TINY}. Read it as an anecdote.")
    for name, members in groups.items():
        cautions += tiny_groups(name, {value: min(len(x), len(y)) for value, (x, y) in members.items()})
    for letter, run in (("A", a), ("B", b)):
        cautions += [f"{letter}: {text}" for text in (*same_voices(run), *(left_out(run, field) if field else ()))]
    side_a, side_b = (Side(run.id, run.title, run.n, len(_answered(run)), models(run), run.head) for run in (a, b))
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
        counts={f: shift(_count_shift, f, fields[f].values) for f in dict.fromkeys(ours.counts + theirs.counts)},
        numbers={f: shift(_number_shift, f, paired) for f in dict.fromkeys(ours.numbers + theirs.numbers)},
        notes=(NOTE, EXPLORATORY),
        cautions=tuple(cautions),
    )


def nothing_differs(found: Comparison) -> str:
    """What to say when there is no difference to list."""
    if found.a.model == UNKNOWN_MODEL:
        return "Nothing on record: the inputs are the same, and the ledgers do not know which model answered."
    return f"Nothing on record: the inputs are the same, and both were answered by {found.a.model}."
