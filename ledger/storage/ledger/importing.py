"""Catch up with a longer copy of a ledger that the project holds."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from ledger import events as ev
from ledger.blobs import Blob, StandIn, is_erased
from ledger.core.state import Run
from ledger.errors import SwarmError
from ledger.projections.log import sentence, when, who
from ledger.seal import GENESIS, Row
from ledger.storage.erasure.erase import clear_reports, keep_drafts, remove_files, run_files
from ledger.storage.ledger.open_run import Log, OpenRun
from ledger.storage.ledger.register import note_run
from ledger.storage.ledger.store import Store
from ledger.text.escaping import clipped


class IncomingLedger(NamedTuple):
    """A ledger from elsewhere, which has been replayed."""

    log: Log
    seq: int
    imported: Row
    """The event that is to follow its last."""
    redactions: tuple[ev.Entry, ...]


class Gained(NamedTuple):
    events: int = 0
    warnings: tuple[str, ...] = ()
    whole: bool = False
    """The project had none of it."""


def _last_shared(ours: Store, theirs: Store) -> tuple[str, int]:
    last = GENESIS, 0
    for own, other in zip(ours.rows(), theirs.rows(), strict=False):
        if own.hash != other.hash:
            break
        last = own.hash.decode(), own.seq
    return last


def _first_news(log: Log, shared: tuple[str, int]) -> ev.Entry | None:
    """An import's own event tells nothing of the run. Two copies that differ only in those have not parted."""
    return next((entry for entry in log.entries(shared) if not isinstance(entry.event, ev.LedgerImported)), None)


def _told(entry: ev.Entry) -> str:
    return f'"{clipped(sentence(entry.event), 120)}" ({who(entry.actor)}, {when(entry.time)})'


def fast_forward(opened: OpenRun[Run], copy: IncomingLedger, actor: ev.Actor) -> Gained:
    """Raises SwarmError where each has events of its own."""
    from ledger.storage.files.lock import exclusive  # A first import starts faster without it.

    root, id, ours = opened.root, opened.run.id, opened.store
    _fill_in(ours, copy.log.store)
    if _first_news(copy.log, _last_shared(ours, copy.log.store)) is None:
        return Gained()
    with exclusive(root, id, f"Agents are at work on run {id}. Stop them or wait, then import."):
        with ours.transaction(writing=True):
            opened.catch_up()
            _, seq = shared = _last_shared(ours, copy.log.store)
            if (theirs := _first_news(copy.log, shared)) is None:
                return Gained()
            if own := _first_news(opened.log, shared):
                raise SwarmError(_parted(id, copy, seq + 1, own, theirs))
            erasures = [f"It brought a redaction: {_told(entry)}." for entry in copy.redactions if entry.seq > seq]
            if erasures:  # Before the commit, so that a kill leaves no report that nothing would remove.
                keep_drafts(root, opened.log, id, lambda name: is_erased(copy.log.blob(name)))
                erasures += (f"Removed {path}, which showed the run before that." for path in clear_reports(root, id))
            remove_files(root, id, run_files(root, opened.run))
            _take_over(ours, copy, seq, erasing=bool(erasures))
        if erasures:
            ours.compact()
    del opened.run  # Two states of a large run would not fit.
    note_run(root, opened.log.fold(), actor, seq)
    return Gained(copy.seq - seq, tuple(erasures))


def _fill_in(ours: Store, theirs: Store) -> None:
    """What a page's proof left out, and this copy has. A blob's name proves its content, whatever log it came with."""

    def gained() -> Iterator[tuple[str, Blob]]:
        for name in ours.withheld():
            if (blob := theirs.blob(name)) and blob.name == name:
                yield name, blob

    if any(gained()):
        with ours.transaction(writing=True):
            ours.replace(gained())


def _parted(run: str, copy: IncomingLedger, seq: int, own: ev.Entry, theirs: ev.Entry) -> str:
    unmet = "".join(
        f" Its redaction {_told(entry)} has erased nothing here: repeat it with swarm redact."
        for entry in copy.redactions
        if entry.seq >= seq
    )
    return (
        f"This project has run {run} already, and {copy.log.store.path} has events that it lacks. The two part at "
        f"event {seq}: ours goes on with {_told(own)}, and theirs with {_told(theirs)}. Logs are never merged: read "
        f"the file where it is with swarm log and swarm replay, or import it into another folder with -d.{unmet}"
    )


def _take_over(ours: Store, copy: IncomingLedger, shared: int, *, erasing: bool) -> None:
    theirs = copy.log
    ours.cut(shared)
    if theirs.store.takes_salt and not ours.takes_salt:
        ours.add_salt()
    blobs = ((name, theirs.stored(name)) for name in theirs.store.digests())
    ours.append(chain(theirs.store.rows(shared), [copy.imported]), blobs)
    if erasing:
        contents = ((name, theirs.blob(name)) for name in theirs.store.digests())
        ours.erase((name, content) for name, content in contents if isinstance(content, StandIn))
