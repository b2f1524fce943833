"""What the units of a fanout did to files, as far as the events have told."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from ledger import events as ev
from ledger.core.state import Attempt, require_possible


class Work(Struct):
    """What one agent left in its own copy of the project."""

    attempt: Attempt
    collected: ev.WorkCollected | None = None
    gates: list[ev.GateRan] = []
    fate: Literal["open", "brought back", "dropped", "undone"] = "open"

    def changes(self) -> Iterator[tuple[str, ev.FileChange]]:
        """By path. There are none once the unit's texts were erased."""
        return zip(self.collected.paths, self.collected.files, strict=False) if self.collected else iter(())


class Works(Struct):
    isolation: ev.Isolation | None = None
    latest: dict[str, Work] = {}
    """By unit."""
    strays: dict[str, list[str]] = {}
    """By unit: what any of its agents changed outside its scope, in a copy."""
    failed_gates: dict[str, ev.GateRan] = {}
    """By unit with no answer, for its next agent."""
    unchanged: dict[str, None] = {}
    """The units that have an agent's answer, and changed nothing in their scope."""

    @property
    def gates(self) -> tuple[str, ...]:
        return self.isolation.gates if self.isolation else ()

    def open(self, unit: str) -> Work | None:
        work = self.latest.get(unit)
        return work if work and work.fate == "open" else None

    def held(self, unit: str) -> Work | None:
        """The ledger has its files, and it is neither brought back nor dropped. It outlasts a kill."""
        work = self.open(unit)
        return work if work and work.collected else None

    def brought(self, unit: str) -> Work | None:
        work = self.latest.get(unit)
        return work if work and work.fate == "brought back" else None

    def _required(self, unit: str) -> Work:
        require_possible(self.held(unit), "the unit has no work in a copy")
        return self.latest[unit]

    def answered(self, event: ev.AnswerFiled) -> None:
        self.failed_gates.pop(event.unit, None)
        if work := self.open(event.unit):
            work.fate = "brought back" if event.via == "agent" else "dropped"
            if event.via == "agent" and work.collected and not work.collected.files:
                self.unchanged[event.unit] = None

    def voided(self, unit: str) -> None:
        self.unchanged.pop(unit, None)
        if self.brought(unit):  # Its files were kept, and are the user's from now on.
            del self.latest[unit]

    def apply(self, event: ev.WorkEvent | ev.GateRan) -> None:
        match event:
            case ev.IsolationSet():
                self.isolation = event.isolation
                for work in (work for work in self.latest.values() if work.fate == "open"):
                    work.gates, work.fate = [], "open" if event.isolation else "dropped"
            case ev.WorkCollected():
                begun = self.latest[event.unit]
                require_possible(begun.attempt.seq == event.start and not begun.collected, "no agent left that copy")
                begun.collected = event
                if event.strays:
                    self.strays[event.unit] = list(dict.fromkeys([*self.strays.get(event.unit, ()), *event.strays]))
            case ev.GateRan():
                self._required(event.unit).gates.append(event)
            case ev.WorkDropped():
                (dropped := self._required(event.unit)).fate = "dropped"
                if event.cause == "gate":
                    self.failed_gates[event.unit] = dropped.gates[-1]
            case ev.WorkUndone():
                require_possible(self.brought(event.unit), "no files of the unit were brought back")
                self.latest[event.unit].fate = "undone"
            case ev.ScopesUntouched():
                self.unchanged |= dict.fromkeys(event.units)
