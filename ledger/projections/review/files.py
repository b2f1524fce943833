"""A review's files: per issue its rounds, its findings and its pull request text; and the summary."""

from collections.abc import Callable, Iterable
from functools import partial

import msgspec
from msgspec import Struct

from ledger import events as ev
from ledger.contracts.verdict import Finding
from ledger.core.chain.decide import gate_result
from ledger.core.review.briefs import reports
from ledger.core.state import Case, Review
from ledger.methods.briefs import Blobs
from ledger.projections.bill import bill, bill_lines
from ledger.projections.chain.files import block
from ledger.projections.log import when
from ledger.text import js
from ledger.text.encoding import encode
from ledger.text.escaping import count, markdown

ACCEPTED = ("approved", "overridden")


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


def _reason(case: Case) -> str:
    reason = case.closed.reason if case.closed else ""
    if (entry := case.override) and isinstance(entry.event, ev.BlockOverridden):
        lifted = f"{entry.actor.name} lifted the block at {when(entry.time)} UTC"
        return f"{lifted}: {entry.event.reason} (blocked for: {reason})"
    return reason


def issue_summary(run: Review, case: Case) -> IssueSummary:
    verdict = next((r.verdict for r in reversed(case.rounds) if r.verdict), None)
    spent = bill(attempt for attempt in run.attempts.values() if attempt.start.unit == case.issue.id)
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
        cost_usd=spent.cost_usd if spent else None,
        pull_request=opened.message if opened and opened.done else None,
        set_aside=tuple(kept.ref for kept in case.set_aside),
    )


def _was_blocked(case: Case) -> bool:
    return any(done.blocked or done.failed_gates for done in case.rounds)


def summary(run: Review) -> Summary:
    issues = tuple(issue_summary(run, case) for case in run.cases.values())
    blocked = sum(issue.outcome == "blocked" for issue in issues)
    accepted = [issue.id for issue in issues if issue.outcome in ACCEPTED]
    checked = run.conflicts or ev.ConflictsChecked(units=(), conflicts=())
    return Summary(
        issues=issues,
        blocked=blocked,
        blocked_share=js.rounded(blocked / len(issues), 4),
        ever_blocked=sum(map(_was_blocked, run.cases.values())),
        conflicts=tuple(Conflict((first, second), files) for first, second, files in checked.conflicts),
        unchecked=tuple(id for id in accepted if id not in checked.units) if len(accepted) > 1 else (),
    )


def summary_lines(found: Summary) -> list[str]:
    total, accepted = len(found.issues), sum(issue.outcome in ACCEPTED for issue in found.issues)
    lifted = sum(issue.outcome == "overridden" for issue in found.issues)
    overridden = f"{lifted} overridden by a person; " if lifted else ""
    lines = [
        f"{accepted - lifted} of {count(total, 'issue')} approved; {overridden}"
        f"{found.blocked} blocked ({found.blocked_share:.0%}); {found.ever_blocked} blocked at least once."
    ]
    lines += [f"Issues {' and '.join(c.issues)} would conflict in {', '.join(c.files)}." for c in found.conflicts]
    if found.unchecked:
        lines.append(f"Not checked for conflicts: {', '.join(found.unchecked)}.")
    elif accepted > 1 and not found.conflicts:
        lines.append("No two approved branches conflict.")
    return lines


def _page(run: Review, title: str, blocks: Iterable[str]) -> bytes:
    proof = f"Recorded in run `{run.id}`; `swarm replay {run.id}` verifies it."
    return encode("\n\n".join([f"> {run.disclosure}", f"# {markdown(title)}", *filter(None, blocks), proof]) + "\n")


def _bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {markdown(item)}" for item in items)


def issue_text(run: Review, case: Case, blob: Blobs) -> bytes:
    """The pull request's text for accepted work, and the findings for work that is not."""
    found, last = issue_summary(run, case), case.rounds[-1]
    where = f"Commit {found.commit} on {found.branch}, after {count(found.rounds, 'round')}."
    blocks = [markdown(f"{found.outcome.capitalize()}: {found.reason}"), markdown(where)]
    if case.leftovers:
        blocks.append("An agent left changes uncommitted. They were committed as they were, before the review.")
    if found.findings:
        blocks += ["## Findings", _bullets(f"{f.file}:{f.line}: {f.problem}" for f in found.findings)]
    blocks += ["## Gates", _bullets(f"{gate.command}: {gate_result(gate)}" for gate in last.gates) or "None ran."]
    blocks += ["## Acceptance criteria", block(case.issue.criteria)]
    for role, report in reports(case, blob):
        blocks += [f"## The {role}'s report", block(report)]
    return _page(run, case.issue.title, blocks)


def issue_text_name(case: Case) -> str:
    return f"issues/{case.issue.id}/{'pull-request' if case.outcome in ACCEPTED else 'findings'}.md"


def _summary_page(run: Review) -> bytes:
    found = summary(run)
    issues = _bullets(f"Issue {i.id} ({i.branch}), {i.outcome}: {i.reason}" for i in found.issues)
    totals = summary_lines(found) + bill_lines(bill(run.attempts.values()))
    return _page(run, run.title, [*map(markdown, totals), issues])


def files(run: Review, blob: Blobs) -> dict[str, Callable[[], bytes]]:
    """No role's brief is among them: they stay in the ledger, where a reviewer's tools cannot read the coder's."""
    found: dict[str, Callable[[], bytes]] = {}
    for id, case in run.cases.items():
        found[f"issues/{id}/issue.md"] = partial(blob, case.file.sha256)
        for number, done in enumerate(case.rounds, 1):
            folder = f"issues/{id}/round-{number}"
            if done.author and done.author.finish:
                found[f"{folder}/report.txt"] = partial(blob, done.author.finish.text)
            if done.work and done.work.diff:
                found[f"{folder}/change.diff"] = partial(blob, done.work.diff)
            for position, gate in enumerate(done.gates, 1):
                found[f"{folder}/gate-{position}.txt"] = partial(blob, gate.output)
            if done.verdict:
                found[f"{folder}/verdict.json"] = partial(js.dumps, msgspec.to_builtins(done.verdict))
        if case.closed:
            found[issue_text_name(case)] = partial(issue_text, run, case, blob)
        if case.override:  # A file of the run never goes away.
            found[f"issues/{id}/findings.md"] = found[issue_text_name(case)]
    return found | ({"summary.md": partial(_summary_page, run)} if run.attempts else {})
