"""Where a review stands."""

from typing import Any

import msgspec

from ledger.core.review.state import Review
from ledger.projections.status import Status


def record(run: Review) -> dict[str, Any]:
    review = run.opening
    chosen = {
        "setup": list(review.setup),
        "copy": list(review.copies),
        "protect": list(review.protect),
        "branch": review.existing and review.existing.name,
        "reviewers": review.reviewers if review.reviewers > 1 else None,
    }
    return {
        "title": run.title,
        "issues": {id: msgspec.to_builtins(case.file) for id, case in run.issues.items()},
        "base": review.base,
        "baseCommit": review.base_commit,
        "gates": list(review.gates),
        "rounds": review.rounds,
        "n": run.n,
        **{name: value for name, value in chosen.items() if value},
    }


def progress(run: Review) -> dict[str, str]:
    return {id: case.outcome for id, case in run.issues.items()}


_ROUND = ("report.txt", "change.diff", "gate-*.txt", "verdict*.json")
_REVOCABLE = ("issues/*/findings.md", "issues/*/pull-request.md", *(f"issues/*/round-*/{name}" for name in _ROUND))
STATUS = Status(record=record, progress=progress, revocable=_REVOCABLE)
