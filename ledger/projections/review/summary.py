"""What came of a review's issues."""

from msgspec import Struct

from ledger import events as ev
from ledger.contracts.verdict import Finding
from ledger.core.review.state import IssueState, Review
from ledger.core.state import spending
from ledger.projections.bill import rounded_cost
from ledger.projections.log import when
from ledger.text import js
from ledger.text.escaping import count


class IssueSummary(Struct, frozen=True, rename="camel"):
    id: str
    title: str
    outcome: str
    reason: str
    branch: str
    commit: str | None
    rounds: int
    findings: tuple[Finding, ...]
    """Of the last verdict."""
    cost_usd: float | None
    pull_request: str | None
    set_aside: tuple[str, ...]


class Conflict(Struct, frozen=True):
    issues: tuple[str, str]
    files: tuple[str, ...]


class Summary(Struct, frozen=True, rename="camel"):
    issues: tuple[IssueSummary, ...]
    blocked: int
    blocked_share: int | float
    ever_blocked: int
    """Issues that a reviewer or a gate blocked in any round, whatever came after."""
    conflicts: tuple[Conflict, ...]
    unchecked: tuple[str, ...]
    """Accepted issues whose branches have not been tried against the others."""


def _reason(case: IssueState) -> str:
    reason = case.closed.reason if case.closed else ""
    if (entry := case.override) and isinstance(entry.event, ev.BlockOverridden):
        lifted = f"{entry.actor.name} lifted the block at {when(entry.time)} UTC"
        return f"{lifted}: {entry.event.reason} (blocked for: {reason})"
    return reason


def issue_summary(case: IssueState) -> IssueSummary:
    verdict = next((r.verdict for r in reversed(case.rounds) if r.verdict), None)
    opened = case.handed.get("pull-request")
    return IssueSummary(
        id=case.issue.id,
        title=case.issue.title,
        outcome=case.outcome,
        reason=_reason(case),
        branch=case.issue.branch,
        commit=case.commit,
        rounds=len(case.rounds),
        findings=verdict.findings if isinstance(verdict, ev.VerdictFiled) else (),
        cost_usd=rounded_cost(spending(case.attempts).cost_usd),
        pull_request=opened.message if opened and opened.done else None,
        set_aside=tuple(kept.ref for kept in case.set_aside),
    )


def _was_blocked(case: IssueState) -> bool:
    return any(done.blocked or done.failed_gates for done in case.rounds)


def summary(run: Review) -> Summary:
    issues = tuple(issue_summary(case) for case in run.issues.values())
    blocked = sum(issue.outcome == "blocked" for issue in issues)
    accepted = [id for id, case in run.issues.items() if case.accepted]
    checked = run.conflicts or ev.ConflictsChecked(units=(), conflicts=())
    return Summary(
        issues=issues,
        blocked=blocked,
        blocked_share=js.rounded(blocked / len(issues), 4),
        ever_blocked=sum(map(_was_blocked, run.issues.values())),
        conflicts=tuple(Conflict((first, second), files) for first, second, files in checked.conflicts),
        unchecked=tuple(id for id in accepted if id not in checked.units) if len(accepted) > 1 else (),
    )


def summary_lines(found: Summary) -> list[str]:
    outcomes = [issue.outcome for issue in found.issues]
    total, approved, lifted = len(outcomes), outcomes.count("approved"), outcomes.count("overridden")
    overridden = f"{lifted} overridden by a person; " if lifted else ""
    undecided = "".join(f"{outcomes.count(name)} {name}; " for name in ("failed", "open") if name in outcomes)
    lines = [
        f"{approved} of {count(total, 'issue')} approved; {overridden}{undecided}"
        f"{found.blocked} blocked ({found.blocked_share:.0%}); {found.ever_blocked} blocked at least once."
    ]
    lines += [f"Issues {' and '.join(c.issues)} would conflict in {', '.join(c.files)}." for c in found.conflicts]
    if found.unchecked:
        lines.append(f"Not checked for conflicts: {', '.join(found.unchecked)}.")
    elif approved + lifted > 1 and not found.conflicts:
        lines.append("No two approved branches conflict.")
    return lines
