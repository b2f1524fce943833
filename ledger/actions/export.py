"""`export`: one row per unit, for pandas, a spreadsheet or Datasette."""

from collections.abc import Sequence

from ledger.core.state import AnyRun, Swarm
from ledger.errors import SwarmError
from ledger.projections.rows import LONGEST_CELL, Row, aligned, as_csv, as_jsonl, is_export, rows_of
from ledger.result import Result
from ledger.storage.export_paths import destination, format_of, hand_out
from ledger.storage.paths import PathLike, project_root
from ledger.storage.tallied_view import disclosure_of, open_snapshot
from ledger.text.escaping import count

FORMATS = ("csv", "jsonl", "sqlite")


class Exported(Result, frozen=True, kw_only=True):
    disclosure: str
    format: str
    heads: dict[str, str]
    """By run."""
    rows: int
    columns: tuple[str, ...]
    file: str | None
    content: str | None
    """The export itself, where no file was written."""
    warnings: tuple[str, ...]


def _about(run: AnyRun, warnings: Sequence[str]) -> Row:
    swarm = run if isinstance(run, Swarm) else None
    return {
        "disclosure": run.disclosure,
        "run": run.id,
        "kind": run.kind,
        "title": run.title,
        "n": run.n,
        "seed": swarm.opening.seed if swarm else None,
        "approval": run.approval,
        "approved_by": run.granted.actor.name if run.granted else None,
        "created_at": run.created_at,
        "tallied_at": swarm.tallied.time if swarm and swarm.tallied else None,
        "warnings": list(warnings),
        "head": run.head,
    }


def export(
    runs: Sequence[PathLike],
    *,
    format: str | None = None,
    out: PathLike | None = None,
    semicolons: bool = False,
    directory: PathLike = ".",
) -> Exported:
    """Runs or ledger files, each as of its last tally. The format goes by `out` unless given. Records nothing."""
    format = format or (promised if (promised := format_of(out or "")) in FORMATS else "csv")
    if format not in FORMATS or not runs:
        raise SwarmError(f"export takes at least one run, and one of the formats {', '.join(FORMATS)}.")
    if semicolons and format != "csv":
        raise SwarmError(f"--semicolons applies to CSV, not to {format}. Leave it out.")
    states: dict[str, AnyRun] = {}
    about, rows, warnings = [], list[Row](), list[str]()
    for name in runs:
        with open_snapshot(directory, name) as snapshot:
            if (run := snapshot.run).id in states:
                raise SwarmError(f"Run {run.id} is named twice, which would count its units twice. Name it once.")
            states[run.id] = run
            about.append(_about(run, snapshot.warnings))
            rows += rows_of(run, snapshot.book.blob)
            warnings += snapshot.warnings
    rows, recognise = aligned(rows), is_export
    if format == "sqlite":
        from ledger.storage.dataset import dataset, is_dataset

        data, recognise = dataset(about, rows), is_dataset
    elif format == "jsonl":
        data = as_jsonl(rows)
    else:
        data, cut = as_csv(rows, semicolons=semicolons)
        if cut:
            warnings.append(
                f"Cut {count(cut, 'cell')} at Excel's {LONGEST_CELL} characters. JSONL and SQLite keep all."
            )
    file, root = None, project_root(directory)
    if out is not None or format == "sqlite":
        path = destination(root, out, next(iter(states)), f"export.{format}")
        file = hand_out(root, path, data, "export", recognise)
    return Exported(
        status="exported",
        disclosure=disclosure_of(*states.values()),
        format=format,
        heads={id: run.head for id, run in states.items()},
        rows=len(rows),
        columns=tuple(rows[0]),
        file=file,
        content=None if file else data.decode("utf-8"),
        warnings=tuple(warnings),
    )
