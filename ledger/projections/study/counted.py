"""Until its importers name `results`."""

from ledger.projections.study.results import CountedStudy, counted

__all__ = ["CountedStudy", "counted"]
