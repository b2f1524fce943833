"""Moved."""

from ledger.agents.endpoints.prices import *  # noqa: F403
