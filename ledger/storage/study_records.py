"""Put a study's cells and its tally on record."""

from collections.abc import Iterator
from typing import cast

from ledger import events as ev
from ledger.core.study import decide, design
from ledger.core.study.state import Study
from ledger.core.swarm.state import Swarm
from ledger.errors import SwarmError
from ledger.projections.study.counted import CountedStudy, counted
from ledger.storage.batch import Batch, new_blobs
from ledger.storage.create_run import write_ledger
from ledger.storage.open_run import OpenRun, WritableRun, open_run
from ledger.storage.swarm_records import record_tally


def _created(opened: WritableRun[Study]) -> Iterator[ev.Mark]:
    study, blobs = opened.run, new_blobs()
    blobs.update({name: opened.log.stored(name) for name in study.opening.blobs() if name})
    for opening in design.cell_openings(study.opening, approved=study.approval == "user"):
        batch = Batch(None, opened.actor, blobs)
        cell = batch.add(opening)
        if not write_ledger(opened.root, cell.id, batch.rows, batch.named_blobs()):
            with open_run(opened.root, cell.id, most=1) as earlier:  # Of a command that was killed here.
                cell = earlier.run
        yield ev.Mark(cell.id, cell.seq, cell.head, 0)


def create_cells(opened: WritableRun[Study]) -> None:
    """Unless it has them. Either way, they are open afterwards."""
    if not opened.run.marks:
        with opened.writing() as batch:
            if not opened.run.marks:
                batch.add(ev.CellsCreated(cells=tuple(_created(opened))))
    opened.open_parts()


def unsaved_cells(study: Study) -> list[Swarm]:
    """As they would begin, in memory only. Nothing is asked of them, so they need no approval."""
    nobody, planned = ev.Actor("", "login", False, None), design.cell_openings(study.opening, approved=True)
    cells = [cast(Swarm, Batch(None, nobody, new_blobs(), study.blob).add(opening)) for opening in planned]
    for cell in cells[1:]:
        cell.share_cards(cells[0])
    return cells


def writable_cells(opened: WritableRun[Study]) -> list[WritableRun[Swarm]]:
    return [WritableRun(cast(OpenRun[Swarm], part), opened.actor) for part in opened.parts]


def record_study_tally(opened: WritableRun[Study]) -> CountedStudy:
    study = opened.run
    if not study.cells:
        raise SwarmError(f"Study {study.id} has not begun. Start it with: swarm run {study.id} --agent NAME")
    for cell in writable_cells(opened):
        record_tally(cell)
    with opened.writing() as batch:
        batch.add(decide.tallied(study))
    return counted(study)
