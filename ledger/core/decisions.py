"""What people decide, and what their signatures cover."""

from msgspec import Struct

from ledger import events as ev

DECISIONS: dict[type[ev.Event], str] = {
    ev.ApprovalGranted: "approval",
    ev.StepApproved: "approval",
    ev.AnswerVoided: "void",
    ev.BlockOverridden: "override",
    ev.Retried: "retry",
    ev.Tallied: "tally",
    ev.StudyTallied: "tally",
    ev.Calibrated: "calibration",
    ev.Redacted: "redaction",
}
"""The events that can be signed."""


class Decision(Struct, gc=False):
    what: str
    entry: ev.Entry
    signed: ev.DecisionSigned | None = None


def statement(run: str, decision: Decision) -> bytes:
    """What is signed. Old signatures are checked against it, so it never changes.

    The decision's hash covers all before it: the run's id, its inputs, its size and its budget, and every answer.
    """
    entry = decision.entry
    return f"swarm-ledger\nrun {run}\n{decision.what} at event {entry.seq}\nhead {entry.hash}\n".encode()
