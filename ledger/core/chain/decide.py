"""What a chain does next. The order is fixed here, and no model has a say in it."""

from msgspec import Struct

from ledger import events as ev
from ledger.contracts.chain import fill_prompt
from ledger.core.chain.state import Chain
from ledger.core.pacing import Standing
from ledger.core.steps import RunGate, failure_of, gate_result
from ledger.methods import asking, pick
from ledger.text.encoding import as_printed


class AskStep(Struct, frozen=True):
    unit: str
    prompt: str


def next_in_chain(run: Chain, method: int = asking.LATEST) -> AskStep | RunGate | ev.ChainEnded | None:
    if run.ended:
        return None
    task, previous = run.opening.task, None
    for id, done in run.steps.items():
        if done.finish is None:
            output = task if previous is None else as_printed(run.blob(previous))
            note = pick(asking.METHODS, method, "asking agents").second_chance(done.faults)
            return AskStep(id, fill_prompt(done.step.prompt, output, task) + note)
        if failure := failure_of(done.finish):
            return ev.ChainEnded(outcome="failed", reason=f"step {id} {failure}")
        if done.step.gate and done.gate is None:
            return RunGate(id, done.step.gate)
        if done.gate and done.gate.exit_code != 0:
            return ev.ChainEnded(outcome="failed", reason=f"the gate of step {id} {gate_result(done.gate)}")
        previous = done.finish.text
    reason = "every step answered and every gate passed" if run.commands() else "every step answered"
    return ev.ChainEnded(outcome="passed", reason=reason)


def standing(run: Chain) -> Standing:
    ran, failed = sum(done.attempt is not None for done in run.steps.values()), int(run.status == "failed")
    return Standing(ran - failed, failed, run.n)


def reopening(run: Chain) -> ev.Reopened | None:
    """At the start of a pass. A step whose agent failed is asked again; a chain that failed its gate has ended."""
    return next((ev.Reopened(unit=id) for id, done in run.steps.items() if done.finish and done.finish.failure), None)


def goes_on(run: Chain) -> bool:
    return run.ended is None or reopening(run) is not None
