"""A reviewer sees only what lies above the review's base, and whoever starts the review chooses that base."""

from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

from ledger import events as ev
from ledger.core.review.approvals import blocked_under
from ledger.core.review.state import Review
from ledger.core.state import Run
from ledger.errors import Mismatch
from ledger.flows.review import git


def require_start_within(root: Path, run: Run, base: str) -> None:
    """Raises Mismatch unless the review began at the commit `base`, or at one that it contains."""
    if not isinstance(review := run.opening, ev.ReviewCreated) or review.base_commit == base:
        return
    began = f"the review began at {review.base} ({review.base_commit[:10]})"
    if (start := git.commit_of(root, review.base_commit)) is None or git.commit_of(root, base) is None:
        raise Mismatch(None, f"{began}, and git cannot tell here whether {base[:10]} contains that. Fetch the history")
    if not git.contains(root, base, start):
        raise Mismatch(
            None,
            f"{began}, which {base[:10]} does not contain, so no reviewer saw what lies between them. "
            f"List it with: git log {base[:10]}..{start[:10]} (a shallow clone needs git fetch --unshallow first)",
        )


def require_no_block_under(root: Path, run: Review, reviews: Sequence[Review]) -> None:
    """Raises Mismatch if the review began on work that one of the others blocked."""
    others = [other for other in reviews if other.id != run.id]
    for other, commit in blocked_under(run.opening.base_commit, others, cache(partial(git.contains, root))):
        raise Mismatch(
            None,
            f"the review began at {run.opening.base}, which holds commit {commit[:10]}, and {other.id} blocked that or "
            "withdrew its approval. If it is merged already, name the branch to merge into with --base",
        )
