"""What a review does next with an issue, and when its work counts as approved."""

import re
from collections.abc import Callable
from functools import partial
from typing import Literal

import msgspec
from msgspec import Struct

from ledger import events as ev
from ledger.contracts.verdict import Finding, judge_verdict
from ledger.core.chain.decide import RunGate, failure_of, gate_result
from ledger.core.state import Case, Review, Round
from ledger.core.swarm.answers import stated
from ledger.errors import SwarmError
from ledger.methods.replies.finder import find_answer
from ledger.methods.replies.scan import objects
from ledger.text.encoding import as_printed
from ledger.text.spelling import suggest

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


def next_in_case(run: Review, case: Case) -> Move | None:
    if case.closed:
        return None
    close = partial(ev.IssueClosed, unit=case.issue.id)
    number, last = (len(case.rounds), case.rounds[-1]) if case.rounds else (1, Round())
    if last.author is None or last.author.finish is None:
        return AskRole("coder" if number == 1 else "patcher", number)
    if last.work is None:
        return Collect()
    if failure := failure_of(last.author.finish):
        return close(outcome="failed", reason=f"the {last.author.start.role} {failure}")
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


def _is_last_word(text: str) -> bool:
    """A reviewer may quote an approval, planted in the diff for instance, and go on to block."""
    found, _ = objects(text)
    if not found or not (last := found[-1]).whole or re.search(_SAYS_BLOCKED, text[: last.start]):
        return False
    return "approved" in last.source and not re.search("[A-Za-z0-9]", text[last.end :])


def take_verdict(case: Case, blob: Callable[[ev.Digest], bytes]) -> ev.VerdictFiled | ev.VerdictRefused:
    """Bound to the commit that the reviewer was shown."""
    unit, commit, last = case.issue.id, case.commit or "", case.rounds[-1]
    if last.reviewer is None or (finish := last.reviewer.finish) is None:
        raise SwarmError(f"No reviewer has looked at issue {unit}.")
    reply = blob(finish.text)
    text = re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", as_printed(reply))
    blocks = re.search(_SAYS_BLOCKED, text) is not None
    refused = partial(ev.VerdictRefused, unit=unit, commit=commit, blocks=blocks)
    if last.tampered:
        return refused(problems=(f"the reviewer changed {', '.join(last.tampered[:10])}",))
    if failure := failure_of(finish):
        return refused(problems=(f"the reviewer {failure}",))
    reading = find_answer(reply, unit, partial(judge_verdict, unit))
    if (answer := reading.answer) is None:
        return refused(problems=reading.problems)
    if answer["verdict"] == "approved" and not _is_last_word(text):
        return refused(problems=("an approval must be the reply's only verdict, and must end it",))
    findings = msgspec.convert(answer.get("findings", []), tuple[Finding, ...])
    return ev.VerdictFiled(
        unit=unit, commit=commit, verdict=answer["verdict"], summary=answer["summary"], findings=findings
    )


def case_of(run: Review, name: str) -> Case:
    """By its id, its branch or its file."""
    for case in run.cases.values():
        if name in (case.issue.id, case.issue.branch, case.file.path, case.file.path.rpartition("/")[2]):
            return case
    raise SwarmError(f"Unknown issue {name} in run {run.id}. {suggest(name, run.cases)}")


def override(case: Case, reason: str) -> ev.BlockOverridden:
    if case.outcome != "blocked" or case.commit is None:
        raise SwarmError(f"Issue {case.issue.id} is {case.outcome}: only a blocked issue can be overridden.")
    return ev.BlockOverridden(unit=case.issue.id, commit=case.commit, reason=stated(reason))
