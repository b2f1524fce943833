"""Moved."""

from ledger.agents import NAMES as NAMES
from ledger.agents import agent_for as agent_for
