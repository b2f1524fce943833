"""Which runs owe their result to a command that was cut short.

No event can tell that a result reached whoever asked for it, and a full disk would take none. So a small file lies
beside the ledger from before the run is created or driven, and is removed once the result has been handed over.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from ledger import layout
from ledger.errors import SwarmError
from ledger.storage.reading import read_if_regular
from ledger.storage.writing import Folder

_handed_over: ContextVar[list[tuple[Path, str]] | None] = ContextVar("handed_over", default=None)


def _file(run: str) -> str:
    return f"{layout.LEDGERS}/{run}.undelivered"


def is_undelivered(root: Path, run: str) -> bool:
    return os.path.lexists(root / _file(run))


def mark_undelivered(root: Path, run: str, lock: str = "") -> None:
    """`lock` names the one that the command holds for as long as it lives."""
    try:
        if not is_undelivered(root, run):
            Folder(root, f"{_file(run)}.new").add(_file(run), lock.encode())
    except OSError as error:
        raise SwarmError(
            f"Nothing can be written in {root / layout.LEDGERS}: {error.strerror}. No agent has started."
        ) from None


def lock_of_command(root: Path, run: str) -> str | None:
    """That of the command which created the run, until its result is delivered."""
    name = read_if_regular(root / _file(run)) or b""
    return name.decode() if name.isalnum() else None


def forget(root: Path, run: str) -> None:
    with suppress(OSError):
        (root / _file(run)).unlink()


@contextmanager
def delivering(*runs: tuple[Path, str]) -> Iterator[None]:
    """The results of `runs`, and of those in any block within, count as delivered if the outermost block ends well."""
    outer, ready = _handed_over.get(), list(runs)
    token = _handed_over.set(ready)
    try:
        yield
    finally:
        _handed_over.reset(token)
    if outer is not None:
        outer += ready
        return
    for root, run in ready:
        forget(root, run)
