"""MOVED."""

from ledger.core.caveats import ASKING_VERBS, redactions, require_whole, unchecked

__all__ = ["ASKING_VERBS", "redactions", "require_whole", "unchecked"]
