"""Moved."""

# MOVED
from ledger.storage.files.writing import exclusive, is_held  # noqa
