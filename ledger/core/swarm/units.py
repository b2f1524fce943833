"""The state of a swarm's units: each one's answer, where that came from, and a fanout's work on files."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, Literal

from msgspec import Struct

from ledger import events as ev
from ledger.blobs import Digest, ReadBlob
from ledger.contracts.questions.answer import Answer
from ledger.core.state import PASSING, Attempt, UnitState, agent_label, faults_of_failure, require
from ledger.text import js
from ledger.text.encoding import decode


class AnswerSource(Struct, frozen=True, gc=False):
    """Where an answer came from. The fold decides it, and nothing else may guess."""

    via: ev.Via
    agent: str | None = None
    model: str | None = None
    attempt: int | None = None
    """The number of the event that started the agent."""
    reused: str | None = None
    """The run that it was taken from, where no agent was started for it here."""

    @property
    def answered_by(self) -> str | None:
        return None if self.agent is None else agent_label(self.agent, self.model)


@lru_cache(maxsize=1024)
def _shared(text: str) -> str:
    """One object for equal texts: the units of a large run repeat a few choices and one model."""
    return text


@lru_cache(maxsize=256)
def _places(closed: tuple[str, ...], texts: tuple[str, ...]) -> dict[str, int | None]:
    """Where each field is among an answer's closed values, or None for free text. Like answers share one."""
    return {name: place for place, name in enumerate(closed)} | dict.fromkeys(texts)


class FiledAnswer(Mapping[str, Any]):
    """A valid answer. Its free text stays in the ledger until it is read, since most verbs never do."""

    __slots__ = ("_blob", "_bought", "_closed", "_file", "_places", "command", "seq", "source")

    def __init__(
        self, event: ev.AnswerFiled, blob: ReadBlob, seq: int, source: AnswerSource, command: tuple[str, ...] = ()
    ) -> None:
        self._closed = tuple([_shared(value) if type(value) is str else value for value in event.answer.values()])
        self._places, self._file, self._blob = _places(tuple(event.answer), event.texts), event.file, blob
        self._bought = (_shared(event.bought.run), event.bought.seq) if isinstance(event, ev.AnswerReused) else None
        self.seq, self.source = seq, source
        self.command = command
        """The arguments of a command or an endpoint that gave it, which often are all that names the model."""

    def purchase(self, run: str) -> tuple[str, int]:
        """The run that paid for it and its event there, which tell it from any other answer. `run` is its own."""
        return self._bought or (run, self.seq)

    def whole(self) -> Answer:
        if None not in self._places.values():
            return dict(zip(self._places, self._closed, strict=True))
        answer: Answer = js.loads(decode(self._blob(self._file)))
        return answer

    def get(self, name: str, default: Any = None, /) -> Any:
        if (place := self._places.get(name)) is not None:
            return self._closed[place]
        return self[name] if name in self._places else default

    def __getitem__(self, name: str) -> Any:
        place = self._places[name]
        return self.whole()[name] if place is None else self._closed[place]

    def __contains__(self, name: object) -> bool:
        return name in self._places

    def __iter__(self) -> Iterator[str]:
        return iter(self.whole())

    def __len__(self) -> int:
        return len(self._places)


class Unit(Struct, gc=False):
    id: str
    briefed: bool = False
    answer: FiledAnswer | None = None
    problems: tuple[str, ...] = ()
    """What is wrong with the answer file, while the unit has no valid answer."""
    file: Digest | None = None
    """What the answer file should hold."""
    displaced: Digest | None = None
    """Bytes, held by the log, that were last seen in the answer file and are to be replaced by `file`."""
    unread: str | None = None
    """Why the answer file could not be read, when it was last looked at."""
    edited: bool = False
    voided: bool = False
    changed_seq: int = 0
    """Where an answer of it was last filed or voided."""
    setback: ev.AnswerRefused | ev.AgentFinished | ev.WorkDropped | None = None
    """The last thing that kept it from having an answer."""
    faults: tuple[str, ...] = ()
    """What was wrong with the last thing that it said. An outage since then does not change that."""
    passed_over: tuple[Digest, ...] = ()
    """What it said, while it had no answer, that was refused or came from an agent that failed."""
    first_start_seq: int = 0
    agents: int = 0
    tries: int = 0
    """Agents that ended by themselves, and not because we were interrupted."""
    tokens: int | None = None
    cost_usd: float | None = None

    @property
    def state(self) -> UnitState:
        return "valid" if self.answer is not None else "invalid" if self.problems else "missing"

    @property
    def reason(self) -> str:
        """Why it has no valid answer."""
        return "; ".join(self.problems) or ("the answer was voided" if self.voided else "no answer file")

    @property
    def setback_reason(self) -> str | None:
        """Why its last attempt gave no answer. A failure's message is left out, since it names hosts and paths."""
        if isinstance(self.setback, ev.AgentFinished):
            return f"its last agent failed ({self.setback.failure})"
        if isinstance(self.setback, ev.WorkDropped):
            return f"its last work was dropped: {self.setback.reason}"
        return f"its last reply was refused: {'; '.join(self.setback.problems)}" if self.setback else None

    @property
    def agents_setback(self) -> str | None:
        """The setback that a tally names. It omits a refusal by `save`, as the tally of bmad-plus does."""
        by_save = isinstance(self.setback, ev.AnswerRefused) and self.setback.via != "agent"
        return None if by_save or self.problems else self.setback_reason


def source_of(via: ev.Via, attempt: Attempt | None) -> AnswerSource:
    """Where an answer came from. `attempt` is that of the agent which gave it, if one did."""
    if attempt is None or attempt.finish is None:
        return AnswerSource(via)
    agent, model = attempt.finish.agent, attempt.finish.model
    return AnswerSource("agent", _shared(agent), model and _shared(model), attempt.seq)


def take_answer(unit: Unit, event: ev.AnswerFiled, answer: FiledAnswer) -> None:
    require(unit.answer is None, "the unit has a valid answer already")
    if event.via in ("file", "import"):
        unit.displaced = unit.unread = None
    else:
        unit.displaced = unit.file
    unit.answer, unit.file, unit.setback, unit.changed_seq = answer, event.file, None, answer.seq
    unit.problems = unit.faults = ()


def take_refusal(unit: Unit, event: ev.AnswerRefused) -> None:
    if event.cause == "invalid" and event.raw:
        unit.passed_over += (event.raw,)
    # An answer file's problems say more than the reply in which its agent tells of having written it.
    if event.cause == "invalid" and not (event.via == "agent" and unit.problems):
        unit.setback, unit.faults = event, event.problems
    if event.via not in ("file", "import"):
        return
    if unit.answer is None:
        unit.problems, unit.file = event.problems, event.raw
    else:
        unit.displaced, unit.edited = event.raw, unit.edited or event.cause == "edit"
    unit.unread = event.problems[0] if event.raw is None else None


def reopen(unit: Unit, seq: int) -> None:
    require(unit.answer is not None, "the unit has no answer to void")
    unit.answer = unit.file = unit.displaced = unit.unread = unit.setback = None
    unit.problems, unit.edited, unit.voided, unit.changed_seq = (), False, True, seq


def charge(unit: Unit, finish: ev.AgentFinished) -> None:
    if finish.tokens is not None:
        unit.tokens = (unit.tokens or 0) + finish.tokens
    if finish.cost_usd is not None:
        unit.cost_usd = (unit.cost_usd or 0) + finish.cost_usd
    if finish.failure != "interrupted":
        unit.tries += 1
    if finish.failure and unit.answer is None:
        unit.setback = finish
        if finish.text and finish.failure not in PASSING:
            unit.passed_over += (finish.text,)
        unit.faults = faults_of_failure(finish.failure) or unit.faults


# What the units of a fanout did to files, as far as the events have told.


class Work(Struct):
    """What one agent left in its own copy of the project."""

    attempt: Attempt
    collected: ev.WorkCollected | None = None
    gates: list[ev.GateRan] = []
    fate: Literal["open", "brought back", "dropped", "undone"] = "open"

    def changes(self) -> Iterator[tuple[str, ev.FileChange]]:
        """Its changes to files, by path. There are none once the unit's texts were erased."""
        return zip(self.collected.paths, self.collected.files, strict=False) if self.collected else iter(())


class FanoutWork(Struct):
    isolation: ev.Isolation | None = None
    latest: dict[str, Work] = {}
    """Each unit's last work."""
    strays: dict[str, list[str]] = {}
    """By unit: what any of its agents changed outside its scope, in a copy."""
    failed_gates: dict[str, ev.GateRan] = {}
    """The gate that each unit without an answer last failed, to be shown to its next agent."""
    unchanged: dict[str, None] = {}
    """The units that have an agent's answer, and changed nothing in their scope."""

    @property
    def gates(self) -> tuple[str, ...]:
        return self.isolation.gates if self.isolation else ()

    def open(self, unit: str) -> Work | None:
        work = self.latest.get(unit)
        return work if work and work.fate == "open" else None

    def held(self, unit: str) -> Work | None:
        """The unit's work, if the ledger has its files and they are neither brought back nor dropped yet."""
        work = self.open(unit)
        return work if work and work.collected else None

    def brought(self, unit: str) -> Work | None:
        work = self.latest.get(unit)
        return work if work and work.fate == "brought back" else None

    def _required(self, unit: str) -> Work:
        require(self.held(unit), "the unit has no work in a copy")
        return self.latest[unit]

    def answered(self, event: ev.AnswerFiled) -> None:
        self.failed_gates.pop(event.unit, None)
        if work := self.open(event.unit):
            work.fate = "brought back" if event.via == "agent" else "dropped"
            if event.via == "agent" and work.collected and not work.collected.files:
                self.unchanged[event.unit] = None

    def voided(self, unit: str) -> None:
        self.unchanged.pop(unit, None)
        if self.brought(unit):  # Its files were kept, and are the user's from now on.
            del self.latest[unit]

    def apply(self, event: ev.WorkEvent | ev.GateRan) -> None:
        match event:
            case ev.IsolationSet():
                self.isolation = event.isolation
                for work in (work for work in self.latest.values() if work.fate == "open"):
                    work.gates, work.fate = [], "open" if event.isolation else "dropped"
            case ev.WorkCollected():
                begun = self.latest[event.unit]
                require(begun.attempt.seq == event.start and not begun.collected, "no agent left that copy")
                begun.collected = event
                if event.strays:
                    self.strays[event.unit] = list(dict.fromkeys([*self.strays.get(event.unit, ()), *event.strays]))
            case ev.GateRan():
                self._required(event.unit).gates.append(event)
            case ev.WorkDropped():
                (dropped := self._required(event.unit)).fate = "dropped"
                if event.cause == "gate":
                    self.failed_gates[event.unit] = dropped.gates[-1]
            case ev.WorkUndone():
                require(self.brought(event.unit), "no files of the unit were brought back")
                self.latest[event.unit].fate = "undone"
            case ev.ScopesUntouched():
                self.unchanged |= dict.fromkeys(event.units)
