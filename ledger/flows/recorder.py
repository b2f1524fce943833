"""One ledger that a pass adds to. A run has one, and a study one more for each cell."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Generic, TypeVar

import msgspec

from ledger import events as ev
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
        self.unrecorded: dict[int, ev.AgentFinished] = {}
        """By their start: agents that have ended, from then until a commit holds their finish."""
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


# When a commit fails, as on a full disk: keep what the replies cost, and say what was lost.


def _record(opened: WritableRun[Run], finishes: Sequence[ev.AgentFinished], why: str) -> bool:
    """Without their replies, which is little enough that it may fit. Or the next pass would not know their cost."""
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
    """For the finishes that no commit holds. Gives the error to raise."""
    lost = {recorder: list(recorder.unrecorded.values()) for recorder in recorders if recorder.unrecorded}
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
