"""The report: one HTML page, from the templates beside this file. Everything that a template prints is escaped."""

import base64
import hashlib
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, groupby, islice
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, FunctionLoader, StrictUndefined
from markupsafe import Markup
from msgspec import Struct
from msgspec.structs import replace

from ledger import events as ev
from ledger.core.approval import decision
from ledger.core.provenance import answerers, described, provenance
from ledger.core.state import Run
from ledger.core.swarm.state import Swarm
from ledger.projections.bill import bill, bill_lines
from ledger.projections.claim import answered_by
from ledger.projections.log import sentence, set_up_of, when, who
from ledger.projections.pages.diffs import file_changes, marked
from ledger.projections.swarm.differences import asked_with
from ledger.projections.views import TalliedView, caveats_of, results_of
from ledger.text import escaping as text
from ledger.text import figures
from ledger.text.escaping import clipped, count, gist

if TYPE_CHECKING:
    from ledger.projections.swarm.comparison import Comparison

# The run's story in few lines: a stretch of events about single units is told as one.


_TOLD_SINGLY = 3
_DECISIONS = (
    ev.ApprovalGranted
    | ev.ApprovalRefused
    | ev.AnswerVoided
    | ev.BlockOverridden
    | ev.Retried
    | ev.StepApproved
    | ev.Redacted
    | ev.Calibrated
)


class Moment(Struct, frozen=True):
    events: str
    """The number of the event, or the first and last of a stretch."""
    time: str
    by: str
    what: str
    decision: bool
    """A person's, or the refusal that asked for one."""


def _told(event: ev.Event, set_up: tuple[str, ...]) -> str:
    """An agent's error names hosts and paths, and a page is sent on. `swarm log` has it."""
    if isinstance(event, ev.AgentFinished) or (isinstance(event, ev.PassEnded) and event.cause == "error"):
        return sentence(replace(event, message=""))
    said = sentence(event, set_up)
    return gist(said) if isinstance(event, ev.ChainEnded | ev.IssueClosed) else clipped(said, 600)


def _single(entry: ev.Entry, set_up: tuple[str, ...]) -> Moment:
    decision = isinstance(entry.event, _DECISIONS)
    return Moment(str(entry.seq), when(entry.time), who(entry.actor), _told(entry.event, set_up), decision)


def _stretch(first: ev.Entry, entries: Iterable[ev.Entry]) -> Moment:
    kinds, briefs, failed, last = Counter[type](), 0, 0, first
    for last in entries:
        kinds[type(last.event)] += 1
        briefs += len(last.event.briefs) if isinstance(last.event, ev.BriefsWritten) else 0
        failed += isinstance(last.event, ev.AgentFinished) and last.event.failure is not None
    told = (
        (briefs, "brief", "written"),
        (kinds[ev.AgentStarted], "agent", "started"),
        (failed, "agent", "failed"),
        (kinds[ev.AnswerFiled], "answer", "filed"),
        (kinds[ev.AnswerRefused], "answer", "refused"),
    )
    what = ", ".join(f"{count(number, noun)} {verb}" for number, noun, verb in told if number)
    what = what or f"{count(kinds.total(), 'agent')} finished"
    return Moment(f"{first.seq}–{last.seq}", when(first.time), who(first.actor), what, False)


def _matters(entry: ev.Entry) -> bool:
    """In a chain or a review, an agent's start and its finish say the same, unless it failed."""
    return not isinstance(entry.event, ev.AgentFinished) or entry.event.failure is not None


def timeline(view: TalliedView[Run]) -> Iterator[Moment]:
    routine, set_up = results_of(view.run).routine, set_up_of(view.run.opening)
    entries = view.entries() if routine else filter(_matters, view.entries())
    for (is_routine, _), group in groupby(entries, lambda entry: (isinstance(entry.event, routine), entry.actor)):
        first = list(islice(group, _TOLD_SINGLY + 1))
        whole = chain(first, group)  # noqa: B031 (it goes on from where `first` ends)
        if is_routine and len(first) > _TOLD_SINGLY:
            yield _stretch(first[0], whole)
        else:
            yield from (_single(entry, set_up) for entry in whole)


# The report: one HTML page, from the templates beside this file. Everything that a template prints is escaped.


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
    from ledger.projections.swarm.charts import comparison_charts
    from ledger.projections.swarm.comparison import COLUMNS, nothing_differs, rows_of_tests, verdict
    from ledger.projections.swarm.page import about_units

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
