"""One ledger that a pass adds to. A run has one, and a study one more for each cell."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Generic, TypeVar

from ledger import events as ev
from ledger.core.state import Run
from ledger.errors import SwarmError
from ledger.storage.batch import Batch
from ledger.storage.open_run import WritableRun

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
