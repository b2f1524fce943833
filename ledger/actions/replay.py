"""`replay`: prove a run from its ledger."""

import os
import re
from collections import Counter
from contextlib import closing
from pathlib import Path

from msgspec import Struct, field

from ledger import events as ev
from ledger import layout
from ledger.core.fold import kept_files
from ledger.core.state import AnyRun, Swarm
from ledger.core.verify import verify
from ledger.errors import Mismatch, SwarmError
from ledger.projections.swarm.notices import changes_since_tally, notices
from ledger.result import Result
from ledger.storage import catalog
from ledger.storage import sync_files as mirror
from ledger.storage.paths import PathLike, project_root
from ledger.storage.reading import read_regular
from ledger.storage.store import Store
from ledger.text.encoding import digest
from ledger.text.escaping import count

CHECKED = (
    "events",
    "blobs",
    "cards",
    "briefs",
    "answers",
    "refusals",
    "tallies",
    "plans",
    "agents",
    "verdicts",
    "files",
)


class Finding(Struct, frozen=True):
    """The first thing that disagrees: an event, a file, or else the ledger as a whole."""

    seq: int | None
    file: str | None
    problem: str


class Replayed(Result, frozen=True, kw_only=True):
    run: str | None
    disclosure: str | None = None
    head: str | None = None
    checked: dict[str, int] = field(default_factory=dict)
    """How many of each thing."""
    notes: tuple[str, ...] = ()
    mismatch: Finding | None = None


def replay(run: PathLike, *, head: str | None = None, directory: PathLike = ".") -> Replayed:
    """Verify a run or a ledger file: the status is `verified` or `mismatch`. Records nothing and starts no agent."""
    root = project_root(directory)
    if head is not None and not re.fullmatch("[0-9a-fA-F]{16,64}", head):
        raise SwarmError("--head takes the hash that tally printed, or at least its first 16 characters.")
    path, own = catalog.locate(root, os.fspath(run))
    with closing(Store(path)) as store, store.transaction(writing=False):
        try:
            state, checked = verify(store.rows(), store.blob, store.digests())
            if own not in (None, state.id):
                raise Mismatch(1, f"it creates run {state.id}, not the run that the file is named after")
            notes = _head_notes(state, head.lower()) if head else []
        except Mismatch as mismatch:
            return Replayed(status="mismatch", run=own, mismatch=Finding(mismatch.seq, None, mismatch.problem))
        store.require_sound()
        finding = _compare_files(root, state, checked, notes) if own and isinstance(state, Swarm) else None
    if isinstance(state, Swarm) and state.tallied is None:
        notes.append("No tally is on record yet.")
    elif isinstance(state, Swarm) and (later := changes_since_tally(state)):
        notes.append(f"{count(later, 'answer')} came or went after the last tally; run swarm tally to count again.")
    if isinstance(state.opening, ev.RunImported):
        notes.append("The cards were imported as they were: without the profile they cannot be dealt again.")
    return Replayed(
        status="mismatch" if finding else "verified",
        run=state.id,
        disclosure=state.disclosure,
        head=state.head,
        checked={name: checked[name] for name in CHECKED},
        notes=(*notes, *notices(state)),
        mismatch=finding,
    )


def _head_notes(run: AnyRun, head: str) -> list[str]:
    entry = next((entry for entry in run.entries if entry.hash.startswith(head)), None)
    if entry is None:
        raise Mismatch(None, f"no event has the hash {head}: the log was cut or rewritten, or it is another run's")
    later = len(run.entries) - entry.seq
    return [
        f"The given head is event {entry.seq}" + (f"; it does not vouch for the {later} after it." if later else ".")
    ]


def _compare_files(root: Path, run: Swarm, checked: Counter[str], notes: list[str]) -> Finding | None:
    """The tally's files, where they are at hand. One that a killed command was about to replace may be behind."""
    tallies = (entry.event for entry in run.entries if isinstance(entry.event, ev.Tallied))
    behind = mirror.due(root, run.id)
    usual = [layout.in_tree(run.id, name) for name in ("tally.md", "tally.json")]
    for path in dict.fromkeys([*(path for tallied in tallies for path in kept_files(run.id, tallied)), *usual]):
        if path not in run.files:
            if os.path.lexists(root / path):
                problem = "no tally on record gave it: it was put there, or the log was cut"
                return Finding(None, path, f"{problem}; move it away and replay again")
            continue
        try:  # One look only: a command that has committed may be writing the file this instant.
            found = digest(read_regular(root / path, 1 << 30))
        except (FileNotFoundError, NotADirectoryError):
            notes.append(f"{path} is absent, so it was not compared; swarm rebuild writes it again.")
            continue
        except OSError:
            found = None
        if found == run.files[path]:
            checked["files"] += 1
        elif path in behind and found in _ever_kept(run, path):
            notes.append(f"{path} is an earlier tally: its command did not finish. The next one that writes mends it.")
        else:
            return Finding(None, path, f"it is not the file on record; restore it with: swarm rebuild {run.id}")
    return None


def _ever_kept(run: Swarm, path: str) -> set[ev.Digest]:
    imported = run.opening.files if isinstance(run.opening, ev.RunImported) else {}
    came = {layout.in_tree(run.id, name): content for name, content in imported.items()}
    versions = (came, *(kept_files(run.id, entry.event) for entry in run.entries))
    return {files[path] for files in versions if path in files}
