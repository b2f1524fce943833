"""Where a study stands, and what a reader of its results should be told beside them."""

from collections.abc import Iterator
from typing import Any

import msgspec

from ledger.contracts.definitions.study import variant_label
from ledger.core import study as design
from ledger.core.study import Study, moved_on
from ledger.projections.status import Status
from ledger.projections.swarm import status as of_cell
from ledger.text.escaping import count, first_few


def record(study: Study) -> dict[str, Any]:
    opening, base = study.opening, study.opening.base
    planned = design.cell_openings(opening, approved=False)
    cells = [{"run": one.run, "values": one.cell.values, "repeat": one.cell.repeat} for one in planned if one.cell]
    return {
        "pack": base.definition.pack,
        "title": study.title,
        **msgspec.to_builtins(base.inputs),
        "n": opening.n,
        "seed": study.seed,
        "factors": msgspec.to_builtins(opening.factors),
        "repeats": opening.repeats,
        "cells": cells,
    }


def progress(study: Study) -> dict[str, str]:
    found = {}
    for cell, place in ((cell, cell.cell) for cell in study.cells if cell.cell):
        repeat = f"repeat {place.repeat}" if study.opening.repeats > 1 else ""
        told = f"{cell.answered} of {cell.n}", variant_label(place.values), repeat, "dropped" * (cell.ended == "behind")
        found[cell.id] = ", ".join(filter(None, told))
    return found


def notices(study: Study) -> Iterator[str]:
    """Each is told once, however many cells have it."""
    having: dict[str, list[str]] = {}
    for cell in study.cells:
        for notice in of_cell.notices(cell, alone=False):
            having.setdefault(notice, []).append(cell.id)
    for notice, cells in having.items():
        yield notice if len(cells) == len(study.cells) else f"{first_few(cells, 3)}: {notice}"


def staleness(study: Study) -> Iterator[str]:
    if study.tallied and (later := [cell.id for cell in moved_on(study)]):
        again = "Its agents are at work." if study.has_driver else f"To count again: swarm tally {study.id}"
        yield f"{count(len(later), 'cell')} went on after the study's last tally ({first_few(later, 3)}). {again}"


def left_out(study: Study) -> Iterator[str]:
    if study.tallied is None:
        again = "Its agents are at work." if study.has_driver else f"To go on: swarm run {study.id} --agent NAME"
        yield f"Study {study.id} has no tally yet: these are the answers in its cells so far. {again}"
    yield from staleness(study)


def proof_notes(study: Study) -> Iterator[str]:
    yield f"The counts include its {count(len(study.marks), 'cell')}."
    if study.tallied is None:
        yield "No tally is on record yet."
    yield from staleness(study)


STATUS = Status(
    record=record,
    files=lambda *_: iter(()),  # Its folder holds only `run.json`. Its cells' folders have the rest.
    progress=progress,
    notices=notices,
    left_out=left_out,
    staleness=staleness,
    proof_notes=proof_notes,
)
