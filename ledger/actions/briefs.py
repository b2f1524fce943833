"""`briefs`: write a brief for each unit that has no valid answer."""

from collections.abc import Iterable

from msgspec import Struct

from ledger import layout
from ledger.core.state import Swarm, UnitState
from ledger.errors import SwarmError
from ledger.events import BriefsWritten
from ledger.identity.actor import actor
from ledger.methods.briefs import INSTRUCTION, brief_digest, renderer
from ledger.result import Result
from ledger.storage.answer_files import take_in
from ledger.storage.open_run import Book, Page, open_swarm
from ledger.storage.paths import PathLike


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


def wave_size(wave: int | None, default: int) -> int:
    if wave is not None and not (type(wave) is int and 1 <= wave <= 1000):
        raise SwarmError("--wave must be an integer from 1 to 1000.")
    return wave or default


def record_briefs(book: Book[Swarm], page: Page, units: Iterable[str], wave: int) -> list[str]:
    """Returns their paths, to be rewritten: the project may have moved since they were last written."""
    render = renderer(book.run, book.blob)
    digests = {unit: brief_digest(render, unit) for unit in units}
    page.add(BriefsWritten(wave=wave, briefs=digests))
    return [layout.brief_file(book.run.id, unit) for unit in digests]


def briefs(run: str, *, wave: int | None = None, directory: PathLike = ".", by: str | None = None) -> Briefed:
    """Take in the answer files, then write and list the briefs of the open units. Raises NeedsApproval."""
    with open_swarm(directory, run, "briefs") as book:
        state, who = book.run, actor(by)
        book.require_approval(who, "briefs")
        size = wave_size(wave, state.wave)
        with book.writing(who, project=False) as page:
            take_in(book.root, state, page)
            pending = {id: unit.state for id, unit in state.units.items() if unit.answer is None}
            paths = record_briefs(book, page, pending, size)
        book.project(paths)
    listed = [
        BriefedUnit(id, book.path(layout.brief_file(state.id, id)), book.path(layout.answer_file(state.id, id)), found)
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
    )
