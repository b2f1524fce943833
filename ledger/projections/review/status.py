"""What came of a review's issues."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import msgspec
from msgspec import Struct

from ledger import events as ev
from ledger import layout
from ledger.contracts.questions.answer import Finding
from ledger.core.gates import gate_result
from ledger.core.review.approvals import work_beneath
from ledger.core.review.decide import refusal_of, reports, to_try_together
from ledger.core.review.state import PACKAGED, IssueState, Review, described, in_order, pointed_out
from ledger.core.state import spending
from ledger.methods.changes import ChangedFile
from ledger.methods.issues import TRACKED
from ledger.projections.bill import bill, bill_lines, rounded_cost
from ledger.projections.log import when
from ledger.projections.status import Files, Status
from ledger.text import js
from ledger.text.encoding import as_printed, encode
from ledger.text.escaping import block, both_ends, count, first_few, markdown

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
    """The findings of the last verdicts."""
    cost_usd: float | None
    pull_request: str | None
    set_aside: tuple[str, ...]
    files: tuple[ChangedFile, ...] = ()
    pointed_out: tuple[str, ...] = ()
    """The changes that deserve a look: protected files, deleted tests, a gate's own script."""
    depends_on: tuple[str, ...] = ()
    retries: int = 0
    guarded: tuple[str, ...] = ()
    """What it does to tests or gates that the issue did not ask for."""


class Together(Struct, frozen=True):
    """The accepted issues, merged onto the base."""

    passed: bool
    """They merge, and every gate passes on the result."""
    commit: str | None
    """The base can be fast-forwarded to it. None if they conflict."""
    base: str
    issues: tuple[str, ...]
    conflicts: tuple[str, ...]
    failed: tuple[str, ...]
    """Each gate that failed, and how."""
    blocks: bool = False
    """One of those is not a failure that a person has accepted."""


class Conflict(Struct, frozen=True):
    issues: tuple[str, str]
    files: tuple[str, ...]


class ReviewSummary(Struct, frozen=True, rename="camel"):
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
    """Each gate that failed on the base, and how."""
    together: Together | None = None
    """None until the issues that are accepted now have been tried together."""

    @property
    def fails_together(self) -> bool:
        return self.together is not None and self.together.blocks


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
        guarded=case.work.guarded if case.work else (),
    )


def _unapproved_under(run: Review, case: IssueState) -> list[str]:
    return list(dict.fromkeys(other.issue.id for other, _ in work_beneath(run, case) if not other.accepted))


def _merge_order(run: Review, checked: ev.ConflictsChecked) -> tuple[tuple[str, ...], tuple[str, ...]]:
    depends, clashes = run.opening.depends, {frozenset(conflict[:2]) for conflict in checked.conflicts}
    clean: list[str] = []
    by_hand: list[str] = []
    for id in in_order(run.issues, depends):
        if run.issues[id].accepted and not _unapproved_under(run, run.issues[id]):
            fits = set(depends.get(id, ())) <= set(clean) and not any({id, other} in clashes for other in clean)
            (clean if fits else by_hand).append(id)
    return tuple(clean), tuple(by_hand)


def _together(run: Review) -> Together | None:
    if (tried := run.together) is None or tried.commits != to_try_together(run):
        return None
    own = (run.issues[id].rounds[-1].gates for id, commit in tried.commits.items() if commit == tried.commit)
    failed = tuple(f"`{g.command}` {gate_result(g)}" for g in next(own, tried.gates) if g.exit_code != 0)
    passed = tried.commit is not None and not failed
    blocks = bool(run.failed_together)
    return Together(passed, tried.commit, run.opening.base, tuple(tried.commits), tried.conflicts, failed, blocks)


def failure_together(run: Review) -> list[str]:
    """The sentence that must stand beside each approval, if a gate fails on all of them together."""
    return [_together_line(found)] if (found := _together(run)) and found.blocks else []


def _together_line(found: Together) -> str:
    merged = f"Together on {found.base}, the accepted work"
    if found.commit is None:
        return f"{merged} does not merge in {first_few(found.conflicts, 10)}, so no gate ran on it."
    if found.failed:
        return f"{merged} fails, at {found.commit[:10]}: the gate {'; the gate '.join(found.failed)}."
    return f"{merged} merges, and no gate fails. To take it, on {found.base}: git merge --ff-only {found.commit}"


def summary(run: Review) -> ReviewSummary:
    issues = tuple(issue_summary(run, case) for case in run.issues.values())
    blocked = sum(issue.outcome == "blocked" for issue in issues)
    accepted = [id for id, case in run.issues.items() if case.accepted]
    checked = run.conflicts or ev.ConflictsChecked(units=(), conflicts=())
    clean, by_hand = _merge_order(run, checked)
    return ReviewSummary(
        issues=issues,
        blocked=blocked,
        blocked_share=js.rounded(blocked / len(issues), 4),
        ever_blocked=sum(bool(run.blocked_commits(case)) for case in run.issues.values()),
        conflicts=tuple(Conflict((first, second), files) for first, second, files in checked.conflicts),
        unchecked=tuple(id for id in accepted if id not in checked.units) if len(accepted) > 1 else (),
        merge_order=clean,
        merge_by_hand=by_hand,
        failed_on_base=tuple(f"`{command}` {gate_result(gate)}" for command, gate in run.failed_on_base.items()),
        together=_together(run),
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
    under = [other for case in cases for other, _ in work_beneath(run, case)]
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


def summary_lines(found: ReviewSummary, *, with_files: bool = True) -> list[str]:
    outcomes = [issue.outcome for issue in found.issues]
    total, approved, lifted = len(outcomes), outcomes.count("approved"), outcomes.count("overridden")
    overridden = f"{lifted} overridden by a person; " if lifted else ""
    undecided = "".join(f"{outcomes.count(name)} {name}; " for name in _UNDECIDED if name in outcomes)
    lines = [
        f"{approved} of {count(total, 'issue')} approved; {overridden}{undecided}"
        f"{found.blocked} blocked ({found.blocked_share:.0%}); {found.ever_blocked} blocked at least once."
    ]
    together, blocks = [_together_line(found.together)] if found.together else [], found.fails_together
    lines += together * blocks
    for issue in found.issues if with_files else ():
        lines += _to_look_at(issue.id, issue.pointed_out, _MOST_POINTED_OUT)
    lines += [f"Issues {' and '.join(c.issues)} would conflict in {', '.join(c.files)}." for c in found.conflicts]
    if found.unchecked:
        lines.append(f"Not checked for conflicts: {', '.join(found.unchecked)}.")
    elif approved + lifted > 1 and not (found.conflicts or blocks):
        lines.append("No two approved branches conflict.")
    if approved + lifted > 1 and not blocks:
        branches = {issue.id: issue.branch for issue in found.issues}
        clean, by_hand = (", ".join(branches[id] for id in ids) for ids in (found.merge_order, found.merge_by_hand))
        lines += [f"Merge in this order: {clean}."] if clean else []
        lines += [f"To merge by hand: {by_hand}."] if by_hand else []
    lines += together * (not blocks)
    lines += [f"On the base, before any change, the gate {gate}." for gate in found.failed_on_base]
    return lines


# Where a review stands.


def record(run: Review) -> dict[str, Any]:
    review = run.opening
    chosen = {
        "setup": list(review.setup),
        "copy": list(review.copies),
        "protect": list(review.protect),
        "branch": review.existing and review.existing.name,
        "reviewers": review.reviewers if review.reviewers > 1 else None,
    }
    return {
        "title": run.title,
        "issues": {id: msgspec.to_builtins(case.file) for id, case in run.issues.items()},
        "base": review.base,
        "baseCommit": review.base_commit,
        "gates": list(review.gates),
        "rounds": review.rounds,
        "n": run.n,
        **{name: value for name, value in chosen.items() if value},
    }


def progress(run: Review) -> dict[str, str]:
    return {id: case.outcome for id, case in run.issues.items()}


_ROUND = ("report.txt", "change.diff", "gate-*.txt", "verdict*.json")
_REVOCABLE = (
    "together/gate-*.txt",
    "issues/*/findings.md",
    "issues/*/pull-request.md",
    *(f"issues/*/round-*/{name}" for name in _ROUND),
)
# A review's files: per issue its rounds, its findings and its pull request text; and the summary.


_MOST_FILES = 200
"""The most files in one list, since GitHub refuses a long pull request."""


def _page(run: Review, disclosure: str, title: str, blocks: Iterable[str]) -> bytes:
    proof = f"Recorded in run `{run.id}`; `swarm replay {run.id}` verifies it."
    return encode("\n\n".join([f"> {disclosure}", f"# {markdown(title)}", *filter(None, blocks), proof]) + "\n")


def _bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {markdown(item)}" for item in items)


def _few(items: list[str]) -> str:
    more = [f"and {len(items) - _MOST_FILES} more"] if len(items) > _MOST_FILES else []
    return _bullets(items[:_MOST_FILES] + more)


def _changes(found: IssueSummary, level: str) -> Iterator[str]:
    if found.pointed_out:
        yield from (f"{level} Look at these", _few(list(found.pointed_out)))
    if found.files:
        yield from (f"{level} Changed files", _few([described(file) for file in found.files]))


def _gate(run: Review, gate: ev.GateRan) -> str:
    before = run.failed_on_base.get(gate.command)
    name = f"{gate.command} (set-up)" if gate.command in run.opening.setup else gate.command
    return f"{name}: {gate_result(gate)}" + (f"; on the base it {gate_result(before)}" if before else "")


def _history(case: IssueState) -> Iterator[str]:
    for retry in case.retries:
        commit = f", from their commit {retry.event.commit}" if retry.event.commit else ""
        yield markdown(f"{retry.by} asked for round {retry.round}{commit}, when it was {retry.after.outcome}.")
        yield block(retry.event.feedback) if retry.event.feedback else ""


def issue_text(run: Review, case: IssueState, lapsed: str | None = None, caveats: Iterable[str] = ()) -> bytes:
    """The pull request's text for accepted work, and the findings for work that is not.

    The log alone cannot tell the rest: why the work beneath it has `lapsed`, and the `caveats` from other reviews.
    """
    found, last = issue_summary(run, case), case.rounds[-1]
    where = f"Commit {found.commit} on {found.branch}, after {count(found.rounds, 'round')}."
    verdict = f"Not approved: it {lapsed}." if lapsed else f"{found.outcome.capitalize()}: {found.reason}"
    stands = case.accepted and not lapsed
    blocks = [markdown(text) for text in (verdict, *failure_together(run) * stands, *caveats, where)]
    if case.leftovers:
        blocks.append("An agent left changes uncommitted. They were committed as they were, before the review.")
    if last.refused and found.files:
        blocks.append(markdown(f"Some work is not in it, since {refusal_of(last.refused)}"))
    if found.depends_on:
        branches = ", ".join(run.issues[id].branch for id in found.depends_on)
        blocks.append(
            markdown(f"Merge it after {branches}. It holds their commits, and was reviewed from {case.start}.")
        )
    if stands and TRACKED.fullmatch(case.file.path):
        blocks.append(f"Closes #{found.id}")
    blocks += [*_history(case), *_changes(found, "##")]
    if found.findings:
        blocks += ["## Findings", _bullets(dict.fromkeys(map(str, found.findings)))]
    blocks += ["## Gates", _bullets(_gate(run, gate) for gate in last.gates) or "None ran."]
    blocks += ["## Acceptance criteria", block(case.issue.criteria)]
    for start, report in reports(case, run.blob):
        when = f", round {start.round}" if start.role == "patcher" else ""
        blocks += [f"## The {start.role}'s report{when}", block(report)]
    if stands:
        check = f"swarm verify --commit {found.commit} --head {case.head}"
        blocks += [
            "## Proof",
            "In the project, or with the review's ledger or report named after `verify`:",
            block(check),
        ]
    return _page(run, run.disclosure_of(case), case.issue.title, blocks)


def issue_text_name(case: IssueState) -> str:
    return f"issues/{case.issue.id}/{'pull-request' if case.accepted else 'findings'}.md"


def _summary_page(run: Review) -> bytes:
    found = summary(run)
    issues = _bullets(f"Issue {i.id} ({i.branch}), {i.outcome}: {i.reason}" for i in found.issues)
    totals = summary_lines(found) + bill_lines(bill(run.spent))
    changes = [part for i in found.issues if i.files for part in (f"## Issue {markdown(i.id)}", *_changes(i, "###"))]
    return _page(run, run.disclosure, run.title, [*map(markdown, totals), issues, *changes])


def _verdict_file(verdict: ev.VerdictFiled | ev.VerdictRefused) -> bytes:
    fields = msgspec.to_builtins(verdict)
    return js.dumps({name: value for name, value in fields.items() if name not in ("quotes", "method")})


def files(run: Review, root: str, every_unit: bool) -> Files:
    """A review's files. The roles' briefs stay in the ledger, where a reviewer's tools cannot read the coder's."""
    found: dict[str, Callable[[], bytes]] = {}
    for id, case in run.issues.items():
        found[f"issues/{id}/issue.md"] = partial(run.blob, case.file.sha256)
        for number, done in enumerate(case.rounds, 1):
            folder = f"issues/{id}/round-{number}"
            if done.author and done.author.finish:
                found[f"{folder}/report.txt"] = partial(run.blob, done.author.finish.text)
            if done.work and done.work.diff:
                found[f"{folder}/change.diff"] = partial(run.blob, done.work.diff)
            for position, gate in enumerate(done.gates, 1):
                found[f"{folder}/gate-{position}.txt"] = partial(run.blob, gate.output)
            for seat, look in enumerate(done.looks, 1):
                if look.verdict:
                    name = f"verdict-{seat}.json" if seat > 1 else "verdict.json"
                    found[f"{folder}/{name}"] = partial(_verdict_file, look.verdict)
        if case.closed:
            found[issue_text_name(case)] = partial(issue_text, run, case)
        if case.override:  # A file of the run never goes away.
            found[f"issues/{id}/findings.md"] = found[issue_text_name(case)]
    for position, gate in enumerate(run.tried.gates if run.tried else (), 1):
        found[f"base/gate-{position}.txt"] = partial(run.blob, gate.output)
    for position, gate in enumerate(run.together.gates if run.together else (), 1):
        found[f"together/gate-{position}.txt"] = partial(run.blob, gate.output)
    if run.spent.agents:
        found["summary.md"] = partial(_summary_page, run)
    yield from ((layout.in_tree(run.id, name), content) for name, content in found.items())


STATUS = Status(record=record, files=files, progress=progress, revocable=_REVOCABLE)
