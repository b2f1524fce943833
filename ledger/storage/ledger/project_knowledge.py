"""What a project knows of a run beyond its ledger: other tries of its question, blocked commits and lost events."""

from collections.abc import Collection
from pathlib import Path

import msgspec

from ledger import events as ev
from ledger import layout
from ledger.core.caveats import ProjectKnowledge
from ledger.core.register import MOST_NAMED, Block, RunNoted, accepted_commits, note_of, other_tries, question_digest
from ledger.core.state import Run
from ledger.errors import SwarmError
from ledger.storage.ledger import catalog
from ledger.storage.ledger.catalog import has_stamp
from ledger.storage.ledger.open_run import open_run
from ledger.storage.ledger.register import add_notes, lost_notes, read_register
from ledger.storage.ledger.signatures import signers_of
from ledger.storage.ledger.store import Store


def _as_it_stands(root: Path, run: str, questions: Collection[str] = ()) -> RunNoted | None:
    """A note of the run's present state. None if it cannot be read, or asks none of the `questions`."""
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


def _blocks(root: Path, run: Run, notes: dict[str, RunNoted], present: list[str]) -> tuple[Block, ...]:
    """Where another review of the project blocked a commit that `run` accepted."""
    if not (accepted := accepted_commits(run)):
        return ()
    reviews = {id: note for id, note in notes.items() if note.kind == run.kind}
    blocked = {id: set(note.blocked) for id, note in reviews.items()}
    for id in present:
        may_be_ahead = id not in notes or (id in reviews and not has_stamp(root, id, notes[id].head))
        if id != run.id and may_be_ahead and (note := _as_it_stands(root, id)):
            blocked.setdefault(id, set()).update(note.blocked)
    return tuple(Block(id, commit) for commit in accepted for id in blocked if id != run.id and commit in blocked[id])


def _parted(root: Path, run: Run, store: Store, notes: list[RunNoted]) -> tuple[int | None, tuple[ev.Try, ...]]:
    """The first event on record that the ledger should have and lacks, and what the run gave with the lost events.

    The project's own ledger should have them all. A copy may be older, but not by a tally, a calibration or a
    redaction.
    """
    lost, own = lost_notes(notes, store), store.path == root / layout.ledger_file(run.id)
    first = min((note.seq for note in lost), default=None)
    if first is None or not (own or first <= run.seq):
        decided = (one.seq for note in notes for one in note.decided if one.what in ("calibration", "redaction"))
        last = max((*(note.tally_seq for note in notes), *decided), default=0)
        first = last if last > run.seq and store.hash_at(last) is None else None
    results = dict.fromkeys(note.gave for note in lost if first and note.gave and note.gave.answered)
    return first, tuple(results)[-MOST_NAMED:]


def _of_study(root: Path, run: Run) -> str | None:
    if run.driven_as == run.id:
        return None
    from ledger.storage.ledger.cell_people import study_verdict  # Only a cell pays for loading it.

    return study_verdict(root, run)


def project_knowledge(root: Path, run: Run, store: Store) -> ProjectKnowledge:
    """What the register and the other ledgers tell about `run`, which was read from `store`. Writes nothing."""
    register, present = read_register(root), catalog.ledger_ids(root)
    notes = register.latest()
    tries = () if run.approval == "pending" else _tries(root, run, notes, present)
    blocks, (later, lost) = _blocks(root, run, notes, present), _parted(root, run, store, register.of(run.id))
    gone = {*(one.run for one in tries), *(block.run for block in blocks)}.difference(present)
    return ProjectKnowledge(
        tries=tries,
        gone=tuple(sorted(gone)),
        blocks=blocks,
        later_seq=later,
        lost=lost,
        signers=signers_of(root, run),
        of_study=_of_study(root, run),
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
