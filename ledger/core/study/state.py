"""A study, and how each event changes it. Its answers are in its cells, each a run with a ledger of its own."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain, repeat
from typing import Any

from ledger import events as ev
from ledger.contracts.design import design_problems
from ledger.core.fold import evolve
from ledger.core.state import Attempt, Impossible, Run, UnitState, combined, require_possible
from ledger.core.study import design
from ledger.core.swarm.state import Swarm
from ledger.core.swarm.tables import readings_of


class Study(Run, kw_only=True):
    NOUN = "a study"
    RUNS_COMMANDS = False

    opening: ev.StudyCreated
    marks: tuple[ev.Mark, ...] = ()
    """Where each cell stood when the study last looked. Empty until the cells are created."""
    marks_by_cell: dict[str, list[ev.Mark]] = {}
    cells: list[Swarm] = []
    """No event of the study gives these: whoever opens it attaches them."""

    @property
    def creating_verb(self) -> str:
        return "run"

    @property
    def answered(self) -> int:
        return sum(cell.answered for cell in self.cells)

    @property
    def was_left_open(self) -> bool:
        return any(cell.was_left_open for cell in self.cells)

    @property
    def true_status(self) -> str:
        return "running" if self.has_driver else "interrupted" if self.was_left_open else self.status

    def parts(self) -> Mapping[str, Sequence[ev.Mark]]:
        return self.marks_by_cell

    def members(self) -> Sequence[Swarm]:
        """Until it has its cells, they are as they would begin."""
        if self.cells:
            return self.cells
        nobody, planned = ev.Actor("", "login", False, None), design.cell_openings(self.opening, approved=True)
        firsts = (ev.Entry(1, self.created_at, nobody, opening, "") for opening in planned)
        return _sharing_cards([evolve(None, entry, self.blob) for entry in firsts])

    def attach(self, parts: Sequence[Run]) -> None:
        cells = _sharing_cards(parts)
        planned = list(design.cell_openings(self.opening, approved=self.approval == "user"))
        require_possible([cell.opening for cell in cells] == planned, "its cells are not those that its design gives")
        self.cells, self.spent = cells, combined(cell.spent for cell in cells)

    def unit_ids(self) -> Collection[str]:
        return self.opening.base.units

    def unit_states(self) -> Iterable[tuple[bool, UnitState]]:
        unasked: tuple[bool, UnitState] = (False, "missing")
        return chain.from_iterable(cell.unit_states() for cell in self.cells) if self.cells else repeat(unasked, self.n)

    def work(self) -> object:
        inputs = {label: given.sha256 for label, given in self.inputs().items()}
        factors, origin = [(factor.name, factor.values) for factor in self.opening.factors], self.opening.base.origin
        taken = (origin.head, origin.where) if origin else readings_of(self.opening.base)
        return inputs, factors, self.opening.repeats, self.n, *taken

    def inputs(self) -> dict[str, ev.Input]:
        return design.frozen_inputs(self.opening)

    def started(self, attempt: Attempt) -> None:
        raise Impossible("a study's agents are on record in its cells")

    def apply(self, entry: ev.Entry) -> None:
        match event := entry.event:
            case ev.CellsCreated():
                require_possible(not self.marks, "its cells were created before")
                self._mark(event.cells, entry)
            case ev.StudyTallied():
                require_possible(self.marks, "it has no cells to count")
                later = all(new.seq > old.seq for new, old in zip(event.cells, self.marks, strict=False))
                require_possible(later, "it goes back to an earlier state of a cell")
                self._mark(event.cells, entry)
                self.status, self.tallied = "tallied", entry
            case _:
                self.refuse(event)

    def _mark(self, marks: tuple[ev.Mark, ...], entry: ev.Entry) -> None:
        named = [mark.run for mark in marks]
        require_possible(named == design.cell_ids(self.opening), "it does not name each of the study's cells")
        self.marks, self.updated_at = marks, entry.time
        for mark in marks:
            self.marks_by_cell.setdefault(mark.run, []).append(mark)


def _sharing_cards(runs: Sequence[Run]) -> list[Swarm]:
    cells = [run for run in runs if isinstance(run, Swarm)]
    for cell in cells[1:]:
        cell.share_cards(cells[0])
    return cells


def begin(event: ev.StudyCreated, common: dict[str, Any]) -> Study:
    vary, contexts = {factor.name: factor.values for factor in event.factors}, event.base.inputs.contexts
    sound = len(vary) == len(event.factors) and not design_problems(vary, event.repeats)
    files = all(len(factor.files) == len(factor.values) * (factor.name in contexts) for factor in event.factors)
    require_possible(sound and files and event.n == event.base.n * design.cell_count(event), "its design is malformed")
    definition = event.base.definition
    return Study(kind="study", title=definition.title, disclosure=definition.disclosure, seed=event.base.seed, **common)
