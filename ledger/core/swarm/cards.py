"""A swarm's cards, as its first event keeps them in blobs."""

from collections.abc import Iterator, Sequence

from ledger import events as ev
from ledger.blobs import NewBlobs, ReadBlob
from ledger.contracts.units import Card
from ledger.text import js

_DEALT_TOGETHER = 1000


def store_cards(cards: Sequence[Card], blobs: NewBlobs, *, dealt: bool) -> ev.Cards:
    """A listed card may describe a real person or thing, so it has a blob of its own. A dealt one is made up."""
    size = _DEALT_TOGETHER if dealt else 1
    groups = (cards[at : at + size] for at in range(0, len(cards), size))
    return tuple(blobs.keeper(str(group[0]["id"]))(js.compact(group).encode("utf-8")) for group in groups)


def read_cards(stored: ev.Cards, blob: ReadBlob) -> Iterator[Card]:
    for group in stored:
        yield from js.loads(blob(group).decode("utf-8")) if isinstance(group, str) else group


def cards_by_id(opening: ev.RunCreated | ev.RunImported, blob: ReadBlob) -> dict[str, Card]:
    """Equal texts become one object: the cards of a large panel repeat a few of them."""
    texts = {id: id for id in opening.units}
    found = {}
    for id, card in zip(opening.units, read_cards(opening.cards, blob), strict=False):
        for name, value in card.items():
            if isinstance(value, str):
                card[name] = texts.setdefault(value, value)
        found[id] = card
    return found
