"""Events to rows and back, each row bound to the one before it by a hash of the bytes as they are stored."""

import hashlib
import json
import re
from collections.abc import Callable
from functools import cache, lru_cache, partial
from importlib import import_module
from operator import attrgetter
from typing import Any, NamedTuple, cast, get_args

import msgspec
from msgspec.structs import replace

from ledger.blobs import ERASED, Keep, ReadBlob, is_erased
from ledger.errors import Mismatch, NeedsUpgrade, SwarmError
from ledger.events import FEATURES, Actor, ChainCreated, Entry, Event, Opening, Quoting
from ledger.methods import pick
from ledger.upcast import LIFTS

GENESIS = "0" * 64
SHAPES: dict[tuple[bytes, bytes], tuple[type[Event], int]] = {
    (shape.__name__.encode(), b"%d" % version): (shape, version)
    for shape, version in (*((shape, shape.VERSION) for shape in get_args(Event)), *LIFTS)
}
"""By a row's type and version."""
_READING = (("method", "reading", "reading answers"),)
NAMED_METHODS: dict[bytes, tuple[tuple[str, str, str], ...]] = {
    b"RunCreated": (("method", "dealing", "dealing"),),
    b"StudyCreated": (("base.method", "dealing", "dealing"),),
    b"ReviewCreated": (("method", "issues", "reading issues"),),
    b"AgentStarted": (("method", "asking", "asking agents"),),
    **dict.fromkeys((b"Calibrated", b"Benchmarked"), (("method", "human", "reading people's answers"),)),
    b"PeopleDealt": (("method", "variants", "dealing people to variants"),),
    b"Tallied": (("method", "counting", "counting"), ("layout", "tally_markdown", "laying out a tally")),
    **dict.fromkeys((b"AnswerFiled", b"AnswerReused", b"AnswerRefused", b"VerdictFiled", b"VerdictRefused"), _READING),
}
"""By a row's type: each field that numbers a method, its module in `methods`, and what it is a method of."""
_getter = cache(attrgetter)


class EventRow(NamedTuple):
    seq: int
    time: bytes
    type: bytes
    version: bytes
    actor: bytes
    payload: bytes
    hash: bytes


def row_hash(previous: str, row: tuple[int, bytes, bytes, bytes, bytes, bytes, bytes]) -> str:
    """No field holds a line feed, so the joined bytes can be split in one way only."""
    seq, time, name, version, actor, payload, _ = row
    return hashlib.sha256(b"\n".join((previous.encode(), b"%d" % seq, time, name, version, actor, payload))).hexdigest()


def encode(value: object) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:  # Half an emoji is valid in JSON, but msgspec neither writes nor reads it.
        return json.dumps(msgspec.to_builtins(value), separators=(",", ":")).encode("ascii")


def _without_quotes(event: Quoting | ChainCreated, keep: Keep) -> Quoting | ChainCreated:
    quoted = {name: getattr(event, name) for name in event.QUOTES}
    if not any(quoted.values()):
        return event
    return replace(event, quotes=keep(encode(quoted)), **{name: value[:0] for name, value in quoted.items()})


def seal(previous: str, seq: int, time: str, actor: Actor, event: Event, keep: Keep) -> tuple[EventRow, Entry]:
    stored = _without_quotes(event, keep) if isinstance(event, (Quoting, ChainCreated)) else event
    name, version = type(event).__name__.encode(), b"%d" % event.VERSION
    fields = seq, time.encode(), name, version, encode(actor), encode(stored)
    sealed = row_hash(previous, (*fields, b""))
    entry = Entry(seq, time, actor, event, sealed, event.VERSION, getattr(stored, "quotes", None))
    return EventRow(*fields, sealed.encode()), entry


@lru_cache(maxsize=256)
def _actor(data: bytes) -> Actor:
    return msgspec.convert(json.loads(data), Actor)


def _require_features(payload: bytes) -> None:
    """Before the rest is decoded: to this release, what it lacks would look like damage."""
    required = json.loads(payload).get("requires", [])
    if lacking := [name for name in msgspec.convert(required, list[str]) if name not in FEATURES]:
        raise NeedsUpgrade(f"The run requires {', '.join(lacking[:10])}, which this swarm-ledger does not have.")


@lru_cache(maxsize=256)
def _require_method(module: str, number: int, of: str) -> None:
    """Not in a replay alone: any verb might misread what a later method made, or add what does not follow from it."""
    if number > 1:  # Every module has its first, so it need not be loaded.
        pick(import_module(f"ledger.methods.{module}").METHODS, number, of)


def _decoded_slowly(shape: type[Event], version: int, payload: bytes) -> Event:
    lift, fields = LIFTS.get((shape, version)), json.loads(payload)
    return msgspec.convert(lift(fields) if lift else fields, shape)


@lru_cache(maxsize=256)
def _reading(name: bytes, version: bytes) -> tuple[type[Event], int, Callable[[bytes], Event]] | None:
    """The shape and the version of such a row, and what decodes its payload."""
    if (known := SHAPES.get((name, version))) is None:
        return None
    return *known, partial(_decoded_slowly, *known) if LIFTS.get(known) else msgspec.json.Decoder(known[0]).decode


def _marks(event: Quoting) -> dict[str, object]:
    """In place of erased quotes. A refusal needs a problem to be one; any other list is left empty."""
    return {
        name: ERASED if isinstance(getattr(event, name), str) else [ERASED] if name == "problems" else []
        for name in event.QUOTES
    }


def _with_quotes(event: Quoting, stored: bytes) -> Any:
    quoted = _marks(event) if is_erased(stored) else json.loads(stored)
    if tuple(quoted) != event.QUOTES or any(getattr(event, name) for name in event.QUOTES):
        raise ValueError("its quotes are not its own fields")
    return msgspec.convert(msgspec.to_builtins(event) | quoted | {"quotes": None}, type(event))


def unseal(previous: str, seq: int, row: EventRow, blob: ReadBlob) -> Entry:
    """The row that should be number `seq` and follow the hash `previous`. Raises Mismatch or NeedsUpgrade."""
    number, time, name, numbered, actor, payload, recorded = row
    if number != seq:
        raise Mismatch(seq, f"the row in its place is number {number}: one was removed or inserted")
    sealed = row_hash(previous, row)
    if sealed.encode() != recorded:
        raise Mismatch(seq, "its hash does not match its content and the event before it")
    if (known := _reading(name, numbered)) is None:
        unknown = (name + b" version " + numbered).decode("utf-8", "replace")
        raise NeedsUpgrade(f"Event {seq} is a {unknown}, which this swarm-ledger does not know.")
    shape, version, decode = known
    try:
        if seq == 1 and issubclass(shape, Opening):
            _require_features(payload)
        try:
            event = decode(payload)
        except msgspec.DecodeError:  # Half an emoji, as in `encode`; anything else fails again.
            event = _decoded_slowly(shape, version, payload)
        for field, module, of in NAMED_METHODS.get(name, ()):
            _require_method(module, _getter(field)(event), of)
        if quotes := getattr(event, "quotes", None):
            event = _with_quotes(cast(Quoting, event), blob(quotes))
        return Entry(seq, time.decode("ascii"), _actor(actor), event, sealed, version, quotes)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, msgspec.MsgspecError) as error:
        raise Mismatch(seq, f"it cannot be read: {error}") from None


def require_head(head: str | None, verb: str) -> None:
    """Refuse a `--head` that cannot be the hash which that verb printed."""
    if head is not None and not re.fullmatch("[0-9a-fA-F]{16,64}", head):
        raise SwarmError(f"--head takes the hash that {verb} printed, or at least its first 16 characters.")
