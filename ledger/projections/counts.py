"""How many of a run's units stand where."""

from collections import Counter

from msgspec import Struct

from ledger.core.state import Run


class Counts(Struct, frozen=True):
    """For a chain the units are its steps, and for a review its issues; valid ones passed, invalid ones did not."""

    units: int
    briefed: int
    valid: int
    invalid: int
    missing: int


def counts_of(run: Run) -> Counts:
    briefed, states = 0, Counter[str]()
    for (was_briefed, state), units in Counter(run.unit_states()).items():
        briefed += units if was_briefed else 0
        states[state] += units
    return Counts(states.total(), briefed, states["valid"], states["invalid"], states["missing"])
