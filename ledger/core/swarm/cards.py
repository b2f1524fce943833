"""A swarm's cards, as its first event keeps them in blobs."""

from collections.abc import Iterator, Sequence

from ledger import events as ev
from ledger.blobs import Digest, NewBlobs, ReadBlob
from ledger.contracts.units import Card
from ledger.text import js

_DEALT_TOGETHER = 1000


def store_cards(cards: Sequence[Card], blobs: NewBlobs, *, dealt: bool) -> ev.Cards:
    """A listed card may describe a real person or thing, so it has a blob of its own. A dealt one is made up.

    The second line of such a blob is a nonce, without which its brief's digest confirms no guess at the card.
    """
    size = _DEALT_TOGETHER if dealt else 1
    groups = (cards[at : at + size] for at in range(0, len(cards), size))
    return tuple(
        blobs.keeper(str(group[0]["id"]))(js.compact(group).encode("utf-8") + (b"" if dealt else b"\n" + blobs.nonce()))
        for group in groups
    )


def card_source(opening: ev.RunCreated | ev.RunImported) -> ev.Input | None:
    """The user's file whose rows the cards are. It is erased with any one of them."""
    return opening.inputs.units


def own_cards(opening: ev.RunCreated | ev.RunImported) -> dict[str, Digest]:
    """By unit, the blobs of the cards that can be erased."""
    taken = isinstance(opening, ev.RunCreated) and (opening.people or (opening.origin and opening.origin.listed))
    if not (card_source(opening) or taken) or len(opening.cards) != len(opening.units):
        return {}
    return {id: name for id, name in zip(opening.units, opening.cards, strict=True) if isinstance(name, str)}


def item_rows(opening: ev.RunCreated | ev.RunImported) -> dict[str, Digest]:
    """By item, its blob."""
    items = opening.items if isinstance(opening, ev.RunCreated) else None
    return dict(zip(items.keys, items.rows, strict=True)) if items else {}


def read_cards(stored: ev.Cards, blob: ReadBlob) -> Iterator[Card]:
    for group in stored:
        yield from js.loads(blob(group).partition(b"\n")[0].decode("utf-8")) if isinstance(group, str) else group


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
