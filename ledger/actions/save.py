"""`save`: find the answer in what a sub-agent printed, and file it."""

from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from ledger import layout
from ledger.core.swarm.answers import take_reply, unit_of
from ledger.errors import SwarmError
from ledger.events import AnswerRefused
from ledger.identity.actor import actor
from ledger.methods.replies.finder import MAX_REPLY, NO_OBJECT
from ledger.result import Result
from ledger.storage.answer_files import take_in
from ledger.storage.open_run import open_swarm
from ledger.storage.out_paths import obstacles
from ledger.storage.paths import PathLike
from ledger.storage.reading import read_start
from ledger.text.encoding import encode


class Saved(Result, frozen=True, kw_only=True):
    run: str
    unit: str
    answer: str
    warnings: tuple[str, ...]


def save(run: str, unit: str, reply: str | bytes, *, directory: PathLike = ".", by: str | None = None) -> Saved:
    """File the answer in `reply`, the sub-agent's own text. A refusal is recorded, then raised as SwarmError."""
    if not isinstance(reply, str | bytes):
        raise TypeError(f"reply is the text that the sub-agent printed, as str or bytes, not {type(reply).__name__}")
    return save_from(run, unit, lambda _: encode(reply) if isinstance(reply, str) else reply, directory, by)


def read_reply(root: Path, source: str | BinaryIO) -> bytes:
    """Of an oversized reply, only enough to show that it is."""
    if not isinstance(source, str):
        return source.read(MAX_REPLY + 1)
    return read_start(root, "Reply", source, MAX_REPLY + 1)


def save_from(run: str, unit: str, read: Callable[[Path], bytes], directory: PathLike, by: str | None) -> Saved:
    """`read` gets the project's folder. It is called once the run and the unit are known, and outside the lock."""
    with open_swarm(directory, run, "save") as book:
        state, who = book.run, actor(by)
        book.require_approval(who, "save")
        unit_of(state, unit)
        reply = read(book.root)[: MAX_REPLY + 1]
        with book.writing(who) as page:
            take_in(book.root, state, page, [unit])
            ruling = take_reply(state, state.units[unit], reply, "save")
            page.add(ruling.event, *ruling.contents)
    if isinstance(event := ruling.event, AnswerRefused):
        if event.cause == "invalid" and len(reply) > MAX_REPLY:
            raise SwarmError(f"Reply exceeds {MAX_REPLY} bytes. Give only what the sub-agent printed last.")
        raise SwarmError(f"{_refusal(state.id, event)} {ruling.hint}".strip())
    path = book.path(layout.answer_file(state.id, unit))
    return Saved(status="saved", run=state.id, unit=unit, answer=path, warnings=obstacles(book, [state.units[unit]]))


def _refusal(run: str, event: AnswerRefused) -> str:
    unit = event.unit
    if event.cause == "answered":
        return (
            f"Unit {unit} already has a valid answer; it is kept. To reopen it: swarm void {run} {unit} --reason TEXT"
        )
    if event.problems == (NO_OBJECT,):
        return f"No JSON object found in the reply filed for unit {unit}."
    return f"Reply of unit {unit} refused: {'; '.join(event.problems)}."
