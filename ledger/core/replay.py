"""Walk a log from its first row: the hash chain, the blobs, and then what each event claims."""

import json
from collections import Counter
from collections.abc import Callable, Iterable
from datetime import datetime
from functools import lru_cache

from msgspec import Struct

from ledger import events as ev
from ledger.blobs import Blob, Digest, is_erased, is_withheld
from ledger.core.approval import refuse
from ledger.core.checks import Disagreement, require, same
from ledger.core.erasure.replay import Erasures
from ledger.core.fold import evolve
from ledger.core.kinds import kind_of
from ledger.core.resume import is_over_budget, refused_retry
from ledger.core.state import Run
from ledger.errors import Mismatch, NeedsUpgrade, SwarmError
from ledger.seal import GENESIS, Row, encode, unseal

_UNPROCESSABLE = (SwarmError, ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)


class Verified(Struct, frozen=True):
    run: Run
    checked: Counter[str]
    """How many of each thing."""
    head_seq: int | None
    """The event that has the head which was asked for."""


class _CheckedBlobs:
    """Reads blobs, holding each to its name, and remembers which of them the log has named."""

    def __init__(self, stored: Callable[[Digest], Blob | None]) -> None:
        self._stored = stored
        self.named: set[Digest] = set()
        self.erased: set[Digest] = set()
        self.withheld: set[Digest] = set()
        self.read = lru_cache(maxsize=4)(self._read)  # An event's blobs are read again by its check, and by the next.

    def _read(self, name: Digest) -> bytes:
        if (blob := self._stored(name)) is None:
            raise Disagreement(f"its blob {name[:16]} is missing")
        if name not in self.named:
            if is_erased(blob.content):
                self.erased.add(name)
            elif is_withheld(blob.content):
                self.withheld.add(name)
            else:
                require(blob.name == name, f"its blob {name[:16]} was changed")
            self.named.add(name)
        return blob.content


def needed_blobs(opening: ev.Event | None, entry: ev.Entry) -> set[Digest | None]:
    """Those of an event that replay or a page may read. A proof leaves out a blob that no event needs.

    That is what a program printed around its reply, the files of a fanout's unit, and the output of a passing gate
    that no page shows.
    """
    match event := entry.event:
        case ev.AgentFinished():
            return {entry.quotes, event.text}
        case ev.WorkCollected():
            return {entry.quotes, event.answer}
        case ev.BaseTried():
            return {gate.output for gate in event.gates if gate.exit_code != 0}
        case ev.GateRan(exit_code=0) if isinstance(opening, ev.RunCreated | ev.RunImported):
            return set()
    return {entry.quotes, *event.blobs()}


def verify(
    rows: Iterable[Row], stored: Callable[[Digest], Blob | None], digests: Iterable[Digest], head: str | None = None
) -> Verified:
    """Raises Mismatch at the first event that disagrees. `head` is the start of a hash to look for."""
    run, head_seq, checked, blobs = None, None, Counter[str](), _CheckedBlobs(stored)
    erasures = Erasures(blobs.erased)
    for seq, row in enumerate(rows, 1):
        try:
            entry = unseal(run.head if run else GENESIS, seq, row, blobs.read)
            _check_row(row, entry)
            for name in entry.event.blobs():
                if name is not None and name not in blobs.named:
                    blobs.read(name)
            if blobs.withheld and (lacking := blobs.withheld & needed_blobs(run.opening if run else None, entry)):
                raise Disagreement(f"its blob {min(lacking)[:16]} was left out, though replay needs it")
            if run is not None:
                _check_event(run, entry, checked)
            elif isinstance(entry.event, ev.FirstEvent):
                kind_of(entry.event).replay().check_opening(entry.event, blobs.read, checked)
            run = evolve(run, entry, blobs.read)
            erasures.check(run, entry)
        except Disagreement as error:
            raise Mismatch(seq, str(error)) from None
        except NeedsUpgrade:
            raise
        except _UNPROCESSABLE as error:
            # A forged payload may have any content; what the rules cannot even process, they did not produce.
            detail = str(error) if isinstance(error, SwarmError) else type(error).__name__
            raise Mismatch(seq, f"it cannot be decided again from the events before it ({detail})") from None
        if head and head_seq is None and entry.hash.startswith(head):
            head_seq = seq
    if run is None:
        raise Mismatch(1, "the log is empty")
    erasures.finish()
    erased, withheld = len(blobs.erased), len(blobs.withheld)
    checked.update(events=run.seq, blobs=len(blobs.named) - erased - withheld, erased=erased, withheld=withheld)
    for name in digests:
        if name not in blobs.named:
            raise Mismatch(None, f"the blob {str(name)[:16]} belongs to no event: it was added, or the log was cut")
        blobs.named.remove(name)
    return Verified(run, checked, head_seq)


def _check_row(row: Row, entry: ev.Entry) -> None:
    require(_is_time(entry.time), "its time is malformed")
    for text, value in ((row.actor, entry.actor), (row.payload, entry.event)):
        if text != encode(value):
            json.loads(text, object_pairs_hook=_require_distinct)


@lru_cache(maxsize=1)
def _is_time(text: str) -> bool:
    try:
        return datetime.fromisoformat(text).replace(tzinfo=None).isoformat(timespec="milliseconds") + "Z" == text
    except ValueError:
        return False


def _require_distinct(pairs: list[tuple[str, object]]) -> None:
    """Of two equal keys SQLite reads the first and we the last, so a query would show what was never checked."""
    require(len(dict(pairs)) == len(pairs), "its JSON has a key twice")


def _check_event(run: Run, entry: ev.Entry, checked: Counter[str]) -> None:
    match event := entry.event:
        case ev.AgentFinished():
            checked["agents"] += 1
        case ev.ApprovalRefused() if run.approval != "pending":
            same(event, refused_retry(run, event.n), "the budget")
            require(event.n > event.budget, "it refuses a retry that is within the budget")
        case ev.ApprovalRefused():
            same(event, refuse(run, event.verb, event.estimate), "the budget")
        case ev.ApprovalGranted():
            require((event.n, event.budget) == (run.n, run.budget), "it approves another size than the run's")
        case ev.CommandsAccepted():
            require(event.commands == run.commands(), "it accepts other commands than the run's")
        case ev.Retried() if is_over_budget(run, event):
            raise Disagreement("it goes over the budget, and nobody approved")
        case ev.Redacted():
            require(set(event.units) <= set(run.unit_ids()), "it names a unit that the run does not have")
        case ev.LedgerImported():
            require(event.head == run.head, "it names another head than the event before it")
        case _:
            kind_of(run.opening).replay().check_event(run, entry, checked)
