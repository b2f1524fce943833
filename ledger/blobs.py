"""Blobs: bytes that stand beside the log, each under a name that proves its content.

What belongs to one unit is salted. Its name stays in the hashed log for good, and a short text could be guessed
from an unsalted name even after the text itself was erased.
"""

import hashlib
from collections.abc import Callable
from typing import NamedTuple

Digest = str
ReadBlob = Callable[[Digest], bytes]
Keep = Callable[[bytes], Digest]
"""Stores bytes, and gives the name by which an event refers to them."""

ERASED = "[redacted]"


class StandIn(bytes):
    """What an erased blob reads as: the mark ERASED, or as much of a card, an answer or a tally as counting needs."""


def is_erased(content: bytes | None) -> bool:
    return isinstance(content, StandIn)


class Withheld(bytes):
    """What a blob reads as that was left out of a page's proof: no bytes. The ledger's own file still has it."""


def is_withheld(content: bytes | None) -> bool:
    return isinstance(content, Withheld)


class Blob(NamedTuple):
    content: bytes
    salt: bytes | None = None

    @property
    def name(self) -> Digest:
        """Two hash functions, so that no bytes can be moved between the salt and the content under one name."""
        if self.salt is None:
            return hashlib.sha256(self.content).hexdigest()
        return hashlib.blake2b(self.content, key=self.salt[:64], digest_size=32).hexdigest()


class NewBlobs(dict[Digest, Blob]):
    """Those of one command, until they are stored. `draw_salt` gives None for a ledger that has no place for salt."""

    def __init__(self, draw_salt: Callable[[], bytes | None] = lambda: None) -> None:
        super().__init__()
        self._draw_salt = draw_salt
        self._salts: dict[str, bytes | None] = {}

    def keep(self, content: bytes, salt: bytes | None = None) -> Digest:
        blob = Blob(content, salt)
        self[name := blob.name] = blob
        return name

    def keeper(self, unit: str) -> Keep:
        """Equal bytes of one unit share a blob. Those of two units never do, so each can be erased alone."""
        if unit not in self._salts:
            self._salts[unit] = self._draw_salt()
        return lambda content: self.keep(content, self._salts[unit])

    def nonce(self) -> bytes:
        return (self._draw_salt() or b"").hex().encode()

    def read(self, name: Digest) -> bytes:
        return self[name].content
