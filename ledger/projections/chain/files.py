"""A chain's files: one envelope per step, and the result."""

from functools import partial
from typing import Any

from ledger import layout
from ledger.core.chain.state import Chain
from ledger.core.steps import gate_result
from ledger.projections.log import when, who
from ledger.projections.status import Files
from ledger.text import js
from ledger.text.encoding import as_printed, encode
from ledger.text.escaping import block, markdown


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
