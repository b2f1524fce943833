"""`runs`: the project's runs."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, cast

from msgspec import Struct

from ledger import layout
from ledger.core.state import Activity
from ledger.errors import SwarmError
from ledger.events import RunImported
from ledger.projections.status import counts_of
from ledger.result import Result
from ledger.storage.files.paths import PathLike, project_root
from ledger.storage.ledger import catalog
from ledger.storage.ledger.answers import with_answer_files
from ledger.storage.ledger.open_run import open_ledger

if TYPE_CHECKING:
    from ledger.core.review.state import Review


class ListedRun(Struct, frozen=True, kw_only=True, rename="camel"):
    id: str
    status: str
    """The run's status, or `unreadable`, or `not-imported`: then `problem` says more, and the rest is None."""
    activity: Activity | None = None
    kind: str | None = None
    title: str | None = None
    units: int | None = None
    valid: int | None = None
    created_at: str | None = None
    imported: bool = False
    problem: str | None = None
    elsewhere: bool = False
    """Only the team's registers know it, so it has no title."""
    by: str | None = None
    """Who first noted such a run."""
    fails_together: bool = False
    """A gate fails on a review's accepted work together."""


class Listed(Result, frozen=True, kw_only=True):
    runs: tuple[ListedRun, ...]


def _listed(root: Path, id: str) -> ListedRun:
    try:
        with open_ledger(root, root / layout.ledger_file(id), id) as opened:
            counts = counts_of(opened.run)
            if counts.valid < counts.units:  # Only an open unit's file can change the count.
                counts = counts_of(with_answer_files(opened))
    except (SwarmError, OSError) as error:
        return ListedRun(id=id, status="unreadable", problem=str(error))
    run = opened.run
    return ListedRun(
        id=id,
        status=run.true_status,
        activity=run.activity,
        kind=run.kind,
        title=run.title,
        units=counts.units,
        valid=counts.valid,
        created_at=run.created_at,
        imported=run.foreign or isinstance(run.opening, RunImported),
        fails_together=run.kind == "review" and bool(cast("Review", run).failed_together),
    )


def _of_team(root: Path, here: set[str]) -> list[ListedRun]:
    if not (root / layout.TEAM).is_dir():
        return []
    from ledger.storage.ledger.team import team_register  # Only a project that has synced pays for it.

    register = team_register(root)
    notes, theirs, valid = register.latest(), register.elsewhere() - here, Counter[str]()
    by = {note.run: name for note, name in zip(register.notes[::-1], register.by[::-1], strict=True)}
    for gave in (note.gave for note in notes.values() if note.gave):
        valid[gave.study or gave.run] += gave.answered
    return [
        ListedRun(
            id=id,
            status=notes[id].status or ("tallied" if notes[id].tally_seq else "ready"),
            kind=notes[id].kind,
            units=notes[id].n,
            valid=valid.get(id),
            created_at=notes[id].created_at,
            elsewhere=True,
            by=by[id],
        )
        for id in layout.without_cells(list(notes))
        if id in theirs
    ]


def runs(*, directory: PathLike = ".") -> Listed:
    """Newest first, with the team's. A damaged ledger is listed as such, and does not hide the others."""
    root = project_root(directory)
    advice = {id: f"It has no ledger. Run: swarm import {id}" for id in catalog.unimported_ids(root)}
    advice |= dict.fromkeys(catalog.deleted_ids(root), f"Its ledger is gone. {catalog.RESTORE}")
    trees = {id: ListedRun(id=id, status="not-imported", problem=problem) for id, problem in advice.items()}
    found = [*(_listed(root, id) for id in layout.without_cells(catalog.ledger_ids(root))), *trees.values()]
    found += _of_team(root, {run.id for run in found})
    found.sort(key=lambda run: run.created_at or catalog.began(root, run.id), reverse=True)
    return Listed(status="listed", runs=tuple(found))
