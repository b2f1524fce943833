"""What the project knows of its runs: the register, caught up with the ledgers that are there."""

from collections.abc import Collection
from pathlib import Path

import msgspec

from ledger import events as ev
from ledger.core.caveats import Known
from ledger.core.register import RunNoted, note_of
from ledger.core.state import Run
from ledger.core.tries import MOST_NAMED, other_tries, question_digest
from ledger.errors import SwarmError
from ledger.storage import catalog
from ledger.storage.open_run import open_run
from ledger.storage.register import add_notes, read_register
from ledger.storage.replaying import has_stamp
from ledger.storage.signatures import signers_of


def _as_it_stands(root: Path, run: str, questions: Collection[str] = ()) -> RunNoted | None:
    """None where it cannot be read, or asks none of the `questions`."""
    try:
        if questions:
            with open_run(root, run, most=1) as opened:
                if question_digest(opened.run) not in questions:
                    return None
        with open_run(root, run, proved=False) as opened:
            return note_of(opened.run)
    except (SwarmError, OSError):
        return None


def _tries(root: Path, run: Run, notes: dict[str, RunNoted], present: list[str]) -> tuple[ev.Try, ...]:
    members = {member.id: member for member in run.members()}
    asked = (notes[id].question if id in notes else question_digest(member) for id, member in members.items())
    if not (questions := set(filter(None, asked))):
        return ()
    same = {id: note for id, note in notes.items() if note.question in questions}
    for id in present:
        if id in members:
            continue
        if id not in notes and (note := _as_it_stands(root, id, questions)):
            same[id] = note
        elif id in same and not has_stamp(root, id, same[id].head):
            note = _as_it_stands(root, id)
            same[id] = note if note and note.seq >= same[id].seq else same[id]  # A ledger may have been cut.
    by_age = sorted(same.values(), key=lambda note: note.created_at)
    return other_tries(run, (note.gave for note in by_age if note.gave))


def known_of(root: Path, run: Run) -> Known:
    """Writes nothing."""
    notes, present = read_register(root).latest(), catalog.ledger_ids(root)
    tries = () if run.approval == "pending" else _tries(root, run, notes, present)
    later = notes[run.id].tally_seq if run.id in notes else 0
    gone = {one.run for one in tries}.difference(present)
    return Known(
        tries=tries,
        gone=tuple(sorted(gone)),
        later_seq=later if later > run.seq else None,
        signers=signers_of(root, run),
    )


def catch_up(root: Path, actor: ev.Actor) -> dict[str, RunNoted]:
    """Note the ledgers that the register has never seen, such as an earlier release's, and give what it then knows."""
    register = read_register(root)
    notes = register.latest()
    found = [note for id in catalog.ledger_ids(root) if id not in notes and (note := _as_it_stands(root, id))]
    if found and register.problem is None:
        add_notes(root, sorted(found, key=lambda note: note.created_at), actor)
    return notes | {note.run: note for note in found}


def with_earlier_tries(root: Path, run: Run, actor: ev.Actor) -> ev.FirstEvent:
    """The first event of a run that is about to be created, naming the tries before it."""
    notes = catch_up(root, actor)
    if not isinstance(run.opening, ev.NamesTries):
        return run.opening
    tries = _tries(root, run, notes, catalog.ledger_ids(root))
    return msgspec.structs.replace(run.opening, tries=tries[-MOST_NAMED:], more_tries=max(0, len(tries) - MOST_NAMED))
