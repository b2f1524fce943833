"""What the project's reviews say of one commit, and of the base that its review began on."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path

from msgspec.structs import replace

from ledger import events as ev
from ledger.core.caveats import ProjectKnowledge
from ledger.core.register import Block, RunNoted, note_of
from ledger.core.review import approvals
from ledger.core.review.approvals import blocked_under
from ledger.core.review.state import IssueState, Review
from ledger.core.state import Run
from ledger.errors import Mismatch, SwarmError
from ledger.projections.review.status import issue_summary
from ledger.storage.ledger import catalog
from ledger.storage.ledger.open_run import readable
from ledger.storage.ledger.team import team_register
from ledger.workspace import git

# A reviewer sees only what lies above the review's base, and whoever starts the review chooses that base.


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


def reviews_in(root: Path) -> Iterator[Review]:
    """The project's reviews, newest first. They have not been replayed."""
    for id in catalog.newest_first(root):
        if isinstance(readable(root, id, 1), Review) and isinstance(run := readable(root, id), Review):
            yield run


def _blocks_under(root: Path, run: Review, told: Sequence[Block] = ()) -> list[Block]:
    """Other reviews' blocks of commits in this one's base.

    A page's blocks, `told`, hold unless the project knows more.
    """
    notes: dict[str, RunNoted] = {id: one for id, one in team_register(root).latest().items() if one.kind == run.kind}
    for other in reviews_in(root):
        if other.id not in notes or other.seq >= notes[other.id].seq:  # A ledger may have been cut.
            notes[other.id] = note_of(other)
    others = [note for id, note in notes.items() if id != run.id]
    found = blocked_under(run.opening.base_commit, others, cache(partial(git.contains, root)))
    return [*found, *(block for block in told if block.run not in notes or run.id not in notes)]


def with_blocks_under(root: Path, run: Run, known: ProjectKnowledge) -> ProjectKnowledge:
    under = _blocks_under(root, run) if isinstance(run, Review) else []
    gone = {block.run for block in under}.difference(catalog.ledger_ids(root)).union(known.gone)
    return replace(known, under=tuple(under), gone=tuple(sorted(gone)))


def require_no_block_under(root: Path, run: Review, told: Sequence[Block]) -> None:
    """Raises Mismatch if the review began on work that another one blocked, by the project or as a page has `told`."""
    for block in _blocks_under(root, run, told):
        raise Mismatch(
            None,
            f"the review began at {run.opening.base}, which holds commit {block.commit[:10]}, and {block.run} blocked "
            "that or withdrew its approval. If it is merged already, name the branch to merge into with --base",
        )


# The commit itself.


def commit_named(root: Path, revision: str) -> str:
    """The hash of a revision. A whole hash is taken as it is, and needs no repository."""
    if re.fullmatch("[0-9a-fA-F]{40}|[0-9a-fA-F]{64}", revision):
        return revision.lower()
    if "\0" in revision or (commit := git.resolve(root, revision)) is None:
        raise SwarmError(f'--commit "{revision}" names no commit in {root}. Give a branch, HEAD or a whole hash.')
    return commit


def took_up(run: Review, commit: str) -> bool:
    return any(approvals.took_up(case, commit) for case in run.issues.values())


def reviews_of(root: Path, commit: str) -> Iterator[Review]:
    """The project's reviews in which it was taken up, newest first."""
    return (run for run in reviews_in(root) if took_up(run, commit))


def accepts(run: Review, commit: str) -> bool:
    return any(case.accepted and case.commit == commit for case in run.issues.values())


def as_review(run: Run) -> Review:
    if not isinstance(run, Review):
        raise Mismatch(None, f"run {run.id} is a {run.kind}, and only a review approves a commit")
    return run


def require_standing(root: Path, commit: str, base: str | None, run: Run, told: ProjectKnowledge) -> set[str]:
    """Raises Mismatch unless the commit stands approved at the end of the log, and by all that the project knows.

    Gives it with the commits that it was built on. `base` is the commit that it is to be merged into, and `told`
    is what a page carries.
    """
    run, contains = as_review(run), partial(git.contains, root)
    cases = approvals.approving(run, commit, contains)
    under = [pair for case in cases for pair in approvals.work_beneath(run, case)]
    held = {commit, *(built_on for _, built_on in under), *(other.commit or "" for other, _ in under)}
    own = readable(root, run.id) if run.id in catalog.ledger_ids(root) else None
    if isinstance(own, Review) and own.head != run.head and own.seq >= run.seq:  # A copy may be from before a retry.
        approvals.approving(own, commit, contains)
    note = team_register(root).latest().get(run.id)
    is_behind = note and (own is None or (own.foreign and note.seq > own.seq))
    if note and is_behind and (blocked := held.intersection(note.blocked).difference(run.commit_verdicts().blocked)):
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
    """How this commit was accepted, in words. Raises Mismatch unless it was approved, or its block overridden."""
    run = as_review(run)
    cases = approvals.approving(run, commit, partial(git.contains, root))
    under = {other.issue.id: other for case in cases for other, _ in approvals.work_beneath(run, case)}.values()

    def verdict(case: IssueState) -> str:
        return f"issue {case.issue.id} {case.outcome}: {issue_summary(run, case).reason}"

    told = [f"Commit {commit}, on top of {_start(run, case)}: {verdict(case)}" for case in cases]
    if commit in run.commit_verdicts().blocked and all(case.outcome == "approved" for case in cases):
        told.append("An earlier round blocked this same commit, and it was approved unchanged.")
    told += [f"Beneath it, {verdict(other)}" for other in under]
    return tuple(told)
