"""What a follow-up's brief quotes of earlier rounds, and whom each unit hears. Replay repeats it, so it is frozen."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

MOST_PEERS = 50
"""How many others `{{peers.FIELD}}` shows. Without a limit, a run's cost would grow with the square of its size."""
NOBODY = "(nobody else answered)"

_ROUND = r"(?:round\.?)?([1-9][0-9]?)"
_QUOTE = rf"(?:round\.?([1-9][0-9]?)\.)?(?:(earlier|peers?)\.(?:{_ROUND}\.)?)?(\w+)"


class QuotedField(NamedTuple):
    who: str
    """`earlier` is the unit itself, `peer` one other, and `peers` the others."""
    round: int | None
    """From 1. None is the latest that asked the field."""
    field: str


def quoted_by(placeholder: str) -> QuotedField | None:
    """Such as `peer.why`, `round1.why` or `round1.peers.why`. The number may also follow: `peers.1.why`."""
    found = re.fullmatch(_QUOTE, placeholder)
    if not found or not (found[1] or found[2]) or (found[1] and found[3]):
        return None
    number = found[1] or found[3]
    return QuotedField(found[2] or "earlier", int(number) if number else None, found[4])


def hears(placeholders: Iterable[str]) -> bool:
    return any((one := quoted_by(name)) and one.who != "earlier" for name in placeholders)


class Circle:
    """The speakers sit in an order that the seed draws, and each listener hears those who sit after it.

    A listener who is no speaker starts at a seat that nobody else starts at, while there is one.
    """

    def __init__(self, speakers: Iterable[str], listeners: Sequence[str], seed: int) -> None:
        def lot(unit: str) -> bytes:
            return hashlib.sha256(f"{seed}:peer:{unit}".encode()).digest()

        self._seats, asked = sorted(speakers, key=lot), set(listeners)
        size = len(self._seats)
        self._starts = {id: ((at + 1) % size, size - 1) for at, id in enumerate(self._seats) if id in asked}
        taken = {start for start, _ in self._starts.values()}
        free = sorted(range(size), key=taken.__contains__)
        for at, id in enumerate(sorted(asked - self._starts.keys(), key=lot)):
            self._starts[id] = free[at % size] if size else 0, size

    def others(self, listener: str) -> int:
        return self._starts[listener][1]

    def heard_by(self, listener: str, most: int) -> list[str]:
        start, others = self._starts[listener]
        return [self._seats[(start + step) % len(self._seats)] for step in range(min(others, most))]


def listed(said: Sequence[tuple[str, str]], others: int) -> str:
    """A line for each unit. A text's further lines are indented, so that it cannot pass for another unit's."""
    lines = [f"- {unit}: " + "\n    ".join(text.splitlines()) for unit, text in said]
    drawn = [f"({len(said)} of the {others} others, drawn at random)"] if len(said) < others else []
    return "\n".join([*drawn, *lines]) or NOBODY
