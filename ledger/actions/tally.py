"""`tally`: count the valid answers."""

from ledger.core.swarm.state import Swarm
from ledger.projections.swarm.counted import Counted
from ledger.storage.open_run import open_to_write
from ledger.storage.paths import PathLike
from ledger.storage.swarm_records import record_tally


def tally(
    run: str,
    *,
    out: PathLike | None = None,
    sign: PathLike | None = None,
    directory: PathLike = ".",
    by: str | None = None,
) -> Counted:
    """Take in the answer files, then write `tally.json` and the Markdown (at `out`, if given). Raises NeedsApproval."""
    with open_to_write(directory, run, Swarm, "tally", by) as opened:
        return record_tally(opened, out, sign)
