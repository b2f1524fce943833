"""`save`: find the answer in what an agent printed, and file it."""

import os
from pathlib import Path
from typing import BinaryIO

from ledger import layout
from ledger.contracts.secrets import reply_warnings
from ledger.contracts.transcripts import as_transcript
from ledger.core.swarm.answers import take_reply, unit_of
from ledger.core.swarm.state import Swarm
from ledger.errors import SwarmError
from ledger.events import AnswerRefused
from ledger.methods.replies import MAX_REPLY, NO_OBJECT, enclosed
from ledger.result import Result
from ledger.storage.files.paths import PathLike
from ledger.storage.files.reading import read_start
from ledger.storage.ledger.answers import obstacles, take_in
from ledger.storage.ledger.open_run import open_to_write
from ledger.text.encoding import encode, text_of

_TOO_LONG = f"Reply exceeds {MAX_REPLY} bytes. Give only what the agent printed last."


class Saved(Result, frozen=True, kw_only=True):
    run: str
    unit: str
    answer: str
    """Its file; or the ledger, for a run that has no file per unit."""
    warnings: tuple[str, ...]


def save(
    run: str,
    unit: str,
    reply: str | bytes | None = None,
    *,
    input: PathLike | BinaryIO | None = None,
    directory: PathLike = ".",
    by: str | None = None,
) -> Saved:
    """File the answer in `reply`, the agent's own text, or in the file or stream `input`.

    A refusal is recorded, then raised as SwarmError.
    """
    if not isinstance(reply, str | bytes | None):
        raise TypeError(f"reply is the text that the agent printed, as str or bytes, not {type(reply).__name__}")
    if reply is not None and input is not None:
        raise TypeError("save takes reply or input, not both")
    with open_to_write(directory, run, Swarm, "save", by) as opened:
        state = opened.run
        unit_of(state, unit)
        reply = _read(opened.root, reply, input)[: MAX_REPLY + 1]
        if transcript := as_transcript(text_of(reply)):  # What its tools printed stays off the record.
            if len(reply) > MAX_REPLY:
                raise SwarmError(_TOO_LONG)
            said = filter(None, map(enclosed, reversed(transcript.events)))
            reply = encode(next(filter(str.strip, said), ""))
        with opened.writing() as batch:
            take_in(opened.root, state, batch, [unit])
            ruling = take_reply(state, state.units[unit], reply, batch.blobs.keeper(unit), "save")
            batch.add(ruling.event)
    secrets = reply_warnings(state.id, [(unit, reply)])
    if isinstance(event := ruling.event, AnswerRefused):
        if event.cause == "invalid" and len(reply) > MAX_REPLY:
            raise SwarmError(_TOO_LONG)
        raise SwarmError(" ".join(filter(None, (_refusal(state.id, event), ruling.hint, *secrets))))
    path = opened.path(layout.answer_file(state.id, unit) if state.has_unit_files else layout.ledger_file(state.id))
    return Saved(
        status="saved", run=state.id, unit=unit, answer=path, warnings=obstacles(opened, [state.units[unit]]) + secrets
    )


def _read(root: Path, reply: str | bytes | None, input: PathLike | BinaryIO | None) -> bytes:
    """Of an oversized reply, only enough to show that it is."""
    if reply is not None:
        return encode(reply) if isinstance(reply, str) else reply
    if not input:
        raise SwarmError("save needs --input FILE, the reply the sub-agent printed. Use - for standard input.")
    if isinstance(input, str | os.PathLike):
        return read_start(root, "Reply", input, MAX_REPLY + 1)
    return input.read(MAX_REPLY + 1)


def _refusal(run: str, event: AnswerRefused) -> str:
    unit = event.unit
    if event.cause == "answered":
        return (
            f"Unit {unit} already has a valid answer; it is kept. To reopen it: swarm void {run} {unit} --reason TEXT"
        )
    if event.problems == (NO_OBJECT,):
        return f"No JSON object found in the reply filed for unit {unit}."
    return f"Reply of unit {unit} refused: {'; '.join(event.problems)}."
