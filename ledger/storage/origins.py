"""Hold a run, in a replay, to what its units were taken from. Most runs have nothing of the kind, and load nothing."""

from pathlib import Path

from ledger.core.state import Run
from ledger.core.swarm.state import Swarm


def check_origin(root: Path, ledger: Path, whole: Run) -> list[str]:
    """Notes for a replay, on where its units come from. Raises Mismatch."""
    run = next(iter(whole.members()), None)  # The cells of a study share their units.
    if not isinstance(run, Swarm):
        return []
    if run.origin:
        from ledger.storage.earlier_runs import check_earlier

        return check_earlier(root, ledger, whole, run, run.origin)
    if run.items or run.people:
        from ledger.storage.table_inputs import check_table

        return check_table(root, run)
    return []
