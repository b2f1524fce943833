"""`rebuild`: make the run's files again from its ledger."""

import os
from pathlib import Path

from ledger import layout
from ledger.core.state import Run
from ledger.errors import SwarmError
from ledger.projections.status import Files, has_answers_folder, tree
from ledger.result import Result
from ledger.storage.files.paths import PathLike
from ledger.storage.files.reading import names_in
from ledger.storage.files.run_files import answer_files, kept_aside, kept_since
from ledger.storage.files.writing import Folder
from ledger.storage.ledger.answers import answer_units, obstacles, take_in
from ledger.storage.ledger.open_run import OpenRun, open_run, to_write


class Rebuilt(Result, frozen=True, kw_only=True):
    run: str
    seq: int
    """The last event that the files reflect."""
    directory: str
    files: int
    warnings: tuple[str, ...]


def rebuild(
    run: PathLike,
    *,
    at: int | None = None,
    to: PathLike | None = None,
    directory: PathLike = ".",
    by: str | None = None,
) -> Rebuilt:
    """Restore the run's folder, first taking in any answer file. With `to`, write a copy there, as of event `at`."""
    if at is not None and to is None:
        raise SwarmError("--at needs --to DIR: the run's own folder always shows its latest state.")
    if at is not None and not 1 <= at < 2**31:
        raise SwarmError("--at takes the number of an event, from 1; swarm log shows them.")
    with open_run(directory, run, or_file=True, most=at) as opened:
        state = opened.run
        warnings: tuple[str, ...] = ()
        if at is not None and at > state.seq:
            raise SwarmError(f"Run {state.id} has {state.seq} events, so there is no event {at}.")
        if to is not None:
            folder = Path(os.path.realpath(opened.root / os.fspath(to).replace("\\", "/")))
            written = _copy(opened, folder)
            if at is not None:
                opened.open_parts()
                opened.parts_as_marked()
            written += sum(_copy(part, folder / part.run.id) for part in opened.parts)
        elif opened.is_own:
            folder, written = opened.root / layout.RUNS / state.id, 0
            for one in (*opened.parts, opened):
                kept = kept_aside(one.root, one.run.id)
                with to_write(one, "rebuild", by).writing(sync=False) as batch:
                    take_in(one.root, one.run, batch)
                one.sync_files(rebuild=True)
                in_the_way = obstacles(one, answer_units(one.run))
                written += sum(1 for _ in _with_answers(one)) - len(in_the_way)
                warnings += in_the_way + kept_since(one.root, one.run.id, kept)
        else:
            raise SwarmError(f"{run} is not this project's ledger. Add --to DIR, or run: swarm import {run}")
    return Rebuilt(
        status="rebuilt",
        run=state.id,
        seq=state.seq,
        directory=str(folder),
        files=written,
        warnings=warnings,
    )


def _with_answers(opened: OpenRun[Run]) -> Files:
    yield from tree(opened.run, str(opened.root), every_unit=True)
    yield from answer_files(opened.run)


def _copy(opened: OpenRun[Run], target: Path) -> int:
    """The run's own folder only: what `--out` put under reports/ is not part of it."""
    shared = {opened.root, *opened.root.parents}
    if any(part.name.lower() in (".git", layout.STATE) for part in (target, *target.parents) if part not in shared):
        raise SwarmError(f"--to may not reach .git or {layout.STATE}: {target}. Name a separate folder.")
    if names_in(target) or os.path.isfile(target):
        raise SwarmError(f"--to must be a new or empty folder: {target}.")
    prefix = layout.in_tree(opened.run.id, "")
    written = 0
    try:
        target.mkdir(0o700, parents=True, exist_ok=True)
        folder = Folder(target, ".rebuilding")
        folder.ensure("answers", create=has_answers_folder(opened.run))
        for path, content in _with_answers(opened):
            if path.startswith(prefix):
                folder.put(path.removeprefix(prefix), content())
                written += 1
    except OSError as error:
        raise SwarmError(f"The copy cannot be written in {target}: {error.strerror}.") from None
    return written
