"""Until its importers name `blocks`."""

from ledger.projections.study.blocks import NO_MEASURE, curve_sentence, headline, size

__all__ = ["NO_MEASURE", "curve_sentence", "headline", "size"]
