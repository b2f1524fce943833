"""Taking answers in. The first valid answer is final, and nothing is ever repaired."""

from collections.abc import Iterable
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from ledger import events as ev
from ledger.blobs import Keep
from ledger.contracts.questions.answer import Answer, AnswerOrProblems, judge
from ledger.core.state import may_hold_work, require_unit, stated
from ledger.core.swarm.quotations import quotable
from ledger.core.swarm.state import Swarm
from ledger.core.swarm.units import AnswerSource, FiledAnswer, Unit, take_answer, take_refusal
from ledger.errors import SwarmError
from ledger.methods import pick, reading
from ledger.methods.reading import as_meant
from ledger.text import js

ANSWERED = "the unit already has a valid answer"
EDITED = "the answer file was edited after its answer was filed"
REFORMATTED = "the answer file was rewritten with the same answer"


class Ruling(Struct, frozen=True):
    event: ev.AnswerFiled | ev.AnswerRefused
    answer: Answer | None = None
    """The whole answer, with its free text, if it is filed."""
    hint: str = ""
    """Advice for whoever is refused."""


def unit_of(run: Swarm, id: str) -> Unit:
    require_unit(run, id)
    if id in run.unasked:
        raise SwarmError(f"Unit {id} was never asked: --until-clear ended run {run.id} before its turn.")
    return run.units[id]


def is_on_record(run: Swarm, unit: Unit, data: bytes) -> bool:
    """Whether these are the bytes that we last wrote or saw in the unit's answer file."""
    return any(name is not None and run.blob(name) == data for name in (unit.file, unit.displaced))


def take_file(
    run: Swarm, unit: Unit, found: bytes | str, keep: Keep, via: ev.Via = "file", method: int = reading.LATEST
) -> Ruling | None:
    """Rule on an answer file, given its bytes or why it was not read. None if it has not changed since we saw it."""
    refused = partial(ev.AnswerRefused, unit=unit.id, via=via, method=method)
    if isinstance(found, str):
        if found == unit.unread:
            return None
        return Ruling(refused(cause="invalid" if unit.answer is None else "edit", problems=(found,), raw=None))
    if is_on_record(run, unit, found):
        return None
    reader = pick(reading.METHODS, method, "reading answers")
    judged = reader.read_file(run.definition.answer, unit.id, found, quotable(run, unit.id))
    if unit.answer is None:
        return _rule(run, unit, via, method, judged, found, keep)
    if judged.answer == unit.answer.whole():
        return Ruling(refused(cause="reformat", problems=(REFORMATTED,), raw=keep(found)))
    return Ruling(refused(cause="edit", problems=(EDITED,), raw=keep(found)))


def take_agents_reply(run: Swarm, finish: ev.AgentFinished, keep: Keep, method: int = reading.LATEST) -> Ruling | None:
    """Rule on an agent's reply.

    A valid answer counts however the agent ended; a failed agent's other text gives None.
    """
    unit = run.units[finish.unit]
    if unit.answer is not None or not may_hold_work(finish.failure):
        return None
    ruling = take_reply(run, unit, run.blob(finish.text), keep, "agent", method, schema=finish.schema)
    return ruling if finish.failure is None or ruling.answer is not None else None


def take_reply(
    run: Swarm, unit: Unit, reply: bytes, keep: Keep, via: ev.Via, method: int = reading.LATEST, *, schema: bool = False
) -> Ruling:
    reader = pick(reading.METHODS, method, "reading answers")
    if unit.answer is not None:
        refused = partial(ev.AnswerRefused, unit=unit.id, via=via, method=method)
        return Ruling(refused(cause="answered", problems=(ANSWERED,), raw=keep(reply)))
    contract, texts = run.definition.answer, quotable(run, unit.id)
    last: list[Answer] = []

    def meant(answer: Answer) -> Answer:
        """The answer that is found is nearly always the last one judged, so that one is worked out only once."""
        if not (last and (last[0] is answer or last[1] is answer)):
            last[:] = answer, as_meant(contract, unit.id, answer, any_case=reader.overlooks_case) if schema else answer
        return last[1]

    judged = reader.find_answer(reply, unit.id, lambda answer: judge(contract, unit.id, meant(answer), texts))
    if judged.answer is not None:
        judged = AnswerOrProblems(meant(judged.answer))
    return _rule(run, unit, via, method, judged, reply, keep)


def _rule(
    run: Swarm, unit: Unit, via: ev.Via, method: int, judged: AnswerOrProblems, data: bytes, keep: Keep
) -> Ruling:
    raw, answer = keep(data), judged.answer
    if answer is None:
        refused = ev.AnswerRefused(
            unit=unit.id, via=via, method=method, cause="invalid", problems=judged.problems, raw=raw
        )
        return Ruling(refused, hint=judged.hint)
    closed, texts = dict(answer), tuple(filter(run.definition.answer.free_texts.__contains__, answer))
    for name in texts:
        del closed[name]
    file = raw if via in ("file", "import") else keep(js.dumps(answer))
    filed = ev.AnswerFiled(unit=unit.id, via=via, method=method, answer=closed, texts=texts, raw=raw, file=file)
    return Ruling(filed, answer)


def inline(ruling: Ruling) -> ev.AnswerFiled | ev.AnswerRefused:
    """The ruling's event with the whole answer in it, as version 1 of the event has it."""
    if ruling.answer is None:
        return ruling.event
    return replace(ruling.event, answer=ruling.answer, texts=())


def laid_over(run: Swarm, rulings: Iterable[Ruling]) -> Swarm:
    """A copy of the state as it would be after these rulings. Verbs that record nothing read answer files so."""
    changed = {}
    for ruling in rulings:
        unit = changed[ruling.event.unit] = replace(run.units[ruling.event.unit])
        if isinstance(event := inline(ruling), ev.AnswerFiled):
            take_answer(unit, event, FiledAnswer(event, run.blob, run.seq + 1, AnswerSource("file")))
        else:
            take_refusal(unit, event)
    if not changed:
        return run
    waiting = tuple(id for id in changed if run.units[id].answer is None)
    arrived = sum(changed[id].answer is not None for id in waiting)
    return replace(run, units=run.units | changed, waiting=waiting, answered=run.answered + arrived)


def void(run: Swarm, unit: Unit, reason: str) -> ev.AnswerVoided:
    if unit.answer is None:
        raise SwarmError(f"Unit {unit.id} of run {run.id} has no valid answer to void: it is open already.")
    return ev.AnswerVoided(unit=unit.id, reason=stated(reason))
