"""A review's files: per issue its rounds, its findings and its pull request text; and the summary."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import msgspec

from ledger import events as ev
from ledger import layout
from ledger.core.review.briefs import reports
from ledger.core.review.changes import described
from ledger.core.review.decide import refusal_of
from ledger.core.review.state import IssueState, Review
from ledger.core.steps import gate_result
from ledger.methods.issues import TRACKED
from ledger.projections.bill import bill, bill_lines
from ledger.projections.review.summary import IssueSummary, issue_summary, summary, summary_lines
from ledger.projections.status import Files
from ledger.text import js
from ledger.text.encoding import encode
from ledger.text.escaping import block, count, markdown

_MOST_FILES = 200
"""In one list: GitHub refuses a long pull request."""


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
    blocks, stands = [markdown(text) for text in (verdict, *caveats, where)], case.accepted and not lapsed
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
    """No role's brief is among them: they stay in the ledger, where a reviewer's tools cannot read the coder's."""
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
    if run.spent.agents:
        found["summary.md"] = partial(_summary_page, run)
    yield from ((layout.in_tree(run.id, name), content) for name, content in found.items())
