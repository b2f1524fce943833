"""The caveats of a review."""

from ledger.core.caveats import MOST_LISTED, Found, Known, named_run, unended
from ledger.core.review.state import Review
from ledger.text.escaping import first_few


def own(run: Review, known: Known) -> Found:
    yield "incomplete", unended(run)
    if blocks := [f"{block.commit[:10]} in {named_run(block.run, known)}" for block in known.blocks]:
        yield "other-tries", f"Another review blocked the same commit: {first_few(blocks, MOST_LISTED)}."
    if under := [f"{block.commit[:10]} in {named_run(block.run, known)}" for block in known.under]:
        began = "It began on work that another review blocked or withdrew its approval of"
        yield "other-tries", f"{began}: {first_few(under, MOST_LISTED)}."
