"""What a chain does next. The order is fixed here, and no model has a say in it."""

from collections.abc import Callable

from msgspec import Struct

from ledger import events as ev
from ledger.contracts.chain import fill_prompt
from ledger.core.state import Chain, Stage
from ledger.text.encoding import as_printed


class AskStep(Struct, frozen=True):
    stage: Stage
    prompt: str


class RunGate(Struct, frozen=True):
    unit: str
    command: str


def failure_of(finish: ev.AgentFinished) -> str | None:
    """How an agent that had its chance failed, to follow its name in a sentence."""
    what = {None: None, "timeout": "timed out", "empty": "said nothing"}.get(finish.failure, "failed")
    return f"{what}: {finish.message}" if what == "failed" and finish.message else what


def gate_result(gate: ev.GateRan) -> str:
    if gate.exit_code is None:
        return "timed out"
    return f"failed (exit {gate.exit_code})" if gate.exit_code else "passed"


def next_in_chain(run: Chain, blob: Callable[[ev.Digest], bytes]) -> AskStep | RunGate | ev.ChainEnded | None:
    if run.ended:
        return None
    task, previous = run.opening.task, None
    for stage in run.stages.values():
        if stage.attempt is None or (finish := stage.attempt.finish) is None:
            output = task if previous is None else as_printed(blob(previous))
            return AskStep(stage, fill_prompt(stage.step.prompt, output, task))
        if failure := failure_of(finish):
            return ev.ChainEnded(outcome="failed", reason=f"step {stage.id} {failure}")
        if stage.step.gate and stage.gate is None:
            return RunGate(stage.id, stage.step.gate)
        if stage.gate and stage.gate.exit_code != 0:
            return ev.ChainEnded(outcome="failed", reason=f"the gate of step {stage.id} {gate_result(stage.gate)}")
        previous = finish.text
    gated = any(stage.gate for stage in run.stages.values())
    return ev.ChainEnded(outcome="passed", reason="every step answered" + " and every gate passed" * gated)
