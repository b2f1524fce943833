"""Moved."""

# MOVED
from ledger.storage.proof.replay import check_origin, first_altered  # noqa
