"""Stretches of events about single units. They are counted as the log is read, so that no report reads it twice."""

from msgspec import Struct

from ledger import events as ev

ROUTINE = (ev.AgentStarted, ev.AgentFinished, ev.AnswerFiled, ev.AnswerRefused, ev.BriefsWritten)
TOLD_SINGLY = 3
"""So many in a row are no stretch yet."""


class Stretch(Struct):
    """Routine events in a row, all by one actor."""

    actor: ev.Actor
    first: int
    last: int = 0
    head: str = ""
    """The hash of the last."""
    kinds: dict[type, int] = {}
    briefs: int = 0
    failed: int = 0

    @property
    def is_long(self) -> bool:
        return self.last - self.first >= TOLD_SINGLY


def extend_stretches(stretches: list[Stretch], entry: ev.Entry) -> None:
    """Only the last of them may be short."""
    if not isinstance(event := entry.event, ROUTINE):
        return
    seq, actor, kind = entry.seq, entry.actor, type(event)
    if not (stretches and (one := stretches[-1]).last == seq - 1 and (one.actor is actor or one.actor == actor)):
        if stretches and not stretches[-1].is_long:
            stretches.pop()
        stretches.append(one := Stretch(actor, seq))
    one.last, one.head = seq, entry.hash
    one.kinds[kind] = one.kinds.get(kind, 0) + 1
    if isinstance(event, ev.AgentFinished):
        one.failed += event.failure is not None
    elif isinstance(event, ev.BriefsWritten):
        one.briefs += len(event.briefs)
