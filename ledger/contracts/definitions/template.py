"""Moved: this module goes once nothing imports it."""

from ledger.contracts.definitions.brief import *  # noqa: F403
