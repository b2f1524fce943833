"""Where a chain stands."""

from collections.abc import Iterator
from typing import Any

import msgspec

from ledger.core.chain.state import Chain, StepState
from ledger.core.state import Attempt
from ledger.core.steps import failure_of, gate_result
from ledger.projections.log import who
from ledger.projections.status import Status, not_ended


def record(run: Chain) -> dict[str, Any]:
    chain, file = run.opening, msgspec.to_builtins(run.opening.file)
    return {"title": run.title, "chain": chain.name, "task": chain.task, "file": file, "n": run.n}


def _open_state(run: Chain, last: Attempt) -> str:
    if last.finish is None:
        return "at work" if run.has_driver else "interrupted"
    return "interrupted" if last.finish.failure == "interrupted" else f"open, after {last.finish.failure}"


def step_state(run: Chain, done: StepState) -> str:
    if done.finish is None:
        if not done.attempts:
            return "not run"
        return (
            "to be run again"
            if done.earlier and done.earlier[-1].attempt is done.attempts[-1]
            else _open_state(run, done.attempts[-1])
        )
    state = failure_of(done.finish) or "answered"
    state += f", gate {gate_result(done.gate)}" if done.gate else ""
    state += f", gate changed by {who(done.gate_changed.actor)}" if done.gate_changed and ": " not in state else ""
    state += f", on try {len(done.earlier) + 1}" if done.earlier and ": " not in state else ""
    if done.approval:
        return f"{state}, approved by {who(done.approval.actor)}"
    return f"{state}, waits for approval" if done.awaits_approval else state


def progress(run: Chain) -> dict[str, str]:
    return {id: step_state(run, done) for id, done in run.steps.items()}


def left_out(run: Chain) -> Iterator[str]:
    if done := run.paused_at:
        yield f"Run {run.id} is paused after step {done.id}. A person lets it go on with: swarm approve {run.id}"
    elif run.status == "ready" and run.last_start:
        yield f"Run {run.id} was approved, and has not gone on yet: swarm run {run.id} --agent NAME"
    else:
        yield from not_ended(run)


STATUS = Status(record=record, progress=progress, left_out=left_out, revocable=("result.md", "steps/*.json"))
