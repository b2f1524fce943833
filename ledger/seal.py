"""Events to rows and back, each row bound to the one before it by a hash of the bytes as they are stored."""

import hashlib
import json
from functools import cache, lru_cache
from typing import NamedTuple, get_args

import msgspec

from ledger.errors import Mismatch, SwarmError
from ledger.events import Actor, Entry, Event

GENESIS = "0" * 64
SHAPES: dict[tuple[bytes, bytes], type[Event]] = {
    (str(shape.__struct_config__.tag).encode(), b"%d" % shape.VERSION): shape for shape in get_args(Event)
}


class Row(NamedTuple):
    seq: int
    time: bytes
    type: bytes
    version: bytes
    actor: bytes
    payload: bytes
    hash: bytes


def row_hash(previous: str, row: Row) -> str:
    """No field holds a line feed, so the joined bytes can be split in one way only."""
    return hashlib.sha256(b"\n".join((previous.encode(), b"%d" % row.seq, *row[1:6]))).hexdigest()


def encode(value: object) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:  # Half an emoji is valid in JSON, but msgspec neither writes nor reads it.
        return json.dumps(msgspec.to_builtins(value), separators=(",", ":")).encode("ascii")


def seal(previous: str, seq: int, time: str, actor: Actor, event: Event) -> tuple[Row, Entry]:
    tag = str(event.__struct_config__.tag)
    row = Row(seq, time.encode(), tag.encode(), b"%d" % event.VERSION, encode(actor), encode(event), b"")
    sealed = row_hash(previous, row)
    return row._replace(hash=sealed.encode()), Entry(seq, time, actor, event, sealed)


@cache
def _decoder(shape: type[Event]) -> msgspec.json.Decoder[Event]:
    return msgspec.json.Decoder(shape)


@lru_cache(maxsize=256)
def _actor(data: bytes) -> Actor:
    return msgspec.convert(json.loads(data), Actor)


def _event(shape: type[Event], payload: bytes) -> Event:
    try:
        return _decoder(shape).decode(payload)
    except msgspec.DecodeError:
        return msgspec.convert(json.loads(payload), shape)


def unseal(previous: str, seq: int, row: Row) -> Entry:
    """The row that should be number `seq` and follow the hash `previous`. Raises Mismatch."""
    if row.seq != seq:
        raise Mismatch(seq, f"the row in its place is number {row.seq}: one was removed or inserted")
    sealed = row_hash(previous, row)
    if sealed.encode() != row.hash:
        raise Mismatch(seq, "its hash does not match its content and the event before it")
    try:
        if shape := SHAPES.get((row.type, row.version)):
            return Entry(seq, row.time.decode("ascii"), _actor(row.actor), _event(shape, row.payload), sealed)
    except (ValueError, RecursionError, msgspec.MsgspecError) as error:
        raise Mismatch(seq, f"it cannot be read: {error}") from None
    name = (row.type + b" version " + row.version).decode("utf-8", "replace")
    raise SwarmError(f"Event {seq} is a {name}, which this swarm-ledger does not know. Upgrade swarm-ledger.")
