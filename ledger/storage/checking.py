"""Replay a ledger before it is taken in or changed."""

from ledger.core.state import Run
from ledger.errors import Mismatch, SwarmError
from ledger.storage.replaying import replay_ledger
from ledger.storage.store import Store


def replayed(store: Store, refusal: str, advice: str) -> Run:
    """Its state, if it replays. The caller holds a transaction."""
    try:
        return replay_ledger(store, None).run
    except Mismatch as mismatch:
        where = f"at event {mismatch.seq}, " if mismatch.seq else ""
        raise SwarmError(f"{refusal}: {where}{mismatch.problem}. {advice}") from None
