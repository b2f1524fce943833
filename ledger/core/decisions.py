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
OUTCOME = "outcome"
"""What a signature is of when it follows no decision: a chain or a review, as it stood."""


def statement(run: str, what: str, seq: int, head: str) -> bytes:
    """What is signed. Old signatures are checked against it, so it never changes.

    The event's hash covers all before it: the run's id, its inputs, its size and its budget, and every answer.
    """
    return f"swarm-ledger\nrun {run}\n{what} at event {seq}\nhead {head}\n".encode()


class Decision(Struct, gc=False):
    what: str
    entry: ev.Entry
    signed: ev.DecisionSigned | None = None

    def statement(self, run: str) -> bytes:
        return statement(run, self.what, self.entry.seq, self.entry.hash)
