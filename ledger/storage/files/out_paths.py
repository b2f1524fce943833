"""Where the verbs put their files, and what may be in the way."""

import os
from collections.abc import Iterable

from ledger import layout
from ledger.contracts.definitions.units import lineage, portability_problem
from ledger.core.state import Run
from ledger.core.swarm.state import Swarm
from ledger.core.swarm.units import Unit
from ledger.errors import SwarmError
from ledger.storage.files.paths import PathLike, out_path
from ledger.storage.files.reading import read_answer
from ledger.storage.files.run_files import is_changed
from ledger.storage.ledger.open_run import OpenRun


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
    """A path goes on record before it is written, and every later verb writes it again: it must be able to."""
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


def obstacles(opened: OpenRun[Run], units: Iterable[Unit]) -> tuple[str, ...]:
    """A warning for each valid answer whose file's place is taken by something that we neither read nor replace."""
    run = opened.run.id
    paths = {unit.id: opened.path(layout.answer_file(run, unit.id)) for unit in units if unit.unread and unit.answer}
    return tuple(
        f"The answer of {id} is on record, but {path} was left as it is ({why}). "
        f"Remove it, then run: swarm rebuild {run}"
        for id, path in paths.items()
        if isinstance(why := read_answer(path), str)
    )
