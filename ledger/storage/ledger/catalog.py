"""Find a project's runs, by id, by a unique part of one, as `latest` or as a file; and the marks beside each ledger.

A ledger that replayed, and that only we have written since, has a stamp: a digest of its place, size, time and head.
It is opened without another replay. A copy, a clone or an edit has no stamp that fits.

A run is marked as undelivered from before it is driven until its result has been handed over. No event could record
that, and a full disk would take none.
"""

import os
import re
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from ledger import layout
from ledger.core.state import Run
from ledger.errors import SwarmError
from ledger.events import RUN_ID, ApprovalGranted
from ledger.storage.files.reading import names_in, read_if_regular, read_regular
from ledger.storage.files.writing import Folder
from ledger.storage.ledger.store import Log, Store
from ledger.text.encoding import digest
from ledger.text.escaping import first_few
from ledger.version import VERSION

RESTORE = f"Put it back in {layout.LEDGERS}/ from a copy. For what the register knows of it, run: swarm audit"


def ledger_ids(root: Path) -> list[str]:
    names = names_in(root / layout.LEDGERS)
    return sorted(name[:-3] for name in names if name.endswith(".db") and re.fullmatch(RUN_ID, name[:-3]))


def unimported_ids(root: Path) -> list[str]:
    """The runs that have a folder but no ledger, as `bmad-plus swarm` leaves them."""
    names = set(names_in(root / layout.RUNS)) - set(ledger_ids(root))
    return sorted(n for n in names if re.fullmatch(RUN_ID, n) and (root / layout.in_tree(n, "run.json")).is_file())


def deleted_ids(root: Path) -> set[str]:
    """The runs that still have a folder, and whose ledger the register shows to have been deleted."""
    from ledger.storage.ledger.register import read_register  # Only a project with such a tree pays for it.

    trees = set(unimported_ids(root))
    return trees and trees & {note.run for note in read_register(root).notes}


def began(root: Path, run: str) -> str:
    """When the run was created. A damaged one goes by its file's time, so that `latest` does not pass over it."""
    path = root / layout.ledger_file(run)
    if os.path.lexists(path):
        with suppress(SwarmError), closing(Store(path)) as store:
            return store.began()
    else:
        path = root / layout.in_tree(run, "run.json")
        if stated := re.search(rb'"createdAt"\s*:\s*"([0-9T:.Z-]+)"', read_if_regular(path) or b""):
            return stated[1].decode("ascii")
    return time.strftime("%Y-%m-%dT%H:%M:%S.999Z", time.gmtime(path.lstat().st_mtime))


def by_age(root: Path, ids: list[str]) -> list[str]:
    """The ids sorted, newest first."""
    return sorted(ids, key=lambda run: began(root, run), reverse=True) if len(ids) > 1 else ids


def newest_first(root: Path, prefix: str = "") -> list[str]:
    """The runs that have a ledger and whose id starts with `prefix`."""
    return by_age(root, [run for run in ledger_ids(root) if run.startswith(prefix)])


def name_of(run: str) -> str:
    """The part of a run's id that names its definition, chain or review."""
    return run[: -len("-yyyymmdd-xxxx")]


def early_state(root: Path, run: str, most: int = 2) -> Run | None:
    """Its state after `most` events, or None if it is damaged. The first two tell its work and its approval."""
    with suppress(SwarmError), closing(Store(root / layout.ledger_file(run))) as store:
        if (state := Log(store).fold(most=most)).id == run:
            return state
    return None


def _without_refusal(root: Path, pair: list[str]) -> list[str]:
    """A refused run and the one approved in its place are one piece of work, and only the second has a result."""

    approvals = (run.granted.event for id in pair if (run := early_state(root, id)) and run.granted)
    refused = {granted.follows for granted in approvals if isinstance(granted, ApprovalGranted)}
    return [id for id in pair if id not in refused] or pair


def only_match(root: Path, name: str, ids: list[str]) -> str | None:
    matches = [name] if name in ids else layout.without_cells([run for run in ids if name and name in run])
    if len(matches) == 2:
        matches = _without_refusal(root, matches)
    if len(matches) > 1:
        shown = first_few(matches, 5)
        raise SwarmError(f'"{name}" is part of {len(matches)} run ids: {shown}. Give more of the id.')
    return matches[0] if matches else None


def resolve(root: Path, name: str) -> str:
    if re.fullmatch(RUN_ID, name) and os.path.lexists(root / layout.ledger_file(name)):
        return name
    unimported = unimported_ids(root)
    if name == "latest":
        run = next(iter(by_age(root, layout.without_cells(ledger_ids(root)) + unimported)), None)
        if run is None:
            raise SwarmError(f"There is no run in {root} yet. Create one with swarm init, or name a project with -d.")
    elif (run := only_match(root, name, ledger_ids(root) + unimported)) is None:
        from ledger.storage.ledger.team import team_register  # Only a name that is not found pays for it.

        if theirs := only_match(root, name, sorted(team_register(root).elsewhere())):
            raise SwarmError(
                f"Run {theirs} is in another clone, and only its register has come. Ask whoever has its ledger to "
                f"run: swarm sync {theirs}"
            )
        if re.fullmatch(RUN_ID, name):
            raise SwarmError(f"Run {name} does not exist in {root}. List the runs with: swarm runs")
        raise SwarmError(
            f'A run id reads <definition>-<yyyymmdd>-<4 characters>. No run in {root} matches "{name}"; '
            "list them with: swarm runs"
        )
    if run in unimported:
        if run in deleted_ids(root):
            raise SwarmError(f"The ledger of run {run} is gone. {RESTORE}")
        raise SwarmError(f"Run {run} has files but no ledger, as bmad-plus swarm leaves them. Run: swarm import {run}")
    return run


def ledger_file(root: Path, name: str) -> Path | None:
    """The file that `name` is the path of, if it is a path at all. It may lie outside the project."""
    if re.fullmatch("[a-z0-9-]*", name) or "\0" in name:
        return None
    spelled = name.replace("\\", "/")
    found = next((path for path in (root / spelled, Path(spelled).absolute()) if os.path.isfile(path)), None)
    if found is None and name.endswith(".db"):
        raise SwarmError(f"Ledger file does not exist: {name}.")
    return found


def locate(root: Path, name: str) -> tuple[Path, str | None]:
    """A ledger's path, and its run's id where it is one of the project's own."""
    if file := ledger_file(root, name):
        own = file.resolve().parent == root / layout.LEDGERS and re.fullmatch(RUN_ID, file.stem)
        return file, file.stem if own else None
    run = resolve(root, name)
    return root / layout.ledger_file(run), run


_IN_PLACE = os.O_WRONLY | os.O_CREAT | getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)


def _stamp(root: Path, run: str, head: str) -> bytes:
    path = f"{root}/{layout.ledger_file(run)}"
    status = os.stat(path)
    return digest(repr((path, status.st_size, status.st_mtime_ns, head, VERSION)).encode()).encode()


def has_stamp(root: Path, run: str, head: str) -> bool:
    try:
        return read_regular(f"{root}/{layout.NOTES}/{run}.ok") == _stamp(root, run, head)
    except OSError:
        return False


def put_stamp(root: Path, run: str, head: str) -> None:
    with suppress(OSError, SwarmError):
        Folder(root, "").ensure(layout.NOTES)
        with open(os.open(f"{root}/{layout.NOTES}/{run}.ok", _IN_PLACE, 0o600), "wb") as file:
            file.write(_stamp(root, run, head))


def is_stamped(root: Path, run: str, store: Store) -> bool:
    """Whether the ledger needs no replay. Waits an instant for the stamp of a command that has just committed."""
    head = store.last()[1]
    if has_stamp(root, run, head):
        return True
    with suppress(OSError):
        if 0 <= time.time() - store.path.stat().st_mtime < 0.1:
            time.sleep(0.02)
    return has_stamp(root, run, head)


_handed_over: ContextVar[list[tuple[Path, str]] | None] = ContextVar("handed_over", default=None)


def _undelivered_file(run: str) -> str:
    return f"{layout.LEDGERS}/{run}.undelivered"


def is_undelivered(root: Path, run: str) -> bool:
    return os.path.lexists(root / _undelivered_file(run))


def mark_undelivered(root: Path, run: str, lock: str = "") -> None:
    """Note that the run's result has not been handed over. `lock` names the lock that this command holds."""
    try:
        if not is_undelivered(root, run):
            Folder(root, f"{_undelivered_file(run)}.new").add(_undelivered_file(run), lock.encode())
    except OSError as error:
        raise SwarmError(
            f"Nothing can be written in {root / layout.LEDGERS}: {error.strerror}. No agent has started."
        ) from None


def lock_of_command(root: Path, run: str) -> str | None:
    """The name of the lock held by the command that created the run, until its result is delivered."""
    name = read_if_regular(root / _undelivered_file(run)) or b""
    return name.decode() if name.isalnum() else None


def forget(root: Path, run: str) -> None:
    with suppress(OSError):
        (root / _undelivered_file(run)).unlink()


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
