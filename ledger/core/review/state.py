"""The state of a review: its issues, their order and their rounds, and how each event changes them."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter
from typing import TYPE_CHECKING, Any, NamedTuple, assert_never

from msgspec import Struct
from msgspec.structs import replace

from ledger import events as ev
from ledger.contracts.recorded import UNIT_ID, Issue
from ledger.contracts.shape import Source
from ledger.core.state import (
    Accepted,
    Attempt,
    CommitVerdicts,
    Run,
    UnitState,
    faults_of_failure,
    may_hold_work,
    require,
)
from ledger.methods.changes import ChangedFile, is_test, named_by, steers
from ledger.methods.issues import dependencies
from ledger.text.encoding import text_of
from ledger.text.escaping import count

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

# One round of an issue: the work, its gates, and each reviewer's look at it.


class ReviewerTurn(Struct):
    """One reviewer's part in a round."""

    reviewer: Attempt | None = None
    tampered: tuple[str, ...] = ()
    """What the reviewer changed, though it may only read."""
    verdict: ev.VerdictFiled | ev.VerdictRefused | None = None
    faults: tuple[str, ...] = ()
    """What was wrong with its last verdict on this same work."""

    @property
    def verdict_faults(self) -> tuple[str, ...]:
        finish = self.reviewer.finish if self.reviewer else None
        if finish is None or not isinstance(self.verdict, ev.VerdictRefused):
            return ()
        return faults_of_failure(finish.failure) if finish.failure else self.verdict.problems

    @property
    def blocked(self) -> bool:
        """Whether the reviewer blocked. A malformed block counts too, or one could ask again until one approves."""
        if isinstance(self.verdict, ev.VerdictFiled):
            return self.verdict.verdict == "blocked"
        return self.verdict is not None and self.verdict.blocks

    @property
    def unusable(self) -> bool:
        return isinstance(self.verdict, ev.VerdictRefused)


class Round(Struct, kw_only=True):
    """One round of an issue: the work, its gates and each reviewer's turn. Only reviewers repeat a round's work."""

    looks: list[ReviewerTurn]
    writer: str | None
    """The role that does its work. None where a person gave the commit."""
    author: Attempt | None = None
    committed: bool = False
    """Its author moved the branch, and left nothing uncommitted."""
    refused: ev.CommitRefused | None = None
    work: ev.WorkCommitted | None = None
    gates: list[ev.GateRan] = []
    restacked: ev.Restacked | None = None
    """It began by putting the issue onto new work that it depends on."""

    @property
    def seat(self) -> int:
        """The reviewer whose turn it is: each in order, and then those whose verdict was unusable."""
        turns = [(look.verdict is not None, not look.unusable) for look in self.looks]
        return turns.index(min(turns))

    @property
    def look(self) -> ReviewerTurn:
        return self.looks[self.seat]

    def looks_again(self) -> list[ReviewerTurn]:
        """The reviewers' turns for the next round: only those whose verdict was unusable are asked again."""
        return [ReviewerTurn(faults=look.verdict_faults) if look.unusable else look for look in self.looks]

    @property
    def author_failed(self) -> bool:
        """Whether the writer failed.

        A finished commit counts however its process ended: gates and reviewers judge it.
        """
        if self.author is None or self.author.finish is None or (failure := self.author.finish.failure) is None:
            return False
        if not (self.author.asking.keeps_finished_work and may_hold_work(failure)):
            return True
        return not (self.committed or (failure == "empty" and self.work is not None and self.work.size > 0))

    @property
    def judged(self) -> bool:
        return any(look.verdict for look in self.looks)

    @property
    def blocked(self) -> bool:
        """Whether a reviewer blocked this round's work."""
        return any(look.blocked for look in self.looks)

    @property
    def failed_gates(self) -> list[ev.GateRan]:
        return [gate for gate in self.gates if gate.exit_code != 0]


# Which issues depend on which, and so the order in which they are worked on and merged.


Depends = dict[str, tuple[str, ...]]


def depends_of(files: Mapping[str, Source]) -> tuple[Depends, Depends]:
    """By issue, those that it depends on: among these issues, and beyond them. `#7` also names the issue 007."""
    known = {id.lstrip("0"): id for id in files} | {id: id for id in files}
    among: Depends = {}
    beyond: Depends = {}
    for id, file in files.items():
        for name in dependencies(text_of(file.data)):
            other = known.get(name) or known.get(name.lstrip("0"))
            found = among if other else beyond
            found[id] = tuple(dict.fromkeys((*found.get(id, ()), other or name)))
    return among, beyond


def circle(depends: Depends) -> list[str]:
    """Issues that wait for each other, with the first again at the end. Empty if there are none."""
    try:
        TopologicalSorter(depends).prepare()
    except CycleError as error:
        return list(reversed(error.args[1]))
    return []


def in_order(ids: Iterable[str], depends: Mapping[str, Sequence[str]]) -> list[str]:
    """The ids in their given order, but each after those that it depends on."""
    place = {id: number for number, id in enumerate(ids)}
    sorter, ordered = TopologicalSorter({id: depends.get(id, ()) for id in place}), []
    sorter.prepare()
    while ready := sorted(sorter.get_ready(), key=place.__getitem__):
        ordered += ready
        sorter.done(*ready)
    return ordered


# The review and its issues.


MAX_REVIEWERS = 10
PACKAGED = "(packaged)"
"""The path of a brief that the project did not replace."""

_A_VERDICT = "An approval is a model's verdict, not a person's."
DISCLOSURE = f"AI agents wrote this code and AI agents reviewed it. {_A_VERDICT}"
_AMENDED = f"AI agents wrote this code, apart from commits added by hand, and AI agents reviewed it. {_A_VERDICT}"
_NOT_BEGUN = "No agent has started on this review, so it has written no code and given no verdict."
_EXISTING = (
    f"AI agents reviewed existing work. No agent of this run wrote it, and who did is not on record. {_A_VERDICT}"
)


class Retry(NamedTuple):
    round: int
    by: str
    event: ev.Retried
    after: ev.IssueClosed


class IssueState(Struct):
    """A review's issue, and what came of it."""

    issue: Issue
    file: ev.Input
    branch: str
    start: str | None
    """The commit that its work starts from. None until the issues that it depends on are accepted."""
    last_round: int
    allowance: int
    """How many of its agents may have their chance, in all."""
    waits_for: tuple[str, ...] = ()
    after: dict[str, str] = {}
    """By each issue that it depends on, the commit that its work was started on."""
    tip: str | None = None
    """Where we last left its branch."""
    leftovers: bool = False
    attempts: list[Attempt] = []
    rounds: list[Round] = []
    retries: list[Retry] = []
    closed: ev.IssueClosed | None = None
    override: ev.Entry | None = None
    overridden: list[ev.WorkCommitted] = []
    """All the work whose block a person has lifted, in any round."""
    head: str = ""
    """The hash of the event that closed it, or that overrode its block."""
    handed: dict[str, ev.HandedOn] = {}
    """The hand-overs since its last retry."""
    pull_request: str | None = None
    set_aside: list[ev.WorkSetAside] = []
    superseded: list[str] = []
    """The commits that stood accepted when it was put onto new work."""

    @property
    def outcome(self) -> str:
        """waiting, open, approved, blocked, overridden or failed."""
        if self.closed is None:
            return "waiting" if self.waits_for else "open"
        return "overridden" if self.override else self.closed.outcome

    @property
    def work(self) -> ev.WorkCommitted | None:
        return next((r.work for r in reversed(self.rounds) if r.work), None)

    @property
    def commit(self) -> str | None:
        return self.work.commit if self.work else None

    @property
    def chances_used(self) -> int:
        return sum(attempt.counts for attempt in self.attempts)

    @property
    def accepted(self) -> bool:
        """Whether its work was approved, or its block overridden. Only such work is ever pushed."""
        return self.outcome in ("approved", "overridden")

    @property
    def state(self) -> UnitState:
        return "valid" if self.accepted else "invalid" if self.closed else "missing"

    @property
    def withdrawn(self) -> list[str]:
        """The commits that stood approved when a retry reopened the issue."""
        works = (self.rounds[retry.round - 2].work for retry in self.retries if retry.after.outcome == "approved")
        return [*(work.commit for work in works if work), *self.superseded]

    def writer_after(self, retry: ev.Retried, review: ev.ReviewCreated) -> str | None:
        """The role that writes after a retry. None for a person's commit without feedback, which is judged as it is."""
        if review.existing or (retry.commit and not retry.feedback):
            return None
        return "coder" if (retry.commit or self.tip) == self.start else "patcher"


class Review(Run, kw_only=True):
    NOUN = "a review"
    HAS_OUTCOME = True

    opening: ev.ReviewCreated
    issues: dict[str, IssueState]
    tried: ev.BaseTried | None = None
    conflicts: ev.ConflictsChecked | None = None
    together: ev.TriedTogether | None = None
    last_retried: str | None = None

    def unit_ids(self) -> Collection[str]:
        return self.issues.keys()

    def unit_states(self) -> Iterable[tuple[bool, UnitState]]:
        return ((bool(case.attempts), case.state) for case in self.issues.values())

    def work(self) -> object:
        review = self.opening
        terms = review.setup, review.copies, review.protect, review.reviewers, review.existing
        return review.issues, review.blobs(), review.base, review.gates, review.rounds, review.max_diff, terms

    def inputs(self) -> dict[str, ev.Input]:
        return {f"issue {id}": case.file for id, case in self.issues.items()}

    def commands(self) -> tuple[str, ...]:
        return *self.opening.setup, *self.opening.gates

    def way_afresh(self) -> str:
        has_branches = not self.opening.existing and any(case.tip for case in self.issues.values())
        return "rename or delete its branches and add --new" if has_branches else "add --new"

    @property
    def failed_on_base(self) -> dict[str, ev.GateRan]:
        return {gate.command: gate for gate in (self.tried.gates if self.tried else ()) if gate.exit_code != 0}

    @property
    def failed_together(self) -> list[ev.GateRan]:
        """The gates that fail on the work that is accepted now, but for those whose failure a person accepted."""
        accepted = {id: case for id, case in self.issues.items() if case.accepted and not self.is_behind(case)}
        if self.together is None or self.together.commits != {id: case.commit for id, case in accepted.items()}:
            return []
        excused = {gate.command for case in accepted.values() for gate in case.rounds[-1].failed_gates}
        return [gate for gate in self.together.gates if gate.exit_code != 0 and gate.command not in excused]

    def blocked_commits(self, case: IssueState) -> list[str]:
        """The issue's commits that a reviewer, a gate, --protect or a weakened check blocked."""
        blocked = (
            r
            for r in case.rounds
            if r.blocked or r.failed_gates or protected(self.opening, r.work) or (r.work and r.work.guarded)
        )
        return [done.work.commit for done in blocked if done.work]

    def commit_verdicts(self) -> CommitVerdicts:
        blocked, fallen, accepted = list[str](), list[str](), list[Accepted]()
        for case in self.issues.values():
            blocked += (own := self.blocked_commits(case))
            doubted = *own, *case.withdrawn, case.commit if case.retries else None
            fallen += (commit for commit in doubted if commit and not (case.accepted and case.commit == commit))
            if case.accepted and case.commit:
                accepted.append(Accepted(case.start or "", case.commit, case.override is not None))
        outcomes = dict(Counter(case.outcome for case in self.issues.values()))
        works = (done.work for case in self.issues.values() for done in case.rounds if done.work)
        changes = {work.commit: work.change for work in works if work.change and work.commit in blocked}
        return CommitVerdicts(
            outcomes, tuple(dict.fromkeys(blocked)), tuple(dict.fromkeys(fallen)), tuple(accepted), changes
        )

    def held_by(self, case: IssueState) -> set[str]:
        """The issues whose work its branch may hold: itself, and those that it depends on, however indirectly."""
        held, pending = set(), [case.issue.id]
        while pending:
            if (id := pending.pop()) not in held:
                held.add(id)
                pending += self.opening.depends.get(id, ())
        return held

    def dependents(self, case: IssueState) -> list[IssueState]:
        return [other for other in self.issues.values() if other is not case and case.issue.id in self.held_by(other)]

    def is_behind(self, case: IssueState) -> bool:
        """Whether an issue beneath it is no longer accepted at the commit that it was built on."""
        links = (link for id in self.held_by(case) for link in self.issues[id].after.items())
        return any(not self.issues[id].accepted or self.issues[id].commit != commit for id, commit in links)

    def disclosure_of(self, case: IssueState) -> str:
        """The disclosure for one issue. It mentions commits by hand only if this issue's branch may hold one."""
        by_hand = any(retry.event.commit for id in self.held_by(case) for retry in self.issues[id].retries)
        return self.disclosure if by_hand or self.disclosure != _AMENDED else DISCLOSURE

    def new_round(self, writer: str | None) -> Round:
        return Round(looks=[ReviewerTurn() for _ in range(self.opening.reviewers)], writer=writer)

    def started(self, attempt: Attempt) -> None:
        start, case = attempt.start, self.issues[attempt.start.unit]
        case.attempts.append(attempt)
        if self.disclosure == _NOT_BEGUN:
            self.disclosure = _EXISTING if self.opening.existing else DISCLOSURE
        self.status, self.updated_at = "running", attempt.time
        if start.round == len(case.rounds) + 1 and start.role == "reviewer":
            last = case.rounds[-1]
            case.rounds.append(replace(last, looks=last.looks_again(), gates=list(last.gates)))
        elif start.round == len(case.rounds) + 1:
            case.rounds.append(self.new_round(start.role))
        elif start.role != "reviewer":
            case.rounds[-1].committed, case.rounds[-1].refused = False, None

    def finished(self, attempt: Attempt, entry: ev.Entry) -> None:
        self.updated_at = entry.time
        if attempt.counts and attempt.start.role == "reviewer":
            self.issues[attempt.start.unit].rounds[-1].look.reviewer = attempt
        elif attempt.counts:
            self.issues[attempt.start.unit].rounds[-1].author = attempt

    def apply(self, entry: ev.Entry) -> None:
        event = entry.event
        if isinstance(event, ev.GateRan):
            self.issues[event.unit].rounds[-1].gates.append(event)
        elif isinstance(event, ev.BaseTried):
            self.tried = event
        elif isinstance(event, ev.ConflictsChecked):
            self.conflicts = event
        elif isinstance(event, ev.TriedTogether):
            failed, self.together = self.together and any(g.exit_code != 0 for g in self.together.gates), event
            for id in event.commits if failed or self.failed_together else ():  # Its pull request tells of this.
                self.issues[id].handed.pop("pull-request", None)
        elif isinstance(event, ev.Retried):
            self._retry(self.issues[event.unit], event, entry)
            self._take_stock()
        elif isinstance(event, ev.IssueEvent | ev.Reopened):
            self._apply_to_issue(self.issues[event.unit], event, entry)
            self._take_stock()
        else:
            self.refuse(event)
        if self.approval != "pending":
            self.updated_at = entry.time

    def _take_stock(self) -> None:
        """Work out which issues wait, and the review's status, which is that of its worst issue."""
        for id, others in self.opening.depends.items():
            if (case := self.issues[id]).start is None:
                case.waits_for = tuple(other for other in others if not self.issues[other].accepted)
        outcomes = {case.outcome for case in self.issues.values()}
        worst = next((outcome for outcome in ("open", "failed", "blocked") if outcome in outcomes), "approved")
        self.status = "running" if worst == "open" else worst

    def _retry(self, case: IssueState, event: ev.Retried, entry: ev.Entry) -> None:
        require(case.closed, "its issue had not ended")
        assert case.closed is not None
        case.rounds.append(self.new_round(writer := case.writer_after(event, self.opening)))
        case.retries.append(Retry(len(case.rounds), entry.actor.name, event, case.closed))
        case.last_round, case.allowance = len(case.rounds), case.chances_used + bool(writer) + self.opening.reviewers
        case.tip, case.closed, case.override, case.handed = event.commit or case.tip, None, None, {}
        self.conflicts, self.last_retried = None, event.unit
        for other in self.issues.values():  # A pull request that holds this work may have to say something else.
            if other.pull_request and event.unit in self.held_by(other):
                other.handed.pop("pull-request", None)
        if event.commit and not self.opening.existing:
            self.disclosure = _AMENDED

    def _restack(self, case: IssueState, event: ev.Restacked) -> None:
        """An issue that had ended gets one round, with a writer only if it has conflicts or no work."""
        case.start, case.after, case.tip = event.start, event.after, event.commit
        if case.closed:
            case.superseded += [case.commit] if case.accepted and case.commit else []
            case.rounds.append(self.new_round(None))
            case.last_round, case.allowance = len(case.rounds), case.chances_used + self.opening.reviewers
            case.closed, case.override, case.handed, self.conflicts = None, None, {}, None
        if case.rounds:
            (last := case.rounds[-1]).restacked = event
            if last.writer is None and (event.conflicts or event.commit == event.start):
                last.writer, case.allowance = "patcher" if event.conflicts else "coder", case.allowance + 1

    def _apply_to_issue(self, case: IssueState, event: ev.IssueEvent | ev.Reopened, entry: ev.Entry) -> None:
        match event:
            case ev.StartChosen():
                case.start, case.after = event.commit, event.after
            case ev.Restacked():
                self._restack(case, event)
            case ev.BranchCreated():
                case.tip = case.start
            case ev.BranchMoved():
                case.tip, case.leftovers = event.commit, case.leftovers or event.leftovers
                if case.rounds and case.rounds[-1].work is None:
                    case.rounds[-1].committed = not event.leftovers
            case ev.CommitRefused():
                if case.rounds:
                    case.rounds[-1].refused = event
            case ev.WorkCommitted():
                case.rounds[-1].work = event
            case ev.WorkSetAside():
                case.set_aside.append(event)
                if case.rounds and (look := case.rounds[-1].look).reviewer and look.verdict is None:
                    look.tampered += event.paths
            case ev.VerdictFiled() | ev.VerdictRefused():
                case.rounds[-1].look.verdict = event
            case ev.Reopened():
                last, case.closed = case.rounds[-1], None
                if last.author_failed:
                    last.author = last.work = None
                else:
                    last.looks = last.looks_again()
            case ev.IssueClosed():
                case.closed, case.head = event, entry.hash
            case ev.BlockOverridden():
                case.override, case.head = entry, entry.hash
                case.overridden += [case.work] if case.work else []
                case.handed.pop("pull-request", None)
            case ev.HandedOn():
                case.handed[event.to] = event
                if event.to == "pull-request" and event.done:
                    case.pull_request = event.message
            case _:
                assert_never(event)


def agents_a_round(review: ev.ReviewCreated) -> int:
    return review.reviewers + (review.existing is None)


def _case(review: ev.ReviewCreated, issue: Issue, file: ev.Input) -> IssueState:
    waits_for, branch = review.depends.get(issue.id, ()), review.existing.name if review.existing else issue.branch
    start = None if waits_for else review.base_commit
    return IssueState(issue, file, branch, start, review.rounds, review.rounds * agents_a_round(review), waits_for)


def begin(event: ev.ReviewCreated, common: dict[str, Any]) -> Review:
    issues = {issue.id: _case(event, issue, file) for issue, file in zip(event.issues, event.files, strict=False)}
    require(len(issues) == len(event.issues) and all(map(UNIT_ID.fits, issues)), "its issues are malformed")
    named = {id for first, others in event.depends.items() for id in (first, *others)}
    require(named <= issues.keys() and not circle(event.depends), "its dependencies are malformed")
    require(event.reviewers <= MAX_REVIEWERS, "it has too many reviewers")
    title = event.issues[0].title if len(issues) == 1 else f"Review of {len(issues)} issues"
    run = Review(kind="review", title=title, disclosure=_NOT_BEGUN, issues=issues, **common)
    if event.existing:
        for case in issues.values():
            case.tip, case.rounds = event.existing.commit, [run.new_round(None)]
    return run


# What a reader must not miss in a commit's files. Briefs quote these words, so they never change.


_named_by = lru_cache(64)(named_by)
_SETTINGS = re.compile(
    r"(?:^|/)(?:(?:conftest|sitecustomize|usercustomize|noxfile|pytest|unittest)\.py|(?:pytest|unittest)/__\w+__\.py"
    r"|\.?pytest\.(?:ini|toml)|tox\.(?:ini|toml)|setup\.cfg|pyproject\.toml|package\.json|\.npmrc|\.rspec"
    r"|(?:GNUm|[Mm])akefile|[^/]+\.mk|[Jj]ustfile|Rakefile|(?:spec|test)_helper\.rb|phpunit\.xml(?:\.dist)?"
    r"|(?:jest|vitest|vite|playwright|cypress|karma)\.(?:conf|config|setup)\.\w+|\.mocharc[.\w]*"
    r"|\.cargo/config(?:\.toml)?|pom\.xml|build\.gradle(?:\.kts)?)$"
)
"""Files that decide what a test run does, however the gate comes to start it."""


@lru_cache(8)
def patterns(globs: tuple[str, ...]) -> "GitIgnoreSpec":
    """Compile patterns as in .gitignore. Raises ValueError."""
    from pathspec import GitIgnoreSpec  # Only --protect pays for it.

    return GitIgnoreSpec.from_lines(globs)


def is_protected(review: ev.ReviewCreated, file: ChangedFile) -> bool:
    """Whether --protect names the file, or --copy brought it: a copied file is not the coder's to publish."""
    ours = [path.removeprefix(review.prefix) for path in file.paths if path.startswith(review.prefix)]
    copied = any(f"{path}/".startswith(f"{copy}/") for path in ours for copy in review.copies)
    return copied or (bool(review.protect) and any(map(patterns(review.protect).match_file, ours)))


def protected(review: ev.ReviewCreated, work: ev.WorkCommitted | None) -> list[str]:
    return [file.was or file.path for file in (work.files if work else ()) if is_protected(review, file)]


def remarks(review: ev.ReviewCreated, work: ev.WorkCommitted, file: ChangedFile, *, wide: bool) -> Iterator[str]:
    if is_protected(review, file):
        yield "protected"
    if file.change == "deleted" and is_test(file.path):
        yield "a test file was deleted"
    elif file.was and is_test(file.was) and not is_test(file.path):
        yield "a test file was renamed out of the tests"
    elif file.tests_removed:
        yield f"{count(file.tests_removed, 'test')} deleted"
    elif is_test(file.path) and file.removed > file.added:
        yield f"tests shortened by {count(file.removed - file.added, 'line')}"
    elif wide and is_test(file.path) and file.removed:
        yield f"{count(file.removed, 'line')} of tests rewritten"
    readers = [command for command in review.checks if any(steers(path, _named_by(command)) for path in file.paths)]
    yield from (f"read by the gate `{command}`" for command in readers)
    if wide and review.gates and not readers and any(map(_SETTINGS.search, file.paths)):
        yield "can change what a gate runs, or how it ends"
    if file.path in work.exposing:
        yield "holds a value from a copied or .env file"


def described(file: ChangedFile) -> str:
    how = f"renamed from {file.was}" if file.was else file.change
    return f"{file.path} ({how}, +{file.added} -{file.removed})"


def pointed_out(review: ev.ReviewCreated, work: ev.WorkCommitted | None, *, wide: bool = True) -> list[str]:
    """The changed files that deserve a look, with why. Without `wide`, only what earlier methods' briefs listed."""
    if work is None:
        return []
    said = ((file, "; ".join(remarks(review, work, file, wide=wide))) for file in work.files)
    return [f"{described(file)}: {words}" for file, words in said if words]
