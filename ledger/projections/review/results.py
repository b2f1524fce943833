"""A review's results, issue by issue."""

from collections.abc import Iterator

import msgspec

from ledger import events as ev
from ledger.core.review.state import Review, Round
from ledger.core.state import Attempt
from ledger.projections.parts import Part, Passage, Tone, bill_cells, facts_with_bill, gate_passage, results_in_parts
from ledger.projections.review.summary import issue_summary, summary, summary_lines
from ledger.projections.views import Row
from ledger.text.encoding import as_printed

_COLUMNS = ("title", "branch", "commit", "rounds", "pull_request", "findings")


def _round_passages(run: Review, label: str, done: Round, earlier: Attempt | None) -> Iterator[Passage]:
    if done.author is not earlier:  # A second reading of the same work repeats only the verdict.
        if done.author and done.author.finish:
            report = as_printed(run.blob(done.author.finish.text))
            yield Passage(f"{label}: the {done.author.start.role}'s report", report)
        if done.work and done.work.diff:
            yield Passage(
                f"{label}: the change at {done.work.commit[:10]}", as_printed(run.blob(done.work.diff)), "diff"
            )
        yield from (gate_passage(run, gate, f"{label}: gate") for gate in done.gates)
    if isinstance(verdict := done.verdict, ev.VerdictFiled):
        findings = [
            f"- {f.file}:{f.line}: {f.problem}" if f.line else f"- {f.file}: {f.problem}" for f in verdict.findings
        ]
        yield Passage(f"{label}: {verdict.verdict} by the reviewer", "\n".join([verdict.summary, *findings]), "outcome")
    elif verdict:
        yield Passage(f"{label}: the verdict was refused", "\n".join(verdict.problems), "outcome")


def part(run: Review, id: str) -> Part:
    case = run.issues[id]
    found, passages, earlier = issue_summary(case), [Passage("Acceptance criteria", case.issue.criteria)], None
    for number, done in enumerate(case.rounds, 1):
        passages += _round_passages(run, f"Round {number}", done, earlier)
        earlier = done.author
    facts = {
        "branch": found.branch,
        "commit": (found.commit or "")[:10],
        "rounds": str(found.rounds),
        "pull request": found.pull_request or "",
        "set aside": ", ".join(found.set_aside),
    }
    tone: Tone = "good" if case.accepted else "open" if found.outcome == "open" else "bad"
    facts = facts_with_bill(facts, case.attempts)
    return Part(found.id, found.title, found.outcome, tone, found.reason, facts, tuple(passages))


def outcome(run: Review) -> list[str]:
    return summary_lines(summary(run))


def rows(run: Review) -> Iterator[Row]:
    for id, case in run.issues.items():
        issue = issue_summary(case)
        row = {name: getattr(issue, name) for name in _COLUMNS} | {
            "findings": msgspec.to_builtins(list(issue.findings))
        }
        yield {"unit": id, "state": issue.outcome, "reason": issue.reason or None, **row, **bill_cells(case.attempts)}


RESULTS = results_in_parts(part, outcome, _COLUMNS, rows)
