"""`log`: the run's events."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, get_args

import msgspec
from msgspec import Struct

from ledger.blobs import ReadBlob
from ledger.core.state import require_unit
from ledger.errors import Mismatch, SwarmError
from ledger.events import Actor, AgentFinished, AgentStarted, Entry, Event
from ledger.projections.log import concerns, payload_of, sentence, set_up_of
from ledger.result import Result
from ledger.storage.files.paths import PathLike
from ledger.storage.ledger.open_run import following, open_run, prove
from ledger.text.encoding import text_of
from ledger.text.escaping import suggest

if TYPE_CHECKING:
    from ledger.storage.files.calls import CallReader

_CALL = "ToolCalled"
"""What `follow` tells between the events. It has the number of its agent's start, and no hash."""


class LoggedEvent(Struct, frozen=True):
    seq: int
    time: str
    type: str
    version: int
    actor: Actor
    summary: str
    payload: dict[str, Any]
    hash: str


class Logged(Result, frozen=True, kw_only=True):
    run: str
    disclosure: str
    events: tuple[LoggedEvent, ...]
    head: str
    mismatch: str | None = None
    """What replay has against this ledger, if it rejects it."""


def _event_type(given: str) -> str:
    """`AnswerFiled`, `answer-filed` and `answer_filed` are the same."""
    known = {shape.__name__.lower(): shape.__name__ for shape in get_args(Event)} | {_CALL.lower(): _CALL}
    if name := known.get(given.lower().replace("-", "").replace("_", "")):
        return str(name)
    raise SwarmError(f'Unknown event type "{given}". {suggest(given, known.values())}')


def _logged(entry: Entry, blob: ReadBlob, set_up: tuple[str, ...]) -> LoggedEvent:
    event = entry.event
    name, summary, payload = type(event).__name__, sentence(event, set_up), payload_of(event, blob)
    return LoggedEvent(entry.seq, entry.time, name, entry.version, entry.actor, summary, payload, entry.hash)


def _with_calls(
    entries: Iterable[Entry | None], blob: ReadBlob, live: "CallReader"
) -> Iterator[tuple[Entry, str | None]]:
    """Each event alone, and each tool call with its agent's start: as it is made, or else before the agent's end."""
    working: dict[int, Entry] = {}
    told: dict[int, int] = {}
    waiting: list[tuple[int, int, str]] = []
    last = 0
    for entry in entries:
        if entry is None:
            waiting += live.new()
            for start, number, call in waiting:
                if start in working and number == told[start] + 1:
                    told[start] = number
                    yield working[start], call
            waiting = [one for one in waiting if one[0] > last]  # Its start is not read yet.
            continue
        if isinstance(event := entry.event, AgentStarted):
            working[entry.seq], told[entry.seq] = entry, 0
        elif isinstance(event, AgentFinished) and (began := working.pop(event.start, None)):
            calls = text_of(blob(event.calls)).split("\n") if event.calls else []
            yield from ((began, call) for call in calls[told.pop(event.start) :])
        last = entry.seq
        yield entry, None


def _called(start: Entry, call: str) -> LoggedEvent:
    event = start.event
    assert isinstance(event, AgentStarted)
    who = f"{event.unit} ({event.role})" if event.role else event.unit
    payload = {"unit": event.unit, "role": event.role, "call": call}
    return LoggedEvent(start.seq, start.time, _CALL, 1, start.actor, f"{who} calls {call}", payload, "")


@contextmanager
def stream_log(
    run: PathLike,
    *,
    types: Iterable[str] = (),
    unit: str | None = None,
    follow: bool = False,
    directory: PathLike = ".",
) -> Iterator[tuple[Logged, Iterator[LoggedEvent]]]:
    """`log` for a large run: `with stream_log(run) as (logged, events)` reads one event at a time.

    With `follow`, the events go on coming for as long as a process drives the run, and agents' tool calls with them.
    """
    wanted = {_event_type(given) for given in ([types] if isinstance(types, str) else types)}
    with open_run(directory, run, or_file=True, proved=False) as opened:
        state, blob, set_up = opened.run, opened.log.blob, set_up_of(opened.run.opening)
        if unit is not None:
            require_unit(state, unit)
        logged = Logged(status="logged", run=state.id, disclosure=state.disclosure, events=(), head=state.head)
        own = state.id if opened.is_own else None
        entries = opened.log.entries(most=state.seq)
        every: Iterator[tuple[Entry, str | None]] = ((entry, None) for entry in entries)
        if follow or _CALL in wanted:
            from ledger.storage.files.calls import CallReader  # A plain `log` starts faster without it.

            coming = following(opened.root, opened.log, state.id) if follow and opened.is_own else entries
            every = _with_calls(coming, blob, CallReader(opened.root, state.id))
        told = (
            _logged(entry, blob, set_up) if call is None else _called(entry, call)
            for entry, call in every
            if not wanted or (type(entry.event).__name__ if call is None else _CALL) in wanted
            if unit is None or concerns(entry.event, unit)
        )
        del state, opened.run  # One event of a large run may be as large as its state.
        if isinstance(mismatch := prove(opened.root, opened.log, own), Mismatch):
            logged = msgspec.structs.replace(logged, mismatch=str(mismatch))
        yield logged, told


def log(run: PathLike, *, types: Iterable[str] = (), unit: str | None = None, directory: PathLike = ".") -> Logged:
    """The events of a run or a ledger file, all or those of some `types` or of one `unit`. Records nothing."""
    with stream_log(run, types=types, unit=unit, directory=directory) as (logged, events):
        return msgspec.structs.replace(logged, events=tuple(events))
