"""The briefs of a review's roles. Replay renders them again, so what fills a placeholder never changes."""

from collections.abc import Iterator, Sequence

from ledger import events as ev
from ledger.blobs import ReadBlob
from ledger.contracts.definitions.template import fill
from ledger.core.gates import gate_result
from ledger.core.review.decide import refusal_of
from ledger.core.review.state import IssueState, Review, Round, pointed_out, protected
from ledger.methods import asking, issues, pick
from ledger.text.encoding import as_printed, decode
from ledger.text.escaping import fenced, line

_SHARED = ("issue.id", "issue.title", "issue.criteria", "issue.rules", "branch", "base", "gates", "patterns")
PLACEHOLDERS = {
    "coder": (*_SHARED, "issue.text"),
    "patcher": (*_SHARED, "issue.text", "findings"),
    # No `issue.text`: the reviewer judges by the criteria, and is not told what the coder was told.
    "reviewer": (*_SHARED, "commit", "diff", "report"),
}
REQUIRED = {"coder": ("issue.text",), "patcher": ("findings",), "reviewer": ("issue.id", "issue.criteria", "diff")}
_GATE_TAIL = 8000
_BASE_TAIL = 2000
_MOST_LISTED = 100


def _printed(gate: ev.GateRan, blob: ReadBlob, most: int) -> str:
    output = as_printed(blob(gate.output))
    cut = f" The last {most} of the {len(output)} characters that it printed:" if len(output) > most else ""
    return f"{gate_result(gate)}.{cut}\n{fenced(output[-most:])}"


def _gate(run: Review, gate: ev.GateRan) -> str:
    if gate.exit_code == 0 and gate.command in run.opening.setup:
        return f"`{gate.command}` set the checkout up."
    said = f"`{gate.command}` {_printed(gate, run.blob, _GATE_TAIL)}"
    if before := run.failed_on_base.get(gate.command):
        said += f"\nOn {run.opening.base}, before this change, it {_printed(before, run.blob, _BASE_TAIL)}"
    return said


def _listed(heading: str, items: Sequence[str]) -> list[str]:
    more = [f"- and {len(items) - _MOST_LISTED} more"] if len(items) > _MOST_LISTED else []
    return ["\n".join([heading, *(f"- {line(item)}" for item in items[:_MOST_LISTED]), *more])] if items else []


def _gates_ahead(run: Review) -> str:
    review = run.opening
    fails = {command: f" (on {review.base} it {gate_result(gate)})" for command, gate in run.failed_on_base.items()}
    gates = "\n".join(f"- `{gate}`{fails.get(gate, '')}" for gate in review.gates) or "None."
    rule = "A commit that adds, changes or deletes any of these files (patterns as in .gitignore) is blocked:"
    return "\n\n".join([gates, *_listed(rule, [*review.protect, *review.copies])])


def _objections(run: Review, judged: Round) -> Iterator[str]:
    for look in judged.looks:
        if isinstance(verdict := look.verdict, ev.VerdictFiled):
            listed = (f"- {finding.file}:{finding.line}: {finding.problem}" for finding in verdict.findings)
            if look.blocked or run.opening.method < issues.WITH_DEPENDENCIES:
                yield "\n".join([verdict.summary, *listed])
            elif verdict.findings:
                yield "\n".join(["A reviewer approved it, with these remarks:", *listed])
        elif look.blocked and look.reviewer and look.reviewer.finish:
            yield f"The reviewer wrote:\n{fenced(as_printed(run.blob(look.reviewer.finish.text)))}"
    yield from (_gate(run, gate) for gate in judged.failed_gates)
    yield from _listed("These files are protected. Put them back as they were:", protected(run.opening, judged.work))
    if judged.refused:
        yield f"Some work is missing, since {refusal_of(judged.refused)}"


def _findings(run: Review, case: IssueState) -> str:
    judged = next((done for done in reversed(case.rounds) if done.judged), None)
    parts = list(_objections(run, judged)) if judged else []
    if case.retries:  # Its round is the last.
        retry = case.retries[-1]
        parts = [] if retry.after.outcome == "approved" else parts
        parts += [f"The last round failed: {retry.after.reason}"] if retry.after.outcome == "failed" else []
        parts += ["A person has since committed on the branch. Keep their work."] if retry.event.commit else []
        parts += [f"A person says, and this comes first:\n{retry.event.feedback}"] if retry.event.feedback else []
    return "\n\n".join(parts)


def _with_feedback(text: str, case: IssueState) -> str:
    said = [retry.event.feedback for retry in case.retries if retry.event.feedback]
    return "\n\n".join([text, *(f"A person has since added:\n{feedback}" for feedback in said)])


def reports(case: IssueState, blob: ReadBlob) -> list[tuple[ev.AgentStarted, str]]:
    """Each agent that wrote, with its report, oldest first."""
    authors = {r.author.seq: r.author for r in case.rounds if r.author}.values()
    return [(author.start, as_printed(blob(author.finish.text))) for author in authors if author.finish]


def role_brief(run: Review, case: IssueState, role: str, method: int = asking.LATEST) -> str:
    review, issue, blob = run.opening, case.issue, run.blob
    values = {
        "issue.id": issue.id,
        "issue.title": issue.title,
        "issue.criteria": _with_feedback(issue.criteria, case),
        "issue.rules": issue.rules or "None.",
        "branch": case.branch,
        "base": (case.start or "") if issue.id in review.depends else review.base,
        "gates": _gates_ahead(run),
        "patterns": decode(blob(review.patterns.sha256)) if review.patterns else "None.",
    }
    if role == "reviewer":
        last = case.rounds[-1]
        values["commit"] = case.commit or ""
        values["diff"] = fenced(as_printed(blob(last.work.diff)) if last.work and last.work.diff else "", "diff")
        values["report"] = "\n\n".join(f"The {start.role}:\n{fenced(text)}" for start, text in reports(case, blob))
        if last.writer is None:
            values["report"] += "\n\nNo agent of this review wrote the last commit, so there is no report on it."
        results = "\n\n".join(_gate(run, gate) for gate in last.gates) or "None."
        changes = pointed_out(review, last.work, wide=review.method >= issues.WITH_TEST_SETTINGS)
        doubts = _listed("A passing gate may mean little, given these changes:", changes)
        values["gates"] = "\n\n".join([results, *doubts])
    else:
        values["issue.text"] = _with_feedback(decode(blob(case.file.sha256)), case)
        values["findings"] = _findings(run, case)
    # The round in which a reviewer is asked again is only added when it starts.
    faults = (case.rounds[-1].look.verdict_faults or case.rounds[-1].look.faults) if role == "reviewer" else ()
    note = pick(asking.METHODS, method, "asking agents").second_chance(faults)
    return fill(decode(blob(review.templates[role].sha256)), values) + note
