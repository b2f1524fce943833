"""A chain: its state, what it does next, and its replay."""

from collections import Counter
from collections.abc import Collection, Iterable
from itertools import dropwhile
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from ledger import events as ev
from ledger.blobs import ReadBlob, is_erased
from ledger.contracts.definitions.chain import fill_prompt, most_agents, parse_chains
from ledger.contracts.definitions.issue import slug
from ledger.contracts.recorded import Step
from ledger.contracts.shape import Source
from ledger.core.caveats import CaveatsFound, ProjectKnowledge, why_not_ended
from ledger.core.gates import RunGate, failure_of, gate_feedback, gate_result
from ledger.core.state import OUT_OF_TURN, Attempt, Run, Standing, UnitState, faults_of_failure, require, require_unit
from ledger.errors import SwarmError
from ledger.methods import asking, pick
from ledger.methods.asking import persons_words, step_note
from ledger.text.encoding import as_printed, encode
from ledger.text.escaping import count

# A chain, and how each event changes it.


DISCLOSURE = "Every step of this chain was written by an AI agent. No person has checked it."
PAUSING_DISCLOSURE = (
    "Every step of this chain was written by an AI agent. No person has checked it, but for a step marked as approved."
)

NO_PROGRAM = (127, 9009)
"""The exit codes with which sh and cmd.exe say that they did not find it. Such a gate sends no step back."""


class StepTry(Struct, frozen=True):
    """What a step gave before it was sent back or retried."""

    attempt: Attempt
    gate: ev.GateRan | None


class StepState(Struct):
    """A chain's step, and what came of it."""

    id: str
    step: Step
    attempts: list[Attempt] = []
    attempt: Attempt | None = None
    """The attempt whose output counts."""
    gate: ev.GateRan | None = None
    approval: ev.Entry | None = None
    earlier: list[StepTry] = []
    revises: StepTry | None = None
    """The try that its next agent is to improve on."""
    sent_back: int = 0
    """How often its gate has sent it back since the chain last came to it."""
    feedback: str = ""
    """A person's feedback, from the retry that began at this step."""
    gate_changed: ev.Entry | None = None
    """The last retry that gave it another gate."""

    def only_checks_again(self, gate: str | None, feedback: str) -> bool:
        """Whether a retry keeps its output, for another gate to judge."""
        return bool(gate and not feedback and self.finish and not self.finish.failure)

    def set_aside(self) -> StepTry | None:
        last = StepTry(self.attempt, self.gate) if self.attempt else None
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
        return faults_of_failure(counted[-1].failure) if counted else ()

    @property
    def state(self) -> UnitState:
        if self.finish is None:
            return "missing"
        return "invalid" if self.finish.failure or (self.gate and self.gate.exit_code != 0) else "valid"


class Chain(Run, kw_only=True):
    NOUN = "a chain"
    HAS_OUTCOME = True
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

    def step_approvals(self) -> dict[str, ev.Entry]:
        return {id: done.approval for id, done in self.steps.items() if done.approval}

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
            first.revises = first.revises and StepTry(first.revises.attempt, None)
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


# What a chain does next. The order is fixed here, and no model has a say in it.


class AskStep(Struct, frozen=True):
    unit: str
    prompt: str


def _what_came_back(run: Chain, done: StepState) -> str:
    reasons, reply = [], None
    if done.revises and (finish := done.revises.attempt.finish):
        reply = as_printed(run.blob(finish.text))
        if (gate := done.revises.gate) and gate.exit_code != 0:
            reasons.append(gate_feedback(run.blob, gate))
    return step_note(reply, reasons + ([persons_words(done.feedback)] if done.feedback else []))


def next_in_chain(run: Chain, method: int = asking.LATEST) -> AskStep | RunGate | ev.ChainEnded | None:
    """The chain's next move. None once it has ended, and while it waits for a person."""
    if run.ended:
        return None
    task, previous = run.opening.task, None
    for id, done in run.steps.items():
        if done.finish is None:
            output = task if previous is None else as_printed(run.blob(previous))
            note = pick(asking.METHODS, method, "asking agents").second_chance(done.faults)
            return AskStep(id, fill_prompt(done.step.prompt, output, task) + _what_came_back(run, done) + note)
        if failure := failure_of(done.finish):
            return ev.ChainEnded(outcome="failed", reason=f"step {id} {failure}")
        if done.step.gate and done.gate is None:
            return RunGate(id, done.step.gate)
        if done.gate and done.gate.exit_code != 0:
            after = f" after {count(done.sent_back, 'retry', 'retries')}" if done.sent_back else ""
            return ev.ChainEnded(outcome="failed", reason=f"the gate of step {id} {gate_result(done.gate)}{after}")
        if done.awaits_approval:
            return None
        previous = done.finish.text
    reason = "every step answered and every gate passed" if run.commands() else "every step answered"
    return ev.ChainEnded(outcome="passed", reason=reason)


def standing(run: Chain) -> Standing:
    ran, failed = sum(done.attempt is not None for done in run.steps.values()), int(run.status == "failed")
    return Standing(ran - failed, failed, len(run.steps))


def reopening(run: Chain) -> ev.Reopened | None:
    """The event that reopens a step whose agent failed, at the start of a pass. A failed gate is final."""
    return next((ev.Reopened(unit=id) for id, done in run.steps.items() if done.finish and done.finish.failure), None)


def goes_on(run: Chain) -> bool:
    return run.ended is None or reopening(run) is not None


def typed_starts(run: Chain) -> list[ev.AgentStarted]:
    """The starts of agents for the steps whose model the command line chooses, oldest first."""
    attempts = (attempt for done in run.steps.values() if done.step.model is None for attempt in done.attempts)
    return [attempt.start for attempt in sorted(attempts, key=lambda attempt: attempt.seq)]


def require_known_model(run: Chain, agent: str) -> None:
    """Refuse to go on without --model where the log cannot tell whether the first command gave one."""
    typed = [done for done in run.steps.values() if not done.step.model and done.step.program in (None, agent)]
    if typed and not any(done.attempts for done in typed) and run.last_start and goes_on(run) and agent != "command":
        raise SwarmError(
            f"Step {typed[0].id} names no model, and the log of run {run.id} does not say whether you gave one. "
            "Add --model MODEL, or give the same swarm chain command as before."
        )


def approve_step(run: Chain, how: Literal["prompt", "yes"]) -> ev.StepApproved | None:
    done = run.paused_at
    return ev.StepApproved(unit=done.id, start=done.attempt.seq, how=how) if done and done.attempt else None


def _step_named(run: Chain, named: str) -> StepState:
    """Find a step by its id, its number, or the name of an agent that has only one step."""
    steps = run.steps.values()
    meant = [done for number, done in enumerate(steps, 1) if named in (done.id, str(number))]
    meant = meant or [done for done in steps if done.step.role == named]
    if len(meant) > 1:
        raise SwarmError(f'The agent "{named}" has several steps. Name one: {", ".join(done.id for done in meant)}')
    if not meant:
        require_unit(run, named)
    return meant[0]


def retried(run: Chain, done: StepState, feedback: str, gate: str | None, *, approved: bool) -> ev.Retried:
    if gate is not None and (not gate.strip() or "\0" in gate):
        raise SwarmError("--gate takes a shell command.")
    if not (done.attempt or done.earlier):
        raise SwarmError(
            f"Step {done.id} of run {run.id} has not run yet. Retry an earlier one, or: swarm run {run.id}"
        )
    again = run.from_step(done.id)
    if unfinished := next((each for each in list(run.steps.values())[: -len(again)] if not each.has_passed), None):
        raise SwarmError(f"Step {unfinished.id} comes before {done.id}, and has not passed. Retry from that one.")
    used = sum(attempt.counts for each in run.steps.values() for attempt in each.attempts)
    n = used + most_agents(each.step for each in again) - done.only_checks_again(gate, feedback)
    return ev.Retried(unit=done.id, feedback=feedback, gate=gate, n=n, approved=approved)


def retry(
    run: Chain, named: str | None, feedback: str, gate: str | None, *, approved: bool, undelivered: bool = False
) -> ev.Retried | None:
    """The retry's event, by default from the step that failed or waits. None if the same retry was cut short."""
    stuck = (done for done in run.steps.values() if done.state == "invalid" or done.awaits_approval)
    done, last = next(stuck, None) if named is None else _step_named(run, named), run.last_retry
    asks_the_same = last and feedback in ("", last.feedback) and gate in (None, last.gate)
    same_step = last and (done is None or done.id == last.unit or (undelivered and named is None))
    if (run.status == "running" or undelivered) and asks_the_same and same_step:
        return None
    if done is None:
        way = "" if run.ended else f" To go on with it: swarm run {run.id} --agent NAME"
        raise SwarmError(
            f"No step of run {run.id} has failed. Name the one to start from: {', '.join(run.steps)}.{way}"
        )
    return retried(run, done, feedback, gate, approved=approved)


# The caveats of a chain.


def own_caveats(run: Chain, _: ProjectKnowledge) -> CaveatsFound:
    yield "incomplete", why_not_ended(run)


# Replay a chain: every prompt, gate and outcome must be the one that the rules give.


def check_opening(event: ev.ChainCreated, blob: ReadBlob, checked: Counter[str]) -> None:
    problems: list[str] = []
    steps = parse_chains(Source("Chain file", event.file.path, blob(event.file.sha256)), problems)[event.name].steps
    require((steps, most_agents(steps)) == (event.steps, event.n), "its steps are not those of the frozen chain file")
    require(not problems, "its frozen inputs are not valid")


def check_event(run: Chain, entry: ev.Entry, checked: Counter[str]) -> None:
    if isinstance(event := entry.event, ev.Reopened):
        require(event == reopening(run), "no agent of that step had failed")
    elif isinstance(event, ev.StepApproved):
        require(event == approve_step(run, event.how), "that output of that step was not waiting for approval")
    elif isinstance(event, ev.Retried):
        again = retried(run, run.steps[event.unit], event.feedback, event.gate, approved=event.approved)
        require(event == again, "it counts other agents than the retry needs")
    if not isinstance(event, ev.AgentStarted | ev.GateRan | ev.ChainEnded):
        return
    move = next_in_chain(run, event.method) if isinstance(event, ev.AgentStarted) else next_in_chain(run)
    if isinstance(event, ev.AgentStarted) and isinstance(move, AskStep):
        require(event.unit == move.unit, OUT_OF_TURN)
        step = run.steps[event.unit].step
        as_named = step.program in (None, event.agent) and step.model in (None, event.model)
        require(as_named, "it asks another program or model than the chain file names")
        told = run.blob(event.prompt) if event.prompt else None
        if not is_erased(told):
            require(told == encode(move.prompt), "its prompt does not follow from the step before")
            checked["briefs"] += 1
    elif isinstance(event, ev.ChainEnded) and run.any_erased(entry.quotes):
        require(isinstance(move, ev.ChainEnded) and move.outcome == event.outcome, OUT_OF_TURN)
    else:
        require(move == (RunGate(event.unit, event.command) if isinstance(event, ev.GateRan) else event), OUT_OF_TURN)
