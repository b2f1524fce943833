"""`report`: one HTML file that needs nothing else."""

from contextlib import ExitStack

from ledger.core.caveats import Caveat
from ledger.projections.views import caveats_of, disclosure_of
from ledger.result import Result
from ledger.storage.export_paths import destination, write_export
from ledger.storage.paths import PathLike, project_root
from ledger.storage.reading import packaged
from ledger.storage.tallied_view import open_view


class Reported(Result, frozen=True, kw_only=True):
    disclosure: str
    file: str
    heads: dict[str, str]
    """By run."""
    warnings: tuple[str, ...]
    caveats: tuple[Caveat, ...] = ()


def _template(name: str) -> str:
    return packaged(f"projections/pages/{name}").decode("utf-8").replace("\r\n", "\n")


def report(
    run: PathLike, other: PathLike | None = None, *, out: PathLike | None = None, directory: PathLike = "."
) -> Reported:
    """The page of a run or a ledger file as of its last tally, or of `other` against it. Records nothing."""
    # `swarm --help` imports this module, and needs no Jinja.
    from ledger.projections.pages.report import comparison_page, is_report, run_page

    with ExitStack() as stack:
        views = [stack.enter_context(open_view(directory, name)) for name in (run, other) if name is not None]
        root, runs = project_root(directory), [view.run for view in views]
        name = "report.html" if other is None else f"compared-with-{runs[1].id}.html"
        path = destination(root, out, runs[0].id, name)
        if other is None:
            warnings, page = views[0].warnings, run_page(_template, views[0])
        else:
            from ledger.projections.swarm.compared import comparable, compared

            sides = [comparable(view) for view in views]
            found = compared(*sides)
            warnings, page = found.warnings, comparison_page(_template, found.comparison, sides, found.warnings)
    return Reported(
        status="reported",
        disclosure=disclosure_of(*runs),
        file=write_export(root, path, page, "report", is_report),
        heads={state.id: state.head for state in runs},
        warnings=warnings,
        caveats=caveats_of(views),
    )
