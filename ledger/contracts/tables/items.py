"""Moved."""

from ledger.contracts.tables.people_and_items import item_secrets as item_secrets  # MOVED
