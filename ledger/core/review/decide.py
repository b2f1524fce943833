"""What a review does next with an issue, and when its work counts as approved."""

import re
from collections.abc import Callable
from functools import partial
from typing import Literal

import msgspec
from msgspec import Struct

from ledger import events as ev
from ledger.blobs import Keep
from ledger.contracts.verdict import Finding, judge_verdict
from ledger.core.failures import may_hold_work
from ledger.core.pacing import Standing
from ledger.core.reasons import stated
from ledger.core.review.state import IssueState, Review, Round
from ledger.core.steps import RunGate, failure_of, gate_result
from ledger.errors import SwarmError
from ledger.methods import pick, reading
from ledger.text.encoding import as_printed
from ledger.text.spelling import suggest

MAX_ROUNDS = 20
MAX_DIFF = 16 << 20

_SAYS_BLOCKED = r"(?ai)verdict\W{1,8}blocked"


class AskRole(Struct, frozen=True):
    role: Literal["coder", "patcher", "reviewer"]
    round: int


class Collect(Struct, frozen=True):
    """Record the commit and the diff that the coder or the patcher left."""


class ReadVerdict(Struct, frozen=True):
    """The reviewer is done: see that it changed nothing, then read its reply."""


Move = AskRole | Collect | ReadVerdict | RunGate | ev.IssueClosed


def agents_needed(issues: int, rounds: int) -> int:
    """The most that a review can start: in each round, one agent writes and one reviews."""
    return issues * rounds * 2


def next_for_issue(run: Review, case: IssueState) -> Move | None:
    if case.closed:
        return None
    close = partial(ev.IssueClosed, unit=case.issue.id)
    number, last = (len(case.rounds), case.rounds[-1]) if case.rounds else (1, Round())
    if last.author is None or last.author.finish is None:
        return AskRole("coder" if number == 1 else "patcher", number)
    if last.work is None:
        return Collect()
    if last.author_failed:
        return close(outcome="failed", reason=f"the {last.author.start.role} {failure_of(last.author.finish)}")
    if last.work.size == 0:
        return close(outcome="failed", reason="the diff is empty: there is nothing to review")
    if last.work.diff is None:
        limit = f"the diff has {last.work.size} bytes and the limit is {run.opening.max_diff}"
        return close(outcome="failed", reason=f"{limit}: split the issue, or raise --max-diff")
    if len(last.gates) < len(run.opening.gates):
        return RunGate(case.issue.id, run.opening.gates[len(last.gates)])
    if last.verdict is None:
        return ReadVerdict() if last.reviewer else AskRole("reviewer", number)
    objections = [f"the gate `{gate.command}` {gate_result(gate)}" for gate in last.failed_gates]
    if isinstance(last.verdict, ev.VerdictFiled):
        if last.verdict.verdict == "blocked":
            objections.insert(0, last.verdict.summary)
        if not objections:
            return close(outcome="approved", reason=last.verdict.summary)
    elif last.blocked:
        objections.insert(0, f"the reviewer blocked it, in a malformed verdict: {'; '.join(last.verdict.problems)}")
    if number < run.opening.rounds:
        return AskRole("patcher" if objections else "reviewer", number + 1)
    if isinstance(last.verdict, ev.VerdictRefused) and not objections:
        return close(outcome="failed", reason=f"no usable verdict: {'; '.join(last.verdict.problems)}")
    return close(outcome="blocked", reason="; ".join(objections))


def reopening(case: IssueState) -> ev.Reopened | None:
    """At the start of a pass. An issue that failed for want of an agent's work has not been decided."""
    if case.outcome != "failed":
        return None
    last = case.rounds[-1]
    return (
        ev.Reopened(unit=case.issue.id) if last.author_failed or isinstance(last.verdict, ev.VerdictRefused) else None
    )


def trial_result(run: Review, id: str) -> bool | None:
    """Whether the issue shows that its coder can work."""
    case = run.issues[id]
    if case.rounds and case.rounds[0].work is not None:
        return not case.rounds[0].author_failed
    return None


def fits_review(run: Review, size: int) -> bool:
    """A larger diff is refused, and not cut: an approval must be of all of it."""
    return size <= run.opening.max_diff


def collect(run: Review, case: IssueState, commit: str, diff: bytes, keep: Keep) -> ev.WorkCommitted:
    kept = keep(diff) if fits_review(run, len(diff)) else None
    return ev.WorkCommitted(unit=case.issue.id, commit=commit, size=len(diff), diff=kept)


def next_handover(case: IssueState, *, pr: bool, tracker: bool) -> Literal["pull-request", "tracker"] | None:
    """Of those that were asked for. Each is done once; one that failed is tried again by the next pass."""
    done = {to for to, handed in case.handed.items() if handed.done}
    if pr and case.accepted and "pull-request" not in done:
        return "pull-request"
    return "tracker" if tracker and case.outcome == "blocked" and "tracker" not in done else None


def commits_to_merge(run: Review) -> dict[str, str]:
    """By issue, the accepted commits that have yet to be tried against each other."""
    accepted = {id: case.commit for id, case in run.issues.items() if case.accepted and case.commit}
    tried = run.conflicts is not None and run.conflicts.units == tuple(accepted)
    return {} if len(accepted) < 2 or tried else accepted


def agents_left(run: Review) -> tuple[int, int]:
    """How many would still start, at least and at most."""
    left = [case for case in run.issues.values() if not case.closed or reopening(case)]
    most = agents_needed(len(left), run.opening.rounds) - sum(a.counts for case in left for a in case.attempts)
    most = max(most, 2 * sum(reopening(case) is not None for case in left))
    return min(2 * len(left), most), most


def standing(run: Review) -> Standing:
    states = [case.state for case in run.issues.values()]
    return Standing(states.count("valid"), states.count("invalid"), len(states))


def goes_on(run: Review, branch_stands: Callable[[str], bool]) -> bool:
    """For as long as an issue is undecided or one of its branches stands."""
    return any(not case.closed or reopening(case) or branch_stands(case.issue.branch) for case in run.issues.values())


def _is_last_word(text: str, reader: reading.Method) -> bool:
    """A reviewer may quote an approval, planted in the diff for instance, and go on to block."""
    if (found := reader.last_object(text)) is None:
        return False
    last, after = found
    if not last.whole or any(re.search(_SAYS_BLOCKED, part) for part in (text[: last.start], text[last.end :])):
        return False
    return "approved" in last.source and not re.search("[A-Za-z0-9]", after)


def take_verdict(run: Review, case: IssueState, method: int = reading.LATEST) -> ev.VerdictFiled | ev.VerdictRefused:
    """Bound to the commit that the reviewer was shown."""
    unit, commit, last = case.issue.id, case.commit or "", case.rounds[-1]
    if last.reviewer is None or (finish := last.reviewer.finish) is None:
        raise SwarmError(f"No reviewer has looked at issue {unit}.")
    reply = run.blob(finish.text)
    text = re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", as_printed(reply))
    blocks = re.search(_SAYS_BLOCKED, text) is not None
    refused = partial(ev.VerdictRefused, unit=unit, method=method, commit=commit, blocks=blocks)
    if last.tampered:
        return refused(problems=(f"the reviewer changed {', '.join(last.tampered[:10])}",))
    reader = pick(reading.METHODS, method, "reading answers")
    judged = reader.find_answer(reply, unit, partial(judge_verdict, unit))
    answer, finished = judged.answer, last.reviewer.asking.keeps_finished_work and may_hold_work(finish.failure)
    if (failure := failure_of(finish)) and not (finished and answer is not None):
        return refused(problems=(f"the reviewer {failure}",))
    if answer is None:
        return refused(problems=judged.problems)
    if answer["verdict"] == "approved" and not _is_last_word(text, reader):
        return refused(problems=("an approval must be the reply's only verdict, and must end it",))
    findings = msgspec.convert(answer.get("findings", []), tuple[Finding, ...])
    return ev.VerdictFiled(
        unit=unit, method=method, commit=commit, verdict=answer["verdict"], summary=answer["summary"], findings=findings
    )


def issue_named(run: Review, name: str) -> IssueState:
    """By its id, its branch or its file."""
    for case in run.issues.values():
        if name in (case.issue.id, case.issue.branch, case.file.path, case.file.path.rpartition("/")[2]):
            return case
    raise SwarmError(f"Unknown issue {name} in run {run.id}. {suggest(name, run.issues)}")


def override(case: IssueState, reason: str) -> ev.BlockOverridden:
    if case.outcome != "blocked" or case.commit is None:
        raise SwarmError(f"Issue {case.issue.id} is {case.outcome}: only a blocked issue can be overridden.")
    return ev.BlockOverridden(unit=case.issue.id, commit=case.commit, reason=stated(reason))
