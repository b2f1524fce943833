"""`report`: a run's page, with what only git can tell of a review."""

from pathlib import Path

from ledger.actions.report import Reported, write_report
from ledger.core.caveats import Known
from ledger.core.state import Run
from ledger.storage.paths import PathLike


def _with_history(root: Path, run: Run, known: Known) -> Known:
    if run.kind != "review":
        return known
    from ledger.flows.review.base import with_blocks_under  # Only a review pays for it.

    return with_blocks_under(root, run, known)


def report(
    run: PathLike,
    other: PathLike | None = None,
    *,
    out: PathLike | None = None,
    proof: bool = False,
    directory: PathLike = ".",
) -> Reported:
    """The page of a run or a ledger file as of its last tally, or of `other` against it. Records nothing.

    With `proof`, the page carries what replay needs of the ledger, for `verify` and `import_run`.
    """
    return write_report(run, other, out, directory, _with_history, proof=proof)
