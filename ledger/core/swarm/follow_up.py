"""A follow-up asks some of an earlier run's units again: which ones, and what it keeps of their answers."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from msgspec import Struct

from ledger import events as ev
from ledger.blobs import ERASED, NewBlobs, ReadBlob, is_erased
from ledger.contracts.definitions.units import Card
from ledger.contracts.questions.answer import Answer
from ledger.contracts.questions.fields import Field
from ledger.contracts.questions.measures import MOST_CONDITIONS, is_on_answer, parse_condition
from ledger.core.swarm.units import read_cards
from ledger.errors import SwarmError
from ledger.text import js
from ledger.text.escaping import count

_KEPT_TOGETHER = 1000
NO_ANSWER = "(no answer)"
"""What a brief shows for an optional question that the unit skipped."""


class FollowedUnits(Struct, frozen=True):
    """The units that a follow-up takes from a run, as of one head."""

    run: str
    head: str
    kind: str
    seed: int | None
    where: tuple[str, ...]
    among: int
    listed: bool
    fields: dict[str, Field]
    cards: tuple[Card, ...]
    answers: Mapping[str, Mapping[str, Any]]
    people: ev.People | None = None
    varied: dict[str, str] = {}
    """Of a cell: what filled each `vary.NAME`."""

    def kept_fields(self, placeholders: Collection[str]) -> dict[str, Field]:
        """Free text may be personal, so it is copied only where the brief quotes it."""
        return {name: f for name, f in self.fields.items() if not f.free_text or f"earlier.{name}" in placeholders}

    def said(self, fields: Collection[str]) -> Iterator[tuple[str, Answer]]:
        for card in self.cards:
            answer = self.answers[id := str(card["id"])]
            yield id, {name: answer[name] for name in fields if name in answer}

    def recorded(self, placeholders: Collection[str], blobs: NewBlobs) -> ev.Origin:
        fields = self.kept_fields(placeholders)
        closed = [said for _, said in self.said([name for name, field in fields.items() if not field.free_text])]
        groups = (closed[at : at + _KEPT_TOGETHER] for at in range(0, len(closed), _KEPT_TOGETHER))
        answers = tuple(blobs.keep(js.compact(group).encode("utf-8")) for group in groups)
        texts = {  # As on a card, the nonce keeps a brief's digest from confirming a guess at an erased text.
            id: blobs.keeper(id)(js.compact(said).encode("utf-8") + b"\n" + blobs.nonce())
            for id, said in self.said([name for name, field in fields.items() if field.free_text])
            if said
        }
        return ev.Origin(self.run, self.head, self.where, self.among, self.listed, fields, answers, texts)


def chosen(
    where: Sequence[str],
    fields: Mapping[str, Field],
    cards: Sequence[Card],
    answers: Mapping[str, Mapping[str, Any]],
) -> tuple[Card, ...]:
    """The cards of the units that answered, and that meet every condition. Raises SwarmError."""
    if len(where) > MOST_CONDITIONS:
        raise SwarmError(f"--where may be given at most {MOST_CONDITIONS} times.")
    conditions = [parse_condition(text, fields, cards) for text in where]
    answered = ((card, answers[id]) for card in cards if (id := str(card["id"])) in answers)
    return tuple(card for card, answer in answered if all(each.holds(card, answer) for each in conditions))


def earlier_answers(units: Sequence[str], origin: ev.Origin, blob: ReadBlob) -> dict[str, Answer]:
    closed = (said for group in origin.answers for said in js.loads(blob(group).decode("utf-8")))
    found = dict(zip(units, closed, strict=True))
    erased = {name: ERASED for name, field in origin.fields.items() if field.free_text}
    for id, name in origin.texts.items():
        data = blob(name)
        found[id] |= erased if is_erased(data) else js.loads(data.partition(b"\n")[0].decode("utf-8"))
    return found


def as_recorded(opening: ev.RunCreated, origin: ev.Origin, blob: ReadBlob) -> FollowedUnits:
    """What the follow-up's own ledger says that it took."""
    cards, answers = tuple(read_cards(opening.cards, blob)), earlier_answers(opening.units, origin, blob)
    kind, seed = opening.definition.kind, opening.seed
    taken = origin.where, origin.among, origin.listed, origin.fields
    return FollowedUnits(origin.run, origin.head, kind, seed, *taken, cards, answers, opening.people)


def is_consistent(earlier: FollowedUnits) -> bool:
    """As far as one ledger can show: its closed answers are valid, and each meets the conditions on answers."""
    fields, cards = earlier.fields, earlier.cards
    given = ((fields[name], value) for answer in earlier.answers.values() for name, value in answer.items())
    if len(cards) > earlier.among or any(field.problem(value) for field, value in given if not field.free_text):
        return False
    return (
        chosen([text for text in earlier.where if is_on_answer(text, fields)], fields, cards, earlier.answers) == cards
    )


def origin_sentence(origin: ev.Origin, n: int) -> str:
    met = f", those with {' and '.join(origin.where)}" if origin.where else ""
    return (
        f"This is a follow-up of run {origin.run} at head {origin.head[:16]}: it asks {n} of the "
        f"{count(origin.among, 'unit')} that answered there{met}."
    )
