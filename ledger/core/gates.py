"""Gates in the rules: the move that runs one, and the words for how a gate or an agent ended.

Events on record quote these words, so they never change.
"""

from msgspec import Struct

from ledger import events as ev
from ledger.blobs import ReadBlob
from ledger.methods.asking import failed_gate
from ledger.text.encoding import as_printed
from ledger.text.escaping import without_colours


class RunGate(Struct, frozen=True):
    unit: str
    command: str


def failure_of(finish: ev.AgentFinished) -> str | None:
    """How an agent that had its chance failed, to follow its name in a sentence."""
    what = {
        None: None,
        "timeout": "timed out",
        "empty": "said nothing",
        "cut-off": "was cut off",
        "refused": "refused",
    }.get(finish.failure, "failed")
    return f"{what}: {finish.message}" if what == "failed" and finish.message else what


def gate_result(gate: ev.GateRan) -> str:
    if gate.exit_code is None:
        return "timed out"
    return f"failed (exit {gate.exit_code})" if gate.exit_code else "passed"


def gate_feedback(blob: ReadBlob, gate: ev.GateRan) -> str:
    """What an agent is told about the gate that its work failed."""
    return failed_gate(gate.command, gate_result(gate), without_colours(as_printed(blob(gate.output))))
