"""Moved."""

# MOVED
from ledger.storage.ledger.project_knowledge import project_knowledge as known_of  # noqa
