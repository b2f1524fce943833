"""What a person is told while agents work."""

from collections.abc import Iterable

from msgspec import Struct

from ledger import events as ev
from ledger.projections.log import sentence
from ledger.text.escaping import clipped
from ledger.text.figures import dollars

_UNTOLD = (ev.BriefsWritten, ev.BranchCreated, ev.PassEnded, ev.ScopesUntouched)


class News(Struct, frozen=True):
    text: str
    routine: bool = False
    """An answer was filed, which the counts tell too."""


class Progress(Struct, frozen=True, kw_only=True):
    run: str
    total: int
    done: int
    failed: int
    running: int
    cost_usd: float | None
    seconds_left: float | None
    news: tuple[News, ...] = ()
    """Of what was recorded since the last report."""
    notes: tuple[str, ...] = ()
    """What is in no event, such as a pause."""
    ended: bool = False

    def __str__(self) -> str:
        parts = [f"{self.done}/{self.total} done", f"{self.failed} failed", f"{self.running} running"]
        parts.append(dollars(self.cost_usd))
        if self.seconds_left:
            minutes, seconds = divmod(round(self.seconds_left), 60)
            parts.append(f"{minutes}:{seconds:02} left")
        return ", ".join(parts)


def _is_news(event: ev.Event) -> bool:
    if isinstance(event, ev.AgentFinished):
        return event.failure is not None
    if isinstance(event, ev.WorkCollected):
        return bool(event.strays)
    return event.role is not None if isinstance(event, ev.AgentStarted) else not isinstance(event, _UNTOLD)


def news_of(events: Iterable[ev.Event], prefix: str = "", set_up: tuple[str, ...] = ()) -> tuple[News, ...]:
    told = filter(_is_news, events)
    return tuple(News(prefix + clipped(sentence(e, set_up), 400), isinstance(e, ev.AnswerFiled)) for e in told)
