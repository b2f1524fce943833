"""Replay holds every erased blob to a redaction on record, and every stand-in to what the rules give."""

from collections import Counter

from ledger import events as ev
from ledger.blobs import ERASED, Digest
from ledger.core.claims import require
from ledger.core.erasure.holdings import Holding, erased_answer, holdings, swarm_opening
from ledger.core.erasure.rows import is_erased_row
from ledger.core.state import Run
from ledger.core.swarm.cards import read_cards
from ledger.core.swarm.state import Swarm
from ledger.errors import Mismatch


class Erasures:
    def __init__(self, erased: set[Digest]) -> None:
        """`erased` grows as the log's blobs are read."""
        self._erased = erased
        self._unclaimed: dict[Digest, tuple[int, list[Holding]]] = {}
        self._claimed: set[Digest] = set()
        self._unexplained: dict[Digest, int] = {}
        self._explained: set[Digest] = set()

    def check(self, run: Run, entry: ev.Entry) -> None:
        """`run` has the event folded in."""
        if isinstance(event := entry.event, ev.Redacted):
            self._claim(event)
        for held in holdings(entry) if self._erased else ():
            if held.name in self._erased:
                self._check_stand_in(run, entry, held)
                if held.name not in self._claimed:
                    self._unclaimed.setdefault(held.name, (entry.seq, []))[1].append(held)

    def _check_stand_in(self, run: Run, entry: ev.Entry, held: Holding) -> None:
        content, changed = run.blob(held.name), f"what stands in for its erased blob {held.name[:16]} was changed"
        require(held.role != "fixed", f"its blob {held.name[:16]} was erased, which no redaction does")
        if isinstance(run, Swarm) and isinstance(entry.event, ev.AnswerFiled) and held.role == "answer":
            require(content == erased_answer(run.definition, entry.event), changed)
        elif held.role in ("card", "item") and (opening := swarm_opening(run)):
            [row] = read_cards((held.name,), run.blob)
            require(is_erased_row(opening, row, held.owner), changed)
        elif held.role != "tally" and content != ERASED.encode():  # A tally is counted again, like any other.
            self._unexplained.setdefault(held.name, entry.seq)  # A reply may turn out to be an answer file too.
            return
        self._explained.add(held.name)

    def _claim(self, event: ev.Redacted) -> None:
        named = [event.unit, event.context, event.item]
        of_people = named.count(None) == 3 and event.human is not None and not event.units
        require(named.count(None) == 2 or of_people, "it names a unit and a context, or neither")
        roles = Counter[str]()
        units: set[str | None] = set(event.units)
        owners = {
            "said": units,
            "answer": units,
            "card": {event.unit},
            "item": {event.item},
            "context": {event.context},
        }
        for name in event.erased:
            require(name in self._unclaimed, f"the blob {name[:16]}, which it erased, is still there")
            _, held = self._unclaimed.pop(name)
            owned = [one.owner in owners[one.role] for one in held if one.role in owners]
            require(any(owned) or not owned, f"it erases the blob {name[:16]} of something that it does not name")
            self._claimed.add(name)
            roles.update({one.role for one in held})
        people = roles["rating"] if roles["rating"] or roles["sheet"] else None
        require(event.human == people, "it erases other answers of people than it says")
        require(not of_people or roles.keys() <= {"rating", "sheet"}, "it erases more than people's answers")

    def finish(self) -> None:
        for name, (seq, _) in self._unclaimed.items():
            raise Mismatch(seq, f"its blob {name[:16]} was erased, and no redaction is on record for it")
        for name, seq in self._unexplained.items():
            if name not in self._explained:
                raise Mismatch(seq, f"what stands in for its erased blob {name[:16]} was changed")
