"""MOVED."""

from ledger.core.swarm.cards import TakenRows as Tabled
from ledger.core.swarm.cards import recorded_rows as as_recorded
from ledger.core.swarm.cards import rows_are_consistent as is_consistent
from ledger.core.swarm.cards import wanted_by

__all__ = ["Tabled", "as_recorded", "is_consistent", "wanted_by"]
