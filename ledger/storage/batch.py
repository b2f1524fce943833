"""The events of one commit, with their blobs."""

import os
from collections.abc import Iterator

from ledger.blobs import Blob, Digest, NewBlobs, ReadBlob
from ledger.core.fold import evolve
from ledger.core.state import Run
from ledger.events import Actor, Entry, Event
from ledger.identity.clock import now
from ledger.seal import GENESIS, Row, seal


def new_blobs(*, salted: bool = True) -> NewBlobs:
    return NewBlobs(_salts().__next__ if salted else lambda: None)


def _salts() -> Iterator[bytes]:
    """Many from one system call, since each call lets the agents' threads go first."""
    while True:
        drawn = os.urandom(1024)
        yield from (drawn[start : start + 16] for start in range(0, len(drawn), 16))


class Batch:
    """Each event is folded into the state at once, so that the next decision sees it."""

    def __init__(self, run: Run | None, actor: Actor, blobs: NewBlobs, read: ReadBlob | None = None) -> None:
        self.run, self.blobs = run, blobs
        self._actor, self._time, self._read = actor, now(), read or blobs.read
        self.rows: list[Row] = []
        self.entries: list[Entry] = []
        self.replaced_files: list[str] = []

    def add(self, event: Event) -> Run:
        """The blobs that it names are in `blobs` by now, unless the ledger has them already."""
        previous, seq = (self.run.head, self.run.seq + 1) if self.run else (GENESIS, 1)
        row, entry = seal(previous, seq, self._time, self._actor, event, self.blobs.keeper(getattr(event, "unit", "")))
        self.run = evolve(self.run, entry, self._read)
        self.rows.append(row)
        self.entries.append(entry)
        self.replaced_files += self.run.kept_files(event)
        return self.run

    def named_blobs(self) -> list[tuple[Digest, Blob]]:
        """A blob that no event names is not stored."""
        names = dict.fromkeys(name for entry in self.entries for name in (*entry.event.blobs(), entry.quotes))
        return [(name, self.blobs[name]) for name in names if name is not None and name in self.blobs]
