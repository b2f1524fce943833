"""The briefs of a review's roles. Replay renders them again, so what fills a placeholder never changes."""

from ledger import events as ev
from ledger.blobs import ReadBlob
from ledger.contracts.template import fill
from ledger.core.review.state import IssueState, Review, Round
from ledger.core.steps import gate_result
from ledger.methods import asking, pick
from ledger.text.encoding import as_printed, decode
from ledger.text.escaping import fenced

_SHARED = ("issue.id", "issue.title", "issue.criteria", "issue.rules", "branch", "base", "gates", "patterns")
PLACEHOLDERS = {
    "coder": (*_SHARED, "issue.text"),
    "patcher": (*_SHARED, "issue.text", "findings"),
    # No `issue.text`: the reviewer judges by the criteria, and is not told what the coder was told.
    "reviewer": (*_SHARED, "commit", "diff", "report"),
}
REQUIRED = {"coder": ("issue.text",), "patcher": ("findings",), "reviewer": ("issue.id", "issue.criteria", "diff")}
_GATE_TAIL = 8000


def _gate(gate: ev.GateRan, blob: ReadBlob) -> str:
    output = as_printed(blob(gate.output))
    cut = ""
    if len(output) > _GATE_TAIL:
        cut = f" The last {_GATE_TAIL} of the {len(output)} characters that it printed:"
    return f"`{gate.command}` {gate_result(gate)}.{cut}\n{fenced(output[-_GATE_TAIL:])}"


def _findings(judged: Round, blob: ReadBlob) -> str:
    parts = [_gate(gate, blob) for gate in judged.failed_gates]
    if isinstance(verdict := judged.verdict, ev.VerdictFiled):
        listed = (f"- {finding.file}:{finding.line}: {finding.problem}" for finding in verdict.findings)
        parts.insert(0, "\n".join([verdict.summary, *listed]))
    elif judged.blocked and judged.reviewer and judged.reviewer.finish:
        parts.insert(0, f"The reviewer wrote:\n{fenced(as_printed(blob(judged.reviewer.finish.text)))}")
    return "\n\n".join(parts)


def reports(case: IssueState, blob: ReadBlob) -> list[tuple[str, str]]:
    """Each role that wrote, with its report, oldest first."""
    authors = {r.author.seq: r.author for r in case.rounds if r.author}.values()
    return [(author.start.role or "", as_printed(blob(author.finish.text))) for author in authors if author.finish]


def role_brief(run: Review, case: IssueState, role: str, method: int = asking.LATEST) -> str:
    review, issue, blob = run.opening, case.issue, run.blob
    values = {
        "issue.id": issue.id,
        "issue.title": issue.title,
        "issue.criteria": issue.criteria,
        "issue.rules": issue.rules or "None.",
        "branch": issue.branch,
        "base": review.base,
        "gates": "\n".join(f"- `{gate}`" for gate in review.gates) or "None.",
        "patterns": decode(blob(review.patterns.sha256)) if review.patterns else "None.",
    }
    if role == "reviewer":
        last = case.rounds[-1]
        values["commit"] = case.commit or ""
        values["diff"] = fenced(as_printed(blob(last.work.diff)) if last.work and last.work.diff else "", "diff")
        values["report"] = "\n\n".join(f"The {author}:\n{fenced(text)}" for author, text in reports(case, blob))
        values["gates"] = "\n\n".join(_gate(gate, blob) for gate in last.gates) or "None."
    else:
        values["issue.text"] = decode(blob(case.file.sha256))
        values["findings"] = next((_findings(r, blob) for r in reversed(case.rounds) if r.verdict), "")
    # The round in which a reviewer is asked again is only added when it starts.
    faults = (case.rounds[-1].verdict_faults or case.rounds[-1].faults) if role == "reviewer" else ()
    note = pick(asking.METHODS, method, "asking agents").second_chance(faults)
    return fill(decode(blob(review.templates[role].sha256)), values) + note
