"""Which rows of a table a seed draws, and the units of a jury over items. Runs replay through this."""

import hashlib
import heapq
import re
from collections.abc import Sequence

from ledger.contracts.units import UNIT_ID, Card, numbered_id


def sample(ids: Sequence[str], n: int, seed: int) -> list[int]:
    """Positions, in the table's order. A row's lot depends on its id alone, so sorting the table changes nothing."""
    lots = ((hashlib.sha256(f"{seed}:{id}".encode()).digest(), at) for at, id in enumerate(ids))
    return sorted(at for _, at in heapq.nsmallest(n, lots))


def judgements(items: Sequence[str], jurors: Sequence[Card]) -> tuple[Card, ...]:
    """A card for each item and juror. Its id is made of theirs, or of their numbers where those make no id."""
    named = [re.sub(r"[^A-Za-z0-9_]+", "-", key).strip("-_") for key in items]
    numbered = [numbered_id("item", at, len(items)) for at in range(1, len(items) + 1)]
    own = [str(juror["id"]) for juror in jurors]
    places = [str(at) for at in range(1, len(jurors) + 1)]
    for starts, ends in ((named, own), (numbered, own), (numbered, places)):
        ids = [f"{start}-{end}" for start in starts for end in ends]
        if all(map(UNIT_ID.fits, ids)) and len({id.lower() for id in ids}) == len(ids):
            break
    pairs = ((key, juror) for key in items for juror in jurors)
    return tuple(
        {**juror, "id": id, "item": key, "juror": juror["id"]} for id, (key, juror) in zip(ids, pairs, strict=True)
    )
