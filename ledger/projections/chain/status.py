"""Where a chain stands."""

from typing import Any

import msgspec

from ledger.core.chain.state import Chain, StepState
from ledger.core.steps import failure_of, gate_result
from ledger.projections.views import Status


def record(run: Chain) -> dict[str, Any]:
    chain, file = run.opening, msgspec.to_builtins(run.opening.file)
    return {"title": run.title, "chain": chain.name, "task": chain.task, "file": file, "n": run.n}


def step_state(done: StepState) -> str:
    state = "not run" if done.finish is None else failure_of(done.finish) or "answered"
    return f"{state}, gate {gate_result(done.gate)}" if done.gate else state


def progress(run: Chain) -> dict[str, str]:
    return {id: step_state(done) for id, done in run.steps.items()}


STATUS = Status(record=record, progress=progress)
