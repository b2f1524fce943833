"""What a project knows of a run beyond its ledger: other tries of its question, blocked commits and lost events."""

from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec.structs import replace

from ledger import events as ev
from ledger import layout
from ledger.core.caveats import ProjectKnowledge
from ledger.core.likeness import are_alike
from ledger.core.register import (
    MOST_NAMED,
    Block,
    RunNoted,
    accepted_commits,
    note_of,
    other_tries,
    question_digest,
    question_sketch,
)
from ledger.core.state import Run
from ledger.core.swarm.sources import source_caveats
from ledger.errors import SwarmError
from ledger.storage.ledger import catalog
from ledger.storage.ledger.catalog import has_stamp
from ledger.storage.ledger.open_run import open_run
from ledger.storage.ledger.register import Register, add_notes, lost_notes, read_register
from ledger.storage.ledger.rounds import with_rounds_behind
from ledger.storage.ledger.signatures import signers_of
from ledger.storage.ledger.store import Store
from ledger.storage.ledger.team import forked, team_register


def _as_it_stands(
    root: Path, run: str, wanted: Callable[[str | None, str | None], bool] | None = None
) -> RunNoted | None:
    """A note of the run's present state. None if it cannot be read, or its question and sketch are not `wanted`."""
    try:
        if wanted:
            with open_run(root, run, most=1) as opened:
                if not wanted(question_digest(opened.run), question_sketch(opened.run)):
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
    sketches = {(id in notes and notes[id].sketch) or question_sketch(member) for id, member in members.items()}

    def is_try(question: str | None, sketch: str | None) -> bool:
        return question in questions or any(sketch and own and are_alike(sketch, own) for own in sketches)

    same = {id: note for id, note in notes.items() if is_try(note.question, note.sketch)}
    for id in present:
        if id in members:
            continue
        if id not in notes and (note := _as_it_stands(root, id, is_try)):
            same[id] = note
        elif id in same and not has_stamp(root, id, same[id].head):
            note = _as_it_stands(root, id)
            same[id] = note if note and note.seq >= same[id].seq else same[id]  # A ledger may have been cut.
    by_age = sorted(same.values(), key=lambda note: note.created_at)
    exact = {id for id, note in same.items() if notes.get(id, note).question in questions}
    tries = [replace(note.gave, reworded=note.run not in exact) for note in by_age if note.gave]
    studies = {one.study for one in tries if one.study and not one.reworded}  # Their other variants are no tries.
    return other_tries(run, (one for one in tries if not (one.reworded and one.study in studies)))


def _with_other_ends(
    root: Path, tries: tuple[ev.Try, ...], own: Register, notes: dict[str, RunNoted]
) -> Iterator[ev.Try]:
    """A try that went on in two ways has the results of both."""
    others = {fork.ends[0].run: fork.ends[1:] for fork in forked(root, own, notes)} if tries else {}
    for one in tries:
        yield from (replace(end.gave, reworded=one.reworded) for end in others.get(one.run, ()) if end.gave)
        yield one


def _unlifted(note: RunNoted) -> set[str]:
    return set(note.blocked).difference(work.commit for work in note.accepted if work.overridden)


def _blocks(root: Path, run: Run, notes: dict[str, RunNoted], present: list[str]) -> tuple[Block, ...]:
    """Where another review of the project blocked a commit that `run` accepted."""
    if not (accepted := accepted_commits(run)):
        return ()
    reviews = {id: note for id, note in notes.items() if note.kind == run.kind}
    blocked = {id: _unlifted(note) for id, note in reviews.items()}
    for id in present:
        may_be_ahead = id not in notes or (id in reviews and not has_stamp(root, id, notes[id].head))
        if id != run.id and may_be_ahead and (note := _as_it_stands(root, id)):
            blocked.setdefault(id, set()).update(_unlifted(note))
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
    return with_rounds_behind(root, run, store, known_alone(root, run, store), known_alone)


def known_alone(root: Path, run: Run, store: Store) -> ProjectKnowledge:
    """The same, apart from its earlier rounds."""
    register, present = team_register(root, own := read_register(root)), catalog.ledger_ids(root)
    notes = register.latest()
    tries = () if run.approval == "pending" else _tries(root, run, notes, present)
    blocks, (later, lost) = _blocks(root, run, notes, present), _parted(root, run, store, register.of(run.id))
    gone = {*(one.run for one in tries), *(block.run for block in blocks)}.difference(present)
    return ProjectKnowledge(
        tries=tuple(_with_other_ends(root, tries, own, notes)),
        gone=tuple(sorted(gone - (elsewhere := register.elsewhere()))),
        elsewhere=tuple(sorted(gone & elsewhere)),
        blocks=blocks,
        later_seq=later,
        lost=lost,
        signers=signers_of(root, run),
        of_study=_of_study(root, run),
        of_sources=source_caveats(run, notes, present),
    )


def catch_up(root: Path, actor: ev.Actor) -> dict[str, RunNoted]:
    """Note the ledgers that the register has never seen, such as an earlier release's, and give what it then knows."""
    register = read_register(root)
    notes = register.latest()
    found = [note for id in catalog.ledger_ids(root) if id not in notes and (note := _as_it_stands(root, id))]
    if found and register.problem is None:
        add_notes(root, sorted(found, key=lambda note: note.created_at), actor)
    return team_register(root, register).latest() | {note.run: note for note in found}


def note_progress(root: Path, actor: ev.Actor) -> None:
    """Note each ledger that is ahead of the register, as one is whose answers were never tallied."""
    register = read_register(root)
    notes = register.latest()
    changed = (id for id in catalog.ledger_ids(root) if not (id in notes and has_stamp(root, id, notes[id].head)))
    found = (note for id in changed if (note := _as_it_stands(root, id)))
    ahead = [note for note in found if note.run not in notes or note.seq > notes[note.run].seq]
    if ahead and register.problem is None:
        add_notes(root, sorted(ahead, key=lambda note: note.created_at), actor)


def with_earlier_tries(root: Path, run: Run, actor: ev.Actor) -> ev.FirstEvent:
    """The first event of a run that is about to be created, naming the tries before it."""
    notes = catch_up(root, actor)
    if not isinstance(run.opening, ev.NamesTries):
        return run.opening
    tries = _tries(root, run, notes, catalog.ledger_ids(root))
    return replace(run.opening, tries=tries[-MOST_NAMED:], more_tries=max(0, len(tries) - MOST_NAMED))
