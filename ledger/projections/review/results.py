"""A review's results, issue by issue."""

from collections.abc import Iterator

import msgspec

from ledger import events as ev
from ledger.core.caveats import redactions
from ledger.core.gates import gate_result
from ledger.core.review.decide import refusal_of
from ledger.core.review.state import IssueState, Review, Round, described
from ledger.projections.review.status import checks, failure_together, issue_summary, own_brief, summary, summary_lines
from ledger.projections.status import printed
from ledger.projections.views import (
    Part,
    Passage,
    Row,
    Tone,
    bill_cells,
    facts_with_bill,
    gate_passage,
    results_in_parts,
)
from ledger.text.encoding import as_printed
from ledger.text.escaping import clipped, first_few, line

_COLUMNS = ("title", "branch", "commit", "rounds", "pull_request", "findings")


def _work_passages(run: Review, label: str, done: Round) -> Iterator[Passage]:
    if done.author and done.author.finish:
        yield Passage(f"{label}: the {done.writer}'s report", as_printed(run.blob(done.author.finish.text)))
    if done.refused:
        yield Passage(f"{label}: a commit was refused", refusal_of(done.refused), "outcome")
    if done.work and done.work.diff:
        yield Passage(f"{label}: the change at {done.work.commit[:10]}", as_printed(run.blob(done.work.diff)), "diff")
    for gate in done.gates:
        yield gate_passage(run, gate, f"{label}: {'set-up' if gate.command in run.opening.setup else 'gate'}")


def _verdict_passage(label: str, who: str, verdict: ev.VerdictFiled | ev.VerdictRefused, last: bool) -> Passage:
    """A bare approval of an earlier round decided nothing, so it is folded away."""
    if isinstance(verdict, ev.VerdictRefused):
        whose = "" if who == "the reviewer" else f" of {who}"
        return Passage(f"{label}: the verdict{whose} was refused", "\n".join(verdict.problems), "outcome")
    findings = [f"- {finding}" for finding in verdict.findings]
    text = "\n".join([verdict.summary, *findings])
    return Passage(f"{label}: {verdict.verdict} by {who}", text, "outcome" if findings or last else "text")


def _rounds(run: Review, case: IssueState) -> Iterator[Passage]:
    """A second reading of the same work repeats only what is new."""
    retries, earlier = {retry.round: retry for retry in case.retries}, run.new_round(None)
    for number, done in enumerate(case.rounds, 1):
        label = f"Round {number}"
        if retry := retries.get(number):
            commit = f"From their commit {retry.event.commit}." if retry.event.commit else ""
            said = "\n".join(filter(None, (commit, retry.event.feedback))) or "With no feedback."
            yield Passage(f"{label}: asked for by {retry.by}", said, "outcome")
        if moved := done.restacked:
            clash = f" It conflicted in {first_few(moved.conflicts, 10)}." if moved.conflicts else ""
            said = f"It now starts from {moved.start[:10]}.{clash}"
            yield Passage(f"{label}: put onto the new work on {', '.join(moved.after)}", said, "outcome")
        if done.work is None or done.work is not earlier.work:
            yield from _work_passages(run, label, done)
        for seat, (look, before) in enumerate(zip(done.looks, earlier.looks, strict=True), 1):
            if look.verdict and look is not before:
                who = f"reviewer {seat}" if done.looks[1:] else "the reviewer"
                yield _verdict_passage(label, who, look.verdict, any(look is kept for kept in case.rounds[-1].looks))
        earlier = done


def part(run: Review, id: str) -> Part:
    case = run.issues[id]
    found, passages = issue_summary(run, case), [Passage("Acceptance criteria", case.issue.criteria)]
    if not any(id in event.units for _, event in redactions(run)):
        passages.insert(0, Passage("The issue", as_printed(run.blob(case.file.sha256))))
    for label, listed in (("Look at these", found.pointed_out), ("Changed files", map(described, found.files))):
        if text := "\n".join(map(line, listed)):
            passages.append(Passage(label, text, "outcome"))
    if (brief := own_brief(run)) is not None:
        passages.append(Passage("The reviewer's brief, which replaced the packaged one", brief))
    for gate in run.failed_on_base.values():
        passages.append(Passage(f"On the base: gate {gate_result(gate)}: {gate.command}", printed(run, gate.output)))
    passages += _rounds(run, case)
    if run.together and run.together.commits.get(id) == case.commit:
        passages += (gate_passage(run, gate, "Together: gate") for gate in run.together.gates if gate.exit_code != 0)
    facts = {
        "branch": found.branch,
        "commit": (found.commit or "")[:10],
        "depends on": ", ".join(found.depends_on),
        "rounds": str(found.rounds),
        "pull request": found.pull_request or "",
        "set aside": ", ".join(found.set_aside),
    }
    tone: Tone = "good" if case.accepted else "bad" if case.closed else "open"
    facts = facts_with_bill(facts, case.attempts)
    return Part(found.id, found.title, found.outcome, tone, found.reason, facts, tuple(passages))


def outcome(run: Review) -> list[str]:
    return [*summary_lines(summary(run), with_files=False), *checks(run)]


def answer(run: Review) -> str:
    """What became of each issue, by its title."""
    titles: dict[str, list[str]] = {"approved": []}
    for case in run.issues.values():
        titles.setdefault(issue_summary(run, case).outcome, []).append(f"“{clipped(case.issue.title, 70)}”")
    told = (f"{state.capitalize()}: {first_few(named, 3)}" for state, named in titles.items() if named)
    return " ".join([*failure_together(run), *(text if text.endswith("...") else f"{text}." for text in told)])


def rows(run: Review) -> Iterator[Row]:
    for id, case in run.issues.items():
        issue = issue_summary(run, case)
        row = {name: getattr(issue, name) for name in _COLUMNS} | {
            "findings": msgspec.to_builtins(list(issue.findings))
        }
        yield {"unit": id, "state": issue.outcome, "reason": issue.reason or None, **row, **bill_cells(case.attempts)}


RESULTS = results_in_parts(part, outcome, answer, _COLUMNS, rows)
