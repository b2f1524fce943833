"""`log`: the run's events."""

from collections.abc import Iterable
from typing import Any, get_args

import msgspec
from msgspec import Struct

from ledger.core.state import require_unit
from ledger.errors import SwarmError
from ledger.events import Actor, Entry, Event
from ledger.projections.log import concerns, sentence
from ledger.result import Result
from ledger.storage.open_run import open_book
from ledger.storage.paths import PathLike
from ledger.text.spelling import suggest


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


def _event_type(given: str) -> str:
    """`AnswerFiled`, `answer-filed` and `answer_filed` are the same."""
    known = {shape.__name__.lower(): shape.__name__ for shape in get_args(Event)}
    if name := known.get(given.lower().replace("-", "").replace("_", "")):
        return str(name)
    raise SwarmError(f'Unknown event type "{given}". {suggest(given, known.values())}')


def _logged(entry: Entry) -> LoggedEvent:
    event, payload = entry.event, msgspec.to_builtins(entry.event)
    name = payload.pop("type")
    return LoggedEvent(entry.seq, entry.time, name, event.VERSION, entry.actor, sentence(event), payload, entry.hash)


def log(run: PathLike, *, types: Iterable[str] = (), unit: str | None = None, directory: PathLike = ".") -> Logged:
    """The events of a run or a ledger file, all or those of some `types` or of one `unit`. Records nothing."""
    wanted = {_event_type(given) for given in ([types] if isinstance(types, str) else types)}
    with open_book(directory, run, or_file=True) as book:
        state = book.run
    if unit is not None:
        require_unit(state, unit)
    entries = [entry for entry in state.entries if not wanted or type(entry.event).__name__ in wanted]
    events = tuple(_logged(entry) for entry in entries if unit is None or concerns(entry.event, unit))
    return Logged(status="logged", run=state.id, disclosure=state.disclosure, events=events, head=state.head)
