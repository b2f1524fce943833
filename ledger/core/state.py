"""The state that every kind of run has: its decisions, its agents and what they cost.

Only the fold changes it. It holds counters, and not the events, of which a run may have several hundred thousand.
"""

import json
import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import ClassVar, Literal, NamedTuple

import msgspec
from msgspec import Struct

from ledger import events as ev
from ledger.blobs import Digest, Keep, ReadBlob, is_erased
from ledger.contracts.recorded import ENDPOINTS
from ledger.core.stretches import Stretch
from ledger.errors import SwarmError
from ledger.events import Event, Failure
from ledger.methods import asking, pick
from ledger.methods.changes import Change
from ledger.seal import EventRow, encode
from ledger.text.escaping import suggest
from ledger.usage import CostEstimate, Usage

# BlobUse an event to the rules, in the fold and in a replay.


class Impossible(Exception):
    """The event cannot follow the ones before it, or is not what the rules give. Callers raise it as a Mismatch."""


def require(holds: object, problem: str) -> None:
    if not holds:
        raise Impossible(problem)


OUT_OF_TURN = "it is not what the run had to do next"


def same(recorded: msgspec.Struct, again: msgspec.Struct | None, what: str) -> None:
    """Require that deciding again gives the recorded event. They are compared as JSON, since True == 1 in Python."""
    if encode(recorded) == encode(again):
        return
    if again is None or type(again) is not type(recorded):
        raise Impossible(f"{what} gives {'no event' if again is None else type(again).__name__}, not this")
    fields = [f for f in recorded.__struct_fields__ if encode(getattr(recorded, f)) != encode(getattr(again, f))]
    raise Impossible(f"{what} does not give the recorded {', '.join(fields)}")


def recorded_names(event: Event, blob: ReadBlob) -> Keep:
    """A `Keep` for replay, which stores nothing: it gives bytes the salted name that they have in this event."""
    names = {blob(name): name for name in event.blobs() if name}
    return lambda content: names.get(content, "other bytes")


def mark_problem(mark: ev.Mark, row: EventRow | None) -> str | None:
    """Why a cell's ledger does not fit its study's mark, if so. `row` is the cell's event at the marked place."""
    if row is None or row.hash != mark.head.encode():
        return f"its cell {mark.run} lacks the event {mark.seq} that it has on record: that log was cut or replaced"
    counted = json.loads(row.payload).get("valid") if row.type == b"Tallied" else 0 if mark.seq == 1 else None
    return None if counted == mark.valid else f"its count of the cell {mark.run} is not that of a tally there"


# What people decide, and what their signatures cover.


DECISIONS: dict[type[ev.Event], str] = {
    ev.ApprovalGranted: "approval",
    ev.StepApproved: "approval",
    ev.AnswerVoided: "void",
    ev.BlockOverridden: "override",
    ev.Retried: "retry",
    ev.Tallied: "tally",
    ev.StudyTallied: "tally",
    ev.Calibrated: "calibration",
    ev.Benchmarked: "calibration",
    ev.Redacted: "redaction",
}
"""The events that can be signed."""
OUTCOME = "outcome"
"""What a signature covers when it follows no decision: the outcome of a chain or a review."""


def statement(run: str, what: str, seq: int, head: str) -> bytes:
    """What is signed. Old signatures are checked against it, so it never changes.

    The event's hash covers all before it: the run's id, its inputs, its size and its budget, and every answer.
    """
    return f"swarm-ledger\nrun {run}\n{what} at event {seq}\nhead {head}\n".encode()


class Decision(Struct, gc=False):
    what: str
    entry: ev.Entry
    signed: ev.DecisionSigned | None = None

    def statement(self, run: str) -> bytes:
        return statement(run, self.what, self.entry.seq, self.entry.hash)


def stated(reason: str) -> str:
    """A person's reason for setting a result aside, which every later reader will see."""
    if not reason.strip() or len(reason) > 500:
        raise SwarmError("--reason must say why in 1 to 500 characters: it goes on record.")
    return reason.strip()


# What an agent's failure means for the run. Agents name it, by what their program or server states.


PASSING: frozenset[Failure] = frozenset({"rate-limit", "outage"})
"""Failures that pass by themselves. The unit keeps its chance, and no cost is assumed unless one is stated."""
FATAL: frozenset[Failure] = frozenset({"missing", "auth", "model"})
"""No unit can work: the program is missing, the key or the credit is refused, or the model is unknown."""
OWN: frozenset[Failure] = frozenset({"error", "timeout", "empty"})
"""This unit's own failure. It uses a chance."""
NOT_WHOLE: frozenset[Failure] = frozenset({"cut-off", "refused"})
"""The model was stopped short, or declined. It uses a chance, and what it printed is never passed on."""
# The others are our doing: we were `interrupted`, or a reply was `lost` since the ledger could not take it.

USES_A_CHANCE = frozenset({None, *OWN, *NOT_WHOLE})


def may_hold_work(failure: Failure | None) -> bool:
    """Whether what it printed or committed may be whole. If so, it is checked as any other work is."""
    return failure not in NOT_WHOLE and failure != "lost"


def faults_of_failure(failure: Failure | None) -> tuple[str, ...]:
    """What the unit's next agent is told about this failure. Errors of the program are not passed to the model."""
    told = {"empty": "it was empty", "cut-off": "it was cut off before its end: keep it shorter"}
    return (told[failure],) if failure in told else ()


# The agents that were started, and what they used.


MOST_NAMED = 10
TOLD_BY_ARGUMENTS = ("command", *ENDPOINTS)
"""The agents that are identified by their arguments (a command or an address) besides their name and model."""


def agent_label(agent: str, model: str | None) -> str:
    return f"{agent}/{model}" if model else agent


def who_named(start: ev.AgentStarted, finish: ev.AgentFinished) -> Literal["declared", "uncontradicted", "stated"]:
    """An older ledger does not say whether the agent stated its model, unless that is not the one asked for."""
    if finish.stated or finish.model != start.model:
        return "stated"
    return "declared" if finish.stated is False or finish.agent in ("command", "codex") else "uncontradicted"


def server_of(arguments: Sequence[str]) -> str | None:
    """The host and port in an endpoint's recorded arguments, which are POST, its address, and NAME=JSON each."""
    return re.split(r"[/?#]", arguments[1].partition("://")[2])[0].rpartition("@")[2] if arguments[1:] else None


class Attempt(Struct, gc=False):
    """One agent that we started. With no finish, it is still working or we were killed."""

    seq: int
    time: str
    start: ev.AgentStarted
    finish: ev.AgentFinished | None = None
    by: str = ""
    """Who started it."""

    @property
    def counts(self) -> bool:
        """Whether the agent had its chance: an outage, a bad key or our own stop is not the unit's doing."""
        return self.finish is not None and self.finish.failure in USES_A_CHANCE

    @property
    def asking(self) -> asking.AskingMethod:
        return pick(asking.METHODS, self.start.method, "asking agents")


class RecordedBatch(Struct):
    plan: ev.BatchPlanned
    time: str
    by: str = ""
    id: str | None = None
    """The provider's, once we know that it has the batch."""
    is_closed: bool = False

    @property
    def server(self) -> str | None:
        return server_of(("POST", self.plan.address))


class Spending(Struct):
    """What agents have used. A sum is None while none of its parts is known."""

    agents: int = 0
    priced: int = 0
    tokens: int | None = None
    cost_usd: float | None = None
    cached_tokens: int = 0
    reasoning_tokens: int = 0
    elapsed_ms: int = 0
    replies: dict[str, int] = {}
    costs: dict[str, float] = {}
    """Both are by "agent/model"."""
    unknown: int = 0
    """Finished agents that stated no cost, though they may have done paid work."""
    unknown_units: list[str] = []
    """The units of the first few such agents."""
    bounded: int = 0
    bounded_usd: float = 0
    """Those of `unknown` whose start says the most that they can have cost, and the sum of that."""
    longest_reply: int = 0
    """In tokens."""
    reused: dict[str, int] = {}
    """The answers that were not bought again, by the run that they came from."""
    reused_usd: float | None = None
    """What those had cost, as far as that is known."""
    batch_replies: int = 0
    batch_saved_usd: float | None = None
    unserved: int = 0
    """Requests in batches that no model saw, and that are not billed."""
    unasked: int = 0
    unasked_usd: float | None = None
    """The units that a stopping rule spared, and what they would have cost at the mean price of their run's replies."""

    def reuse(self, event: ev.AnswerReused) -> None:
        self.reused[event.run] = self.reused.get(event.run, 0) + 1
        if event.bought.cost_usd is not None:
            self.reused_usd = (self.reused_usd or 0) + event.bought.cost_usd

    def add(self, finish: ev.AgentFinished, most_usd: float | None = None) -> None:
        if finish.saved_usd is not msgspec.UNSET:
            self.batch_replies += finish.failure is None
            self.unserved += finish.failure in (*PASSING, "timeout", "interrupted") and not finish.tokens
            if finish.saved_usd is not None:
                self.batch_saved_usd = (self.batch_saved_usd or 0) + finish.saved_usd
        self.elapsed_ms += finish.elapsed_ms
        label = agent_label(finish.agent, finish.model)
        if finish.tokens is not None:
            self.tokens = (self.tokens or 0) + finish.tokens
        if finish.usage is not None:
            self.cached_tokens += finish.usage.cached
            self.reasoning_tokens += finish.usage.reasoning
            self.longest_reply = max(self.longest_reply, finish.usage.output)
        if finish.cost_usd is not None:
            self.cost_usd, self.priced = (self.cost_usd or 0) + finish.cost_usd, self.priced + 1
            self.costs[label] = self.costs.get(label, 0) + finish.cost_usd
        elif most_usd is not None or (finish.failure not in PASSING and finish.failure not in FATAL):
            self.unknown += 1
            if most_usd is not None:
                self.bounded, self.bounded_usd = self.bounded + 1, self.bounded_usd + most_usd
            if len(self.unknown_units) < MOST_NAMED:
                self.unknown_units.append(finish.unit)
        if finish.failure is None:
            self.replies[label] = self.replies.get(label, 0) + 1


def spending(attempts: Iterable[Attempt]) -> Spending:
    spent = Spending()
    for attempt in attempts:
        spent.agents += 1
        if attempt.finish:
            spent.add(attempt.finish, attempt.start.most_usd)
    return spent


def combined(parts: Iterable[Spending]) -> Spending:
    spent = Spending()
    for part in parts:
        for name, amount in msgspec.structs.asdict(part).items():
            if name == "longest_reply":
                spent.longest_reply = max(spent.longest_reply, amount)
            elif isinstance(amount, int | float):
                setattr(spent, name, (getattr(spent, name) or 0) + amount)
        for label, replies in part.replies.items():
            spent.replies[label] = spent.replies.get(label, 0) + replies
        for label, cost in part.costs.items():
            spent.costs[label] = spent.costs.get(label, 0) + cost
        for source, answers in part.reused.items():
            spent.reused[source] = spent.reused.get(source, 0) + answers
        spent.unknown_units = [*spent.unknown_units, *part.unknown_units][:MOST_NAMED]
    return spent


# The run.


Approval = Literal["not-needed", "pending", "user"]
UnitState = Literal["valid", "invalid", "missing"]
Activity = Literal["running", "waiting", "interrupted", "ended"]


class Standing(NamedTuple):
    """How many of a run's units, steps or issues are done and have failed, for the progress of a pass."""

    done: int
    failed: int
    total: int


class Accepted(Struct, frozen=True, array_like=True):
    """The work that a review approved, or whose block a person overrode: all that `commit` adds to `start`."""

    start: str
    commit: str
    overridden: bool


class CommitVerdicts(Struct, frozen=True):
    """What a run has decided about git commits. Only a review decides anything."""

    outcomes: dict[str, int] = {}
    """How many of its issues have each outcome."""
    blocked: tuple[str, ...] = ()
    """The commits that a reviewer, a gate or --protect blocked in any round, whatever came after."""
    fallen: tuple[str, ...] = ()
    """The commits that it blocked or withdrew its approval of, and has not accepted since."""
    accepted: tuple[Accepted, ...] = ()
    blocked_changes: dict[str, Change] = {}
    """What each blocked commit changes."""


class Run(Struct, kw_only=True):
    """The state of a run. Each kind extends it, and answers the questions that the other rooms ask of any run."""

    NOUN: ClassVar[str] = "a run"
    KEEPS_RAW_OUTPUT: ClassVar[bool] = True
    """Whether all that an agent printed goes on record, or only its reply."""
    HAS_OUTCOME: ClassVar[bool] = False
    """Whether it ends in an outcome, which can be retried and signed, and not in a tally."""
    RUNS_COMMANDS: ClassVar[bool] = True
    """Whether its first event says what to run, and with which tools."""

    blob: ReadBlob
    opening: ev.FirstEvent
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
    seed: int | None = None
    seq: int = 0
    head: str = ""
    """The number and the hash of the last event."""
    granted: ev.Entry | None = None
    estimate: CostEstimate | None = None
    """What it would have cost, as told when it was refused."""
    tallied: ev.Entry | None = None
    """The last tally, for a kind that has tallies."""
    calibrations: list[ev.Entry] = []
    """Each attaching of real people's answers, as a benchmark too."""
    decisions: list[Decision] = []
    stretches: list[Stretch] = []
    missed_witness: str | None = None
    """The remote at which it should have been noted before its agents started."""
    imported_seq: int = 0
    """The event of its latest import."""
    foreign: bool = False
    """The ledger was written elsewhere, and imported."""
    spent: Spending = msgspec.field(default_factory=Spending)
    spent_by: dict[tuple[str, str, str], Spending] = {}
    """What the agents that finished have used, by day, person and "agent/model"."""
    repliers: dict[tuple[str, str | None, str | None, tuple[str, ...]], int] = {}
    """The whole replies, by agent, who named the model, the model on record, and command or request."""
    unfinished: dict[int, Attempt] = {}
    """The agents that have not finished, by the number of their start event."""
    batches: dict[str, RecordedBatch] = {}
    """By our name. A study has those of its cells."""
    batched: dict[str, Attempt] = {}
    """By unit, the agents that wait in a batch."""
    batch_starts: Counter[str] = msgspec.field(default_factory=Counter)
    """How many of its own agents each batch had."""
    erased_in_batch: set[str] = set()
    """The units that were erased while they waited. What they then say is not kept."""
    last_bills: dict[tuple[str, str | None, bool], tuple[Usage, float]] = {}
    """By agent, model asked for and whether in a batch: the latest usage whose cost is known, and that cost."""
    last_start: Attempt | None = None
    last_stop: ev.PassEnded | None = None
    last_stop_seq: int = 0
    last_pass_seq: int = 0
    """Where the last pass ran to its end."""
    has_driver: bool = False
    """A process is driving it now. No event can say so: a reader looks at the run's lock."""

    @property
    def was_left_open(self) -> bool:
        """An agent was started, and its pass has recorded no end."""
        return self.last_start is not None and self.last_start.seq > self.last_stop_seq

    @property
    def waiting_in_batches(self) -> int:
        return sum(len(member.batched) for member in self.members()) if self.batches else len(self.batched)

    @property
    def activity(self) -> Activity | None:
        """Whether agents are at work, wait in a batch, were interrupted or are done. None before any pass."""
        if self.has_driver:
            return "running"
        if self.waiting_in_batches:
            return "waiting"
        if self.was_left_open or (self.last_stop and self.last_stop.cause != "done"):
            return "interrupted"
        return "ended" if self.last_stop else None

    @property
    def true_status(self) -> str:
        """The status, corrected for a driver that was killed, which the log cannot know of."""
        return "running" if self.has_driver else "interrupted" if self.status == "running" else self.status

    @property
    def to_buy(self) -> int:
        """The sub-agents that it needs, which is what the budget limits."""
        return self.n - (self.opening.reusing.found if self.opening.reusing.on else 0)

    @property
    def creating_verb(self) -> str:
        return self.kind

    @property
    def driven_as(self) -> str:
        """The id of the run whose pass asks its agents: its own, or for a cell, its study's."""
        return self.id

    @property
    def calibrated(self) -> ev.Entry | None:
        """The last attaching of people's answers to units, which is the one that counts."""
        return next((entry for entry in reversed(self.calibrations) if type(entry.event) is ev.Calibrated), None)

    @property
    def benchmarked(self) -> ev.Entry | None:
        """The same, of people who match no unit."""
        return next((entry for entry in reversed(self.calibrations) if type(entry.event) is ev.Benchmarked), None)

    @property
    def has_people(self) -> bool:
        """Whether real people's answers are attached to it, or to a run that it is made of."""
        return bool(self.calibrations) or any(member.calibrations for member in self.members())

    @property
    def result_seq(self) -> int:
        """The event as of which its results are shown."""
        return max(
            self.tallied.seq if self.tallied else self.seq, self.calibrations[-1].seq if self.calibrations else 0
        )

    @property
    def has_asked(self) -> bool:
        """Whether we have started any agent for it."""
        return any(member.last_start for member in self.members())

    @property
    def swarm_opening(self) -> ev.SwarmOpening | None:
        """The event that names its cards, if it has any. A study has those of its cells."""
        return None

    def valid_units(self) -> int:
        return sum(state == "valid" for _, state in self.unit_states())

    def any_erased(self, *names: Digest | None) -> bool:
        """Whether a redaction has erased one of these blobs."""
        return any(name and is_erased(self.blob(name)) for name in names)

    def design(self) -> tuple[dict[str, tuple[str, ...]], int]:
        """The values of each factor that it varies, and how often it asks each variant."""
        return {}, 1

    def step_approvals(self) -> dict[str, ev.Entry]:
        """By step, the approval by which a person let the run go on past it."""
        return {}

    def commit_verdicts(self) -> CommitVerdicts:
        return CommitVerdicts()

    @abstractmethod
    def apply(self, entry: ev.Entry) -> None:
        """Apply an event, after the fold has done the part that is the same for every kind. Raises Impossible."""

    def refuse(self, event: ev.Event) -> None:
        """Raise Impossible for an event that this kind does not handle, unless every run may have it."""
        require(not isinstance(event, ev.Opening), "a run is created once")
        require(isinstance(event, ev.CommonEvent), f"it cannot happen in a {self.kind}")

    @abstractmethod
    def started(self, attempt: Attempt) -> None: ...

    @abstractmethod
    def finished(self, attempt: Attempt, entry: ev.Entry) -> None: ...

    @abstractmethod
    def unit_ids(self) -> Collection[str]:
        """The ids of its units, steps or issues."""

    @abstractmethod
    def unit_states(self) -> Iterable[tuple[bool, UnitState]]:
        """For each unit, step or issue: whether it was briefed, and where it stands."""

    @abstractmethod
    def work(self) -> object:
        """A value that is equal for two runs that do the same work, whatever their seeds, ids and file names."""

    @abstractmethod
    def inputs(self) -> dict[str, ev.Input]:
        """The files that a person approves, by label."""

    def commands(self) -> tuple[str, ...]:
        """The commands of the user's own that it runs."""
        return ()

    def way_afresh(self) -> str:
        """What makes the same command start another run, and not go on with this one."""
        return "add --new"

    def parts(self) -> Mapping[str, Sequence[ev.Mark]]:
        """The runs that it is made of, each with its marks. Their ledgers lie beside its own, and go where it goes."""
        return {}

    def members(self) -> Sequence["Run"]:
        """The runs whose agents do its work: its parts, or itself."""
        return (self,)

    def attach(self, parts: Sequence["Run"]) -> None:
        """Take in the states of the runs that `parts` names. Raises Impossible."""

    def check_parts(self) -> None:
        """Replay what can only be decided from all its parts together, once they are attached. Raises Impossible."""

    def kept_files(self, event: ev.Event) -> Iterable[str]:
        """The paths whose content this event replaces."""
        return ()


def require_unit(run: Run, id: str) -> None:
    if id not in run.unit_ids():
        raise SwarmError(f"Unknown unit {id} in run {run.id}. {suggest(id, run.unit_ids())}")
