"""Where a review stands."""

from typing import Any

import msgspec

from ledger.core.review.state import Review
from ledger.projections.views import Status


def record(run: Review) -> dict[str, Any]:
    review = run.opening
    return {
        "title": run.title,
        "issues": {id: msgspec.to_builtins(case.file) for id, case in run.issues.items()},
        "base": review.base,
        "baseCommit": review.base_commit,
        "gates": list(review.gates),
        "rounds": review.rounds,
        "n": run.n,
    }


def progress(run: Review) -> dict[str, str]:
    return {id: case.outcome for id, case in run.issues.items()}


STATUS = Status(record=record, progress=progress)
