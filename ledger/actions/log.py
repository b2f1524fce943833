"""`log`: the run's events."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, get_args

import msgspec
from msgspec import Struct

from ledger.blobs import ReadBlob
from ledger.core.state import require_unit
from ledger.errors import Mismatch, SwarmError
from ledger.events import Actor, Entry, Event
from ledger.projections.log import concerns, payload_of, sentence, set_up_of
from ledger.result import Result
from ledger.storage.files.paths import PathLike
from ledger.storage.ledger.open_run import following, open_run, prove
from ledger.text.escaping import suggest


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
    known = {shape.__name__.lower(): shape.__name__ for shape in get_args(Event)}
    if name := known.get(given.lower().replace("-", "").replace("_", "")):
        return str(name)
    raise SwarmError(f'Unknown event type "{given}". {suggest(given, known.values())}')


def _logged(entry: Entry, blob: ReadBlob, set_up: tuple[str, ...]) -> LoggedEvent:
    event = entry.event
    name, summary, payload = type(event).__name__, sentence(event, set_up), payload_of(event, blob)
    return LoggedEvent(entry.seq, entry.time, name, entry.version, entry.actor, summary, payload, entry.hash)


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

    With `follow`, the events go on coming for as long as a process drives the run.
    """
    wanted = {_event_type(given) for given in ([types] if isinstance(types, str) else types)}
    with open_run(directory, run, or_file=True, proved=False) as opened:
        state, blob, set_up = opened.run, opened.log.blob, set_up_of(opened.run.opening)
        if unit is not None:
            require_unit(state, unit)
        logged = Logged(status="logged", run=state.id, disclosure=state.disclosure, events=(), head=state.head)
        own = state.id if opened.is_own else None
        every = (
            following(opened.root, opened.log, state.id)
            if follow and opened.is_own
            else opened.log.entries(most=state.seq)
        )
        entries = (e for e in every if not wanted or type(e.event).__name__ in wanted)
        del state, opened.run  # One event of a large run may be as large as its state.
        if isinstance(mismatch := prove(opened.root, opened.log, own), Mismatch):
            logged = msgspec.structs.replace(logged, mismatch=str(mismatch))
        yield logged, (_logged(entry, blob, set_up) for entry in entries if unit is None or concerns(entry.event, unit))


def log(run: PathLike, *, types: Iterable[str] = (), unit: str | None = None, directory: PathLike = ".") -> Logged:
    """The events of a run or a ledger file, all or those of some `types` or of one `unit`. Records nothing."""
    with stream_log(run, types=types, unit=unit, directory=directory) as (logged, events):
        return msgspec.structs.replace(logged, events=tuple(events))
