"""`briefs`: write a brief for each unit that has no valid answer."""

from msgspec import Struct

from ledger import layout
from ledger.core.pacing import wave_size
from ledger.core.state import UnitState
from ledger.core.swarm.state import Swarm
from ledger.flows.witness import witness_start
from ledger.methods.briefs import INSTRUCTION
from ledger.result import Result
from ledger.storage.files.paths import PathLike
from ledger.storage.ledger.answers import take_in
from ledger.storage.ledger.open_run import open_to_write
from ledger.storage.ledger.records import record_briefs


class BriefedUnit(Struct, frozen=True):
    id: str
    brief: str
    answer: str
    state: UnitState


class Wave(Struct, frozen=True):
    index: int
    units: tuple[BriefedUnit, ...]


class Briefed(Result, frozen=True, kw_only=True):
    run: str
    wave: int
    units: int
    pending: int
    waves: tuple[Wave, ...]
    instruction: str
    disclosure: str
    warnings: tuple[str, ...] = ()


def briefs(run: str, *, wave: int | None = None, directory: PathLike = ".", by: str | None = None) -> Briefed:
    """Take in the answer files, then write and list the briefs of the open units. Raises NeedsApproval."""
    with open_to_write(directory, run, Swarm, "briefs", by) as opened:
        state = opened.run
        size = wave_size(wave, state.wave)
        unnoted = witness_start(opened)
        with opened.writing(sync=False) as batch:
            take_in(opened.root, state, batch)
            pending = {id: unit.state for id, unit in state.units.items() if unit.answer is None}
            paths = record_briefs(state, batch, pending, size)
        opened.sync_files(paths)
    unwritten = (
        f"A run of over {layout.MOST_UNITS_WITH_FILES} units has no file per unit until: swarm rebuild {state.id}"
    )
    listed = [
        BriefedUnit(
            id, opened.path(layout.brief_file(state.id, id)), opened.path(layout.answer_file(state.id, id)), found
        )
        for id, found in pending.items()
    ]
    return Briefed(
        status="briefed",
        run=state.id,
        wave=size,
        units=state.n,
        pending=len(listed),
        waves=tuple(Wave(i, tuple(listed[at : at + size])) for i, at in enumerate(range(0, len(listed), size), 1)),
        instruction=INSTRUCTION,
        disclosure=state.disclosure,
        warnings=(*unnoted, unwritten) if pending and not state.has_unit_files else unnoted,
    )
