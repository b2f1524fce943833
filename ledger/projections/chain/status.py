"""Where a chain stands."""

from typing import Any

import msgspec

from ledger.core.chain.state import Chain, StepState
from ledger.core.state import Attempt
from ledger.core.steps import failure_of, gate_result
from ledger.projections.views import Status


def record(run: Chain) -> dict[str, Any]:
    chain, file = run.opening, msgspec.to_builtins(run.opening.file)
    return {"title": run.title, "chain": chain.name, "task": chain.task, "file": file, "n": run.n}


def _open_state(run: Chain, last: Attempt) -> str:
    if last.finish is None:
        return "at work" if run.has_driver else "interrupted"
    return "interrupted" if last.finish.failure == "interrupted" else f"open, after {last.finish.failure}"


def step_state(run: Chain, done: StepState) -> str:
    if done.finish is None:
        return "not run" if not done.attempts else _open_state(run, done.attempts[-1])
    state = failure_of(done.finish) or "answered"
    return f"{state}, gate {gate_result(done.gate)}" if done.gate else state


def progress(run: Chain) -> dict[str, str]:
    return {id: step_state(run, done) for id, done in run.steps.items()}


STATUS = Status(record=record, progress=progress, revocable=("result.md", "steps/*.json"))
