"""Replay a ledger with its signatures and its cells, and compare it with the files that lie beside it."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from ledger import layout
from ledger.core.replay import Verified, verify
from ledger.core.state import Impossible, Run, mark_problem
from ledger.core.swarm.state import Swarm
from ledger.errors import Mismatch, SwarmError
from ledger.events import Mark
from ledger.storage.files import run_files
from ledger.storage.files.reading import read_regular
from ledger.storage.ledger.store import Log, Store
from ledger.text.encoding import digest


def replay_ledger(store: Store, own: str | None, head: str | None = None, *, alone: bool = False) -> Verified:
    """Inside a reading transaction. `own` is the run that the file is named after. Raises Mismatch.

    Unless it is wanted `alone`, the runs that it is made of are replayed too.
    """
    verified = verify(store.rows(), store.reading_ahead(), store.digests(), head)
    verified.checked["signatures"] = check_signatures(verified.run)
    if own not in (None, verified.run.id):
        raise Mismatch(1, f"it creates run {verified.run.id}, not the run that the file is named after")
    if verified.run.parts() and not alone:
        _replay_parts(store, verified)
    return verified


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


def _replay_parts(whole: Store, verified: Verified) -> None:
    states = []
    for run, marks in verified.run.parts().items():
        with (store := part_store(whole, run)).transaction(writing=False):
            try:
                part = replay_ledger(store, run, alone=True)
            except Mismatch as found:
                raise Mismatch(None, f"its cell {run} does not replay: {found}") from None
            require_marks(store, marks)
            store.require_sound()
        part.hand_over(Log(store).blob)
        verified.checked.update(part.checked)
        states.append(part.run)
    attach(verified.run, states)


def replayed(log: Log, refusal: str, advice: str) -> Run:
    """Its state, if it replays. The caller holds a transaction."""
    try:
        verified = replay_ledger(log.store, None)
        verified.hand_over(log.blob)
        return verified.run
    except Mismatch as mismatch:
        where = f"at event {mismatch.seq}, " if mismatch.seq else ""
        raise SwarmError(f"{refusal}: {where}{mismatch.problem}. {advice}") from None


def check_signatures(run: Run) -> int:
    """How many there are. Raises Mismatch at the first that its key did not make, for this decision of this run."""
    signed = [(decision, decision.signed) for decision in run.decisions if decision.signed]
    for decision, event in signed:
        from ledger.identity.signing import signing_key

        if signing_key(decision.statement(run.id), event.signature) != event.key:
            raise Mismatch(decision.entry.seq + 1, f"it is not that key's signature of the {decision.what} before it")
    return len(signed)


def check_origin(root: Path, ledger: Path, whole: Run) -> list[str]:
    """Notes for a replay, on where its units come from. Raises Mismatch."""
    run = next(iter(whole.members()), None)  # The cells of a study share their units.
    if not isinstance(run, Swarm):
        return []
    if run.origin:
        from ledger.storage.inputs.follow_up import check_earlier

        return check_earlier(root, ledger, whole, run, run.origin)
    if run.items or run.people:
        from ledger.storage.inputs.tables import check_table

        return check_table(root, run)
    return []


def first_altered(root: Path, run: Run, checked: Counter[str], notes: list[str]) -> tuple[str, str] | None:
    """Its path and its problem. One that a killed command was about to replace may be behind."""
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
