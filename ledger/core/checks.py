"""MOVED."""

from ledger.core.state import OUT_OF_TURN, mark_problem, recorded_names, require, same
from ledger.core.state import Impossible as Disagreement

__all__ = ["OUT_OF_TURN", "Disagreement", "mark_problem", "recorded_names", "require", "same"]
