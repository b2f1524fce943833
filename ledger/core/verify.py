"""Walk a log from its first row: the hash chain, the blobs, and then what each event claims."""

import json
from collections import Counter
from collections.abc import Callable, Iterable
from datetime import datetime

from ledger import events as ev
from ledger.core.approval import refuse
from ledger.core.claims import Disagreement, NewerMethod, require, same
from ledger.core.fold import evolve
from ledger.core.state import AnyRun, Chain, Swarm
from ledger.core.swarm import verify as swarm
from ledger.errors import Mismatch, SwarmError
from ledger.methods.briefs import Blobs
from ledger.seal import GENESIS, Row, encode, unseal
from ledger.text.encoding import digest

_UNPROCESSABLE = (SwarmError, ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)


def verify(
    rows: Iterable[Row], stored: Callable[[ev.Digest], bytes | None], digests: Iterable[ev.Digest]
) -> tuple[AnyRun, Counter[str]]:
    """The run, and how many of each thing were checked. Raises Mismatch at the first event that disagrees."""
    run: AnyRun | None = None
    checked: Counter[str] = Counter()
    named: set[ev.Digest] = set()
    at_hand: dict[ev.Digest, bytes] = {}

    def blob(name: ev.Digest) -> bytes:
        content = at_hand.get(name) or stored(name)
        if content is None:
            raise Disagreement(f"its blob {name[:16]} is missing")
        return content

    for seq, row in enumerate(rows, 1):
        entry = unseal(run.head if run else GENESIS, seq, row)
        try:
            require(_is_time(entry.time), "its time is malformed")
            for text, value in ((row.actor, entry.actor), (row.payload, entry.event)):
                if text != encode(value):
                    json.loads(text, object_pairs_hook=_require_distinct)
            at_hand.clear()
            for name in entry.event.blobs():
                if name is not None and name not in named:
                    at_hand[name] = blob(name)
                    require(digest(at_hand[name]) == name, f"its blob {name[:16]} was changed")
                    named.add(name)
            _check(run, entry.event, blob, checked)
        except Disagreement as error:
            raise Mismatch(seq, str(error)) from None
        except NewerMethod:
            raise
        except _UNPROCESSABLE as error:
            # A forged payload may have any content; what the rules cannot even process, they did not produce.
            detail = str(error) if isinstance(error, SwarmError) else type(error).__name__
            raise Mismatch(seq, f"it cannot be decided again from the events before it ({detail})") from None
        run = evolve(run, entry)
    if run is None:
        raise Mismatch(1, "the log is empty")
    if extra := Counter(digests) - Counter(named):
        raise Mismatch(
            None, f"the blob {str(min(extra, key=str))[:16]} belongs to no event: it was added, or the log was cut"
        )
    checked.update(events=len(run.entries), blobs=len(named))
    return run, checked


def _is_time(text: str) -> bool:
    try:
        return datetime.fromisoformat(text).replace(tzinfo=None).isoformat(timespec="milliseconds") + "Z" == text
    except ValueError:
        return False


def _require_distinct(pairs: list[tuple[str, object]]) -> None:
    """Of two equal keys SQLite reads the first and we the last, so a query would show what was never checked."""
    require(len(dict(pairs)) == len(pairs), "its JSON has a key twice")


def _check(run: AnyRun | None, event: ev.Event, blob: Blobs, checked: Counter[str]) -> None:
    if run is None:
        _check_opening(event, blob, checked)
    elif isinstance(run, Swarm) and isinstance(event, ev.SwarmEvent):
        swarm.check_event(run, event, blob, checked)
    elif isinstance(event, ev.ApprovalRefused):
        same(event, refuse(run, event.verb), "the budget")
    elif isinstance(event, ev.ApprovalGranted):
        require((event.n, event.budget) == (run.n, run.budget), "it approves another size than the run's")
    elif isinstance(event, ev.LedgerImported):
        require(event.head == run.head, "it names another head than the event before it")
    elif isinstance(event, ev.AgentFinished):
        checked["agents"] += 1
    elif not isinstance(run, Swarm):
        from ledger.core.review import verify as flows  # Only chains and reviews pay for this import.

        if isinstance(run, Chain):
            flows.check_chain_event(run, event, blob, checked)
        else:
            flows.check_review_event(run, event, blob, checked)


def _check_opening(event: ev.Event, blob: Blobs, checked: Counter[str]) -> None:
    if isinstance(event, ev.RunCreated):
        swarm.check_creation(event, blob)
        checked["cards"] = event.n
    elif isinstance(event, ev.RunImported):
        swarm.check_import(event, blob)
    elif isinstance(event, ev.ChainCreated | ev.ReviewCreated):
        from ledger.core.review import verify as flows

        flows.check_creation(event, blob)
