"""Which commits stand approved, and a review's caveats.

An approval ends when its issue is retried, or when work that it was built on is no longer approved.
"""

from collections.abc import Callable, Iterator, Sequence

from ledger.core.caveats import MOST_LISTED, CaveatsFound, ProjectKnowledge, named_run, why_not_ended
from ledger.core.register import Block, RunNoted
from ledger.core.review.state import IssueState, Review
from ledger.core.state import Accepted
from ledger.errors import Mismatch
from ledger.text.escaping import first_few

Contains = Callable[[str, str], bool]
"""Whether the first commit is the second, or has it in its history. False where git cannot tell."""


def took_up(case: IssueState, commit: str) -> bool:
    return any(done.work and done.work.commit == commit for done in case.rounds)


def work_beneath(run: Review, case: IssueState) -> list[tuple[IssueState, str]]:
    """Each issue that it depends on, however indirectly, with the commit of it that was built on."""
    found: dict[tuple[str, str], None] = {}
    pending = list(case.after.items())
    while pending:
        if (held := pending.pop()) not in found:
            found[held] = None
            pending += run.issues[held[0]].after.items()
    return [(run.issues[id], commit) for id, commit in found]


def lapsed_approval(run: Review, case: IssueState, contains: Contains) -> str | None:
    """Why the work beneath an issue is not approved. None if all of it is."""
    for other, commit in work_beneath(run, case):
        id, now = other.issue.id, other.commit or ""
        holds = f"holds the work on {id}, which is no longer approved"
        if not other.accepted:
            return f"{holds}: issue {id} is {other.outcome}. Retry or override that one"
        if now != commit and not contains(case.commit or "", now):
            return (
                f"{holds} at {commit[:10]}, but at {now[:10]}. "
                f"Merge {other.branch} into {case.branch}, then: swarm retry {run.id} {case.issue.id}"
            )
    return None


def approving(run: Review, commit: str, contains: Contains) -> list[IssueState]:
    """The issues by which exactly this commit stands approved, or its block overridden. Raises Mismatch if none."""
    cases = [case for case in run.issues.values() if took_up(case, commit)]
    if not (accepted := [case for case in cases if case.accepted and case.commit == commit]):
        has = [
            f"issue {case.issue.id} is {case.outcome} at {case.commit or 'no commit'}"
            for case in cases or run.issues.values()
        ]
        withdrew = any(commit in case.withdrawn for case in cases)
        blocked = commit in run.commit_verdicts().blocked
        did = "withdrew its approval of" if withdrew else "blocked" if blocked else "did not approve"
        raise Mismatch(None, f"this review {did} commit {commit}: {first_few(has, 5)}")
    for case in cases:
        if case.outcome == "blocked" and case.commit == commit:
            raise Mismatch(None, f"this review blocked commit {commit} for issue {case.issue.id}")
    for case in accepted:
        if why := lapsed_approval(run, case, contains):
            raise Mismatch(None, f"commit {commit} {why}")
    return accepted


def fallen_by(note: RunNoted) -> tuple[str, ...]:
    """The commits that count against a review's note. One from before 0.3.0 lists only its blocks."""
    if note.budget is not None:
        return note.fallen
    return () if set(note.outcomes) <= {"approved", "overridden"} else note.blocked


def blocked_under(base: str, reviews: Sequence[RunNoted], contains: Contains) -> Iterator[Block]:
    """The commits in the history of `base` that a review blocked or withdrew its approval of.

    One is left out if `base` also has accepted work whose diff held it, such as the patch that mended it.
    """
    accepted = [work for note in reviews for work in note.accepted]

    def mends(work: Accepted, blocked: str) -> bool:
        if work.commit == blocked:  # Another review's yes to the same commit lifts no block.
            return work.overridden
        return contains(work.commit, blocked) and contains(base, work.commit) and not contains(work.start, blocked)

    for note in reviews:
        for commit in fallen_by(note):
            if contains(base, commit) and not any(mends(work, commit) for work in (*note.accepted, *accepted)):
                yield Block(note.run, commit)


def own_caveats(run: Review, known: ProjectKnowledge) -> CaveatsFound:
    yield "incomplete", why_not_ended(run)
    if blocks := [f"{block.commit[:10]} in {named_run(block.run, known)}" for block in known.blocks]:
        yield "other-tries", f"Another review blocked the same commit: {first_few(blocks, MOST_LISTED)}."
    if under := [f"{block.commit[:10]} in {named_run(block.run, known)}" for block in known.under]:
        began = "It began on work that another review blocked or withdrew its approval of"
        yield "other-tries", f"{began}: {first_few(under, MOST_LISTED)}."
