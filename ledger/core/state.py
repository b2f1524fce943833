"""What a run is, as far as its events have told. Only `fold` changes these; all else reads them."""

from typing import Literal

from msgspec import Struct

from ledger import events as ev
from ledger.contracts.answer import Answer
from ledger.contracts.chain import Step
from ledger.contracts.definition import Definition
from ledger.contracts.issue import Issue
from ledger.contracts.units import Card
from ledger.errors import SwarmError
from ledger.events import Digest, Entry
from ledger.text.spelling import suggest

Approval = Literal["not-needed", "pending", "user"]
UnitState = Literal["valid", "invalid", "missing"]


class Attempt(Struct):
    """One agent that we started. With no finish, it is still working or we were killed."""

    seq: int
    time: str
    start: ev.AgentStarted
    finish: ev.AgentFinished | None = None

    @property
    def counts(self) -> bool:
        """Whether the agent had its chance: being cut short, throttled or logged out is not the unit's doing."""
        return self.finish is not None and self.finish.failure in (None, "timeout", "error", "empty")


class Run(Struct, kw_only=True):
    id: str
    kind: str
    title: str
    disclosure: str
    n: int
    budget: int
    wave: int
    approval: Approval
    status: str
    created_at: str
    updated_at: str
    entries: list[Entry] = []
    granted: Entry | None = None
    attempts: dict[int, Attempt] = {}
    """By the seq of their start."""
    passed: int = 0
    """The seq at which the last pass ran to its end."""
    foreign: bool = False
    """The ledger was written elsewhere, and imported."""

    @property
    def head(self) -> str:
        return self.entries[-1].hash


class Unit(Struct, gc=False):
    id: str
    card: Card
    briefed: bool = False
    answer: Answer | None = None
    filed: Entry | None = None
    problems: tuple[str, ...] = ()
    """Of the answer file, while the unit has no valid answer."""
    file: Digest | None = None
    """What the answer file should hold."""
    displaced: Digest | None = None
    """Bytes, held by the log, that were last seen in the answer file and are to be replaced by `file`."""
    unread: str | None = None
    """Why what was last seen there was not read."""
    edited: bool = False
    voided: bool = False

    @property
    def state(self) -> UnitState:
        return "valid" if self.answer is not None else "invalid" if self.problems else "missing"

    @property
    def reason(self) -> str:
        """Why it has no valid answer."""
        return "; ".join(self.problems) or ("the answer was voided" if self.voided else "no answer file")


class Voiding(Struct, frozen=True):
    unit: str
    reason: str
    by: str
    at: str


class Swarm(Run, kw_only=True):
    """A panel, a jury or a fanout."""

    opening: ev.RunCreated | ev.RunImported
    definition: Definition
    template: Digest
    contexts: dict[str, Digest]
    units: dict[str, Unit]
    files: dict[str, Digest] = {}
    """Files kept whole in the ledger (tallies, plans, an imported tree), by path in the project."""
    tallied: Entry | None = None
    voidings: list[Voiding] = []
    strays: list[str] = []


class Stage(Struct):
    """A chain's step, and what came of it."""

    id: str
    step: Step
    attempt: Attempt | None = None
    gate: ev.GateRan | None = None


class Chain(Run, kw_only=True):
    opening: ev.ChainCreated
    stages: dict[str, Stage]
    ended: ev.ChainEnded | None = None


class Round(Struct):
    """Work on an issue and its review. After an unreadable verdict, the next round has the same work."""

    author: Attempt | None = None
    work: ev.WorkCommitted | None = None
    gates: list[ev.GateRan] = []
    reviewer: Attempt | None = None
    tampered: tuple[str, ...] = ()
    """What the reviewer changed, though it may only read."""
    verdict: ev.VerdictFiled | ev.VerdictRefused | None = None

    @property
    def blocked(self) -> bool:
        """By the reviewer, even in a verdict that is malformed: asking another until one approves is no review."""
        if isinstance(self.verdict, ev.VerdictFiled):
            return self.verdict.verdict == "blocked"
        return self.verdict is not None and self.verdict.blocks

    @property
    def failed_gates(self) -> list[ev.GateRan]:
        return [gate for gate in self.gates if gate.exit_code != 0]


class Case(Struct):
    """A review's issue, and what came of it."""

    issue: Issue
    file: ev.Input
    tip: str | None = None
    """Where we last left its branch."""
    leftovers: bool = False
    rounds: list[Round] = []
    closed: ev.IssueClosed | None = None
    override: Entry | None = None
    handed: dict[str, ev.HandedOn] = {}
    set_aside: list[ev.WorkSetAside] = []

    @property
    def outcome(self) -> str:
        """open, approved, blocked, overridden or failed."""
        return "overridden" if self.override else self.closed.outcome if self.closed else "open"

    @property
    def commit(self) -> str | None:
        return next((r.work.commit for r in reversed(self.rounds) if r.work), None)


class Review(Run, kw_only=True):
    opening: ev.ReviewCreated
    cases: dict[str, Case]
    conflicts: ev.ConflictsChecked | None = None


AnyRun = Swarm | Chain | Review


def unit_ids(run: AnyRun) -> tuple[str, ...]:
    """Its units, steps or issues."""
    return tuple(run.units if isinstance(run, Swarm) else run.stages if isinstance(run, Chain) else run.cases)


def require_unit(run: AnyRun, id: str) -> None:
    if id not in unit_ids(run):
        raise SwarmError(f"Unknown unit {id} in run {run.id}. {suggest(id, unit_ids(run))}")
