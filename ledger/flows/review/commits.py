"""What the recorded reviews say of one commit."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ledger.core.caveats import Known
from ledger.core.review import approvals
from ledger.core.review.state import IssueState, Review
from ledger.core.state import Run
from ledger.errors import Mismatch, SwarmError
from ledger.flows.review import git
from ledger.flows.review.base import require_no_block_under, require_start_within, reviews_in
from ledger.projections.review.summary import issue_summary
from ledger.storage import catalog
from ledger.storage.namesakes import readable
from ledger.storage.register import read_register


def commit_named(root: Path, revision: str) -> str:
    """A whole hash needs no repository."""
    if re.fullmatch("[0-9a-fA-F]{40}|[0-9a-fA-F]{64}", revision):
        return revision.lower()
    if "\0" in revision or (commit := git.commit_of(root, revision)) is None:
        raise SwarmError(f'--commit "{revision}" names no commit in {root}. Give a branch, HEAD or a whole hash.')
    return commit


def reviews_of(root: Path, commit: str) -> Iterator[Review]:
    """The project's reviews in which it was taken up, newest first."""
    return (run for run in reviews_in(root) if any(approvals.took_up(case, commit) for case in run.issues.values()))


def accepts(run: Review, commit: str) -> bool:
    return any(case.accepted and case.commit == commit for case in run.issues.values())


def _review(run: Run) -> Review:
    if not isinstance(run, Review):
        raise Mismatch(None, f"run {run.id} is a {run.kind}, and only a review approves a commit")
    return run


def require_standing(root: Path, commit: str, base: str | None, run: Run, told: Known) -> set[str]:
    """Raises Mismatch unless the commit stands approved at the end of the log, and by all that the project knows.

    Gives it with the commits that it was built on. `base` is the commit that it is to be merged into, and `told`
    is what a page carries.
    """
    run, contains = _review(run), partial(git.contains, root)
    cases = approvals.approving(run, commit, contains)
    under = [pair for case in cases for pair in approvals.beneath(run, case)]
    held = {commit, *(built_on for _, built_on in under), *(other.commit or "" for other, _ in under)}
    own = readable(root, run.id) if run.id in catalog.ledger_ids(root) else None
    if isinstance(own, Review) and own.head != run.head and own.seq >= run.seq:  # A copy may be from before a retry.
        approvals.approving(own, commit, contains)
    note = read_register(root).latest().get(run.id)
    if note and own is None and (blocked := held.intersection(note.blocked).difference(approvals.objected_to(run))):
        raise Mismatch(None, f"the project's register knows that this review later blocked commit {min(blocked)}")
    if base:
        require_start_within(root, run, base)
    else:
        require_no_block_under(root, run, told.under)
    return held


def _start(run: Review, case: IssueState) -> str:
    name = ", ".join(run.issues[other].branch for other in case.after) or run.opening.base
    return f"{name} ({(case.start or '')[:10]})"


def acceptance(run: Run, commit: str, root: Path = Path()) -> tuple[str, ...]:
    """In words. Raises Mismatch unless exactly this commit was approved, or its block overridden."""
    run = _review(run)
    cases = approvals.approving(run, commit, partial(git.contains, root))
    under = {other.issue.id: other for case in cases for other, _ in approvals.beneath(run, case)}.values()

    def verdict(case: IssueState) -> str:
        return f"issue {case.issue.id} {case.outcome}: {issue_summary(run, case).reason}"

    told = [f"Commit {commit}, on top of {_start(run, case)}: {verdict(case)}" for case in cases]
    if commit in approvals.objected_to(run) and all(case.outcome == "approved" for case in cases):
        told.append("An earlier round blocked this same commit, and it was approved unchanged.")
    told += [f"Beneath it, {verdict(other)}" for other in under]
    return tuple(told)
