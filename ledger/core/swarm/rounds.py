"""The earlier rounds that a follow-up keeps: what was said in each, and what its briefs quote of that."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from msgspec import UNSET, Struct
from msgspec.structs import replace

from ledger import events as ev
from ledger.blobs import ERASED, Digest, NewBlobs, ReadBlob, is_erased
from ledger.contracts.questions.answer import Contract
from ledger.contracts.recorded import Card, Measures
from ledger.methods import hearing
from ledger.methods.hearing import QuotedField, quoted_by
from ledger.methods.pairing import PLACES
from ledger.text import js

NO_ANSWER = "(no answer)"
"""What a brief shows for an optional question that the unit skipped."""
_PER_BLOB = 1000
_CIRCLE = ("item", *PLACES)
"""Peers agree in these: "first" means the same only to jurors who read the same two texts in the same order."""


class PastRound(Struct, frozen=True):
    run: str
    head: str
    contract: Contract
    measures: Measures
    heard: bool
    """Its briefs showed its units what others had said."""
    cards: Mapping[str, Card]
    """Of each unit that answered, only what counting needs: its weight, or its place in a jury over items."""
    answers: Mapping[str, Mapping[str, Any]]
    contexts: dict[str, bytes] = {}
    """Where its own ledger was read: those that its briefs showed."""
    where: tuple[str, ...] = ()
    """What chose its units from the round before it."""


def counting_card(card: Card, weight: str | None, items: ev.Items | None) -> Card:
    needed = ("item", "juror", *(PLACES if items.systems else ())) if items else (weight,)
    return {name: value for name, value in card.items() if name == "id" or name in needed}


def quotes_in(placeholders: Iterable[str], rounds: Sequence[PastRound]) -> dict[str, QuotedField]:
    """By placeholder, each with the number of its round. One that names what no round asked is left out."""
    found = {}
    for name in sorted(placeholders):
        if one := quoted_by(name):
            is_id = one.field == "id" and one.who == "peer"
            asked = [at for at, past in enumerate(rounds, 1) if is_id or one.field in past.contract.fields]
            if asked and one.round in (None, *asked):
                found[name] = one._replace(round=one.round or asked[-1])
    return found


def placeholder_names(rounds: Sequence[PastRound], used: Iterable[str]) -> list[str]:
    """All that a brief may quote, in the usual spelling and in those that it `used`."""
    fields = [(at, name) for at, past in enumerate(rounds, 1) for name in past.contract.fields]
    usual = (f"{who}.{name}" for at, name in fields for who in ("earlier", "peer", "peers", f"round{at}"))
    return [*usual, *quotes_in(used, rounds)]


def kept_of(rounds: Sequence[PastRound], placeholders: Iterable[str], asked: Collection[str]) -> Iterator[PastRound]:
    """Every closed answer. Free text may be personal, so it is kept only where a brief can quote it."""
    quotes = quotes_in(placeholders, rounds)
    last = {f"earlier.{name}" for name in rounds[-1].contract.fields} if rounds else ()  # The origin has these.
    for at, past in enumerate(rounds, 1):
        own = {one.field for name, one in quotes.items() if one.round == at and name not in last}
        shared = {one.field for one in quotes.values() if one.round == at and one.who != "earlier"}
        fields = {name: field for name, field in past.contract.fields.items() if not field.free_text or name in own}
        answers = {
            id: {
                name: said[name]
                for name, field in fields.items()
                if name in said
                if not field.free_text or ((id in asked or name in shared) and said[name] != field.holding(ERASED))
            }
            for id, said in past.answers.items()
        }
        required = tuple(name for name in past.contract.required if name in fields)
        yield replace(past, contract=Contract(required, fields), answers=answers, contexts={})


def stored(past: PastRound, blobs: NewBlobs) -> ev.KeptRound:
    """Each unit's texts have a blob of their own, which ends in a nonce as a card's does."""
    rows, texts, free = [], {}, past.contract.free_texts
    for id, said in past.answers.items():
        if own := {name: value for name, value in said.items() if name in free}:
            texts[id] = blobs.keeper(id)(js.compact(own).encode("utf-8") + b"\n" + blobs.nonce())
        rows.append([past.cards[id], {name: value for name, value in said.items() if name not in free}, list(own)])
    groups = (js.compact(rows[at : at + _PER_BLOB]).encode("utf-8") for at in range(0, len(rows), _PER_BLOB))
    about = past.run, past.head, past.contract, past.measures, past.heard
    return ev.KeptRound(*about, tuple(map(blobs.keep, groups)), texts, past.where or UNSET)


def _read(kept: ev.KeptRound, blob: ReadBlob) -> PastRound:
    cards, answers = {}, {}
    for card, closed, texts in (row for group in kept.answers for row in js.loads(blob(group).decode("utf-8"))):
        cards[id := card["id"]], answers[id] = card, closed
        if texts and is_erased(data := blob(kept.texts[id])):
            answers[id] |= {name: kept.contract.fields[name].holding(ERASED) for name in texts}
        elif texts:
            answers[id] |= js.loads(data.partition(b"\n")[0].decode("utf-8"))
    return PastRound(
        kept.run, kept.head, kept.contract, kept.measures, kept.heard, cards, answers, {}, kept.where or ()
    )


def recorded_rounds(origin: ev.Origin | None, blob: ReadBlob) -> tuple[PastRound, ...]:
    return tuple(_read(kept, blob) for kept in (origin.rounds or () if origin else ()))


def are_same(kept: PastRound, again: PastRound) -> bool:
    """Whether a round is kept as its own run has it. A text that either has erased cannot be compared."""
    about = [(one.run, one.head, one.measures, one.heard, one.where, list(one.cards.items())) for one in (kept, again)]
    for name, field in kept.contract.fields.items():
        if name not in again.contract.fields and field.free_text:  # Its own ledger is not at hand.
            continue
        if field != again.contract.fields.get(name):
            return False
        for id, said in kept.answers.items():
            both = said.get(name), again.answers.get(id, {}).get(name)
            is_gone = field.free_text and (both[1] is None or field.holding(ERASED) in both)
            if js.compact(both[0]) != js.compact(both[1]) and not is_gone:
                return False
    return about[0] == about[1]


class Quotations:
    """What each unit's brief quotes of the earlier rounds."""

    def __init__(
        self, rounds: Sequence[PastRound], placeholders: Iterable[str], asked: Iterable[str], seed: int | None
    ) -> None:
        self._rounds, self.quotes = rounds, quotes_in(placeholders, rounds)
        self._circles: dict[str, hearing.Circle] = {}
        heard = [one for one in self.quotes.values() if one.who != "earlier"]
        self._most = hearing.MOST_PEERS if any(one.who == "peers" for one in heard) else 1
        self.hears_one = any(one.who == "peer" for one in heard)
        if not heard:
            return
        # A speaker has something to say: in the latest round that is heard, one of its texts if any is shown.
        latest = max(one.round or 0 for one in heard)
        past, fields = rounds[latest - 1], {one.field for one in heard if one.round == latest} - {"id"}
        needed = fields & past.contract.free_texts or fields
        groups: dict[object, tuple[list[str], list[str]]] = {}

        def group_of(id: str) -> tuple[list[str], list[str]]:
            card = rounds[-1].cards.get(id) or past.cards[id]
            return groups.setdefault(tuple(card.get(name) for name in _CIRCLE if "juror" in card), ([], []))

        for id in (id for id, said in past.answers.items() if not needed or not needed.isdisjoint(said)):
            group_of(id)[0].append(id)
        for id in asked:
            group_of(id)[1].append(id)
        for speakers, listeners in groups.values():
            self._circles |= dict.fromkeys(listeners, hearing.Circle(speakers, listeners, seed or 0))

    def heard_by(self, unit: str) -> list[str]:
        return self._circles[unit].heard_by(unit, self._most) if self._circles else []

    def _said(self, one: QuotedField, unit: str) -> Any:
        answer = self._rounds[(one.round or 0) - 1].answers.get(unit, {})
        return unit if one.field == "id" else answer.get(one.field, NO_ANSWER)

    def of(self, unit: str) -> dict[str, Any]:
        """By placeholder. They are filled in one pass, so nothing in a unit's words is ever expanded."""
        found, heard = {}, self.heard_by(unit)
        for name, one in self.quotes.items():
            if one.who == "peers":
                said = [(other, js.as_text(self._said(one, other))) for other in heard]
                found[name] = hearing.listed(said, self._circles[unit].others(unit))
            elif one.who == "peer":
                found[name] = self._said(one, heard[0]) if heard else hearing.NOBODY
            else:
                found[name] = self._said(one, unit)
        return found

    def blobs_for(self, unit: str, kept: Sequence[ev.KeptRound]) -> Iterator[Digest]:
        """The texts that the unit's brief may show: its own, and those of whom it hears."""
        shown = (unit, *self.heard_by(unit))
        return (one.texts[id] for one in kept if one.texts for id in shown if id in one.texts)
