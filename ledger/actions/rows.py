"""`rows`: what `export` writes, as Python values."""

import warnings
from collections.abc import Sequence
from typing import Any

from ledger.core.caveats import caveat_lines
from ledger.projections.rows import columns_of, rows_of
from ledger.storage.paths import PathLike
from ledger.storage.tallied_view import open_views


def rows(run: PathLike | Sequence[PathLike], *, directory: PathLike = ".") -> list[dict[str, Any]]:
    """One dict per unit of one or several runs, all with the same keys. What they leave out is a UserWarning."""
    with open_views(directory, run) as views:
        for warning in (warning for view in views for warning in (*view.warnings, *caveat_lines(view.caveats))):
            warnings.warn(warning, stacklevel=2)
        runs = [view.run for view in views]
        found = list(rows_of(runs, columns_of(runs)))
    # polars takes a column's type from its first rows, and would cut a later 4.5 down to 4.
    for name in {name for row in found for name, value in row.items() if type(value) is float}:
        for row in found:
            if type(row[name]) is int:
                row[name] = float(row[name])
    return found
