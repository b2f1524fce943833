"""A lock between processes, and between threads, that cannot go stale."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from ledger import layout
from ledger.errors import SwarmError
from ledger.storage.files.writing import Folder

_PATIENCE = 0.5
"""Seconds. A reader takes the lock for an instant, to see whether it is free."""


@contextmanager
def exclusive(root: Path, name: str, refusal: str) -> Iterator[None]:
    """Hold a lock that dies with this process. If another holds it, raise SwarmError with `refusal`."""
    Folder(root, "").ensure(layout.LEDGERS)
    lock = FileLock(root / layout.LEDGERS / f"{name}.lock", mode=0o600)
    try:
        lock.acquire(timeout=_PATIENCE)
    except Timeout:
        raise SwarmError(refusal) from None
    try:
        yield
    finally:
        lock.release()


def is_held(root: Path, name: str) -> bool:
    """Where the lock cannot be tried, as in a folder that is read-only, nobody is taken to hold it."""
    path = root / layout.LEDGERS / f"{name}.lock"
    if not path.is_file():
        return False
    try:
        with FileLock(path, mode=0o600, timeout=0.05):  # Another reader may be looking too.
            return False
    except Timeout:
        return True
    except OSError:
        return False
