"""A chain's status, its files and its results."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import msgspec
from msgspec.structs import replace

from ledger import layout
from ledger.core.chain import Chain, StepState
from ledger.core.gates import failure_of, gate_result
from ledger.core.state import Attempt
from ledger.projections.log import when, who
from ledger.projections.status import Files, Status, not_ended
from ledger.projections.views import (
    Part,
    Passage,
    Row,
    Tone,
    bill_cells,
    facts_with_bill,
    gate_passage,
    results_in_parts,
)
from ledger.text import js
from ledger.text.encoding import as_printed, encode
from ledger.text.escaping import block, clipped, count, markdown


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


def _passages(run: Chain, done: StepState) -> Iterator[Passage]:
    if done.step.system and done.attempts:
        yield Passage("System prompt", done.step.system)
    for number, earlier in enumerate(done.earlier, 1):
        if finish := earlier.attempt.finish:
            yield Passage(f"Try {number}: output", as_printed(run.blob(finish.text)))
        if earlier.gate:
            yield replace(gate_passage(run, earlier.gate, f"Try {number}: gate"), form="text")
    if done.feedback:
        yield Passage("A person's feedback", done.feedback, "outcome")
    if done.attempt and done.finish:
        if done.attempt.start.prompt:
            yield Passage("Prompt", as_printed(run.blob(done.attempt.start.prompt)))
        yield Passage("Output", as_printed(run.blob(done.finish.text)), "outcome")
    if done.gate:
        yield gate_passage(run, done.gate)


def part(run: Chain, id: str) -> Part:
    done = run.steps[id]
    tone: Tone = "bad" if done.state == "invalid" else "good" if done.has_passed else "open"
    facts = facts_with_bill({"tools": ", ".join(done.step.tools), "thinking": done.step.thinking or ""}, done.attempts)
    return Part(id, done.step.role, step_state(run, done), tone, "", facts, tuple(_passages(run, done)))


def outcome(run: Chain) -> list[str]:
    changed = [
        f"{who(done.gate_changed.actor)} changed the gate of step {done.id} to: {done.step.gate}"
        for done in run.steps.values()
        if done.gate_changed
    ]
    return _standing(run) + changed


def _standing(run: Chain) -> list[str]:
    if run.ended:
        return [f"{run.ended.outcome.capitalize()}: {run.ended.reason}."]
    if done := run.paused_at:
        return [f"Paused: step {done.id} waits for a person's approval."]
    return [f"{sum(bool(done.attempt) for done in run.steps.values())} of {count(len(run.steps), 'step')} have run."]


def answer(run: Chain) -> str:
    """What became of its task."""
    task = f"“{clipped(' '.join(run.opening.task[:1000].split()), 120)}”"
    steps = list(run.steps.values())
    at, step = next(((at, done.step) for at, done in enumerate(steps, 1) if not done.has_passed), (0, None))
    if step is None:
        every = {1: "its one step", 2: "both steps"}.get(len(steps), f"all {len(steps)} steps")
        return f"The task {task} went through {every}."
    stands = "failed" if run.ended else "waits for a person" if run.paused_at else "stands"
    return f"The task {task} {stands} at step {at} of {len(steps)}, that of the {step.role}."


def rows(run: Chain) -> Iterator[Row]:
    for id, done in run.steps.items():
        yield {
            "unit": id,
            "state": step_state(run, done),
            "role": done.step.role,
            "output": as_printed(run.blob(done.finish.text)) if done.finish else None,
            "gate": done.step.gate,
            "gate_exit_code": done.gate.exit_code if done.gate else None,
            **bill_cells(done.attempts),
        }


RESULTS = results_in_parts(
    part, outcome, answer, ("role", "output", "gate", "gate_exit_code"), rows, lambda run: run.opening.task
)


def envelopes(run: Chain) -> dict[str, dict[str, Any]]:
    """By step id, for the steps that ran. `agent` is its name in the chain file."""
    return {
        done.id: {
            "step": number,
            "agent": done.step.role,
            "model": finish.model,
            "output": as_printed(run.blob(finish.text)),
            "tokens": finish.tokens,
            "cost_usd": finish.cost_usd,
            "elapsed_ms": finish.elapsed_ms,
            "exit_code": finish.exit_code,
        }
        for number, done in enumerate(run.steps.values(), 1)
        if (finish := done.finish)
    }


def _result(run: Chain) -> bytes:
    verdict = f"{run.ended.outcome.capitalize()}: {run.ended.reason}." if run.ended else ""
    blocks = [f"> {run.disclosure}", f"# {markdown(run.opening.name)} (run {run.id})", markdown(verdict)]
    blocks += ["## Task", block(run.opening.task)]
    for id, envelope in envelopes(run).items():
        blocks += [f"## Step {id}", block(envelope["output"])]
        if gate := run.steps[id].gate:
            blocks += [
                markdown(f"The gate {gate_result(gate)}: {gate.command}"),
                block(as_printed(run.blob(gate.output))),
            ]
        if approval := run.steps[id].approval:
            blocks.append(markdown(f"Approved by {who(approval.actor)}, {when(approval.time)} UTC."))
    return encode("\n\n".join(blocks) + "\n")


def files(run: Chain, root: str, every_unit: bool) -> Files:
    yield layout.in_tree(run.id, "chain.json"), partial(run.blob, run.opening.file.sha256)
    for id, envelope in envelopes(run).items():
        yield layout.in_tree(run.id, f"steps/{id}.json"), partial(js.dumps, envelope)
    if run.ended:
        yield layout.in_tree(run.id, "result.md"), partial(_result, run)


STATUS = Status(
    record=record, files=files, progress=progress, left_out=left_out, revocable=("result.md", "steps/*.json")
)
