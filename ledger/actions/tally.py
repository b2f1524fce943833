"""`tally`: count the valid answers."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec.structs import replace

from ledger.core.state import Run
from ledger.core.swarm.state import Swarm
from ledger.errors import SwarmError
from ledger.events import StudyCreated
from ledger.flows.witness import witness_result, witness_too_late
from ledger.projections.swarm.counted import Counted
from ledger.storage.files.paths import PathLike
from ledger.storage.ledger.open_run import WritableRun, of_kind, open_run, to_write
from ledger.storage.ledger.records import record_tally

if TYPE_CHECKING:
    from ledger.projections.study.results import CountedStudy


def tally(
    run: str,
    *,
    out: PathLike | None = None,
    sign: PathLike | None = None,
    directory: PathLike = ".",
    by: str | None = None,
) -> "Counted | CountedStudy":
    """Take in the answer files, then write `tally.json` and the Markdown (at `out`, if given). Raises NeedsApproval.

    For a study it tallies every cell, and records their heads.
    """
    with open_run(directory, run) as opened:
        if not isinstance(opened.run.opening, StudyCreated):
            swarm = to_write(of_kind(opened, Swarm, "tally"), "tally", by)
            return _witnessed(swarm, lambda: record_tally(swarm, out, sign))
        from ledger.core.study import Study  # A swarm's tally starts faster without these.
        from ledger.storage.ledger.studies import record_study_tally

        if out is not None:
            raise SwarmError(f"--out moves one run's tally.md. For a study's results: swarm report {run} --out FILE")
        study = to_write(of_kind(opened, Study, "tally"), "tally", by)
        return _witnessed(study, lambda: record_study_tally(study, sign))


def _witnessed(opened: WritableRun[Run], count: "Callable[[], Counted | CountedStudy]") -> "Counted | CountedStudy":
    witness_too_late(opened)
    counted = count()
    return replace(counted, warnings=(*counted.warnings, *witness_result(opened)))
