"""Put a swarm's briefs and its tally on record, and check that the files which go with them can be written."""

import os
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from ledger import layout
from ledger.contracts.definitions.units import lineage, portability_problem
from ledger.contracts.secrets import reply_warnings
from ledger.core.swarm.outputs import write_briefs, write_tally
from ledger.core.swarm.state import Swarm
from ledger.errors import SwarmError
from ledger.storage.files.paths import PathLike, out_path
from ledger.storage.files.run_files import is_changed, kept_aside, kept_since
from ledger.storage.ledger.answers import take_in
from ledger.storage.ledger.open_run import OpenRun, WritableRun
from ledger.storage.ledger.project_knowledge import project_knowledge
from ledger.storage.ledger.signatures import sign_decision
from ledger.storage.ledger.store import Batch

if TYPE_CHECKING:
    from ledger.projections.swarm.counted import Counted

_BRIEFS_PER_EVENT = 5000
"""Every reader holds a whole event in memory, several times over."""


def record_briefs(run: Swarm, batch: Batch, units: Iterable[str], wave: int) -> list[str]:
    """Add the units' briefs. Gives the paths to write again, since a brief names a project that may have moved."""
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


def record_tally(opened: WritableRun[Swarm], out: PathLike | None = None, sign: PathLike | None = None) -> "Counted":
    from ledger.projections.swarm.counted import TallyFiles, counted  # `briefs` starts faster without the analysis.

    run, path = opened.run, target(opened, out, "tally.md")
    known, kept = project_knowledge(opened.root, run, opened.store), kept_aside(opened.root, run.id)
    with opened.writing() as batch:
        tally = add_tally(opened, batch, path)
        sign_decision(opened.root, batch, sign)
        files = TallyFiles(opened.path(layout.in_tree(run.id, "tally.json")), opened.path(path))
        found = counted(run, tally, files, known)
        warnings = found.warnings + reply_warnings(run.id, _answer_files(run))
    return replace(found, warnings=warnings + kept_since(opened.root, run.id, kept))


def _answer_files(run: Swarm) -> Iterator[tuple[str, bytes]]:
    """The answer files to check for secrets. Replies of our own agents were checked as they came."""
    for id, unit in run.units.items():
        if unit.file and not (unit.answer and unit.answer.source.via == "agent"):
            yield id, run.blob(unit.file)


def target(opened: OpenRun[Swarm], out: PathLike | None, default: str) -> str:
    if out is None:
        return layout.in_tree(opened.run.id, default)
    path = out_path(opened.root, opened.run.id, out, default)
    others = opened.run.plan_paths if default == "tally.md" else opened.run.tally_paths
    if path.lower() in map(str.lower, others):
        raise SwarmError(
            f"--out may not replace the run file {path}. A tally and a plan each need a name of their own."
        )
    return path


def require_writable(opened: OpenRun[Swarm], paths: Iterable[str]) -> None:
    """Refuse a path that cannot be written. It goes on record first, and every later verb would try it again."""
    for path in paths:
        problem = portability_problem(path)
        if not problem and max(len(part.encode("utf-8", "replace")) for part in path.split("/")) > 255:
            problem = "may have no part of more than 255 bytes"
        if problem:
            raise SwarmError(f"--out {problem}: {path}.")
        above = lineage(path)[1:]
        recorded = any(other.lower() in above or path.lower() in lineage(other)[1:] for other in opened.run.files)
        parents = (opened.root / path).parents
        if recorded or os.path.isdir(opened.root / path) or any(os.path.isfile(parent) for parent in parents):
            raise SwarmError(f"{path} cannot be written: it is a folder, or lies under a file. Give another --out.")
        if not layout.is_reserved(opened.run.id, path) and is_changed(opened.root, opened.run, path, b""):
            raise SwarmError(
                f"{path} holds something that swarm did not write; it is kept. Move it, or give another --out."
            )
