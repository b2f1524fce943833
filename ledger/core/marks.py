"""A run that is made of others holds each of them to the marks that it has on record."""

import json

from ledger import events as ev
from ledger.seal import Row


def mark_problem(mark: ev.Mark, row: Row | None) -> str | None:
    """`row` is the one that the marked run has in that place. A mark is of its first event or of a tally."""
    if row is None or row.hash != mark.head.encode():
        return f"its cell {mark.run} lacks the event {mark.seq} that it has on record: that log was cut or replaced"
    counted = json.loads(row.payload).get("valid") if row.type == b"Tallied" else 0 if mark.seq == 1 else None
    return None if counted == mark.valid else f"its count of the cell {mark.run} is not that of a tally there"
