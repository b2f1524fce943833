"""The other runs of one definition, chain or review."""

from collections.abc import Iterator
from pathlib import Path

from ledger.core.state import Run
from ledger.errors import SwarmError
from ledger.storage import catalog
from ledger.storage.open_run import open_run


def name_of(run: str) -> str:
    return run[: -len("-yyyymmdd-xxxx")]


def readable(root: Path, run: str, most: int | None = None) -> Run | None:
    """Its state, without its blobs."""
    try:
        with open_run(root, run, most=most, proved=False) as opened:
            return opened.run
    except SwarmError:
        return None


def namesakes(root: Path, run: str, most: int | None = 2) -> Iterator[Run]:
    """The readable runs whose ids start like this one's, newest first. Two events tell their work and approval."""
    for other in catalog.newest_first(root, f"{name_of(run)}-"):
        if found := readable(root, other, most):
            yield found
