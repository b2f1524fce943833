"""`report`: one HTML file that needs nothing else."""

from contextlib import ExitStack

from ledger.result import Result
from ledger.storage.export_paths import destination, hand_out
from ledger.storage.paths import PathLike
from ledger.storage.reading import packaged
from ledger.storage.tallied_view import disclosure_of, open_snapshot


class Reported(Result, frozen=True, kw_only=True):
    disclosure: str
    file: str
    heads: dict[str, str]
    """By run."""
    warnings: tuple[str, ...]


def _template(name: str) -> str:
    return packaged(f"projections/pages/{name}").decode("utf-8").replace("\r\n", "\n")


def report(
    run: PathLike, other: PathLike | None = None, *, out: PathLike | None = None, directory: PathLike = "."
) -> Reported:
    """The page of a run or a ledger file as of its last tally, or of `other` against it. Records nothing."""
    # `swarm --help` imports this module, and needs no Jinja.
    from ledger.projections.pages.report import comparison_page, is_report, run_page

    with ExitStack() as stack:
        snapshots = [stack.enter_context(open_snapshot(directory, name)) for name in (run, other) if name is not None]
        first, last, runs = snapshots[0], snapshots[-1], [snapshot.run for snapshot in snapshots]
        name = "report.html" if other is None else f"compared-with-{last.run.id}.html"
        path = destination(first.book.root, out, first.run.id, name)
        if other is None:
            warnings = first.warnings
            page = run_page(_template, first.run, first.book.blob, warnings)
        else:
            from ledger.actions.compare import comparable, compare_snapshots

            compared = compare_snapshots(first, last)
            warnings, sides = compared.warnings, (comparable(first), comparable(last))
            page = comparison_page(_template, compared.comparison, sides, first.book.blob, warnings)
    return Reported(
        status="reported",
        disclosure=disclosure_of(*runs),
        file=hand_out(first.book.root, path, page, "report", is_report),
        heads={state.id: state.head for state in runs},
        warnings=warnings,
    )
