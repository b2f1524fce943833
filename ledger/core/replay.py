"""Walk a log from its first row: the hash chain, the blobs, and then what each event claims."""

import json
from collections import Counter
from collections.abc import Callable, Iterable
from datetime import datetime
from functools import lru_cache

import msgspec
from msgspec import Struct

from ledger import events as ev
from ledger.blobs import Blob, Digest, ReadBlob, StandIn, Withheld, is_erased
from ledger.core.approval import refuse
from ledger.core.erasure.replay import Erasures
from ledger.core.fold import evolve
from ledger.core.kinds import kind_of
from ledger.core.resume import is_over_budget, refused_retry
from ledger.core.state import Impossible, Run, require, same
from ledger.errors import Mismatch, NeedsUpgrade, SwarmError
from ledger.seal import GENESIS, EventRow, encode, unseal

_RECENT_BLOBS = 16
_OF_EVERY_KIND = frozenset(
    {
        ev.AgentFinished,
        ev.ApprovalRefused,
        ev.ApprovalGranted,
        ev.CommandsAccepted,
        ev.Retried,
        ev.Redacted,
        ev.LedgerImported,
        ev.WitnessMissed,
    }
)
_UNPROCESSABLE = (SwarmError, ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)


class Verified(Struct, frozen=True):
    run: Run
    checked: Counter[str]
    """How many of each thing."""
    head_seq: int | None
    """The event that has the head which was asked for."""
    hand_over: Callable[[ReadBlob], None]
    """Has `run` read its blobs from there from now on, so that it can be used in place of a second fold."""


class _CheckedBlobs:
    """Reads blobs, holding each to its name, and remembers which of them the log has named."""

    def __init__(self, stored: Callable[[Digest], Blob | None]) -> None:
        self._stored = stored
        self.named: set[Digest] = set()
        self.erased: set[Digest] = set()
        self.withheld: set[Digest] = set()
        self._recent: dict[Digest, bytes] = {}
        """An event's blobs are read again by its check, and by the next event's."""
        self._successor: ReadBlob | None = None

    def hand_over(self, read: ReadBlob) -> None:
        self._successor, self._stored = read, lambda _: None
        self._recent.clear()
        self.named.clear()  # It is empty by now, but still has the room of every name.

    def read(self, name: Digest) -> bytes:
        if (content := self._recent.get(name)) is not None:
            return content
        if self._successor:
            return self._successor(name)
        if (blob := self._stored(name)) is None:
            raise Impossible(f"its blob {name[:16]} is missing")
        if name not in self.named:
            if isinstance(blob.content, (StandIn, Withheld)):
                (self.erased if is_erased(blob.content) else self.withheld).add(name)
            elif blob.name != name:
                raise Impossible(f"its blob {name[:16]} was changed")
            self.named.add(name)
        if len(self._recent) >= _RECENT_BLOBS:
            self._recent.clear()
        self._recent[name] = blob.content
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
        case ev.BaseTried() | ev.TriedTogether():
            return {gate.output for gate in event.gates if gate.exit_code != 0}
        case ev.GateRan(exit_code=0) if isinstance(opening, ev.RunCreated | ev.RunImported):
            return set()
    return {entry.quotes, *event.blobs()}


def verify(
    rows: Iterable[EventRow],
    stored: Callable[[Digest], Blob | None],
    digests: Iterable[Digest],
    head: str | None = None,
) -> Verified:
    """Raises Mismatch at the first event that disagrees. `head` is the start of a hash to look for."""
    run, head_seq, checked, blobs = None, None, Counter[str](), _CheckedBlobs(stored)
    erasures, read, named = Erasures(blobs.erased), blobs.read, blobs.named
    for seq, row in enumerate(rows, 1):
        try:
            entry = unseal(run.head if run else GENESIS, seq, row, read)
            _check_row(row, entry)
            for name in entry.event.blobs():
                if name is not None and name not in named:
                    read(name)
            if blobs.withheld and (lacking := blobs.withheld & needed_blobs(run.opening if run else None, entry)):
                raise Impossible(f"its blob {min(lacking)[:16]} was left out, though replay needs it")
            if run is None:
                if isinstance(entry.event, ev.FirstEvent):
                    rules = kind_of(entry.event).replay()
                    rules.check_opening(entry.event, read, checked)
            elif type(entry.event) not in _OF_EVERY_KIND or not _check_common(run, entry, checked):
                rules.check_event(run, entry, checked)
            run = evolve(run, entry, read)
            if blobs.erased or type(entry.event) is ev.Redacted:
                erasures.check(run, entry)
        except Impossible as error:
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
    return Verified(run, checked, head_seq, blobs.hand_over)


def _check_row(row: EventRow, entry: ev.Entry) -> None:
    _check_time_and_actor(entry.time, row.actor)
    if row.payload != encode(entry.event):
        _check_keys(row.payload)


@lru_cache(maxsize=1)
def _check_time_and_actor(time: str, actor: bytes) -> None:
    try:
        again = datetime.fromisoformat(time).replace(tzinfo=None).isoformat(timespec="milliseconds") + "Z"
    except ValueError:
        again = None
    require(again == time, "its time is malformed")
    _check_keys(actor)


def _check_keys(text: bytes) -> None:
    """JSON that comes back the same from decoding and encoding has no key twice, which is quick to tell."""
    try:
        if msgspec.json.encode(msgspec.json.decode(text)) == text:
            return
    except msgspec.DecodeError:  # Half an emoji.
        pass
    json.loads(text, object_pairs_hook=_require_distinct)


def _require_distinct(pairs: list[tuple[str, object]]) -> None:
    """Of two equal keys SQLite reads the first and we the last, so a query would show what was never checked."""
    require(len(dict(pairs)) == len(pairs), "its JSON has a key twice")


def _check_common(run: Run, entry: ev.Entry, checked: Counter[str]) -> bool:
    """False for an event that is left to the rules of the run's kind."""
    match event := entry.event:
        case ev.AgentFinished():
            checked["agents"] += 1
        case ev.ApprovalRefused() if run.approval != "pending":
            same(event, refused_retry(run, event.n), "the budget")
            require(event.n > event.budget, "it refuses a retry that is within the budget")
        case ev.ApprovalRefused():
            same(event, refuse(run, event.verb, event.estimate), "the budget")
        case ev.ApprovalGranted():
            require((event.n, event.budget) == (run.to_buy, run.budget), "it approves another size than the run's")
        case ev.CommandsAccepted():
            require(event.commands == run.commands(), "it accepts other commands than the run's")
        case ev.WitnessMissed():
            pass  # It only counts against the run.
        case ev.Retried() if is_over_budget(run, event):
            raise Impossible("it goes over the budget, and nobody approved")
        case ev.Redacted():
            origin = run.swarm_opening.origin if run.swarm_opening else None
            known = {*run.unit_ids(), *(origin.others or () if origin else ())}
            require(set(event.units) <= known, "it names a unit that the run does not have")
        case ev.LedgerImported():
            require(event.head == run.head, "it names another head than the event before it")
        case _:
            return False
    return True
