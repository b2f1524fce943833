"""`replay`: prove a run from its ledger."""

import os
from contextlib import closing

from msgspec import Struct, field

from ledger.core.caveats import unchecked
from ledger.core.provenance import provenance
from ledger.errors import Mismatch
from ledger.projections.status import status_of
from ledger.result import Result
from ledger.seal import require_head
from ledger.storage.files.paths import PathLike, project_root
from ledger.storage.ledger import catalog
from ledger.storage.ledger.store import Store
from ledger.storage.proof.replay import replay_with_files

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
    require_head(head, "tally")
    path, own = catalog.locate(root, os.fspath(run))
    with closing(Store(path)) as store:
        try:
            verified, notes, altered = replay_with_files(root, store, own, head and head.lower())
        except Mismatch as mismatch:
            return Replayed(status="mismatch", run=own, mismatch=Discrepancy(mismatch.seq, None, mismatch.problem))
    state, checked = verified.run, verified.checked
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
