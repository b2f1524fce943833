"""Render a report from the templates that ship in the package."""

from collections.abc import Sequence

from ledger.core.state import Run
from ledger.projections.pages.report import comparison_page, run_page
from ledger.projections.views import TalliedView
from ledger.storage.reading import packaged


def _template(name: str) -> str:
    return packaged(f"projections/pages/{name}").decode("utf-8").replace("\r\n", "\n")


def page_of(views: Sequence[TalliedView[Run]], *, proof: bool) -> tuple[bytes, tuple[str, ...]]:
    """The page of one run or of two, and its warnings."""
    if len(views) == 1:
        return run_page(_template, views[0], proof), views[0].warnings
    from ledger.projections.swarm.compared import comparable, compared

    sides = [comparable(view) for view in views]
    found = compared(*sides)
    return comparison_page(_template, found.comparison, sides, found.warnings, proof), found.warnings
