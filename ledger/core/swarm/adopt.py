"""MOVED."""

from ledger.core.swarm.draft import adopt, adopted_inputs, altered_inputs

__all__ = ["adopt", "adopted_inputs", "altered_inputs"]
