"""A lock between processes that cannot go stale."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ledger.agents.programs import system


@contextmanager
def exclusive(path: Path) -> Iterator[bool]:
    """Hold an OS lock on `path`, which dies with this process. Yields False, at once, if another holds it.

    The empty file stays: removing it would let two processes lock two different files of one name.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(0o600)
    with path.open("ab") as file:
        yield system.try_lock(file.fileno())
