"""Replaying ledgers, and holding pages and claims to them."""
