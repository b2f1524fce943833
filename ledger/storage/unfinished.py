"""What a later `redact` must know to finish an erasure that was cut short, or that left some of the text.

An erased text can no longer be looked for, so its prints are kept here until it is found nowhere.
The caller holds the project's outputs, which keeps other erasures away.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from ledger import layout
from ledger.storage.system import flush
from ledger.storage.writing import Folder
from ledger.text.traces import Print

FILE = f"{layout.NOTES}/unfinished.jsonl"


class Unfinished(Struct, frozen=True):
    option: str
    """That of `redact`, such as "unit"."""
    names: dict[str, str]
    """By run, what is to be erased there. Of a rater it has only enough of a digest to tell two apart."""
    doubtful: list[str] = []
    """The runs that may hold the same row."""
    prints: set[Print] = set()


def read_unfinished(root: Path) -> list[Unfinished]:
    """A line that a full disk cut short is passed over: nothing was erased after it."""
    found = []
    with suppress(FileNotFoundError, NotADirectoryError):
        for line in (root / FILE).read_bytes().splitlines():
            with suppress(msgspec.MsgspecError):
                found.append(msgspec.json.decode(line, type=Unfinished))
    return found


def _line(note: Unfinished) -> bytes:
    return b"\n" + msgspec.json.encode(note)


def add_unfinished(root: Path, note: Unfinished) -> None:
    with open(root / FILE, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        file.write(_line(note))
        file.flush()
        flush(file.fileno())


def put_unfinished(root: Path, notes: Iterable[Unfinished]) -> None:
    folder = Folder(root, f"{FILE}.tmp")
    if lines := list(map(_line, notes)):
        folder.put(FILE, lines, durable=True)
    else:
        folder.remove(FILE)
