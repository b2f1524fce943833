"""What the recorded reviews say of one commit."""

import re
from collections.abc import Iterator
from pathlib import Path

from ledger.core.review.state import Review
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


def reviews_of(root: Path, commit: str) -> Iterator[Review]:
    """The project's reviews in which it was taken up, newest first. They have not been replayed."""
    for id in catalog.newest_first(root):
        if isinstance(readable(root, id, 1), Review) and isinstance(run := readable(root, id), Review):
            works = (done.work for case in run.issues.values() for done in case.rounds)
            if any(work and work.commit == commit for work in works):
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
        has = [f"issue {id} is {case.outcome} at {case.commit or 'no commit'}" for id, case in run.issues.items()]
        raise Mismatch(None, f"this review did not approve commit {commit}: {first_few(has, 5)}")
    told = [f"Commit {commit}, on top of {_start(run, i.id)}: issue {i.id} {i.outcome}: {i.reason}" for i in found]
    if commit in blocked_commits(run) and all(i.outcome == "approved" for i in found):
        told.append("An earlier round blocked this same commit, and it was approved unchanged.")
    return tuple(told)
