"""The report: one HTML page, from the templates beside this file. Everything that a template prints is escaped."""

import base64
import hashlib
import re
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, FunctionLoader, StrictUndefined
from markupsafe import Markup

from ledger.core.approval import decision
from ledger.core.provenance import answerers, described, provenance
from ledger.core.state import Run
from ledger.core.swarm.state import Swarm
from ledger.projections.bill import bill, bill_lines
from ledger.projections.claim import answered_by
from ledger.projections.log import when, who
from ledger.projections.pages.changes import file_changes
from ledger.projections.pages.marking import marked
from ledger.projections.pages.timeline import timeline
from ledger.projections.swarm.differences import asked_with
from ledger.projections.views import TalliedView, caveats_of, results_of
from ledger.text import escaping as text
from ledger.text import figures

if TYPE_CHECKING:
    from ledger.projections.swarm.comparison import Comparison

Templates = Callable[[str], str]
"""A file of `pages/` by its name."""

LONGEST_TEXT = 100_000
_MARK = b'<meta name="generator" content="swarm-ledger report">'


def is_report(data: bytes) -> bool:
    return _MARK in data[:400]


def _legible(value: object) -> object:
    """Controls are spelled out, so that none can hide or reverse the text around it."""
    if type(value) is not str or value.isprintable():
        return value
    return "".join(
        part if part in "\n\t" else text.line(part) for part in re.split(r"\r(?=\n)|([\n\t])", value) if part
    )


def _clipped(long: str) -> str:
    """Mostly its end is kept, which is where a test run or a traceback says what failed."""
    more, start = len(long) - LONGEST_TEXT, LONGEST_TEXT // 4
    if more <= 0:
        return long.rstrip()
    return f"{long[:start]}\n[{more} more characters are in the ledger]\n{long[start + more :].rstrip()}"


def _position(value: float, low: float = 0, high: float = 1) -> str:
    """On a chart's axis. Halving first keeps the widest span of doubles finite."""
    reach = high / 2 - low / 2
    return f"{min(max((value / 2 - low / 2) / reach * 100, 0), 100) if reach else 50:.1f}%"


def _by_group(overall: object, groups: dict[str, dict[str, Any]]) -> Iterator[tuple[str, str, Any]]:
    yield "", "All", overall
    yield from ((field, value, found) for field, values in groups.items() for value, found in values.items())


def _source(content: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(content.encode()).digest()).decode()}'"


def _render(templates: Templates, name: str, views: Sequence[TalliedView[Any]], **values: object) -> bytes:
    runs = [view.run for view in views]
    environment = Environment(
        loader=FunctionLoader(templates),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_legible,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # A template is compiled to be rendered once.
    )
    environment.filters.update(percent=figures.percent, points=figures.points, amount=figures.amount, when=when)
    environment.filters.update(signed=figures.signed, at=_position, clipped=_clipped, count=text.count, who=who)
    environment.globals.update(
        heading=figures.heading,
        span=figures.span,
        by_group=_by_group,
        marked=marked,
        answerers=answerers,
        described=described,
    )
    environment.globals.update(answered_by=answered_by)
    environment.filters.update(gist=text.gist)
    environment.globals.update(file_changes=file_changes, asked_with=asked_with, told_below=())
    style, script = templates("report.css"), templates("report.js")
    page = environment.get_template(name).render(
        # The browser runs these two by their hashes, and loads nothing: not even markup that escaped could call out.
        policy=f"default-src 'none'; style-src {_source(style)}; script-src {_source(script)}; "
        "img-src data:; base-uri 'none'; form-action 'none'",
        style=Markup(style),
        script=Markup(script),
        run=runs[0],
        caveats=caveats_of(views),
        title=" / ".join(dict.fromkeys(run.title for run in runs)),
        origin=figures.origin(runs[0].kind),
        records=[(v.run, decision(v.run), bill_lines(bill(v.run.spent)), timeline(v)) for v in views],
        disclosures=list(dict.fromkeys(run.disclosure for run in runs)),
        provenance=provenance(*runs),
        **values,
    )
    return page.encode("utf-8", "backslashreplace")


def run_page(templates: Templates, view: TalliedView[Run], proof: bool) -> bytes:
    name, values = results_of(view.run).page(view.run)
    return _render(templates, name, [view], warnings=view.warnings, proof=proof, **values)


def comparison_page(
    templates: Templates, found: "Comparison", views: Sequence[TalliedView[Swarm]], warnings: Sequence[str], proof: bool
) -> bytes:
    from ledger.projections.swarm.comparison import nothing_differs
    from ledger.projections.swarm.page import about_units
    from ledger.projections.swarm.survey_charts import comparison_charts
    from ledger.projections.swarm.tested import COLUMNS, rows_of_tests, verdict

    return _render(
        templates,
        "comparison.html",
        views,
        warnings=warnings,
        proof=proof,
        found=found,
        verdict=verdict(found.tests[0] if found.tests else None),
        test_columns=COLUMNS,
        test_rows=list(rows_of_tests(found.tests)),
        survey_charts=list(comparison_charts(found)),
        nothing_differs=nothing_differs(found),
        **about_units([view.run for view in views]),
    )
