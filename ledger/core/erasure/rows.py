"""What is left of an erased card or item: as much as the counts need."""

from collections.abc import Mapping
from typing import Any

from ledger import events as ev
from ledger.blobs import ERASED, Digest, ReadBlob, StandIn, is_erased
from ledger.contracts.units import Card
from ledger.core.swarm.cards import item_rows, own_cards, read_cards
from ledger.core.swarm.tables import counted_columns, weight_of
from ledger.text import js

Opening = ev.RunCreated | ev.RunImported


def _rows(opening: Opening) -> tuple[Mapping[str, Digest], dict[str, tuple[float, ...]]]:
    """The blobs of its items or else of its own cards, and the columns that they are counted by."""
    items = item_rows(opening)
    return items or own_cards(opening), counted_columns(opening, "item." if items else "")


def erased_rows(opening: Opening, blob: ReadBlob, named: str) -> dict[Digest, StandIn]:
    """A row keeps its weight, and stays in its group or band. A group of erased rows alone loses its name."""
    (names, counted), whole = _rows(opening), ("id", weight_of(opening))
    gone: dict[Digest, Card] = {}
    groups: set[tuple[str, str]] = set()
    for (id, name), row in zip(names.items(), read_cards(tuple(names.values()), blob), strict=True):
        if id == named or is_erased(blob(name)):
            gone[name] = row
        else:
            groups.update((field, js.as_text(row[field])) for field in counted if field in row)

    def left_of(field: str, value: Any) -> Any:
        if field not in whole and (cuts := counted.get(field)):
            return max((cut for cut in cuts if cut <= value), default=cuts[0] - 1)
        return value if field in whole or (field, js.as_text(value)) in groups else ERASED

    left = {name: {field: left_of(field, value) for field, value in row.items()} for name, row in gone.items()}
    return {name: StandIn(js.compact([row]).encode("utf-8")) for name, row in left.items()}


def is_erased_row(opening: Opening, row: Card, id: str | None) -> bool:
    kept = ("id", weight_of(opening), *counted_columns(opening, "item." if getattr(opening, "items", None) else ""))
    return row["id"] == id and all(value == ERASED for field, value in row.items() if field not in kept)
