"""What `swarm replay` checks: the ledger itself, then the sources of its units and the tally files beside it."""

import os
from collections import Counter
from contextlib import closing
from pathlib import Path

from ledger import layout
from ledger.core.replay import Verified
from ledger.core.state import Run
from ledger.core.swarm.state import Swarm
from ledger.errors import Mismatch, SwarmError
from ledger.storage.files import run_files
from ledger.storage.files.reading import read_regular
from ledger.storage.ledger.open_run import OpenRun, replay_ledger
from ledger.storage.ledger.store import Log, Store
from ledger.text.encoding import digest


def replay_with_files(
    root: Path, store: Store, own: str | None, head: str | None = None
) -> tuple[Verified, list[str], tuple[str, str] | None]:
    """All that `swarm replay` checks. Raises Mismatch, also where no event has a hash that starts with `head`.

    Gives what was verified, notes for the reader, and the path and problem of a tally file that was altered.
    """
    with store.transaction(writing=False):
        verified, notes = replay_ledger(store, own, head), list[str]()
        if head and verified.head_seq is None:
            raise no_such_head(head)
        if head and (seq := verified.head_seq):
            later = f"; it does not vouch for the {verified.run.seq - seq} after it" if verified.run.seq > seq else ""
            notes.append(f"The given head is event {seq}{later}.")
        notes += check_origin(root, store.path, verified.run)
        store.require_sound()
        return verified, notes, first_altered(root, verified.run, verified.checked, notes) if own else None


def reads_back(opened: OpenRun[Run]) -> bool:
    """Whether a run that swarm wrote itself, or has replayed, is stored as it was decided. Nothing is decided again.

    False says only that a replay is needed, which names what is wrong, if anything is.
    """
    try:
        if not all(each.log.proved == each.run.head and _is_intact(each) for each in (opened, *opened.parts)):
            return False
        check_origin(opened.root, opened.store.path, opened.run)
        return first_altered(opened.root, opened.run, Counter(), []) is None
    except (Mismatch, SwarmError):
        return False


def _is_intact(opened: OpenRun[Run]) -> bool:
    """Whether the hashes lead to the state's head, and the blobs are just those that the events name, unchanged.

    Blobs lie in the order in which they were first named, so a stray one shows with no set of all names in memory.
    """
    with closing(Store(opened.store.path)) as store, store.transaction(writing=False):
        store.require_sound()
        stored, digests, head = store.reading_ahead(), store.digests(), None
        due = next(digests, None)
        for entry in Log(store).entries():
            head = entry.hash
            for name in (*entry.event.blobs(), entry.quotes):
                if name is not None and ((blob := stored(name)) is None or blob.name != name):
                    return False
                if name == due:
                    due = next(digests, None)
        return head == opened.run.head and due is None


def check_origin(root: Path, ledger: Path, whole: Run) -> list[str]:
    """Compare a run's units with the table or the earlier run that they came from. Gives notes; raises Mismatch."""
    run = next(iter(whole.members()), None)  # The cells of a study share their units.
    if not isinstance(run, Swarm):
        return []
    run = run.with_unasked()
    if run.origin:
        from ledger.storage.inputs.follow_up import check_earlier

        return check_earlier(root, ledger, whole, run, run.origin)
    if run.items or run.people:
        from ledger.storage.inputs.tables import check_table

        return check_table(root, run)
    return []


def first_altered(root: Path, run: Run, checked: Counter[str], notes: list[str]) -> tuple[str, str] | None:
    """The path and the problem of the first tally file that is not the one on record."""
    swarms = (member for member in (run.members() if run.parts() else [run]) if isinstance(member, Swarm))
    return next(filter(None, (_first_altered(root, swarm, checked, notes) for swarm in swarms)), None)


def _first_altered(root: Path, run: Swarm, checked: Counter[str], notes: list[str]) -> tuple[str, str] | None:
    behind = run_files.due(root, run.id)
    usual = [layout.in_tree(run.id, name) for name in ("tally.json", "tally.md")]
    for path in dict.fromkeys([*run.tally_paths, *usual]):
        if path not in run.files:
            if os.path.lexists(root / path):
                problem = "no tally on record gave it: it was put there, or the log was cut"
                return (path, f"{problem}; move it away and replay again")
            continue
        try:  # One look only: a command that has committed may be writing the file this instant.
            found = digest(read_regular(root / path, 1 << 30))
        except (FileNotFoundError, NotADirectoryError):
            notes.append(f"{path} is absent, so it was not compared; swarm rebuild writes it again.")
            continue
        except OSError:
            found = None
        if found == digest(run.blob(run.files[path])):
            checked["files"] += 1
        elif path in behind and found in run.file_versions[path]:
            notes.append(f"{path} is an earlier tally: its command did not finish. The next one that writes mends it.")
        else:
            return (path, f"it is not the file on record; restore it with: swarm rebuild {run.id}")
    return None


def no_such_head(head: str) -> Mismatch:
    return Mismatch(None, f"no event has the hash {head}: the log was cut or rewritten, or it is another run's")
