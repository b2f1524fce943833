"""`replay`: prove a run from its ledger."""

import os
import re
from contextlib import closing

from msgspec import Struct, field

from ledger.core.caveats import unchecked
from ledger.core.provenance import provenance
from ledger.core.replay import Verified
from ledger.errors import Mismatch, SwarmError
from ledger.projections.status import status_of
from ledger.result import Result
from ledger.storage.files.paths import PathLike, project_root
from ledger.storage.ledger import catalog
from ledger.storage.ledger.store import Store
from ledger.storage.proof.replay import check_origin, first_altered, replay_ledger

CHECKED = (
    "events",
    "blobs",
    "cards",
    "briefs",
    "answers",
    "refusals",
    "tallies",
    "calibrations",
    "plans",
    "agents",
    "verdicts",
    "signatures",
    "erased",
    "withheld",
    "files",
)


class Discrepancy(Struct, frozen=True):
    """The first thing that disagrees: an event, a file, or else the ledger as a whole."""

    seq: int | None
    file: str | None
    problem: str


class Replayed(Result, frozen=True, kw_only=True):
    run: str | None
    disclosure: str | None = None
    provenance: str | None = None
    head: str | None = None
    checked: dict[str, int] = field(default_factory=dict)
    """How many of each thing."""
    notes: tuple[str, ...] = ()
    mismatch: Discrepancy | None = None


def replay(run: PathLike, *, head: str | None = None, directory: PathLike = ".") -> Replayed:
    """Verify a run or a ledger file: the status is `verified` or `mismatch`. Records nothing and starts no agent."""
    root = project_root(directory)
    if head is not None and not re.fullmatch("[0-9a-fA-F]{16,64}", head):
        raise SwarmError("--head takes the hash that tally printed, or at least its first 16 characters.")
    path, own = catalog.locate(root, os.fspath(run))
    with closing(Store(path)) as store, store.transaction(writing=False):
        try:
            verified = replay_ledger(store, own, head and head.lower())
            state, checked = verified.run, verified.checked
            notes = _head_notes(verified, head.lower()) if head else []
            notes += check_origin(root, path, state)
        except Mismatch as mismatch:
            return Replayed(status="mismatch", run=own, mismatch=Discrepancy(mismatch.seq, None, mismatch.problem))
        store.require_sound()
        altered = first_altered(root, state, checked, notes) if own else None
    finding, status = Discrepancy(None, *altered) if altered else None, status_of(state)
    return Replayed(
        status="mismatch" if finding else "verified",
        run=state.id,
        disclosure=state.disclosure,
        provenance=provenance(state),
        head=state.head,
        checked={name: checked[name] for name in CHECKED},
        notes=(*notes, *unchecked(state), *status.proof_notes(state), *status.notices(state)),
        mismatch=finding,
    )


def _head_notes(verified: Verified, head: str) -> list[str]:
    if (seq := verified.head_seq) is None:
        raise Mismatch(None, f"no event has the hash {head}: the log was cut or rewritten, or it is another run's")
    later = verified.run.seq - seq
    return [f"The given head is event {seq}" + (f"; it does not vouch for the {later} after it." if later else ".")]
