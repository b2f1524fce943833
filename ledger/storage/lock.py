"""A lock between processes, and between threads, that cannot go stale."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from ledger import layout
from ledger.errors import SwarmError
from ledger.storage.writing import Folder


@contextmanager
def exclusive(root: Path, name: str, refusal: str) -> Iterator[None]:
    """Hold a lock that dies with this process. If another holds it, raise SwarmError with `refusal` at once."""
    Folder(root, "").ensure(layout.LEDGERS)
    lock = FileLock(root / layout.LEDGERS / f"{name}.lock", mode=0o600)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise SwarmError(refusal) from None
    try:
        yield
    finally:
        lock.release()
