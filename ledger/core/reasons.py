"""A person's reason for setting a result aside, which every later reader will see."""

from ledger.errors import SwarmError


def stated(reason: str) -> str:
    if not reason.strip() or len(reason) > 500:
        raise SwarmError("--reason must say why in 1 to 500 characters: it goes on record.")
    return reason.strip()
