"""Note a run at the remote that the team's policy names: before its first agent, and again with its result."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

from msgspec.structs import replace

from ledger import events as ev
from ledger.core.register import note_of
from ledger.core.state import Run
from ledger.errors import SwarmError
from ledger.storage.inputs.policy import read_policy
from ledger.storage.ledger.open_run import WritableRun
from ledger.storage.ledger.register import add_notes

PATIENCE = 10.0
"""Seconds that a run waits for its witness, each time."""


def witness_of(root: Path) -> str | None:
    policy = read_policy(root)
    return policy.witness if policy else None


def _is_noted(opened: WritableRun[Run], begins: str | None = None) -> bool:
    from ledger.storage.ledger import team

    there = [shared.note for shared in team.notes_in(*team.copies(opened.root, team.REGISTERS).values())]
    has_pass = begins is None or any(note.begins == begins for note in there)
    return has_pass and {opened.run.id, *opened.run.parts()} <= {note.run for note in there}


def _failure(root: Path, actor: ev.Actor, witness: str) -> str | None:
    """Exchange registers with the witness. Gives why ours did not arrive."""
    from ledger.workspace.remote import Remote  # A project with no witness starts faster without git.
    from ledger.workspace.team import exchange_registers

    try:
        return exchange_registers(Remote(root, witness, PATIENCE), actor).unsent
    except (SwarmError, OSError) as error:
        return str(error)


def _rewritten(root: Path) -> tuple[str, ...]:
    from ledger.storage.ledger import team

    return tuple(team.doubts(root)) if team.read_exchanged(root).untold else ()


def learn_tries(root: Path, actor: ev.Actor) -> None:
    """Before a run is created, so that its first event names the tries that the witness knows."""
    if witness := witness_of(root):
        _failure(root, actor, witness)


def _why_unnoted(opened: WritableRun[Run], witness: str, begins: str | None = None) -> str | None:
    """Note the run, or the pass that `begins`. Gives why that failed."""
    if begins:
        add_notes(opened.root, [replace(note_of(opened.run, opened.run.seq), begins=begins)], opened.actor)
    failure = _failure(opened.root, opened.actor, witness)
    return None if _is_noted(opened, begins) else failure or "The project's register cannot be written."


def _missed(opened: WritableRun[Run], witness: str, why: str) -> tuple[str]:
    if not opened.run.missed_witness:
        with opened.writing() as batch:
            batch.add(ev.WitnessMissed(remote=witness))
    return (f'The run could not be noted at "{witness}", so it goes on with the caveat unwitnessed. {why}',)


def witness_start(opened: WritableRun[Run]) -> tuple[str, ...]:
    """Gives warnings. A failure goes on record, and the run goes on."""
    if not (witness := witness_of(opened.root)) or opened.run.missed_witness or _is_noted(opened):
        return ()
    why = _why_unnoted(opened, witness)
    return _missed(opened, witness, why) if why else _rewritten(opened.root)


def witness_too_late(opened: WritableRun[Run]) -> None:
    """Before a first tally. A run that is not noted by now had its answers with no witness."""
    run = opened.run
    if (witness := witness_of(opened.root)) and not (
        run.tallied or run.foreign or run.missed_witness or _is_noted(opened)
    ):
        with opened.writing() as batch:
            batch.add(ev.WitnessMissed(remote=witness))


def witness_result(opened: WritableRun[Run]) -> tuple[str, ...]:
    """Gives warnings."""
    if (witness := witness_of(opened.root)) and (failure := _failure(opened.root, opened.actor, witness)):
        return (f'The result is not yet noted at "{witness}". To send it later, run: swarm sync. {failure}',)
    return _rewritten(opened.root) if witness else ()


def _last_starts(run: Run) -> list[object]:
    return [one.last_start for one in (run, *run.members())]


@contextmanager
def witnessed(opened: WritableRun[Run], tell: Callable[[str], None]) -> Iterator[None]:
    """Around a pass. One that fails halfway has its answers noted too.

    A run that had a pass or a tally may have nothing left to ask. It misses its witness only if it starts an agent.
    """
    if not (witness := witness_of(opened.root)):
        yield
        return
    if isinstance(opened.run.opening, ev.StudyCreated):
        from ledger.core.study import Study  # A study's questions are its cells', so those must be there.
        from ledger.storage.ledger.studies import create_cells

        create_cells(cast(WritableRun[Study], opened))
    why, before = _why_unnoted(opened, witness, os.urandom(8).hex()), _last_starts(opened.run)
    if why and not (opened.run.tallied or any(before)):
        tell(*_missed(opened, witness, why))
        why = None
    try:
        yield
    finally:
        missed = _missed(opened, witness, why) if why and _last_starts(opened.run) != before else ()
        for warning in (*missed, *witness_result(opened)):
            tell(warning)
