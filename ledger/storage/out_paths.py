"""Where the verbs put their files, and what may be in the way."""

import os
from collections.abc import Iterable

from ledger import layout
from ledger.contracts.scopes import lineage, portability_problem
from ledger.core.state import Swarm, Unit
from ledger.errors import SwarmError
from ledger.events import PlanExported, Tallied
from ledger.storage.open_run import Book
from ledger.storage.paths import PathLike, out_path
from ledger.storage.reading import read_answer


def target(book: Book[Swarm], out: PathLike | None, default: str) -> str:
    if out is None:
        return layout.in_tree(book.run.id, default)
    path, events = out_path(book.root, book.run.id, out, default), [entry.event for entry in book.run.entries]
    if default == "tally.md":
        others = [plan for event in events if isinstance(event, PlanExported) for plan in event.plans]
    else:
        others = [event.out for event in events if isinstance(event, Tallied)]
    if path.lower() in map(str.lower, others):
        raise SwarmError(
            f"--out may not replace the run file {path}. A tally and a plan each need a name of their own."
        )
    return path


def require_writable(book: Book[Swarm], paths: Iterable[str]) -> None:
    """A path goes on record before it is written, and every later verb writes it again: it must be able to."""
    for path in paths:
        problem = portability_problem(path)
        if not problem and max(len(part.encode("utf-8", "replace")) for part in path.split("/")) > 255:
            problem = "may have no part of more than 255 bytes"
        if problem:
            raise SwarmError(f"--out {problem}: {path}.")
        above = lineage(path)[1:]
        recorded = any(other.lower() in above or path.lower() in lineage(other)[1:] for other in book.run.files)
        parents = (book.root / path).parents
        if recorded or os.path.isdir(book.root / path) or any(os.path.isfile(parent) for parent in parents):
            raise SwarmError(f"{path} cannot be written: it is a folder, or lies under a file. Give another --out.")


def obstacles(book: Book[Swarm], units: Iterable[Unit]) -> tuple[str, ...]:
    """A warning for each valid answer whose file's place is taken by something that we neither read nor replace."""
    run = book.run.id
    paths = {unit.id: book.path(layout.answer_file(run, unit.id)) for unit in units if unit.unread and unit.filed}
    return tuple(
        f"The answer of {id} is on record, but {path} was left as it is ({why}). "
        f"Remove it, then run: swarm rebuild {run}"
        for id, path in paths.items()
        if isinstance(why := read_answer(path), str)
    )
