"""A chain, and how each event changes it."""

from collections.abc import Collection, Iterable
from itertools import dropwhile
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ledger import events as ev
from ledger.contracts.chain import Step
from ledger.contracts.issue import slug
from ledger.core.failures import told_to_agent
from ledger.core.state import Attempt, Run, UnitState

DISCLOSURE = "Every step of this chain was written by an AI agent. No person has checked it."
PAUSING_DISCLOSURE = (
    "Every step of this chain was written by an AI agent. No person has checked it, but for a step marked as approved."
)

NO_PROGRAM = (127, 9009)
"""The exit codes with which sh and cmd.exe say that they did not find it. Such a gate sends no step back."""


class Try(Struct, frozen=True):
    """What a step gave before it was sent back or retried."""

    attempt: Attempt
    gate: ev.GateRan | None


class StepState(Struct):
    """A chain's step, and what came of it."""

    id: str
    step: Step
    attempts: list[Attempt] = []
    attempt: Attempt | None = None
    """The one that counts."""
    gate: ev.GateRan | None = None
    approval: ev.Entry | None = None
    earlier: list[Try] = []
    revises: Try | None = None
    """The try that its next agent is to improve on."""
    sent_back: int = 0
    """By its gate, since the chain last came to it."""
    feedback: str = ""
    """A person's, from the retry that began at this step."""
    gate_changed: ev.Entry | None = None
    """The last retry that gave it another gate."""

    def only_checks_again(self, gate: str | None, feedback: str) -> bool:
        """Whether a retry keeps its output, for another gate to judge."""
        return bool(gate and not feedback and self.finish and not self.finish.failure)

    def set_aside(self) -> Try | None:
        last = Try(self.attempt, self.gate) if self.attempt else None
        self.earlier += [last] if last else []
        self.attempt = self.gate = self.approval = None
        return last

    @property
    def has_passed(self) -> bool:
        return self._is_done and not self.awaits_approval

    @property
    def awaits_approval(self) -> bool:
        return self.step.pause and self._is_done and self.approval is None

    @property
    def _is_done(self) -> bool:
        return self.state == "valid" and (self.step.gate is None or self.gate is not None)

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
    last_retry: ev.Retried | None = None

    @property
    def paused_at(self) -> StepState | None:
        return next((done for done in self.steps.values() if done.awaits_approval), None)

    def unit_ids(self) -> Collection[str]:
        return self.steps.keys()

    def unit_states(self) -> Iterable[tuple[bool, UnitState]]:
        return ((bool(step.attempts), step.state) for step in self.steps.values())

    def work(self) -> object:
        return self.opening.name, self.opening.task, self.opening.steps

    def inputs(self) -> dict[str, ev.Input]:
        return {"chain file": self.opening.file}

    def commands(self) -> tuple[str, ...]:
        return tuple(done.step.gate for done in self.steps.values() if done.step.gate)

    def started(self, attempt: Attempt) -> None:
        self.steps[attempt.start.unit].attempts.append(attempt)
        self.status, self.updated_at = "running", attempt.time

    def finished(self, attempt: Attempt, entry: ev.Entry) -> None:
        self.updated_at = entry.time
        if attempt.counts:
            (done := self.steps[attempt.start.unit]).attempt = attempt
            self.status = "paused" if done.awaits_approval else self.status

    def apply(self, entry: ev.Entry) -> None:
        match event := entry.event:
            case ev.GateRan():
                (done := self.steps[event.unit]).gate = event
                if event.exit_code not in (0, *NO_PROGRAM) and done.sent_back < done.step.retries:
                    done.revises, done.sent_back = done.set_aside(), done.sent_back + 1
                self.status = "paused" if done.awaits_approval else self.status
            case ev.StepApproved():
                self.steps[event.unit].approval, self.status = entry, "ready"
            case ev.Retried():
                self._retry(event, entry)
            case ev.Reopened():
                self.steps[event.unit].attempt, self.ended, self.status = None, None, "running"
            case ev.ChainEnded():
                self.ended, self.status = event, event.outcome
            case _:
                self.refuse(event)
        if self.approval != "pending":
            self.updated_at = entry.time

    def from_step(self, id: str) -> list[StepState]:
        return list(dropwhile(lambda done: done is not self.steps[id], self.steps.values()))

    def _retry(self, event: ev.Retried, entry: ev.Entry) -> None:
        first, *later = self.from_step(event.unit)
        if first.only_checks_again(event.gate, event.feedback):
            first.gate = first.approval = None
        else:
            last, first.feedback = first.set_aside(), event.feedback
            if last and last.attempt.finish and not last.attempt.finish.failure:
                first.revises = last
        first.sent_back = 0
        if event.gate and event.gate != first.step.gate:
            first.step, first.gate_changed = replace(first.step, gate=event.gate), entry
            first.revises = first.revises and Try(first.revises.attempt, None)
        for done in later:
            done.set_aside()
            done.revises, done.sent_back, done.feedback = None, 0, ""
        self.ended, self.last_retry, self.status = None, event, "running"


def begin(event: ev.ChainCreated, common: dict[str, Any]) -> Chain:
    ids = [f"{number}-{slug(step.role, 40) or 'step'}" for number, step in enumerate(event.steps, 1)]
    steps = {id: StepState(id, step) for id, step in zip(ids, event.steps, strict=True)}
    title = f"{event.name}: {' '.join(event.task[:1000].split())}"[:200]
    disclosure = PAUSING_DISCLOSURE if any(step.pause for step in event.steps) else DISCLOSURE
    return Chain(kind="chain", title=title, disclosure=disclosure, steps=steps, **common)
