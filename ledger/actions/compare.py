"""`compare`: run B against run A."""

from ledger.projections.swarm.compared import Compared, comparable, compared
from ledger.storage.paths import PathLike
from ledger.storage.tallied_view import open_view


def compare(a: PathLike, b: PathLike, *, directory: PathLike = ".") -> Compared:
    """Two runs or ledger files, each as of its last tally. Records nothing and writes nothing."""
    with open_view(directory, a) as first, open_view(directory, b) as second:
        return compared(comparable(first), comparable(second))
