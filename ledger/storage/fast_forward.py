"""Catch up with a longer copy of a ledger that the project holds."""

from collections.abc import Iterator
from itertools import chain, takewhile
from typing import NamedTuple

from ledger import events as ev
from ledger.blobs import StandIn
from ledger.core.state import Run
from ledger.errors import SwarmError
from ledger.projections.log import sentence, when, who
from ledger.seal import GENESIS
from ledger.storage.batch import Batch, new_blobs
from ledger.storage.clearing import clear_reports, remove_files, run_files
from ledger.storage.lock import exclusive
from ledger.storage.open_run import Log, OpenRun
from ledger.storage.store import Store
from ledger.text.escaping import clipped


class Gained(NamedTuple):
    events: int = 0
    redactions: tuple[str, ...] = ()
    """Among them, each in a sentence."""
    removed: tuple[str, ...] = ()
    """The reports that showed what those erased."""


def _news(log: Log, common: tuple[str, int]) -> Iterator[ev.Entry]:
    """An import's own event tells nothing of the run. Two copies that differ only in those have not parted."""
    return (entry for entry in log.entries(common) if not isinstance(entry.event, ev.LedgerImported))


def _told(entry: ev.Entry) -> str:
    return f'"{clipped(sentence(entry.event), 120)}" ({who(entry.actor)}, {when(entry.time)})'


def fast_forward(opened: OpenRun[Run], theirs: Store, state: Run, actor: ev.Actor) -> Gained:
    """`state` is that of `theirs`, which has been replayed. Raises SwarmError where each has events of its own."""
    ours, id, their_log = opened.store, state.id, Log(theirs)
    busy = f"Agents are at work on run {id}. Stop them or wait, then import."
    with exclusive(opened.root, id, busy):
        with ours.transaction(writing=True):
            opened.catch_up()
            common = GENESIS, 0
            for row, _ in takewhile(lambda pair: pair[0] == pair[1], zip(ours.rows(), theirs.rows(), strict=False)):
                common = row.hash.decode(), row.seq
            if (first := next(_news(their_log, common), None)) is None:
                return Gained()
            if own := next(_news(opened.log, common), None):
                raise SwarmError(
                    f"This project has run {id} already, and {theirs.path} has events that it lacks. The two part at "
                    f"event {common[1] + 1}: ours goes on with {_told(own)}, and theirs with {_told(first)}. Logs are "
                    "never merged: read the file where it is with swarm log and swarm replay, or import it into "
                    "another folder with -d."
                )
            remove_files(opened.root, id, run_files(opened.root, opened.run))
            later = (decision.entry for decision in state.decisions if decision.entry.seq > common[1])
            redactions = tuple(_told(entry) for entry in later if isinstance(entry.event, ev.Redacted))
            gained = state.seq - common[1]
            _copy(ours, their_log, common[1], state, actor, erasing=bool(redactions))
        if not redactions:
            return Gained(gained)
        ours.compact()
        return Gained(gained, redactions, clear_reports(opened.root, id))


def _copy(ours: Store, theirs: Log, common: int, state: Run, actor: ev.Actor, *, erasing: bool) -> None:
    batch = Batch(state, actor, new_blobs())
    batch.add(ev.LedgerImported(head=state.head))
    ours.cut(common)
    if not ours.takes_salt and theirs.store.takes_salt:
        ours.add_salt()
    blobs = ((name, theirs.stored(name)) for name in theirs.store.digests())
    ours.append(chain(theirs.store.rows(common), batch.rows), blobs)
    if erasing:
        contents = ((name, theirs.blob(name)) for name in theirs.store.digests())
        ours.erase((name, content) for name, content in contents if isinstance(content, StandIn))
