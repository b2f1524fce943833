"""A chain, and how each event changes it."""

from collections.abc import Collection, Iterable
from typing import Any

from msgspec import Struct

from ledger import events as ev
from ledger.contracts.chain import Step
from ledger.contracts.issue import slug
from ledger.core.failures import told_to_agent
from ledger.core.state import Attempt, Run, UnitState

DISCLOSURE = "Every step of this chain was written by an AI agent. No person has checked it."


class StepState(Struct):
    """A chain's step, and what came of it."""

    id: str
    step: Step
    attempts: list[Attempt] = []
    attempt: Attempt | None = None
    """The one that counts."""
    gate: ev.GateRan | None = None

    @property
    def finish(self) -> ev.AgentFinished | None:
        return self.attempt.finish if self.attempt else None

    @property
    def faults(self) -> tuple[str, ...]:
        """What was wrong with the last thing that an agent said for it."""
        counted = [attempt.finish for attempt in self.attempts if attempt.counts and attempt.finish]
        return told_to_agent(counted[-1].failure) if counted else ()

    @property
    def state(self) -> UnitState:
        if self.finish is None:
            return "missing"
        return "invalid" if self.finish.failure or (self.gate and self.gate.exit_code != 0) else "valid"


class Chain(Run, kw_only=True):
    NOUN = "a chain"
    KEEPS_RAW_OUTPUT = False

    opening: ev.ChainCreated
    steps: dict[str, StepState]
    ended: ev.ChainEnded | None = None

    def unit_ids(self) -> Collection[str]:
        return self.steps.keys()

    def unit_states(self) -> Iterable[tuple[bool, UnitState]]:
        return ((bool(step.attempts), step.state) for step in self.steps.values())

    def work(self) -> object:
        return self.opening.name, self.opening.task, self.opening.steps

    def inputs(self) -> dict[str, ev.Input]:
        return {"chain file": self.opening.file}

    def commands(self) -> tuple[str, ...]:
        return tuple(step.gate for step in self.opening.steps if step.gate)

    def started(self, attempt: Attempt) -> None:
        self.steps[attempt.start.unit].attempts.append(attempt)
        self.status, self.updated_at = "running", attempt.time

    def finished(self, attempt: Attempt, entry: ev.Entry) -> None:
        self.updated_at = entry.time
        if attempt.counts:
            self.steps[attempt.start.unit].attempt = attempt

    def apply(self, entry: ev.Entry) -> None:
        match event := entry.event:
            case ev.GateRan():
                self.steps[event.unit].gate = event
            case ev.Reopened():
                self.steps[event.unit].attempt, self.ended, self.status = None, None, "running"
            case ev.ChainEnded():
                self.ended, self.status = event, event.outcome
            case _:
                self.refuse(event)
        if self.approval != "pending":
            self.updated_at = entry.time


def begin(event: ev.ChainCreated, common: dict[str, Any]) -> Chain:
    ids = [f"{number}-{slug(step.role, 40) or 'step'}" for number, step in enumerate(event.steps, 1)]
    steps = {id: StepState(id, step) for id, step in zip(ids, event.steps, strict=True)}
    title = f"{event.name}: {' '.join(event.task[:1000].split())}"[:200]
    return Chain(kind="chain", title=title, disclosure=DISCLOSURE, steps=steps, **common)
