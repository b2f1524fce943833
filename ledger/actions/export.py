"""`export`: one row per unit, for pandas, a spreadsheet or Datasette."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

from ledger.core.caveats import Caveat, caveat_lines, labelled
from ledger.core.provenance import provenance
from ledger.core.state import Run
from ledger.errors import SwarmError
from ledger.projections.rows import LONGEST_CELL, as_csv, as_jsonl, columns_of, rows_of
from ledger.projections.views import Row, TalliedView, disclosure_of
from ledger.result import Result
from ledger.storage.files.outputs import destination, format_of, holding_outputs, make_room, write_output
from ledger.storage.files.paths import PathLike, project_root
from ledger.storage.proof.view import open_views
from ledger.text.escaping import count

FORMATS = ("csv", "jsonl", "sqlite")


class Exported(Result, frozen=True, kw_only=True):
    disclosure: str
    provenance: str
    format: str
    heads: dict[str, str]
    """By run."""
    rows: int
    columns: tuple[str, ...]
    file: str | None
    content: str | None
    """The export itself, where it went neither to a file nor to `write`."""
    warnings: tuple[str, ...]
    caveats: tuple[Caveat, ...] = ()


def _about(view: TalliedView[Run]) -> Row:
    run = view.run
    return {
        "disclosure": run.disclosure,
        "provenance": provenance(run),
        "run": run.id,
        "kind": run.kind,
        "title": run.title,
        "n": run.n,
        "seed": run.seed,
        "approval": run.approval,
        "approved_by": run.granted.actor.name if run.granted else None,
        "created_at": run.created_at,
        "tallied_at": run.tallied.time if run.tallied else None,
        "warnings": list(view.warnings),
        "caveats": [{"kind": caveat.kind, "message": caveat.message} for caveat in view.caveats],
        "head": run.head,
    }


def export(
    runs: PathLike | Sequence[PathLike],
    *,
    format: str | None = None,
    out: PathLike | None = None,
    semicolons: bool = False,
    write: Callable[[bytes], object] | None = None,
    directory: PathLike = ".",
) -> Exported:
    """Runs or ledger files, each as of its last tally. The format goes by `out` unless given. Records nothing.

    Without `out`, CSV and JSON lines are handed to `write` piece by piece, or else returned whole as `content`.
    """
    format = format or (promised if (promised := format_of(out or "")) in FORMATS else "csv")
    if format not in FORMATS or not runs:
        raise SwarmError(f"export takes at least one run, and one of the formats {', '.join(FORMATS)}.")
    if semicolons and format != "csv":
        raise SwarmError(f"--semicolons applies to CSV, not to {format}. Leave it out.")
    root, cut, file, content = project_root(directory), list[str](), None, None
    names, moved = runs if isinstance(runs, list | tuple) else [runs], tuple[str, ...]()
    to_file = out is not None or format == "sqlite"
    with holding_outputs(root, *names) if to_file else nullcontext(), open_views(root, runs) as views:
        states = [view.run for view in views]
        columns = columns_of(states)
        rows = partial(rows_of, states, columns)
        if format == "sqlite":
            from ledger.storage.files.outputs import dataset

            pieces = dataset([_about(view) for view in views], rows)
        else:
            pieces = as_jsonl(rows()) if format == "jsonl" else as_csv(columns, rows(), cut, semicolons=semicolons)
        if to_file:
            path = destination(root, out, states[0].id, f"export.{format}")
            moved = make_room(root, states[0].id, path) if out is None else ()
            file = write_output(root, path, pieces, "export", states)
        elif write:
            for piece in pieces:
                write(piece)
        else:
            content = "".join(piece.decode("utf-8") for piece in pieces)
    warnings = [warning for view in views for warning in view.warnings]
    if cut:
        warnings.append(
            f"Cut {count(len(cut), 'cell')} at Excel's {LONGEST_CELL} characters. JSONL and SQLite keep all."
        )
    return Exported(
        status="exported",
        disclosure=disclosure_of(*states),
        provenance=provenance(*states),
        format=format,
        heads={run.id: run.head for run in states},
        rows=sum(len(member.unit_ids()) for run in states for member in run.members()),
        columns=columns,
        file=file,
        content=content,
        warnings=(*warnings, *moved),
        caveats=labelled({view.run.id: view.caveats for view in views}),
    )


# `rows`: what `export` writes, as Python values.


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
