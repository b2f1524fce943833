"""What the recorded reviews say of one commit."""

import re
from collections.abc import Iterator
from pathlib import Path

from ledger.core.review.state import IssueState, Review
from ledger.core.state import Run
from ledger.core.tries import blocked_commits
from ledger.errors import Mismatch, SwarmError
from ledger.flows.review import git
from ledger.projections.review.summary import issue_summary
from ledger.storage import catalog
from ledger.storage.namesakes import readable
from ledger.text.escaping import first_few


def commit_named(root: Path, revision: str) -> str:
    """A whole hash needs no repository."""
    if re.fullmatch("[0-9a-fA-F]{40}|[0-9a-fA-F]{64}", revision):
        return revision.lower()
    if "\0" in revision or (commit := git.commit_of(root, revision)) is None:
        raise SwarmError(f'--commit "{revision}" names no commit in {root}. Give a branch, HEAD or a whole hash.')
    return commit


def _took_up(case: IssueState, commit: str) -> bool:
    return any(done.work and done.work.commit == commit for done in case.rounds)


def reviews_of(root: Path, commit: str) -> Iterator[Review]:
    """The project's reviews in which it was taken up, newest first. They have not been replayed."""
    for id in catalog.newest_first(root):
        run = readable(root, id) if isinstance(readable(root, id, 1), Review) else None
        if isinstance(run, Review) and any(_took_up(case, commit) for case in run.issues.values()):
            yield run


def accepts(run: Review, commit: str) -> bool:
    return any(case.accepted and case.commit == commit for case in run.issues.values())


def _start(run: Review, id: str) -> str:
    name = ", ".join(run.issues[other].branch for other in run.opening.depends.get(id, ())) or run.opening.base
    return f"{name} ({(run.issues[id].start or '')[:10]})"


def acceptance(run: Run, commit: str) -> tuple[str, ...]:
    """In words. Raises Mismatch unless exactly this commit was approved, or its block overridden."""
    if not isinstance(run, Review):
        raise Mismatch(None, f"run {run.id} is a {run.kind}, and only a review approves a commit")
    found = [issue_summary(run, case) for case in run.issues.values() if case.accepted and case.commit == commit]
    if not found:
        cases = [case for case in run.issues.values() if _took_up(case, commit)] or run.issues.values()
        has = [f"issue {case.issue.id} is {case.outcome} at {case.commit or 'no commit'}" for case in cases]
        did = "blocked" if commit in blocked_commits(run) else "did not approve"
        raise Mismatch(None, f"this review {did} commit {commit}: {first_few(has, 5)}")
    told = [f"Commit {commit}, on top of {_start(run, i.id)}: issue {i.id} {i.outcome}: {i.reason}" for i in found]
    if commit in blocked_commits(run) and all(i.outcome == "approved" for i in found):
        told.append("An earlier round blocked this same commit, and it was approved unchanged.")
    return tuple(told)
