"""What a person may do to an issue that has ended: lift its block, or give it another round."""

from msgspec.structs import replace

from ledger import events as ev
from ledger.core.reasons import stated
from ledger.core.review.decide import agents_left
from ledger.core.review.state import IssueState, Review
from ledger.errors import SwarmError
from ledger.text.escaping import first_few
from ledger.text.spelling import suggest


def issue_named(run: Review, name: str) -> IssueState:
    """By its id, its branch or its file."""
    for case in run.issues.values():
        if name in (case.issue.id, f"#{case.issue.id}", case.branch, case.file.path, case.file.path.rpartition("/")[2]):
            return case
    raise SwarmError(f"Unknown issue {name} in run {run.id}. {suggest(name, run.issues)}")


def override(case: IssueState, reason: str) -> ev.BlockOverridden:
    if case.outcome != "blocked" or case.commit is None:
        raise SwarmError(f"Issue {case.issue.id} is {case.outcome}: only a blocked issue can be overridden.")
    return ev.BlockOverridden(unit=case.issue.id, commit=case.commit, reason=stated(reason))


def issue_to_retry(run: Review, name: str | None) -> IssueState:
    if name is not None:
        return issue_named(run, name)
    cases = list(run.issues.values())
    unsettled = [case for case in cases if not case.accepted and (case.closed or case.retries)] or cases
    if len(unsettled) > 1:
        listed = first_few([f"{case.issue.id} ({case.outcome})" for case in unsettled], 20)
        raise SwarmError(f"Name the issue to retry, after the run: {listed}.")
    return unsettled[0]


def only_goes_on(case: IssueState, feedback: str, *, owes_result: bool = False) -> bool:
    """The same retry again, after it was cut short: in its round, or before its result was told."""
    cut_short = case.closed is None or owes_result
    return cut_short and bool(case.retries) and feedback in ("", case.retries[-1].event.feedback)


def retry(run: Review, case: IssueState, feedback: str, tip: str | None, *, approved: bool) -> ev.Retried:
    """`tip` is where its branch is now."""
    unit, commit = case.issue.id, None if tip == case.tip else tip
    if case.waits_for:
        raise SwarmError(f"Issue {unit} waits for {', '.join(case.waits_for)}. Retry or override that one.")
    if case.closed is None:
        raise SwarmError(f"Issue {unit} has not ended. Let it end first: swarm run {run.id} --agent NAME")
    if not (feedback or commit) and (case.accepted or (run.opening.existing and case.outcome == "blocked")):
        raise SwarmError(
            f"Issue {unit} is {case.outcome}, and nothing has changed. "
            f"Give --feedback TEXT, or commit on {case.branch}."
        )
    asked = ev.Retried(unit=unit, feedback=feedback, commit=commit, n=1, approved=approved)
    others = agents_left(run, [other for other in run.issues.values() if other is not case])[1]
    more = bool(case.writer_after(asked, run.opening)) + run.opening.reviewers
    return replace(asked, n=sum(other.chances_used for other in run.issues.values()) + others + more)
