"""Put a study's cells and its tally on record."""

from typing import cast

from ledger import events as ev
from ledger import layout
from ledger.core import study as decide
from ledger.core.register import note_of
from ledger.core.study import Study
from ledger.core.swarm.state import Swarm
from ledger.errors import SwarmError
from ledger.projections.study.results import CountedStudy, counted
from ledger.storage.files.paths import PathLike
from ledger.storage.ledger.catalog import put_stamp
from ledger.storage.ledger.create import write_ledger
from ledger.storage.ledger.open_run import OpenRun, WritableRun, open_run
from ledger.storage.ledger.project_knowledge import project_knowledge
from ledger.storage.ledger.records import add_tally
from ledger.storage.ledger.register import add_notes
from ledger.storage.ledger.signatures import sign_decision
from ledger.storage.ledger.store import Batch, new_blobs


def _created(opened: WritableRun[Study]) -> tuple[ev.Mark, ...]:
    study, blobs, marks, notes = opened.run, new_blobs(), [], []
    blobs.update({name: opened.log.stored(name) for name in study.opening.blobs() if name})
    for opening in decide.cell_openings(study.opening, approved=study.approval == "user"):
        batch = Batch(None, opened.actor, blobs)
        cell = cast(Swarm, batch.add(opening))
        if write_ledger(opened.root, cell.id, batch.rows, batch.named_blobs()):
            put_stamp(opened.root, cell.id, cell.head)
            notes.append(note_of(cell))
        else:
            with open_run(opened.root, cell.id, most=1) as earlier:  # Of a command that was killed here.
                cell = cast(Swarm, earlier.run)
        marks.append(decide.mark_of(cell))
    add_notes(opened.root, notes, opened.actor)
    return tuple(marks)


def create_cells(opened: WritableRun[Study]) -> None:
    """Create the study's cells, unless it has them, and open them."""
    if not opened.run.marks:
        with opened.writing() as batch:
            if not opened.run.marks:
                batch.add(ev.CellsCreated(cells=_created(opened)))
    opened.open_parts()


def writable_cells(opened: WritableRun[Study]) -> list[WritableRun[Swarm]]:
    return [WritableRun(cast(OpenRun[Swarm], part), opened.actor) for part in opened.parts]


def record_study_tally(opened: WritableRun[Study], sign: PathLike | None = None) -> CountedStudy:
    study = opened.run
    if not study.cells:
        raise SwarmError(f"Study {study.id} has not begun. Start it with: swarm run {study.id} --agent NAME")
    for cell in writable_cells(opened):
        with cell.writing() as batch:
            add_tally(cell, batch, layout.in_tree(cell.run.id, "tally.md"))
    study.attach(study.cells)  # For the sum of their bills.
    with opened.writing() as batch:
        batch.add(decide.tallied(study))
        sign_decision(opened.root, batch, sign)
    return counted(study, project_knowledge(opened.root, study, opened.store))
