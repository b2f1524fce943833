"""The names that a shell may complete."""

from ledger.storage import catalog
from ledger.storage.open_run import open_run
from ledger.storage.paths import PathLike, project_root


def run_names(directory: PathLike) -> list[str]:
    root = project_root(directory)
    return ["latest", *catalog.ledger_ids(root), *catalog.unimported_ids(root)]


def unit_names(directory: PathLike, run: str) -> tuple[str, ...]:
    with open_run(directory, run, or_file=True, most=1) as opened:
        return tuple(opened.run.unit_ids())
