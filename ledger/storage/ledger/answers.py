"""Take in the answer files that agents wrote: the one thing that flows from a run's folder into its log."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar, cast

from ledger import layout
from ledger.blobs import NewBlobs
from ledger.core.state import Run
from ledger.core.swarm.answers import Ruling, laid_over, take_file
from ledger.core.swarm.state import Swarm
from ledger.core.swarm.units import Unit
from ledger.events import Via
from ledger.storage.files.reading import names_in, read_answer
from ledger.storage.files.run_files import folder_of
from ledger.storage.ledger.open_run import OpenRun
from ledger.storage.ledger.store import Batch
from ledger.text.encoding import digest

R = TypeVar("R", bound=Run)


def answer_units(run: Run) -> Iterable[Unit]:
    """The units that may have an answer file. Steps and issues have none."""
    return run.units.values() if isinstance(run, Swarm) else ()


def _rulings(root: Path, run: Run, blobs: NewBlobs | None, only: Iterable[str] | None, via: Via) -> Iterator[Ruling]:
    if not isinstance(run, Swarm) or run.approval == "pending":
        return
    answers = layout.in_tree(run.id, "answers")
    folder = f"{root}/{answers}/"
    if only is not None and not (only := [id for id in only if os.path.lexists(f"{folder}{id}.json")]):
        return  # The usual case for an agent of ours, at the cost of one system call.
    folder_of(root, run.id).ensure(answers, create=False)
    if only is None:
        present = {name.lower() for name in names_in(folder)}  # Some file systems fold case.
        only = [id for id in run.units if f"{id.lower()}.json" in present] if present else []
    for id in only:
        if (found := read_answer(f"{folder}{id}.json")) is not None:
            keep = digest if blobs is None else blobs.keeper(id)
            if ruling := take_file(run, run.units[id], found, keep, via):
                yield ruling


def take_in(root: Path, run: Run, batch: Batch, only: Iterable[str] | None = None, via: Via = "file") -> None:
    """Record the answer files that are new or changed."""
    for ruling in _rulings(root, run, batch.blobs, only, via):
        batch.add(ruling.event)


def with_answer_files(opened: OpenRun[R]) -> R:
    """The state as it would be after `take_in`. Nothing is recorded."""
    run = opened.run
    if not (isinstance(run, Swarm) and opened.is_own):
        return run
    # While we read, no command can commit: its files are never newer than the state that we compare them to.
    with opened.store.transaction(writing=False):
        opened.catch_up()
        return cast(R, laid_over(run, _rulings(opened.root, run, None, None, "file")))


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
