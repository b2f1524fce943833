"""A chain's files: one envelope per step, and the result."""

from collections.abc import Callable
from functools import partial
from typing import Any

from ledger.core.chain.decide import failure_of, gate_result
from ledger.core.state import Chain
from ledger.methods.briefs import Blobs
from ledger.text import js
from ledger.text.encoding import as_printed, encode
from ledger.text.escaping import fenced, lines, markdown


def envelopes(run: Chain, blob: Blobs) -> dict[str, dict[str, Any]]:
    """By step id, for the steps that ran. `agent` is its name in the chain file."""
    return {
        stage.id: {
            "step": number,
            "agent": stage.step.role,
            "model": finish.model,
            "output": as_printed(blob(finish.text)),
            "tokens": finish.tokens,
            "cost_usd": finish.cost_usd,
            "elapsed_ms": finish.elapsed_ms,
            "exit_code": finish.exit_code,
        }
        for number, stage in enumerate(run.stages.values(), 1)
        if stage.attempt and (finish := stage.attempt.finish)
    }


def step_states(run: Chain) -> dict[str, str]:
    """By step id, a few words on where it stands."""
    states = {}
    for stage in run.stages.values():
        finish = stage.attempt.finish if stage.attempt else None
        state = "not run" if finish is None else failure_of(finish) or "answered"
        states[stage.id] = f"{state}, gate {gate_result(stage.gate)}" if stage.gate else state
    return states


def block(data: bytes | str) -> str:
    """An agent's or a command's text as a Markdown block."""
    return fenced("\n".join(lines(data if isinstance(data, str) else as_printed(data))))


def _result(run: Chain, blob: Blobs) -> bytes:
    verdict = f"{run.ended.outcome.capitalize()}: {run.ended.reason}." if run.ended else ""
    blocks = [f"> {run.disclosure}", f"# {markdown(run.opening.name)} (run {run.id})", markdown(verdict)]
    blocks += ["## Task", block(run.opening.task)]
    for id, envelope in envelopes(run, blob).items():
        blocks += [f"## Step {id}", block(envelope["output"])]
        if gate := run.stages[id].gate:
            blocks += [markdown(f"The gate {gate_result(gate)}: {gate.command}"), block(blob(gate.output))]
    return encode("\n\n".join(blocks) + "\n")


def files(run: Chain, blob: Blobs) -> dict[str, Callable[[], bytes]]:
    found: dict[str, Callable[[], bytes]] = {"chain.json": partial(blob, run.opening.file.sha256)}
    found |= {f"steps/{id}.json": partial(js.dumps, envelope) for id, envelope in envelopes(run, blob).items()}
    return found | ({"result.md": partial(_result, run, blob)} if run.ended else {})
