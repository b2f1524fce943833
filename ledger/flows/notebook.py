"""Progress in a notebook."""

from collections.abc import Callable

from ledger.projections.progress import Progress


def notebook_display() -> Callable[[Progress], object]:
    return lambda _: None
