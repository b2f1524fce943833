"""The measures that a comparison tests, and its conclusion in words."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ledger.contracts.measures import NUMERIC
from ledger.core.swarm.state import Swarm
from ledger.errors import SwarmError
from ledger.projections.swarm.uncertainty import absent_weight
from ledger.stats import intervals
from ledger.stats.changes import Change, rate_change, yes_of
from ledger.stats.rates import Answers, estimate, rate_of
from ledger.stats.shifts import Tested, answering
from ledger.text.escaping import clipped
from ledger.text.figures import amount, chance, percent, points, signed
from ledger.text.spelling import suggest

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


def _change(a: Swarm, b: Swarm, first: Answers, second: Answers, field: str, paired: bool, no: bool) -> Change | None:
    absent = [absent_weight(run.weights, run.units, run.answers) for run in (a, b)]
    overall = (
        estimate(list(run.drawn.values()), run.n, field, skips_count=no, absent=weight)
        for run, weight in zip((a, b), absent, strict=True)
    )
    return rate_change(first, second, field, paired, *overall) if first and second else None


def _chance(change: Change, first: Answers, second: Answers) -> float:
    return (
        intervals.two_rates(*yes_of(first, change.field), *yes_of(second, change.field))
        if change.p is None
        else change.p
    )


def rate_test(
    a: Swarm, b: Swarm, first: Answers, second: Answers, field: str, paired: bool, skips_count: bool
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
