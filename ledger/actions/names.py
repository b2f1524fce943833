"""The names that a shell may complete."""

from ledger.actions import catalog
from ledger.actions.book import open_book
from ledger.files.paths import PathLike, project_root
from ledger.state import unit_ids


def run_names(directory: PathLike) -> list[str]:
    root = project_root(directory)
    return ["latest", *catalog.ledger_ids(root), *catalog.unimported_ids(root)]


def unit_names(directory: PathLike, run: str) -> tuple[str, ...]:
    with open_book(directory, run, or_file=True, most=1) as book:
        return unit_ids(book.run)
