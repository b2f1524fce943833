"""How a replayed event is held to what was recorded."""

import json

import msgspec

from ledger import events as ev
from ledger.blobs import Keep, ReadBlob
from ledger.events import Event
from ledger.seal import Row, encode

OUT_OF_TURN = "it is not what the run had to do next"


class Disagreement(Exception):
    pass


def require(holds: object, problem: str) -> None:
    if not holds:
        raise Disagreement(problem)


def same(recorded: msgspec.Struct, again: msgspec.Struct | None, what: str) -> None:
    """Compared as JSON, since Python takes `true` for 1."""
    if encode(recorded) == encode(again):
        return
    if again is None or type(again) is not type(recorded):
        raise Disagreement(f"{what} gives {'no event' if again is None else type(again).__name__}, not this")
    fields = [f for f in recorded.__struct_fields__ if encode(getattr(recorded, f)) != encode(getattr(again, f))]
    raise Disagreement(f"{what} does not give the recorded {', '.join(fields)}")


def recorded_names(event: Event, blob: ReadBlob) -> Keep:
    """Stores nothing: bytes get the name under which this event has them, salt and all, or one that fits no event."""
    names = {blob(name): name for name in event.blobs() if name}
    return lambda content: names.get(content, "other bytes")


# A run that is made of others holds each of them to the marks that it has on record.


def mark_problem(mark: ev.Mark, row: Row | None) -> str | None:
    """`row` is the one that the marked run has in that place. A mark is of its first event or of a tally."""
    if row is None or row.hash != mark.head.encode():
        return f"its cell {mark.run} lacks the event {mark.seq} that it has on record: that log was cut or replaced"
    counted = json.loads(row.payload).get("valid") if row.type == b"Tallied" else 0 if mark.seq == 1 else None
    return None if counted == mark.valid else f"its count of the cell {mark.run} is not that of a tally there"
