"""`save`: find the answer in what a sub-agent printed, and file it."""

from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from ledger import layout
from ledger.actions.book import open_swarm
from ledger.actions.circumstances import actor
from ledger.actions.intake import take_in
from ledger.actions.result import Result
from ledger.contracts.encoding import encode
from ledger.decide.answers import take_reply, unit_of
from ledger.errors import SwarmError
from ledger.events import AnswerRefused
from ledger.files.paths import PathLike
from ledger.files.reading import read_input
from ledger.replies.finder import MAX_REPLY, NO_OBJECT


class Saved(Result, frozen=True, kw_only=True):
    run: str
    unit: str
    answer: str
    warnings: tuple[str, ...]


def save(run: str, unit: str, reply: str | bytes, *, directory: PathLike = ".", by: str | None = None) -> Saved:
    """File the answer in `reply`, the sub-agent's own text. A refusal is recorded, then raised as SwarmError."""
    return save_from(run, unit, lambda _: encode(reply) if isinstance(reply, str) else reply, directory, by)


def read_reply(root: Path, source: str | BinaryIO) -> bytes:
    return read_input(root, "Reply", source, MAX_REPLY).data if isinstance(source, str) else source.read(MAX_REPLY + 1)


def save_from(run: str, unit: str, read: Callable[[Path], bytes], directory: PathLike, by: str | None) -> Saved:
    """`read` gets the project's folder. It is called once the run and the unit are known, and outside the lock."""
    with open_swarm(directory, run, "save") as book:
        state, who = book.run, actor(by)
        book.require_approval(who, "save")
        unit_of(state, unit)
        if len(reply := read(book.root)) > MAX_REPLY:
            raise SwarmError(f"Reply exceeds {MAX_REPLY} bytes. Give only what the sub-agent printed last.")
        with book.writing(who) as page:
            take_in(book.root, state, page, [unit])
            ruling = take_reply(state, state.units[unit], reply, "save")
            page.add(ruling.event, *ruling.contents)
    if isinstance(event := ruling.event, AnswerRefused):
        raise SwarmError(f"{_refusal(state.id, event)} {ruling.hint}".strip())
    path, unread = book.path(layout.answer_file(state.id, unit)), state.units[unit].unread
    blocked = f"The answer is on record, but {path} was left as it is ({unread}). Remove it, then run swarm rebuild."
    return Saved(status="saved", run=state.id, unit=unit, answer=path, warnings=(blocked,) if unread else ())


def _refusal(run: str, event: AnswerRefused) -> str:
    unit = event.unit
    if event.cause == "answered":
        return (
            f"Unit {unit} already has a valid answer; it is kept. To reopen it: swarm void {run} {unit} --reason TEXT"
        )
    if event.problems == (NO_OBJECT,):
        return f"No JSON object found in the reply filed for unit {unit}."
    return f"Reply of unit {unit} refused: {'; '.join(event.problems)}."
