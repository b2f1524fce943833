"""For `cli/run.py`, until it imports from `wording`."""

from ledger.projections.swarm.wording import item_lines as item_lines
