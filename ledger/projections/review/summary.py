"""What came of a review's issues."""

from msgspec import Struct

from ledger import events as ev
from ledger.contracts.verdict import Finding
from ledger.core.review.changes import pointed_out, protected
from ledger.core.review.order import in_order
from ledger.core.review.state import IssueState, Review
from ledger.core.state import spending
from ledger.core.steps import gate_result
from ledger.methods.changes import ChangedFile
from ledger.projections.bill import rounded_cost
from ledger.projections.log import when
from ledger.text import js
from ledger.text.escaping import count

_MOST_POINTED_OUT = 3
_UNDECIDED = ("failed", "waiting", "open")


class IssueSummary(Struct, frozen=True, rename="camel"):
    id: str
    title: str
    outcome: str
    reason: str
    branch: str
    commit: str | None
    rounds: int
    findings: tuple[Finding, ...]
    """Of the last verdicts."""
    cost_usd: float | None
    pull_request: str | None
    set_aside: tuple[str, ...]
    files: tuple[ChangedFile, ...] = ()
    pointed_out: tuple[str, ...] = ()
    """Among those: protected files, deleted tests, a gate's own script."""
    depends_on: tuple[str, ...] = ()
    retries: int = 0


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
    merge_order: tuple[str, ...] = ()
    """Accepted issues, each after those that it depends on, and none in conflict with one before it."""
    merge_by_hand: tuple[str, ...] = ()
    """The other accepted ones: they conflict with those, or depend on an issue that is not among them."""
    failed_on_base: tuple[str, ...] = ()
    """Each gate that did, and how."""


def _reason(case: IssueState) -> str:
    if case.waits_for:
        return f"it starts once {', '.join(case.waits_for)} {'are' if case.waits_for[1:] else 'is'} approved"
    reason = case.closed.reason if case.closed else ""
    if (entry := case.override) and isinstance(entry.event, ev.BlockOverridden):
        lifted = f"{entry.actor.name} lifted the block at {when(entry.time)} UTC"
        return f"{lifted}: {entry.event.reason} (blocked for: {reason})"
    return reason


def issue_summary(run: Review, case: IssueState) -> IssueSummary:
    verdicts = [look.verdict for look in next((r.looks for r in reversed(case.rounds) if r.judged), ())]
    return IssueSummary(
        id=case.issue.id,
        title=case.issue.title,
        outcome=case.outcome,
        reason=_reason(case),
        branch=case.branch,
        commit=case.commit,
        rounds=len(case.rounds),
        findings=tuple(f for verdict in verdicts if isinstance(verdict, ev.VerdictFiled) for f in verdict.findings),
        cost_usd=rounded_cost(spending(case.attempts).cost_usd),
        pull_request=case.pull_request,
        set_aside=tuple(kept.ref for kept in case.set_aside),
        files=case.work.files if case.work else (),
        pointed_out=tuple(pointed_out(run.opening, case.work)),
        depends_on=run.opening.depends.get(case.issue.id, ()),
        retries=len(case.retries),
    )


def _was_blocked(run: Review, case: IssueState) -> bool:
    return any(done.blocked or done.failed_gates or protected(run.opening, done.work) for done in case.rounds)


def _merge_order(run: Review, checked: ev.ConflictsChecked) -> tuple[tuple[str, ...], tuple[str, ...]]:
    depends, clashes = run.opening.depends, {frozenset(conflict[:2]) for conflict in checked.conflicts}
    clean: list[str] = []
    by_hand: list[str] = []
    for id in in_order(run.issues, depends):
        if run.issues[id].accepted:
            fits = set(depends.get(id, ())) <= set(clean) and not any({id, other} in clashes for other in clean)
            (clean if fits else by_hand).append(id)
    return tuple(clean), tuple(by_hand)


def summary(run: Review) -> Summary:
    issues = tuple(issue_summary(run, case) for case in run.issues.values())
    blocked = sum(issue.outcome == "blocked" for issue in issues)
    accepted = [id for id, case in run.issues.items() if case.accepted]
    checked = run.conflicts or ev.ConflictsChecked(units=(), conflicts=())
    clean, by_hand = _merge_order(run, checked)
    return Summary(
        issues=issues,
        blocked=blocked,
        blocked_share=js.rounded(blocked / len(issues), 4),
        ever_blocked=sum(_was_blocked(run, case) for case in run.issues.values()),
        conflicts=tuple(Conflict((first, second), files) for first, second, files in checked.conflicts),
        unchecked=tuple(id for id in accepted if id not in checked.units) if len(accepted) > 1 else (),
        merge_order=clean,
        merge_by_hand=by_hand,
        failed_on_base=tuple(f"`{command}` {gate_result(gate)}" for command, gate in run.failed_on_base.items()),
    )


def summary_lines(found: Summary) -> list[str]:
    outcomes = [issue.outcome for issue in found.issues]
    total, approved, lifted = len(outcomes), outcomes.count("approved"), outcomes.count("overridden")
    overridden = f"{lifted} overridden by a person; " if lifted else ""
    undecided = "".join(f"{outcomes.count(name)} {name}; " for name in _UNDECIDED if name in outcomes)
    lines = [
        f"{approved} of {count(total, 'issue')} approved; {overridden}{undecided}"
        f"{found.blocked} blocked ({found.blocked_share:.0%}); {found.ever_blocked} blocked at least once."
    ]
    for issue in found.issues:
        lines += [f"In issue {issue.id}, look at {remark}." for remark in issue.pointed_out[:_MOST_POINTED_OUT]]
        if more := len(issue.pointed_out[_MOST_POINTED_OUT:]):
            lines.append(f"Issue {issue.id} has {count(more, 'more file')} to look at.")
    lines += [f"Issues {' and '.join(c.issues)} would conflict in {', '.join(c.files)}." for c in found.conflicts]
    if found.unchecked:
        lines.append(f"Not checked for conflicts: {', '.join(found.unchecked)}.")
    elif approved + lifted > 1 and not found.conflicts:
        lines.append("No two approved branches conflict.")
    if approved + lifted > 1:
        branches = {issue.id: issue.branch for issue in found.issues}
        clean, by_hand = (", ".join(branches[id] for id in ids) for ids in (found.merge_order, found.merge_by_hand))
        lines += [f"Merge in this order: {clean}."] if clean else []
        lines += [f"To merge by hand: {by_hand}."] if by_hand else []
    lines += [f"On the base, before any change, the gate {gate}." for gate in found.failed_on_base]
    return lines
