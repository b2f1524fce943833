"""What `show` returns for every kind of run."""

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import Struct

from ledger import events as ev
from ledger.blobs import is_withheld
from ledger.core.caveats import Caveat
from ledger.core.provenance import provenance
from ledger.core.state import Run
from ledger.projections.log import concerns, sentence, set_up_of, who
from ledger.result import Result
from ledger.text.encoding import text_of


class Shown(Result, frozen=True, kw_only=True):
    status: str = "shown"
    disclosure: str
    provenance: str
    run: str
    kind: str
    title: str
    head: str
    """It vouches for all that is shown, but for the warnings."""
    warnings: tuple[str, ...]
    caveats: tuple[Caveat, ...] = ()


class UnitEvent(Struct, frozen=True):
    seq: int
    time: str
    by: str
    summary: str
    refused: str | None
    """The reply or the file that was refused."""
    printed: str | None = None
    """By an agent that finished: all of it where that is on record, else its reply."""


def heading(run: Run, warnings: Iterable[str]) -> dict[str, Any]:
    """The fields of Shown."""
    named = {"disclosure": run.disclosure, "run": run.id, "kind": run.kind, "title": run.title}
    return named | {"provenance": provenance(run), "head": run.head, "warnings": tuple(warnings)}


def _printed(run: Run, finish: ev.AgentFinished) -> str:
    whole = run.blob(finish.raw or finish.text)
    return text_of(run.blob(finish.text) if is_withheld(whole) else whole)


def unit_events(run: Run, unit: str, entries: Iterable[ev.Entry]) -> Iterator[UnitEvent]:
    set_up = set_up_of(run.opening)
    for entry in entries:
        if concerns(event := entry.event, unit):
            refused = text_of(run.blob(event.raw)) if isinstance(event, ev.AnswerRefused) and event.raw else None
            printed = _printed(run, event) if isinstance(event, ev.AgentFinished) else None
            yield UnitEvent(entry.seq, entry.time, who(entry.actor), sentence(event, set_up), refused, printed)
