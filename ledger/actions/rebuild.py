"""`rebuild`: make the run's files again from its ledger."""

import os
from functools import partial
from pathlib import Path

from ledger import layout
from ledger.core.state import AnyRun, Swarm
from ledger.errors import SwarmError
from ledger.identity.actor import actor
from ledger.projections.tree import Tree, has_answers_folder, tree
from ledger.result import Result
from ledger.storage.answer_files import take_in
from ledger.storage.open_run import Book, is_own, open_book
from ledger.storage.out_paths import obstacles
from ledger.storage.paths import PathLike
from ledger.storage.reading import names_in
from ledger.storage.writing import Folder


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
    with open_book(directory, run, or_file=True, most=at or -1) as book:
        state = book.run
        warnings: tuple[str, ...] = ()
        if at is not None and at > len(state.entries):
            raise SwarmError(f"Run {state.id} has {len(state.entries)} events, so there is no event {at}.")
        if to is not None:
            folder = Path(os.path.realpath(book.root / os.fspath(to).replace("\\", "/")))
            written = _copy(book, folder)
        elif is_own(book):
            with book.writing(actor(by), project=False) as page:
                if isinstance(state, Swarm):
                    take_in(book.root, state, page)
            book.project(rewrite=None)
            folder, written = book.root / layout.RUNS / state.id, len(_with_answers(book))
            if isinstance(state, Swarm):
                warnings = obstacles(book.of_kind(Swarm, "rebuild"), state.units.values())
        else:
            raise SwarmError(f"{run} is not this project's ledger. Add --to DIR, or run: swarm import {run}")
    return Rebuilt(
        status="rebuilt",
        run=state.id,
        seq=len(state.entries),
        directory=str(folder),
        files=written - len(warnings),
        warnings=warnings,
    )


def _with_answers(book: Book[AnyRun]) -> Tree:
    run = book.run
    units = run.units.values() if isinstance(run, Swarm) else ()
    answers: Tree = {layout.answer_file(run.id, unit.id): partial(book.blob, unit.file) for unit in units if unit.file}
    return tree(run, str(book.root), book.blob) | answers


def _copy(book: Book[AnyRun], target: Path) -> int:
    """The run's own folder only: what `--out` put under reports/ is not part of it."""
    shared = {book.root, *book.root.parents}
    if any(part.name.lower() in (".git", layout.STATE) for part in (target, *target.parents) if part not in shared):
        raise SwarmError(f"--to may not reach .git or {layout.STATE}: {target}. Name a separate folder.")
    if names_in(target) or os.path.isfile(target):
        raise SwarmError(f"--to must be a new or empty folder: {target}.")
    prefix = layout.in_tree(book.run.id, "")
    files = {path.removeprefix(prefix): made for path, made in _with_answers(book).items() if path.startswith(prefix)}
    try:
        target.mkdir(0o700, parents=True, exist_ok=True)
        folder = Folder(target, ".rebuilding")
        folder.ensure("answers", create=has_answers_folder(book.run))
        for path, content in files.items():
            folder.put(path, content())
    except OSError as error:
        raise SwarmError(f"The copy cannot be written in {target}: {error.strerror}.") from None
    return len(files)
