"""A person asks for more work on a chain or a review that has ended, within the budget."""

from ledger import events as ev
from ledger.core.state import Run
from ledger.errors import NeedsApproval, RetryNeedsApproval, SwarmError

MOST_FEEDBACK = 100_000


def stated_feedback(feedback: str | None) -> str:
    if feedback is not None and not (feedback.strip() and len(feedback) <= MOST_FEEDBACK):
        raise SwarmError(f"--feedback takes 1 to {MOST_FEEDBACK} characters: what is to be done differently.")
    return (feedback or "").strip()


def agents_allowed(run: Run) -> int:
    """The budget, or the most that a person has approved for this run."""
    retries = (made.entry.event for made in run.decisions if isinstance(made.entry.event, ev.Retried))
    return max(run.budget, run.n, *(retry.n for retry in retries if retry.approved))


def is_over_budget(run: Run, retry: ev.Retried) -> bool:
    return retry.n > agents_allowed(run) and not retry.approved


def refused_retry(run: Run, n: int) -> ev.ApprovalRefused:
    return ev.ApprovalRefused(verb="retry", n=n, budget=agents_allowed(run))


def over_budget(run: Run, retry: ev.Retried) -> NeedsApproval:
    allowed = agents_allowed(run)
    needs = f"With this retry the run needs {retry.n} sub-agents, and it may have {allowed}"
    return RetryNeedsApproval(run.id, retry.n, allowed, None, f"{needs}: ask the user, then retry with --approved.")
