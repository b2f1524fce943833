"""The caveats of a chain."""

from ledger.core.caveats import Found, Known, unended
from ledger.core.chain.state import Chain


def own(run: Chain, _: Known) -> Found:
    yield "incomplete", unended(run)
