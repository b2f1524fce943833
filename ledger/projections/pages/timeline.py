"""The run's story in few lines: a stretch of events about single units is told as one."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from msgspec import Struct

from ledger import events as ev
from ledger.core.state import AnyRun, Swarm
from ledger.projections.log import sentence, when, who
from ledger.text.escaping import clipped, count

_ROUTINE = (ev.AgentStarted, ev.AgentFinished, ev.AnswerFiled, ev.AnswerRefused, ev.BriefsWritten)
_TOLD_SINGLY = 3


class Moment(Struct, frozen=True):
    events: str
    """The number of the event, or the first and last of a stretch."""
    time: str
    by: str
    what: str
    decision: bool
    """A person's, or the refusal that asked for one."""


def _single(entry: ev.Entry) -> Moment:
    decision = isinstance(entry.event, ev.ApprovalGranted | ev.ApprovalRefused | ev.AnswerVoided | ev.BlockOverridden)
    return Moment(str(entry.seq), when(entry.time), who(entry.actor), clipped(sentence(entry.event), 600), decision)


def _stretch(entries: list[ev.Entry]) -> Moment:
    kinds = Counter[type](type(entry.event) for entry in entries)
    told = (
        (sum(len(e.event.briefs) for e in entries if isinstance(e.event, ev.BriefsWritten)), "brief", "written"),
        (kinds[ev.AgentStarted], "agent", "started"),
        (sum(isinstance(e.event, ev.AgentFinished) and bool(e.event.failure) for e in entries), "agent", "failed"),
        (kinds[ev.AnswerFiled], "answer", "filed"),
        (kinds[ev.AnswerRefused], "answer", "refused"),
    )
    what = ", ".join(f"{count(number, noun)} {verb}" for number, noun, verb in told if number)
    first, last = entries[0], entries[-1]
    what = what or f"{count(len(entries), 'agent')} finished"
    return Moment(f"{first.seq}–{last.seq}", when(first.time), who(first.actor), what, False)


def _matters(entry: ev.Entry) -> bool:
    """In a chain or a review, an agent's start and its finish say the same, unless it failed."""
    return not isinstance(entry.event, ev.AgentFinished) or entry.event.failure is not None


def timeline(run: AnyRun) -> Iterator[Moment]:
    def kind(entry: ev.Entry) -> tuple[bool, ev.Actor]:
        return isinstance(run, Swarm) and isinstance(entry.event, _ROUTINE), entry.actor

    for (routine, _), group in groupby(run.entries if isinstance(run, Swarm) else filter(_matters, run.entries), kind):
        entries = list(group)
        yield from [_stretch(entries)] if routine and len(entries) > _TOLD_SINGLY else map(_single, entries)
