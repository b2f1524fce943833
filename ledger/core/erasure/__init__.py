"""Erasing blobs from a ledger, while its events and their hashes stay."""
