"""`compare`: run B against run A."""

from ledger.core.state import Swarm
from ledger.errors import SwarmError
from ledger.projections.swarm.comparison import Comparison, comparison
from ledger.result import Result
from ledger.storage.paths import PathLike
from ledger.storage.tallied_view import Snapshot, disclosure_of, open_snapshot


class Compared(Result, frozen=True, kw_only=True):
    disclosure: str
    comparison: Comparison
    warnings: tuple[str, ...]


def comparable(snapshot: Snapshot) -> Swarm:
    if isinstance(run := snapshot.run, Swarm):
        return run
    raise SwarmError(
        f"Run {run.id} is a {run.kind}: it has no cards and no answer contract, so there is nothing to pair or count. "
        f"Only panels, juries and fanouts can be compared. To read it: swarm show {run.id}"
    )


def compare_snapshots(a: Snapshot, b: Snapshot) -> Compared:
    first, second = comparable(a), comparable(b)
    if first.head == second.head:
        raise SwarmError(f"Both names stand for run {first.id}. Name two runs; list them with: swarm runs")
    found = comparison(first, second, a.book.blob, b.book.blob)
    sided = [f"{letter}: {warning}" for letter, side in (("A", a), ("B", b)) for warning in side.warnings]
    return Compared(status="compared", disclosure=disclosure_of(first, second), comparison=found, warnings=tuple(sided))


def compare(a: PathLike, b: PathLike, *, directory: PathLike = ".") -> Compared:
    """Two runs or ledger files, each as of its last tally. Records nothing and writes nothing."""
    with open_snapshot(directory, a) as first, open_snapshot(directory, b) as second:
        return compare_snapshots(first, second)
