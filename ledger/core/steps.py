"""What chains and reviews share: gates, and how an agent's or a gate's end is told. Outcomes on record quote these."""

from msgspec import Struct

from ledger import events as ev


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
