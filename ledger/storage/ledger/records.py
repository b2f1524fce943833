"""Put a swarm's briefs and its tally on record, as the bookkeeping verbs and `run` both do."""

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from ledger import layout
from ledger.contracts.secrets import reply_warnings
from ledger.core.swarm.outputs import write_briefs, write_tally
from ledger.core.swarm.state import Swarm
from ledger.projections.swarm.counted import Counted, TallyFiles, counted
from ledger.storage.files.out_paths import require_writable, target
from ledger.storage.files.paths import PathLike
from ledger.storage.files.run_files import kept_aside, kept_since
from ledger.storage.ledger.answers import take_in
from ledger.storage.ledger.open_run import WritableRun
from ledger.storage.ledger.signatures import sign_decision
from ledger.storage.ledger.store import Batch
from ledger.storage.ledger.tries import known_of

_BRIEFS_PER_EVENT = 5000
"""Every reader holds a whole event in memory, several times over."""


def record_briefs(run: Swarm, batch: Batch, units: Iterable[str], wave: int) -> list[str]:
    """Gives their paths, to be rewritten: the project may have moved since they were last written."""
    ids = list(units)
    for start in range(0, len(ids) or 1, _BRIEFS_PER_EVENT):
        batch.add(write_briefs(run, ids[start : start + _BRIEFS_PER_EVENT], wave))
    return [layout.brief_file(run.id, unit) for unit in ids] if run.has_unit_files else []


def add_tally(opened: WritableRun[Swarm], batch: Batch, path: str) -> dict[str, Any]:
    require_writable(opened, [path])
    take_in(opened.root, opened.run, batch)
    event, tally = write_tally(opened.run, path, batch.blobs.keep)
    batch.add(event)
    return tally


def record_tally(opened: WritableRun[Swarm], out: PathLike | None = None, sign: PathLike | None = None) -> Counted:
    run, path = opened.run, target(opened, out, "tally.md")
    known, kept = known_of(opened.root, run, opened.store), kept_aside(opened.root, run.id)
    with opened.writing() as batch:
        tally = add_tally(opened, batch, path)
        sign_decision(opened.root, batch, sign)
        files = TallyFiles(opened.path(layout.in_tree(run.id, "tally.json")), opened.path(path))
        found = counted(run, tally, files, known)
        warnings = found.warnings + reply_warnings(run.id, _answer_files(run))
    return replace(found, warnings=warnings + kept_since(opened.root, run.id, kept))


def _answer_files(run: Swarm) -> Iterator[tuple[str, bytes]]:
    """But for those made from the replies of our own agents, which were looked over as they came."""
    for id, unit in run.units.items():
        if unit.file and not (unit.answer and unit.answer.source.via == "agent"):
            yield id, run.blob(unit.file)
