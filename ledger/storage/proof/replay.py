"""Replay a ledger, and remember the ones that need no replay before they are shown.

A ledger that replayed, and that only we have written since, has a stamp: a digest of its place, size, time and head.
A copy, a clone or an edit has none that fits. `replay` and `verify` never go by a stamp.
"""

import os
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ledger import layout
from ledger.core.checks import mark_problem
from ledger.core.state import Impossible, Run
from ledger.errors import Mismatch, SwarmError
from ledger.events import Mark
from ledger.storage.files.reading import read_if_regular
from ledger.storage.files.writing import Folder
from ledger.storage.ledger.store import Store
from ledger.text.encoding import digest
from ledger.version import VERSION

if TYPE_CHECKING:
    from ledger.core.replay import Verified

_IN_PLACE = os.O_WRONLY | os.O_CREAT | getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)


def replay_ledger(store: Store, own: str | None, head: str | None = None, *, alone: bool = False) -> "Verified":
    """Inside a reading transaction. `own` is the run that the file is named after. Raises Mismatch.

    Unless it is wanted `alone`, the runs that it is made of are replayed too.
    """
    # A ledger with its stamp is opened without these imports.
    from ledger.core.replay import verify
    from ledger.storage.ledger.signatures import check_signatures

    verified = verify(store.rows(), store.blob, store.digests(), head)
    verified.checked["signatures"] = check_signatures(verified.run)
    if own not in (None, verified.run.id):
        raise Mismatch(1, f"it creates run {verified.run.id}, not the run that the file is named after")
    if verified.run.parts() and not alone:
        _replay_parts(store, verified)
    return verified


def part_store(whole: Store, run: str) -> Store:
    """Raises Mismatch."""
    if not (path := whole.path.with_name(f"{run}.db")).is_file():
        raise Mismatch(None, f"the ledger of its cell {run} is missing: {path.name} belongs in the same folder")
    return whole.beside(path.name)


def require_marks(store: Store, marks: Iterable[Mark]) -> None:
    for mark in marks:
        if problem := mark_problem(mark, next(store.rows(mark.seq - 1, 1), None)):
            raise Mismatch(None, problem)


def attach(whole: Run, parts: Sequence[Run]) -> None:
    try:
        whole.attach(parts)
    except Impossible as error:
        raise Mismatch(None, str(error)) from None


def _replay_parts(whole: Store, verified: "Verified") -> None:
    states = []
    for run, marks in verified.run.parts().items():
        with (store := part_store(whole, run)).transaction(writing=False):
            try:
                part = replay_ledger(store, run, alone=True)
            except Mismatch as found:
                raise Mismatch(None, f"its cell {run} does not replay: {found}") from None
            require_marks(store, marks)
            store.require_sound()
        verified.checked.update(part.checked)
        states.append(part.run)
    attach(verified.run, states)


def _stamp(root: Path, run: str, head: str) -> bytes:
    path = f"{root}/{layout.ledger_file(run)}"
    status = os.stat(path)
    return digest(repr((path, status.st_size, status.st_mtime_ns, head, VERSION)).encode()).encode()


def has_stamp(root: Path, run: str, head: str) -> bool:
    try:
        return read_if_regular(f"{root}/{layout.NOTES}/{run}.ok") == _stamp(root, run, head)
    except OSError:
        return False


def put_stamp(root: Path, run: str, head: str) -> None:
    with suppress(OSError, SwarmError):
        Folder(root, "").ensure(layout.NOTES)
        with open(os.open(f"{root}/{layout.NOTES}/{run}.ok", _IN_PLACE, 0o600), "wb") as file:
            file.write(_stamp(root, run, head))


def is_stamped(root: Path, run: str, store: Store) -> bool:
    """Inside a transaction. A command that has just committed puts its stamp an instant later."""
    head = store.last()[1]
    if has_stamp(root, run, head):
        return True
    with suppress(OSError):
        if 0 <= time.time() - store.path.stat().st_mtime < 0.1:
            time.sleep(0.02)
    return has_stamp(root, run, head)


# Replay a ledger before it is taken in or changed.


def replayed(store: Store, refusal: str, advice: str) -> Run:
    """Its state, if it replays. The caller holds a transaction."""
    try:
        return replay_ledger(store, None).run
    except Mismatch as mismatch:
        where = f"at event {mismatch.seq}, " if mismatch.seq else ""
        raise SwarmError(f"{refusal}: {where}{mismatch.problem}. {advice}") from None
