"""`compare`: run B against run A."""

from collections.abc import Sequence

from msgspec.structs import replace

from ledger.projections.swarm.compared import Compared, comparable, compared
from ledger.storage.files.paths import PathLike, project_root
from ledger.storage.ledger.cell_people import with_study_people
from ledger.storage.proof.view import open_view


def compare(
    a: PathLike, b: PathLike, *, measure: str | Sequence[str] = (), base: str | None = None, directory: PathLike = "."
) -> Compared:
    """Two runs or ledger files, each as of its last tally. Records nothing and writes nothing.

    `measure` names the fields to test, and `base` ("all" or "answered") whether a skipped question counts as no.
    Both go by the definitions unless given.
    """
    measures = [measure] if isinstance(measure, str) else measure
    with open_view(directory, a) as first, open_view(directory, b) as second:
        root, views = project_root(directory), map(comparable, (first, second))
        one, other = (replace(view, run=with_study_people(root, view.run)) for view in views)
        return compared(one, other, measures=measures, base=base)
