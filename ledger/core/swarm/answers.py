"""Taking answers in. The first valid answer is final, and nothing is ever repaired."""

from functools import partial

from msgspec import Struct

from ledger import events as ev
from ledger.contracts.answer import Reading, judge, read_answer_file
from ledger.core.state import Swarm, Unit, require_unit
from ledger.errors import SwarmError
from ledger.text import js
from ledger.text.encoding import digest

METHOD = 1
ANSWERED = "the unit already has a valid answer"
EDITED = "the answer file was edited after its answer was filed"
REFORMATTED = "the answer file was rewritten with the same answer"


class Ruling(Struct, frozen=True):
    """An event, the bytes that it names, and advice for whoever is refused."""

    event: ev.AnswerFiled | ev.AnswerRefused
    contents: tuple[bytes, ...] = ()
    hint: str = ""


def unit_of(run: Swarm, id: str) -> Unit:
    require_unit(run, id)
    return run.units[id]


def take_file(run: Swarm, unit: Unit, found: bytes | str, via: ev.Via = "file") -> Ruling | None:
    """`found` is the answer file's bytes, or why it was not read. None if it is as we last saw or wrote it."""
    refused = partial(ev.AnswerRefused, unit=unit.id, via=via, method=METHOD)
    if isinstance(found, str):
        if found == unit.unread:
            return None
        return Ruling(refused(cause="invalid" if unit.answer is None else "edit", problems=(found,), raw=None))
    raw = digest(found)
    if raw in (unit.file, unit.displaced):
        return None
    reading = read_answer_file(run.definition.answer, unit.id, found)
    if unit.answer is None:
        return _rule(unit, via, reading, found, found)
    if reading.answer == unit.answer:
        return Ruling(refused(cause="reformat", problems=(REFORMATTED,), raw=raw), (found,))
    return Ruling(refused(cause="edit", problems=(EDITED,), raw=raw), (found,))


def take_reply(run: Swarm, unit: Unit, reply: bytes, via: ev.Via) -> Ruling:
    from ledger.methods.replies.finder import (
        find_answer,  # Its patterns take a moment to compile, and few verbs need them.
    )

    if unit.answer is not None:
        raw = digest(reply)
        event = ev.AnswerRefused(unit=unit.id, via=via, method=METHOD, cause="answered", problems=(ANSWERED,), raw=raw)
        return Ruling(event, (reply,))
    reading = find_answer(reply, unit.id, partial(judge, run.definition.answer, unit.id))
    return _rule(unit, via, reading, reply, js.dumps(reading.answer))


def _rule(unit: Unit, via: ev.Via, reading: Reading, data: bytes, file: bytes) -> Ruling:
    raw = digest(data)
    if reading.answer is None:
        refused = ev.AnswerRefused(
            unit=unit.id, via=via, method=METHOD, cause="invalid", problems=reading.problems, raw=raw
        )
        return Ruling(refused, (data,), reading.hint)
    filed = ev.AnswerFiled(unit=unit.id, via=via, method=METHOD, answer=reading.answer, raw=raw, file=digest(file))
    return Ruling(filed, (data, file))


def stated(reason: str) -> str:
    """A person's reason for setting a result aside, which every later reader will see."""
    if not reason.strip() or len(reason) > 500:
        raise SwarmError("--reason must say why in 1 to 500 characters: it goes on record.")
    return reason.strip()


def void(run: Swarm, unit: Unit, reason: str) -> ev.AnswerVoided:
    if unit.answer is None:
        raise SwarmError(f"Unit {unit.id} of run {run.id} has no valid answer to void: it is open already.")
    return ev.AnswerVoided(unit=unit.id, reason=stated(reason))
