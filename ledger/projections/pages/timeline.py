"""The run's story in few lines: a stretch of events about single units is told as one."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, groupby, islice

from msgspec import Struct
from msgspec.structs import replace

from ledger import events as ev
from ledger.core.state import Run
from ledger.projections.log import sentence, set_up_of, when, who
from ledger.projections.views import TalliedView, results_of
from ledger.text.escaping import clipped, count, gist

_TOLD_SINGLY = 3
_DECISIONS = (
    ev.ApprovalGranted
    | ev.ApprovalRefused
    | ev.AnswerVoided
    | ev.BlockOverridden
    | ev.Retried
    | ev.StepApproved
    | ev.Redacted
    | ev.Calibrated
)


class Moment(Struct, frozen=True):
    events: str
    """The number of the event, or the first and last of a stretch."""
    time: str
    by: str
    what: str
    decision: bool
    """A person's, or the refusal that asked for one."""


def _told(event: ev.Event, set_up: tuple[str, ...]) -> str:
    """An agent's error names hosts and paths, and a page is sent on. `swarm log` has it."""
    if isinstance(event, ev.AgentFinished) or (isinstance(event, ev.PassEnded) and event.cause == "error"):
        return sentence(replace(event, message=""))
    said = sentence(event, set_up)
    return gist(said) if isinstance(event, ev.ChainEnded | ev.IssueClosed) else clipped(said, 600)


def _single(entry: ev.Entry, set_up: tuple[str, ...]) -> Moment:
    decision = isinstance(entry.event, _DECISIONS)
    return Moment(str(entry.seq), when(entry.time), who(entry.actor), _told(entry.event, set_up), decision)


def _stretch(first: ev.Entry, entries: Iterable[ev.Entry]) -> Moment:
    kinds, briefs, failed, last = Counter[type](), 0, 0, first
    for last in entries:
        kinds[type(last.event)] += 1
        briefs += len(last.event.briefs) if isinstance(last.event, ev.BriefsWritten) else 0
        failed += isinstance(last.event, ev.AgentFinished) and last.event.failure is not None
    told = (
        (briefs, "brief", "written"),
        (kinds[ev.AgentStarted], "agent", "started"),
        (failed, "agent", "failed"),
        (kinds[ev.AnswerFiled], "answer", "filed"),
        (kinds[ev.AnswerRefused], "answer", "refused"),
    )
    what = ", ".join(f"{count(number, noun)} {verb}" for number, noun, verb in told if number)
    what = what or f"{count(kinds.total(), 'agent')} finished"
    return Moment(f"{first.seq}–{last.seq}", when(first.time), who(first.actor), what, False)


def _matters(entry: ev.Entry) -> bool:
    """In a chain or a review, an agent's start and its finish say the same, unless it failed."""
    return not isinstance(entry.event, ev.AgentFinished) or entry.event.failure is not None


def timeline(view: TalliedView[Run]) -> Iterator[Moment]:
    routine, set_up = results_of(view.run).routine, set_up_of(view.run.opening)
    entries = view.entries() if routine else filter(_matters, view.entries())
    for (is_routine, _), group in groupby(entries, lambda entry: (isinstance(entry.event, routine), entry.actor)):
        first = list(islice(group, _TOLD_SINGLY + 1))
        whole = chain(first, group)  # noqa: B031 (it goes on from where `first` ends)
        if is_routine and len(first) > _TOLD_SINGLY:
            yield _stretch(first[0], whole)
        else:
            yield from (_single(entry, set_up) for entry in whole)
