"""The rules of a review: its next move for an issue, its verdicts, overrides and retries, and its briefs."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ledger import events as ev
from ledger.blobs import Keep, ReadBlob
from ledger.contracts.definitions.brief import fill
from ledger.contracts.questions.answer import Finding, judge_verdict
from ledger.core.gates import RunGate, failure_of, gate_result
from ledger.core.review.state import IssueState, Review, Round, agents_a_round, in_order, pointed_out, protected
from ledger.core.state import Standing, may_hold_work, stated
from ledger.errors import SwarmError
from ledger.methods import asking, guards, issues, pick, reading
from ledger.methods.changes import changed_files
from ledger.methods.reading import verdict_meant
from ledger.text.encoding import as_printed, decode
from ledger.text.escaping import fenced, first_few, line, suggest

OF_BRANCH = "(branch)/"
"""How the path starts of an issue that we wrote for a branch that came with none."""


class AskRole(Struct, frozen=True):
    role: str
    round: int


class ChooseStart(Struct, frozen=True):
    """Find the commit that holds the accepted work of the issues that it depends on."""

    after: dict[str, str]


class Restack(Struct, frozen=True):
    """Put the issue onto the new commits of those that it depends on."""

    after: dict[str, str]


class Collect(Struct, frozen=True):
    """Record the commit and the diff that are to be judged."""


class ReadVerdict(Struct, frozen=True):
    """The reviewer is done: see that it changed nothing, then read its reply."""


Move = AskRole | ChooseStart | Restack | Collect | ReadVerdict | RunGate | ev.IssueClosed


def agents_needed(review: ev.ReviewCreated) -> int:
    """The most that a review can start: in each round, one agent writes and each reviewer looks."""
    return len(review.issues) * review.rounds * agents_a_round(review)


def must_try_base(run: Review) -> bool:
    return run.opening.tries_base and run.tried is None


def refusal_of(refused: ev.CommitRefused) -> str:
    who = f"the {refused.hook} hook" if refused.hook else "git"
    return f"{who} refused to commit what the agent had left uncommitted: {refused.message}"


def follows_dependencies(run: Review) -> bool:
    return run.opening.method >= issues.FOR_DAILY_WORK


def restacking(run: Review, case: IssueState) -> Restack | None:
    """It is due once all the work beneath is accepted again, and never in the middle of a round."""
    if not (follows_dependencies(run) and case.after):
        return None
    last = case.rounds[-1] if case.rounds else None
    is_retry = bool(case.retries) and case.retries[-1].round == len(case.rounds)
    at_rest = case.closed or last is None or (is_retry and not (last.author or last.work or last.restacked))
    others = [run.issues[id] for id in case.after]
    after = {other.issue.id: other.commit or "" for other in others}
    if not at_rest or after == case.after or any(not other.accepted or run.is_behind(other) for other in others):
        return None
    return Restack(after)


def next_for_issue(run: Review, case: IssueState) -> Move | None:
    """The issue's next move. None once it has ended, and while it waits for another."""
    if restack := restacking(run, case):
        return restack
    if case.closed or case.waits_for or must_try_base(run):
        return None
    if case.start is None:
        return ChooseStart({id: run.issues[id].commit or "" for id in run.opening.depends[case.issue.id]})
    close = partial(ev.IssueClosed, unit=case.issue.id)
    number, last = (len(case.rounds), case.rounds[-1]) if case.rounds else (1, run.new_round("coder"))
    if last.writer and last.author is None:
        return AskRole(last.writer, number)
    if last.work is None:
        return Collect()
    if last.author_failed and last.author and last.author.finish:
        return close(outcome="failed", reason=f"the {last.writer} {failure_of(last.author.finish)}")
    if last.work.size == 0:
        empty = "the diff is empty: there is nothing to review"
        return close(outcome="failed", reason=refusal_of(last.refused) if last.refused else empty)
    if last.work.diff is None:
        limit = f"the diff has {last.work.size} bytes and the limit is {run.opening.max_diff}"
        return close(outcome="failed", reason=f"{limit}: split the issue, or raise --max-diff")
    if len(last.gates) < len(checks := run.opening.checks):
        return RunGate(case.issue.id, checks[len(last.gates)])
    if last.look.verdict is None:
        return ReadVerdict() if last.look.reviewer else AskRole("reviewer", number)
    return _after_verdicts(run, case, last)


def _after_verdicts(run: Review, case: IssueState, last: Round) -> AskRole | ev.IssueClosed:
    close = partial(ev.IssueClosed, unit=case.issue.id)
    objections, approvals, unusable = list[str](), list[str](), list[str]()
    for seat, look in enumerate(last.looks, 1):
        who = f"reviewer {seat}: " if len(last.looks) > 1 else ""
        if isinstance(look.verdict, ev.VerdictFiled):
            (objections if look.blocked else approvals).append(who + look.verdict.summary)
        elif look.verdict and look.blocked:
            problems = "; ".join(look.verdict.problems)
            objections.append(f"{who}the reviewer blocked it, in a malformed verdict: {problems}")
        elif look.verdict:
            unusable.append(who + "; ".join(look.verdict.problems))
    objections += [f"the gate `{gate.command}` {gate_result(gate)}" for gate in last.failed_gates]
    if touched := protected(run.opening, last.work):
        objections.append(f"it changes what is protected: {first_few(touched, 10)}")
    if last.work and last.work.guarded:
        objections.append(f"a person must accept that it {first_few(last.work.guarded, 10)}")
    if not (objections or unusable):
        return close(outcome="approved", reason="; ".join(approvals))
    if len(case.rounds) < case.last_round and not (objections and run.opening.existing):
        return AskRole("patcher" if objections else "reviewer", len(case.rounds) + 1)
    if objections:
        return close(outcome="blocked", reason="; ".join(objections))
    return close(outcome="failed", reason=f"no usable verdict: {'; '.join(unusable)}")


def reopening(case: IssueState) -> ev.Reopened | None:
    """The event that reopens an issue whose agent failed, at the start of a pass."""
    if case.outcome != "failed":
        return None
    last = case.rounds[-1]
    return ev.Reopened(unit=case.issue.id) if last.author_failed or last.look.unusable else None


def trial_result(run: Review, id: str) -> bool | None:
    """Whether the issue shows that both its coder and its reviewer can work."""
    case = run.issues[id]
    if any(
        round.blocked or all(isinstance(look.verdict, ev.VerdictFiled) for look in round.looks) for round in case.rounds
    ):
        return True
    return reopening(case) is None if case.closed else None


def fits_review(run: Review, size: int) -> bool:
    """Whether a diff is within --max-diff. A larger one is refused and not cut, since an approval covers all of it."""
    return size <= run.opening.max_diff


def collect(
    run: Review,
    case: IssueState,
    commit: str,
    diff: bytes,
    keep: Keep,
    exposing: Collection[str] = (),
    in_history: Iterable[str] = (),
    gate_files: tuple[str, ...] = (),
) -> ev.WorkCommitted:
    """`exposing` has the commit's files that hold a secret, and `in_history` each COMMIT:PATH that added one."""
    kept, files = (keep(diff), changed_files(diff)) if fits_review(run, len(diff)) else (None, ())
    exposing = (*(file.path for file in files if file.path in exposing), *in_history)
    return ev.WorkCommitted(
        unit=case.issue.id,
        commit=commit,
        size=len(diff),
        diff=kept,
        files=files,
        exposing=exposing,
        gate_files=gate_files if kept else (),
        guarded=guarded(run, case, diff, gate_files) if kept else (),
    )


def guarded(run: Review, case: IssueState, diff: bytes, gate_files: Collection[str]) -> tuple[str, ...]:
    """Only a person can ask for a weakened check, in the issue or in a retry's feedback. Commit messages cannot."""
    if run.opening.method < issues.FOR_DAILY_WORK:
        return ()
    text = "" if case.file.path.startswith(OF_BRANCH) else decode(run.blob(case.file.sha256))
    criteria = "" if not text or case.issue.criteria.startswith(issues.WHOLE) else case.issue.criteria
    asks = guards.asks_of("\n\n".join([text, *(retry.event.feedback for retry in case.retries)]), criteria)
    conflicted = {path for done in case.rounds if done.restacked for path in done.restacked.conflicts}
    accepted = (run.blob(work.diff) for work in case.overridden if work.diff)
    return guards.guarded(diff, gate_files, conflicted, asks, accepted, run.opening.gates)


def handovers(case: IssueState, asked: Collection[ev.Handover]) -> list[ev.Handover]:
    """The hand-overs that are due. Each is done once; one that failed is tried again by the next pass."""
    fitting: tuple[ev.Handover, ...] = ("tracker",) if case.outcome == "blocked" else ()
    if case.accepted:
        fitting = ("pull-request", "on-approved")
    elif case.closed and case.pull_request:  # Its text must not go on saying that the work is approved.
        fitting = ("pull-request", *fitting)
    return [to for to in fitting if to in asked and not (to in case.handed and case.handed[to].done)]


def commits_to_merge(run: Review) -> dict[str, str]:
    """By issue, the accepted commits that have yet to be tried against each other."""
    accepted = {id: case.commit for id, case in run.issues.items() if case.accepted and case.commit}
    tried = run.conflicts is not None and run.conflicts.units == tuple(accepted)
    return {} if len(accepted) < 2 or tried else accepted


def to_try_together(run: Review) -> dict[str, str]:
    """By issue, in the order of merging, the accepted commits with only accepted work beneath them."""
    ids = in_order(run.issues, run.opening.depends) if run.opening.method >= issues.FOR_DAILY_WORK else ()
    cases = (run.issues[id] for id in ids)
    return {case.issue.id: case.commit for case in cases if case.accepted and case.commit and not run.is_behind(case)}


def gates_due_together(run: Review, commits: dict[str, str], commit: str | None) -> tuple[str, ...]:
    """None on a commit that is an issue's own, where they have run."""
    return () if commit is None or commit in commits.values() else run.opening.checks


def agents_left(run: Review, cases: Iterable[IssueState] | None = None) -> tuple[int, int]:
    """How many agents would still start, at least and at most: for these issues, or for all."""
    cases = run.issues.values() if cases is None else cases
    left = [case for case in cases if not case.closed or reopening(case) or restacking(run, case)]
    each = agents_a_round(run.opening)
    most = sum(max(case.allowance - case.chances_used, each if case.closed else 0) for case in left)
    return min(each * len(left), most), most


def standing(run: Review) -> Standing:
    states = [case.state for case in run.issues.values()]
    return Standing(states.count("valid"), states.count("invalid"), len(states))


def goes_on(run: Review, branch_stands: Callable[[str], bool]) -> bool:
    """Whether the same command takes up this review: while an issue is undecided or one of its branches exists."""
    return any(case.outcome == "open" or reopening(case) or branch_stands(case.branch) for case in run.issues.values())


# When a reviewer's reply is a verdict.


_SAYS_BLOCKED = r"(?ai)verdict\W{1,8}blocked"


def _is_last_word(text: str, reader: reading.ReadingMethod) -> bool:
    """Whether the approval ends the reply. A reviewer may quote one that was planted in the diff, and then block."""
    if (found := reader.last_object(text)) is None:
        return False
    last, after = found
    if not last.whole or any(re.search(_SAYS_BLOCKED, part) for part in (text[: last.start], text[last.end :])):
        return False
    source = last.source.lower() if reader.overlooks_case else last.source
    return "approved" in source and not re.search("[A-Za-z0-9]", after)


def take_verdict(run: Review, case: IssueState, method: int = reading.LATEST) -> ev.VerdictFiled | ev.VerdictRefused:
    """Read the reviewer's reply as a verdict on the commit that it was shown."""
    unit, commit, last = case.issue.id, case.commit or "", case.rounds[-1].look
    if last.reviewer is None or (finish := last.reviewer.finish) is None:
        raise SwarmError(f"No reviewer has looked at issue {unit}.")
    reply = run.blob(finish.text)
    text = re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", as_printed(reply))
    blocks = re.search(_SAYS_BLOCKED, text) is not None
    refused = partial(ev.VerdictRefused, unit=unit, method=method, commit=commit, blocks=blocks)
    if last.tampered:
        return refused(problems=(f"the reviewer changed {', '.join(last.tampered[:10])}",))
    reader = pick(reading.METHODS, method, "reading answers")
    meant = verdict_meant if finish.schema and reader.overlooks_case else lambda answer: answer
    judged = reader.find_answer(reply, unit, lambda answer: judge_verdict(unit, meant(answer)))
    answer = judged.answer and meant(judged.answer)
    finished = last.reviewer.asking.keeps_finished_work and may_hold_work(finish.failure)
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


# What a person may do to an issue that has ended: lift its block, or give it another round.


def issue_named(run: Review, name: str) -> IssueState:
    """Find an issue by its id, its branch or its file."""
    for case in run.issues.values():
        if name in (case.issue.id, f"#{case.issue.id}", case.branch, case.file.path, case.file.path.rpartition("/")[2]):
            return case
    raise SwarmError(f"Unknown issue {name} in run {run.id}. {suggest(name, run.issues)}")


def override(case: IssueState, reason: str) -> ev.BlockOverridden:
    if case.outcome != "blocked" or case.commit is None:
        raise SwarmError(f"Issue {case.issue.id} is {case.outcome}: only a blocked issue can be overridden.")
    return ev.BlockOverridden(unit=case.issue.id, commit=case.commit, reason=stated(reason))


def issue_to_retry(run: Review, name: str | None) -> IssueState:
    if name is not None:
        return issue_named(run, name)
    cases = list(run.issues.values())
    unsettled = [case for case in cases if not case.accepted and (case.closed or case.retries)] or cases
    if len(unsettled) > 1:
        listed = first_few([f"{case.issue.id} ({case.outcome})" for case in unsettled], 20)
        raise SwarmError(f"Name the issue to retry, after the run: {listed}.")
    return unsettled[0]


def only_goes_on(case: IssueState, feedback: str, *, owes_result: bool = False) -> bool:
    """Whether this repeats a retry that was cut short, in its round or before its result was printed."""
    cut_short = case.closed is None or owes_result
    return cut_short and bool(case.retries) and feedback in ("", case.retries[-1].event.feedback)


def judged_again(run: Review, case: IssueState) -> list[IssueState]:
    """The issues that have started from this one's work, and will follow it to a new commit."""
    return [other for other in run.dependents(case) if other.after] if follows_dependencies(run) else []


def retry(run: Review, case: IssueState, feedback: str, tip: str | None, *, approved: bool) -> ev.Retried:
    """The event that gives the issue another round. `tip` is where its branch is now."""
    unit, commit = case.issue.id, None if tip == case.tip else tip
    if case.waits_for:
        raise SwarmError(f"Issue {unit} waits for {', '.join(case.waits_for)}. Retry or override that one.")
    if case.closed is None:
        raise SwarmError(f"Issue {unit} has not ended. Let it end first: swarm run {run.id} --agent NAME")
    may_be_flaky = case.rounds[-1].failed_gates and not case.rounds[-1].blocked
    is_settled = case.accepted or (run.opening.existing and case.outcome == "blocked" and not may_be_flaky)
    if is_settled and not (feedback or commit):
        raise SwarmError(
            f"Issue {unit} is {case.outcome}, and nothing has changed. "
            f"Give --feedback TEXT, or commit on {case.branch}."
        )
    asked = ev.Retried(unit=unit, feedback=feedback, commit=commit, n=1, approved=approved)
    others = agents_left(run, [other for other in run.issues.values() if other is not case])[1]
    others += agents_a_round(run.opening) * sum(not restacking(run, other) for other in judged_again(run, case))
    more = bool(case.writer_after(asked, run.opening) or restacking(run, case)) + run.opening.reviewers
    return replace(asked, n=sum(other.chances_used for other in run.issues.values()) + others + more)


# The briefs of the roles. Replay renders them again, so what fills a placeholder never changes.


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
_KEEP_CHECKS = (
    "You may add and edit tests. Unless the issue asks for it, a commit is blocked if it skips or deletes a test, or "
    "changes a script or a setting that these commands or the tests read, such as conftest.py."
)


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
    kept = [_KEEP_CHECKS] if review.method >= issues.FOR_DAILY_WORK else []
    return "\n\n".join([gates, *kept, *_listed(rule, [*review.protect, *review.copies])])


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
    yield from _listed(
        "Undo each of these, unless the issue needs it: then leave it and say so, and a person decides. The commit:",
        judged.work.guarded if judged.work else (),
    )
    if judged.refused:
        yield f"Some work is missing, since {refusal_of(judged.refused)}"


def _failed_together(run: Review, case: IssueState) -> list[str]:
    """Without what the gates printed, which may quote another issue's work after that is erased."""
    if (tried := run.together) is None or tried.commits.get(case.issue.id, "") != case.commit:
        return []
    failed = [f"`{gate.command}` {gate_result(gate)}" for gate in tried.gates if gate.exit_code != 0]
    return _listed(f"Merged with the base and the other accepted work, as commit {tried.commit}, it fails:", failed)


def _findings(run: Review, case: IssueState) -> str:
    judged = next((done for done in reversed(case.rounds) if done.judged), None)
    parts = list(_objections(run, judged)) if judged else []
    if case.retries and case.retries[-1].round == len(case.rounds):
        retry = case.retries[-1]
        parts = [] if retry.after.outcome == "approved" else parts
        parts += [f"The last round failed: {retry.after.reason}"] if retry.after.outcome == "failed" else []
        parts += _failed_together(run, case)
        parts += ["A person has since committed on the branch. Keep their work."] if retry.event.commit else []
        parts += [f"A person says, and this comes first:\n{retry.event.feedback}"] if retry.event.feedback else []
    if case.rounds and (restacked := case.rounds[-1].restacked):
        merged = "The work that this issue depends on has changed, and was merged in. Keep what both sides meant."
        parts += _listed(f"{merged} Resolve the conflict markers in:", restacked.conflicts)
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
