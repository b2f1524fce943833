"""`inspect`: where a run stands."""

from collections import Counter
from typing import Any

from msgspec import Struct

from ledger.core.approval import decision, follows
from ledger.core.state import AnyRun, Approval, Chain, Swarm
from ledger.events import Actor
from ledger.projections.bill import Bill, bill
from ledger.projections.record import record
from ledger.projections.swarm.notices import notices, stale_tally
from ledger.result import Result
from ledger.storage.answer_files import lay_over
from ledger.storage.open_run import Book, is_own, open_book
from ledger.storage.paths import PathLike


class Counts(Struct, frozen=True):
    """For a chain the units are its steps, and for a review its issues; valid ones passed, invalid ones did not."""

    units: int
    briefed: int
    valid: int
    invalid: int
    missing: int


class Budget(Struct, frozen=True):
    n: int
    budget: int
    approval: Approval
    decision: str


class Approved(Struct, frozen=True):
    by: Actor
    at: str
    follows: str | None


class Inspected(Result, frozen=True, kw_only=True):
    run: dict[str, Any]
    """As in `run.json`."""
    counts: Counts
    budget: Budget
    disclosure: str
    approved: Approved | None
    approved_as: str | None
    """For a refused run, the run that was approved in its place."""
    progress: dict[str, str]
    """Where each of a chain's steps or a review's issues stands."""
    bill: Bill | None
    head: str
    warnings: tuple[str, ...]


def standing(book: Book[AnyRun]) -> tuple[Counts, dict[str, str]]:
    run = book.run
    briefed = len({attempt.start.unit for attempt in run.attempts.values()})
    if isinstance(run, Swarm):
        lay_over(book.of_kind(Swarm, "inspect"))
        progress, briefed = {}, sum(unit.briefed for unit in run.units.values())
        states = Counter[str](unit.state for unit in run.units.values())
    else:
        from ledger.projections.chain.files import step_states  # Only chains and reviews pay for this import.

        progress = step_states(run) if isinstance(run, Chain) else {id: case.outcome for id, case in run.cases.items()}
        known = dict.fromkeys(("answered", "answered, gate passed", "approved", "overridden"), "valid")
        known |= dict.fromkeys(("not run", "open"), "missing")
        states = Counter(known.get(state, "invalid") for state in progress.values())
    return Counts(states.total(), briefed, states["valid"], states["invalid"], states["missing"]), progress


def _approved_as(book: Book[AnyRun]) -> str | None:
    from ledger.actions.approve import successor  # It brings all of `init` along, which few inspections need.

    return run.id if (run := successor(book)) else None


def inspect(run: PathLike, *, directory: PathLike = ".") -> Inspected:
    """The run's record, counts, approval and bill. Records nothing and writes nothing."""
    with open_book(directory, run, or_file=True) as book:
        counts, progress = standing(book)
    state = book.run
    later = _approved_as(book) if state.approval == "pending" and is_own(book) else None
    return Inspected(
        status=state.status,
        run=record(state),
        counts=counts,
        budget=Budget(state.n, state.budget, state.approval, decision(state)),
        disclosure=state.disclosure,
        approved=Approved(state.granted.actor, state.granted.time, follows(state)) if state.granted else None,
        approved_as=later,
        progress=progress,
        bill=bill(state.attempts.values()),
        head=state.head,
        warnings=(*notices(state), *stale_tally(state)),
    )
