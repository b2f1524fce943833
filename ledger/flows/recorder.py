"""Add a pass's events to one ledger, and account for the replies that a failed commit lost.

A run has one recorder, and a study one more for each cell.
"""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from typing import Generic, TypeVar

import msgspec

from ledger import events as ev
from ledger.agents.protocol import Outcome
from ledger.core.state import Run
from ledger.errors import SwarmError
from ledger.storage.ledger.open_run import WritableRun
from ledger.storage.ledger.store import Batch
from ledger.text.escaping import count, first_few
from ledger.text.figures import dollars

R = TypeVar("R", bound=Run, covariant=True)


class Recorder(Generic[R]):
    def __init__(self, opened: WritableRun[R], commit: ExitStack, prefix: str = "") -> None:
        """`commit` is closed whenever the jobs have moved. `prefix` tells its units from those of other ledgers."""
        self.opened, self.run, self.prefix = opened, opened.run, prefix
        self.unrecorded: dict[int, tuple[ev.AgentStarted, Future[Outcome]]] = {}
        """The agents that were started, by the number of that event, until a commit holds their finish."""
        self.recorded: list[ev.Event] = []
        """Since the driver last took them."""
        self.failure: SwarmError | None = None
        """Why the ledger could not be locked."""
        self._commit, self._touched = commit, set[str]()
        self._batch: Batch | None = None

    def batch(self) -> Batch:
        """The open one. Only a ledger that a job turns to takes part in a commit."""
        try:
            return self._batch or self._commit.enter_context(self._writing())
        except SwarmError as error:
            self.failure = error
            raise

    @contextmanager
    def _writing(self) -> Iterator[Batch]:
        try:
            with self.opened.writing(sync=False) as batch:
                self._batch = batch
                yield batch
        finally:
            self._batch = None
        for entry in batch.entries:
            self.recorded.append(event := entry.event)
            if unit := getattr(event, "unit", None):
                self._touched.add(unit)
            if isinstance(event, ev.AgentFinished):
                del self.unrecorded[event.start]

    def sync_files(self, *, every: bool) -> None:
        """Every file, or those of the units that have had events since the last time."""
        touched, self._touched = self._touched, set()
        if every or touched:
            self.opened.sync_files(only=None if every else touched)

    def lost_finishes(self) -> list[ev.AgentFinished]:
        """Those that no commit holds, once all agents have ended."""
        ended = ((seq, start, done) for seq, (start, done) in self.unrecorded.items() if not done.exception())
        return [finish_of(start, seq, done.result()) for seq, start, done in ended]


def finish_of(
    start: ev.AgentStarted, seq: int, outcome: Outcome, text: str = "", raw: str | None = None
) -> ev.AgentFinished:
    """The event for an agent's outcome. `text` and `raw` are the digests under which those are kept."""
    return ev.AgentFinished(
        unit=start.unit,
        start=seq,
        agent=start.agent,
        model=outcome.model or start.model,
        exit_code=outcome.exit_code,
        elapsed_ms=outcome.elapsed_ms,
        tokens=outcome.tokens,
        cost_usd=outcome.cost_usd,
        failure=outcome.failure,
        message=outcome.message,
        text=text,
        raw=raw,
        schema=outcome.used_schema,
        usage=outcome.usage,
        stated=outcome.model is not None,
    )


def _record(opened: WritableRun[Run], finishes: Sequence[ev.AgentFinished], why: str) -> bool:
    """Record what the lost agents cost, for the next pass. Without their replies, that may still fit on the disk."""
    try:
        opened.run = opened.log.fold()  # The state is ahead of the ledger.
        with opened.writing(sync=False) as batch:
            for finish in finishes:
                if finish.start in opened.run.unfinished:
                    failure = finish.failure if finish.failure == "interrupted" else "lost"
                    empty = batch.blobs.keep(b"")
                    batch.add(msgspec.structs.replace(finish, failure=failure, message="", text=empty, raw=None))
            batch.add(ev.PassEnded(cause="interrupted", message=why))
    except SwarmError:
        return False
    return True


def account_for(run: str, recorders: Sequence[Recorder[Run]], error: SwarmError) -> SwarmError:
    """After a commit has failed, as on a full disk: keep what the lost replies cost, and give the error to raise."""
    lost = {recorder: finishes for recorder in recorders if (finishes := recorder.lost_finishes())}
    if not lost:
        return SwarmError(f"{error} No reply was lost. The same command goes on with run {run}.")
    recorded = [_record(each.opened, finishes, "the ledger could not be written") for each, finishes in lost.items()]
    units = [recorder.prefix + finish.unit for recorder, finishes in lost.items() for finish in finishes]
    costs = [finish.cost_usd for finishes in lost.values() for finish in finishes if finish.cost_usd is not None]
    cost = f"cost {dollars(math.fsum(costs))}" if costs else "stated no cost"
    kept = "That is on record" if all(recorded) else "That is not on record either, so --max-cost can only estimate it"
    return SwarmError(
        f"{str(error).replace(' Nothing was recorded.', '')} The run was stopped, and the work of "
        f"{count(len(units), 'agent')} was lost ({first_few(units, 10)}), which {cost}. {kept}. "
        f"Earlier answers are safe, and the same command goes on with run {run}."
    )
