"""What a chain does next. The order is fixed here, and no model has a say in it."""

from typing import Literal

from msgspec import Struct

from ledger import events as ev
from ledger.contracts.chain import fill_prompt, most_agents
from ledger.core.chain.state import Chain, StepState
from ledger.core.pacing import Standing
from ledger.core.state import require_unit
from ledger.core.steps import RunGate, failure_of, gate_result, told_of_gate
from ledger.errors import SwarmError
from ledger.methods import asking, pick
from ledger.methods.feedback import persons_words, step_note
from ledger.text.encoding import as_printed
from ledger.text.escaping import count


class AskStep(Struct, frozen=True):
    unit: str
    prompt: str


def _what_came_back(run: Chain, done: StepState) -> str:
    reasons, reply = [], None
    if done.revises and (finish := done.revises.attempt.finish):
        reply = as_printed(run.blob(finish.text))
        if (gate := done.revises.gate) and gate.exit_code != 0:
            reasons.append(told_of_gate(run.blob, gate))
    return step_note(reply, reasons + ([persons_words(done.feedback)] if done.feedback else []))


def next_in_chain(run: Chain, method: int = asking.LATEST) -> AskStep | RunGate | ev.ChainEnded | None:
    """None once it has ended, and while it waits for a person."""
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
    """At the start of a pass. A step whose agent failed is asked again; a chain that failed its gate has ended."""
    return next((ev.Reopened(unit=id) for id, done in run.steps.items() if done.finish and done.finish.failure), None)


def goes_on(run: Chain) -> bool:
    return run.ended is None or reopening(run) is not None


def typed_starts(run: Chain) -> list[ev.AgentStarted]:
    """Of the steps whose model the command line chooses, oldest first."""
    attempts = (attempt for done in run.steps.values() if done.step.model is None for attempt in done.attempts)
    return [attempt.start for attempt in sorted(attempts, key=lambda attempt: attempt.seq)]


def require_known_model(run: Chain, agent: str) -> None:
    """For going on by name with no `--model`. One given at first is on record only once a step has used it."""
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
    """By its id, its number, or the name of an agent that has one step."""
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
    """By default from the step that failed or that waits. None where the same retry was cut short, and only goes on."""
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
