"""Read the project's register, and add to it. Nothing that goes wrong here stops a run."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache, partial
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ledger import layout
from ledger.core.register import Decided, RunNoted, note_of
from ledger.core.state import Run
from ledger.errors import SwarmError
from ledger.events import Actor
from ledger.identity.actor import now
from ledger.seal import GENESIS, EventRow, encode, row_hash
from ledger.storage.files.writing import Folder, publish
from ledger.storage.ledger import store

_PATIENCE = 2
"""Seconds to wait for its lock. A note that is left out is made up for later."""
_SHORT_PATIENCE = 0.02
_failed: set[Path] = set()
"""The registers that this process could not use the last time. One that is locked is waited for once, not each time."""
_SHAPE = (b"RunNoted", b"1")


class Register(Struct):
    notes: list[RunNoted] = []
    hashes: list[str] = []
    """Of each note."""
    problem: str | None = None
    """Why it could not be read to its end."""
    by: list[str] = []
    """Who made each note."""
    theirs: int = 0
    """How many of the notes, at the start, are from the team's other registers."""

    def elsewhere(self) -> set[str]:
        """The runs that only other registers know."""
        return {note.run for note in self.notes[: self.theirs]} - {note.run for note in self.notes[self.theirs :]}

    def latest(self) -> dict[str, RunNoted]:
        """Each run's latest note, with the decisions of all its notes and the question of its first."""
        found: dict[str, RunNoted] = {}
        decided: dict[str, dict[int, Decided]] = {}
        for note in self.notes:
            earlier = found.get(note.run, note)
            # Two commands may note in another order than they committed. An import's own event is no news.
            if note.seq - note.imported >= earlier.seq - earlier.imported:
                first = earlier.question, earlier.sketch or note.sketch
                same = first == (note.question, note.sketch)
                found[note.run] = note if same else replace(note, question=first[0], sketch=first[1])
            if note.decided:
                decided.setdefault(note.run, {}).update((made.seq, made) for made in note.decided)
        return found | {run: replace(found[run], decided=tuple(made.values())) for run, made in decided.items()}

    def of(self, run: str) -> list[RunNoted]:
        return [note for note in self.notes if note.run == run]


def lost_notes(notes: Iterable[RunNoted], ledger: store.Store) -> list[RunNoted]:
    """The notes of a run whose event is missing from its ledger, or is different there."""
    return [note for note in notes if not note.imported and ledger.hash_at(note.seq) != note.head]


def first_lost(notes: Iterable[RunNoted], ledger: store.Store) -> int | None:
    return min((note.seq for note in lost_notes(notes, ledger)), default=None)


@contextmanager
def _opened(path: Path) -> Iterator[store.Store]:
    try:
        with closing(store.Store(path, _SHORT_PATIENCE if path in _failed else _PATIENCE)) as opened:
            yield opened
    except SwarmError:
        _failed.add(path)
        raise
    _failed.discard(path)


@cache
def _name_in(actor: bytes) -> str:
    return msgspec.convert(json.loads(actor), Actor).name


def read_register(root: Path) -> Register:
    """The project's register, as far as it can be read. Empty for a project that has none."""
    found, path, previous = Register(), root / layout.REGISTER, GENESIS
    if not os.path.lexists(path):
        return found
    try:
        with _opened(path) as opened:
            for seq, row in enumerate(opened.rows(), 1):
                previous = row_hash(previous, row)
                if (row.seq, row.hash) != (seq, previous.encode()):
                    raise SwarmError(f"The register {path} was changed at its event {seq}.")
                if (row.type, row.version) != _SHAPE:
                    raise SwarmError(f"The register {path} was written by a later release. Upgrade swarm-ledger.")
                found.notes.append(msgspec.json.decode(row.payload, type=RunNoted))
                found.hashes.append(previous)
                found.by.append(_name_in(row.actor))
    except SwarmError as error:
        found.problem = str(error)
    except (ValueError, TypeError, msgspec.MsgspecError):
        found.problem = f"The register {path} cannot be read at its event {len(found.notes) + 1}."
    return found


def _sealed(notes: Iterable[RunNoted], actor: Actor, last: int, previous: str) -> Iterator[EventRow]:
    for seq, note in enumerate(notes, last + 1):
        row = EventRow(seq, now().encode(), *_SHAPE, encode(actor), encode(note), b"")
        previous = row_hash(previous, row)
        yield row._replace(hash=previous.encode())


def add_notes(root: Path, notes: list[RunNoted], actor: Actor) -> bool:
    """Append the notes. False if the register could not be written."""
    path = root / layout.REGISTER
    with suppress(SwarmError, OSError):
        Folder(root, "").ensure(layout.NOTES)
        if not os.path.lexists(path):
            store.clear_orphan_journal(path)
            if publish(root, layout.REGISTER, partial(store.create, rows=_sealed(notes, actor, 0, GENESIS), blobs=())):
                return True
        if not path.is_symlink():
            with _opened(path) as opened, opened.transaction(writing=True):
                opened.append(list(_sealed(notes, actor, *opened.last())), ())
            return True
    return False


def note_run(root: Path, run: Run, actor: Actor, after: int = 0) -> None:
    with suppress(SwarmError):
        add_notes(root, [note_of(run, after)], actor)
