"""How a replayed event is held to what was recorded."""

import msgspec

from ledger.blobs import Keep, ReadBlob
from ledger.events import Event
from ledger.seal import encode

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
