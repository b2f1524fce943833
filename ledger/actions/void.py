"""`void`: reopen a unit. Its answer stays in the log, and every later tally says that it was voided."""

from ledger import layout
from ledger.contracts.answer import UNREADABLE
from ledger.core.swarm import answers
from ledger.errors import SwarmError
from ledger.identity.actor import actor, as_typed, refuse_inside_agent
from ledger.result import Result
from ledger.storage import sync_files as mirror
from ledger.storage.answer_files import take_in
from ledger.storage.open_run import open_swarm
from ledger.storage.paths import PathLike
from ledger.storage.reading import read_answer
from ledger.text.encoding import digest


class Voided(Result, frozen=True, kw_only=True):
    run: str
    unit: str
    reason: str
    next: str


def void(run: str, unit: str, reason: str, *, directory: PathLike = ".", by: str | None = None) -> Voided:
    refuse_inside_agent("void an answer")
    with open_swarm(directory, run, "void") as book:
        state, who = book.run, actor(by)
        book.require_approval(who, "void")
        answers.unit_of(state, unit)
        reason = answers.stated(as_typed(reason))
        # A step of its own, so that the log holds the file's bytes before the file goes.
        with book.writing(who, project=False) as page:
            take_in(book.root, state, page)
        with book.writing(who) as page:
            voided, path = state.units[unit], layout.answer_file(state.id, unit)
            event = answers.void(state, voided, reason)
            # Before the commit: left behind by a crash, the file would be taken in as the unit's new answer.
            data = read_answer(book.root / path)
            if data == UNREADABLE:
                raise SwarmError(
                    f"{book.path(path)} cannot be read, so its answer could come back. Nothing was voided. "
                    "Remove the file or mend its permissions, and try again."
                )
            if isinstance(data, bytes) and digest(data) in (voided.file, voided.displaced):
                mirror.folder_of(book.root, state.id).remove(path)
            page.add(event)
    return Voided(status="voided", run=state.id, unit=unit, reason=event.reason, next=f"swarm briefs {state.id}")
