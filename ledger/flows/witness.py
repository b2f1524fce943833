"""Note a run at the remote that the team's policy names: before its first agent, and again with its result."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

from ledger import events as ev
from ledger.core.state import Run
from ledger.errors import SwarmError
from ledger.storage.inputs.policy import read_policy
from ledger.storage.ledger.open_run import WritableRun

PATIENCE = 10.0
"""Seconds that a run waits for its witness, each time."""


def witness_of(root: Path) -> str | None:
    policy = read_policy(root)
    return policy.witness if policy else None


def _is_noted(opened: WritableRun[Run]) -> bool:
    from ledger.storage.ledger import team

    there = team.notes_in(*team.copies(opened.root, team.REGISTERS).values())
    return {opened.run.id, *opened.run.parts()} <= {shared.note.run for shared in there}


def _failure(opened: WritableRun[Run], witness: str) -> str | None:
    """Exchange registers with the witness. Gives why ours did not arrive."""
    from ledger.workspace.remote import Remote  # A project with no witness starts faster without git.
    from ledger.workspace.team import exchange_registers

    try:
        return exchange_registers(Remote(opened.root, witness, PATIENCE), opened.actor).unsent
    except (SwarmError, OSError) as error:
        return str(error)


def witness_start(opened: WritableRun[Run]) -> tuple[str, ...]:
    """Gives warnings. A failure goes on record, and the run goes on."""
    if not (witness := witness_of(opened.root)) or opened.run.missed_witness or _is_noted(opened):
        return ()
    failure = _failure(opened, witness)
    if _is_noted(opened):
        return ()
    with opened.writing() as batch:
        batch.add(ev.WitnessMissed(remote=witness))
    why = failure or "The project's register cannot be written."
    return (f'The run could not be noted at "{witness}", so it goes on with the caveat unwitnessed. {why}',)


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
    if (witness := witness_of(opened.root)) and (failure := _failure(opened, witness)):
        return (f'The result is not yet noted at "{witness}". To send it later, run: swarm sync. {failure}',)
    return ()


@contextmanager
def witnessed(opened: WritableRun[Run], tell: Callable[[str], None]) -> Iterator[None]:
    """Around a pass. One that fails halfway has its answers noted too."""
    if isinstance(opened.run.opening, ev.StudyCreated) and witness_of(opened.root):
        from ledger.core.study import Study  # A study's questions are its cells', so those must be there.
        from ledger.storage.ledger.studies import create_cells

        create_cells(cast(WritableRun[Study], opened))
    for warning in witness_start(opened):
        tell(warning)
    try:
        yield
    finally:
        for warning in witness_result(opened):
            tell(warning)
