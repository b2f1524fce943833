"""What came of a review's issues."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from ledger import events as ev
from ledger.contracts.verdict import Finding
from ledger.core.review.approvals import beneath, has_objection
from ledger.core.review.changes import pointed_out
from ledger.core.review.order import in_order
from ledger.core.review.state import PACKAGED, IssueState, Review
from ledger.core.state import spending
from ledger.core.steps import gate_result
from ledger.methods.changes import ChangedFile
from ledger.projections.bill import rounded_cost
from ledger.projections.log import when
from ledger.text import js
from ledger.text.encoding import as_printed
from ledger.text.escaping import both_ends, count

_MOST_POINTED_OUT = 3
_MOST_IN_A_CLAIM = 20
_MOST_QUOTED = 400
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
    """The other accepted ones: they conflict with those, or depend on one that does. None holds unapproved work."""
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


def _unapproved_under(run: Review, case: IssueState) -> list[str]:
    return list(dict.fromkeys(other.issue.id for other, _ in beneath(run, case) if not other.accepted))


def _merge_order(run: Review, checked: ev.ConflictsChecked) -> tuple[tuple[str, ...], tuple[str, ...]]:
    depends, clashes = run.opening.depends, {frozenset(conflict[:2]) for conflict in checked.conflicts}
    clean: list[str] = []
    by_hand: list[str] = []
    for id in in_order(run.issues, depends):
        if run.issues[id].accepted and not _unapproved_under(run, run.issues[id]):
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
        ever_blocked=sum(any(has_objection(run, done) for done in case.rounds) for case in run.issues.values()),
        conflicts=tuple(Conflict((first, second), files) for first, second, files in checked.conflicts),
        unchecked=tuple(id for id in accepted if id not in checked.units) if len(accepted) > 1 else (),
        merge_order=clean,
        merge_by_hand=by_hand,
        failed_on_base=tuple(f"`{command}` {gate_result(gate)}" for command, gate in run.failed_on_base.items()),
    )


def _to_look_at(id: str, remarks: Sequence[str], most: int) -> Iterator[str]:
    yield from (f"In issue {id}, look at {remark}." for remark in remarks[:most])
    if more := len(remarks[most:]):
        yield f"Issue {id} has {count(more, 'more file')} to look at."


def own_brief(run: Review) -> str | None:
    """The reviewer's brief, if the project replaced the packaged one."""
    given = run.opening.templates["reviewer"]
    return None if given.path == PACKAGED else as_printed(run.blob(given.sha256))


def checks(run: Review, commit: str | None = None) -> Iterator[str]:
    """What the verdicts rest on: the gates, the reviewer's brief, and the files to look at.

    With `commit`, only for the issues whose work it holds.
    """
    review, cases = run.opening, [case for case in run.issues.values() if commit in (None, case.commit)]
    under = [other for case in cases for other, _ in beneath(run, case)]
    cases = list({case.issue.id: case for case in (*cases, *under)}.values())
    if not review.gates:
        yield "There were no gates: no test or other command had to pass."
    for command in review.gates:
        ended: dict[str, list[str]] = {}
        for case in cases:
            ran = (gate for done in case.rounds[-1:] for gate in done.gates if gate.command == command)
            ended.setdefault(next(map(gate_result, ran), "did not run"), []).append(case.issue.id)
        told = (f"{how} for issue {', '.join(ids)}" if len(ended) > 1 else how for how, ids in ended.items())
        yield f"The gate `{command}` {'; '.join(told)}."
    if (brief := own_brief(run)) is not None:
        quoted = " ".join(both_ends(" ".join(brief.split()), _MOST_QUOTED).split())
        yield f'The reviewer\'s brief was replaced by {review.templates["reviewer"].path}: "{quoted}"'
    for case in cases:
        if case.accepted and (ids := _unapproved_under(run, case)):
            yield f"Issue {case.issue.id} holds the work on {', '.join(ids)}, which is no longer approved."
        if any(retry.event.feedback for retry in case.retries):
            yield f"In issue {case.issue.id}, a person's feedback was added to the reviewer's criteria."
        yield from _to_look_at(case.issue.id, pointed_out(review, case.work), _MOST_IN_A_CLAIM)


def summary_lines(found: Summary, *, with_files: bool = True) -> list[str]:
    outcomes = [issue.outcome for issue in found.issues]
    total, approved, lifted = len(outcomes), outcomes.count("approved"), outcomes.count("overridden")
    overridden = f"{lifted} overridden by a person; " if lifted else ""
    undecided = "".join(f"{outcomes.count(name)} {name}; " for name in _UNDECIDED if name in outcomes)
    lines = [
        f"{approved} of {count(total, 'issue')} approved; {overridden}{undecided}"
        f"{found.blocked} blocked ({found.blocked_share:.0%}); {found.ever_blocked} blocked at least once."
    ]
    for issue in found.issues if with_files else ():
        lines += _to_look_at(issue.id, issue.pointed_out, _MOST_POINTED_OUT)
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
