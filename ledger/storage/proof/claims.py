"""Moved."""

# MOVED
from ledger.storage.proof.verification import *  # noqa
