"""`inspect`: where a run stands."""

from typing import Any

from msgspec import Struct

from ledger.core.approval import decision, follows, successor
from ledger.core.batches import open_batches, waiting_in
from ledger.core.state import Activity, Approval, RecordedBatch, Run
from ledger.events import Actor
from ledger.projections.bill import Bill, bill
from ledger.projections.status import Counts, counts_of, record, status_of
from ledger.result import Result
from ledger.storage.files.paths import PathLike
from ledger.storage.ledger.answers import with_answer_files
from ledger.storage.ledger.open_run import open_run, runs_of_same_name
from ledger.storage.ledger.rounds import spent_before


class Budget(Struct, frozen=True):
    n: int
    budget: int
    approval: Approval
    decision: str


class Approved(Struct, frozen=True):
    by: Actor
    at: str
    follows: str | None


class WaitingBatch(Struct, frozen=True):
    name: str
    id: str | None
    """The provider's. None while it is not on record that the batch arrived."""
    agent: str
    model: str
    server: str | None
    requests: int
    """Those that are not collected. With none, its files are still to be deleted."""
    since: str


class Inspected(Result, frozen=True, kw_only=True):
    run: dict[str, Any]
    """As in `run.json`."""
    activity: Activity | None = None
    """Of the agents that swarm starts: `running`, `waiting`, `interrupted` or `ended`. None if it started none."""
    counts: Counts
    budget: Budget
    disclosure: str
    approved: Approved | None
    approved_as: str | None
    """For a refused run, the run that was approved in its place."""
    progress: dict[str, str]
    """Where each of a chain's steps or a review's issues stands."""
    batches: tuple[WaitingBatch, ...] = ()
    """As the log has them: the provider is not asked."""
    bill: Bill | None
    head: str
    warnings: tuple[str, ...]


def _waiting(run: Run, batch: RecordedBatch) -> WaitingBatch:
    plan, requests = batch.plan, sum(1 for _ in waiting_in(run, batch.plan.name))
    return WaitingBatch(plan.name, batch.id, plan.agent, plan.model, batch.server, requests, batch.time)


def inspect(run: PathLike, *, directory: PathLike = ".") -> Inspected:
    """The run's record, counts, approval and bill. Records nothing and writes nothing."""
    with open_run(directory, run, or_file=True) as opened:
        state = with_answer_files(opened)
    later = (
        successor(state, runs_of_same_name(opened.root, state.id))
        if state.approval == "pending" and opened.is_own
        else None
    )
    status = status_of(state)
    return Inspected(
        status=state.true_status,
        activity=state.activity,
        run=record(state),
        counts=counts_of(state),
        budget=Budget(state.n, state.budget, state.approval, decision(state)),
        disclosure=state.disclosure,
        approved=Approved(state.granted.actor, state.granted.time, follows(state)) if state.granted else None,
        approved_as=later.id if later else None,
        progress=status.progress(state),
        batches=tuple(_waiting(state, batch) for batch in open_batches(state)),
        bill=bill(state.spent, spent_before(opened.root, state, opened.store.path)),
        head=state.head,
        warnings=(*status.notices(state), *status.staleness(state)),
    )
