"""A review, and how each event changes it."""

from collections.abc import Collection, Iterable
from typing import Any, assert_never

from msgspec import Struct

from ledger import events as ev
from ledger.contracts.issue import Issue
from ledger.contracts.units import UNIT_ID
from ledger.core.failures import may_hold_work, told_to_agent
from ledger.core.state import Attempt, Run, UnitState, require_possible

DISCLOSURE = "AI agents wrote this code and AI agents reviewed it. An approval is a model's verdict, not a person's."


class Round(Struct):
    """Work on an issue and its review. After an unreadable verdict, the next round has the same work."""

    author: Attempt | None = None
    work: ev.WorkCommitted | None = None
    gates: list[ev.GateRan] = []
    reviewer: Attempt | None = None
    tampered: tuple[str, ...] = ()
    """What the reviewer changed, though it may only read."""
    verdict: ev.VerdictFiled | ev.VerdictRefused | None = None

    committed: bool = False
    """Its author moved the branch, and left nothing uncommitted."""
    faults: tuple[str, ...] = ()
    """What was wrong with the last verdict on this same work."""

    @property
    def author_failed(self) -> bool:
        """A commit that it finished counts however its process ended. The gates and the reviewer judge it."""
        if self.author is None or self.author.finish is None or (failure := self.author.finish.failure) is None:
            return False
        if not (self.author.asking.keeps_finished_work and may_hold_work(failure)):
            return True
        return not (self.committed or (failure == "empty" and self.work is not None and self.work.size > 0))

    @property
    def verdict_faults(self) -> tuple[str, ...]:
        finish = self.reviewer.finish if self.reviewer else None
        if finish is None or not isinstance(self.verdict, ev.VerdictRefused):
            return ()
        return told_to_agent(finish.failure) if finish.failure else self.verdict.problems

    @property
    def blocked(self) -> bool:
        """By the reviewer, even in a verdict that is malformed: asking another until one approves is no review."""
        if isinstance(self.verdict, ev.VerdictFiled):
            return self.verdict.verdict == "blocked"
        return self.verdict is not None and self.verdict.blocks

    @property
    def failed_gates(self) -> list[ev.GateRan]:
        return [gate for gate in self.gates if gate.exit_code != 0]


class IssueState(Struct):
    """A review's issue, and what came of it."""

    issue: Issue
    file: ev.Input
    tip: str | None = None
    """Where we last left its branch."""
    leftovers: bool = False
    attempts: list[Attempt] = []
    rounds: list[Round] = []
    closed: ev.IssueClosed | None = None
    override: ev.Entry | None = None
    head: str = ""
    """The hash of the event that closed it, or that overrode its block."""
    handed: dict[str, ev.HandedOn] = {}
    set_aside: list[ev.WorkSetAside] = []

    @property
    def outcome(self) -> str:
        """open, approved, blocked, overridden or failed."""
        return "overridden" if self.override else self.closed.outcome if self.closed else "open"

    @property
    def commit(self) -> str | None:
        return next((r.work.commit for r in reversed(self.rounds) if r.work), None)

    @property
    def accepted(self) -> bool:
        """Only such work is ever pushed."""
        return self.outcome in ("approved", "overridden")

    @property
    def state(self) -> UnitState:
        return "valid" if self.accepted else "missing" if self.outcome == "open" else "invalid"


class Review(Run, kw_only=True):
    NOUN = "a review"

    opening: ev.ReviewCreated
    issues: dict[str, IssueState]
    conflicts: ev.ConflictsChecked | None = None

    def unit_ids(self) -> Collection[str]:
        return self.issues.keys()

    def unit_states(self) -> Iterable[tuple[bool, UnitState]]:
        return ((bool(case.attempts), case.state) for case in self.issues.values())

    def work(self) -> object:
        review = self.opening
        return review.issues, review.blobs(), review.base, review.gates, review.rounds, review.max_diff

    def inputs(self) -> dict[str, ev.Input]:
        return {f"issue {id}": case.file for id, case in self.issues.items()}

    def commands(self) -> tuple[str, ...]:
        return self.opening.gates

    def started(self, attempt: Attempt) -> None:
        start, case = attempt.start, self.issues[attempt.start.unit]
        case.attempts.append(attempt)
        self.status, self.updated_at = "running", attempt.time
        if start.round == len(case.rounds) + 1 and start.role == "reviewer":
            last = case.rounds[-1]
            case.rounds.append(
                Round(last.author, last.work, list(last.gates), committed=last.committed, faults=last.verdict_faults)
            )
        elif start.round == len(case.rounds) + 1:
            case.rounds.append(Round())
        elif start.role != "reviewer":
            case.rounds[-1].committed = False

    def finished(self, attempt: Attempt, entry: ev.Entry) -> None:
        self.updated_at = entry.time
        if attempt.counts and attempt.start.role == "reviewer":
            self.issues[attempt.start.unit].rounds[-1].reviewer = attempt
        elif attempt.counts:
            self.issues[attempt.start.unit].rounds[-1].author = attempt

    def apply(self, entry: ev.Entry) -> None:
        event = entry.event
        if isinstance(event, ev.GateRan):
            self.issues[event.unit].rounds[-1].gates.append(event)
        elif isinstance(event, ev.ConflictsChecked):
            self.conflicts = event
        elif isinstance(event, ev.IssueEvent | ev.Reopened):
            self._apply_to_issue(self.issues[event.unit], event, entry)
            outcomes = {case.outcome for case in self.issues.values()}
            worst = next((outcome for outcome in ("open", "failed", "blocked") if outcome in outcomes), "approved")
            self.status = "running" if worst == "open" else worst
        else:
            self.refuse(event)
        if self.approval != "pending":
            self.updated_at = entry.time

    def _apply_to_issue(self, case: IssueState, event: ev.IssueEvent | ev.Reopened, entry: ev.Entry) -> None:
        match event:
            case ev.BranchCreated():
                case.tip = self.opening.base_commit
            case ev.BranchMoved():
                case.tip, case.leftovers = event.commit, case.leftovers or event.leftovers
                if case.rounds and case.rounds[-1].work is None:
                    case.rounds[-1].committed = not event.leftovers
            case ev.WorkCommitted():
                case.rounds[-1].work = event
            case ev.WorkSetAside():
                case.set_aside.append(event)
                if case.rounds and (last := case.rounds[-1]).reviewer and last.verdict is None:
                    last.tampered += event.paths
            case ev.VerdictFiled() | ev.VerdictRefused():
                case.rounds[-1].verdict = event
            case ev.Reopened():
                last, case.closed = case.rounds[-1], None
                if last.author_failed:
                    last.author = last.work = None
                else:
                    last.faults, last.reviewer, last.verdict, last.tampered = last.verdict_faults, None, None, ()
            case ev.IssueClosed():
                case.closed, case.head = event, entry.hash
            case ev.BlockOverridden():
                case.override, case.head = entry, entry.hash
            case ev.HandedOn():
                case.handed[event.to] = event
            case _:
                assert_never(event)


def begin(event: ev.ReviewCreated, common: dict[str, Any]) -> Review:
    issues = {issue.id: IssueState(issue, file) for issue, file in zip(event.issues, event.files, strict=False)}
    require_possible(len(issues) == len(event.issues) and all(map(UNIT_ID.fits, issues)), "its issues are malformed")
    title = event.issues[0].title if len(issues) == 1 else f"Review of {len(issues)} issues"
    return Review(kind="review", title=title, disclosure=DISCLOSURE, issues=issues, **common)
