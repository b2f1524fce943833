"""`void`: reopen a unit. Its answer stays in the log, and every later tally says that it was voided."""

from ledger import events as ev
from ledger import layout
from ledger.contracts.questions.answer import UNREADABLE
from ledger.core.state import stated
from ledger.core.swarm import answers
from ledger.core.swarm.decide import to_undo
from ledger.core.swarm.state import Swarm
from ledger.errors import SwarmError
from ledger.identity.actor import as_typed, refuse_inside_agent
from ledger.result import Result
from ledger.storage.files import run_files
from ledger.storage.files.paths import PathLike
from ledger.storage.files.reading import read_answer
from ledger.storage.files.unit_files import conflicts, put_changes
from ledger.storage.ledger.answers import take_in
from ledger.storage.ledger.open_run import open_to_write
from ledger.storage.ledger.rounds import closed_by
from ledger.storage.ledger.signatures import sign_decision
from ledger.text.escaping import first_few


class Voided(Result, frozen=True, kw_only=True):
    run: str
    unit: str
    reason: str
    next: str
    undone: tuple[str, ...] = ()
    """The files of an isolated unit, which are as they were before its work."""
    closed_by: str | None = None
    """A later round that has begun, so that the unit is not asked again."""


def void(
    run: str,
    unit: str,
    reason: str,
    *,
    keep_files: bool = False,
    sign: PathLike | None = None,
    directory: PathLike = ".",
    by: str | None = None,
) -> Voided:
    """Set a unit's answer aside. Every later tally tells of it, with the reason.

    The files that an isolated unit brought back are undone, unless `keep_files`.
    """
    refuse_inside_agent("void an answer")
    with open_to_write(directory, run, Swarm, "void", by) as opened:
        state = opened.run
        answers.unit_of(state, unit)
        reason = stated(as_typed(reason))
        # A step of its own, so that the log holds the file's bytes before the file goes.
        with opened.writing(sync=False) as batch:
            take_in(opened.root, state, batch)
        with opened.writing() as batch:
            voided, path = state.units[unit], layout.answer_file(state.id, unit)
            event = answers.void(state, voided, reason)
            # Before the commit: left behind by a crash, the file would be taken in as the unit's new answer.
            data = read_answer(opened.root / path)
            if data == UNREADABLE:
                raise SwarmError(
                    f"{opened.path(path)} cannot be read, so its answer could come back. Nothing was voided. "
                    "Remove the file or mend its permissions, and try again."
                )
            on_record = isinstance(data, bytes) and answers.is_on_record(state, voided, data)
            changes = [] if keep_files else to_undo(state, unit)
            if changed := conflicts(opened.root, changes, state.blob):
                raise SwarmError(
                    f"{first_few(changed, 5)} changed since {unit} was brought back, and undoing it would lose that. "
                    "Nothing was voided. To leave its files as they are, add --keep-files."
                )
            if changes:
                batch.add(ev.WorkUndone(unit=unit))
            batch.add(event)
            sign_decision(opened.root, batch, sign)
            put_changes(opened.root, state.id, changes, state.blob)  # After a crash, the same command finishes it.
            if on_record:
                run_files.folder_of(opened.root, state.id).remove(path)
    by_hand = state.has_unit_files and not state.spent.agents
    ask_again = f"swarm briefs {state.id}" if by_hand else f"swarm run {state.id} --agent NAME"
    closed = closed_by(opened.root, state)
    return Voided(
        status="voided",
        run=state.id,
        unit=unit,
        reason=event.reason,
        next=f"swarm tally {state.id}" if closed else ask_again,
        undone=tuple(dict(changes)),
        closed_by=closed,
    )
