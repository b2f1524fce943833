"""The report: one HTML page, from the templates beside this file. Everything that a template prints is escaped."""

import base64
import hashlib
import re
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, FunctionLoader, StrictUndefined
from markupsafe import Markup

from ledger.core.approval import decision
from ledger.core.state import AnyRun, Chain, Swarm
from ledger.methods.briefs import Blobs
from ledger.methods.counting import grouped, tally
from ledger.projections.bill import bill, bill_lines
from ledger.projections.log import when, who
from ledger.projections.pages.marking import marked
from ledger.projections.pages.roster import fields, roster
from ledger.projections.pages.timeline import timeline
from ledger.projections.swarm.standings import skipped
from ledger.projections.swarm.uncertainty import missing_sentence, uncertainty
from ledger.text import escaping as text
from ledger.text import figures, js
from ledger.text.encoding import text_of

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
    more = len(long) - LONGEST_TEXT
    return long.rstrip() if more <= 0 else f"{long[:LONGEST_TEXT]}\n[{more} more characters are in the ledger]"


def _position(value: float, low: float = 0, high: float = 1) -> str:
    """On a chart's axis. Halving first keeps the widest span of doubles finite."""
    reach = high / 2 - low / 2
    return f"{min(max((value / 2 - low / 2) / reach * 100, 0), 100) if reach else 50:.1f}%"


def _by_group(overall: object, groups: dict[str, dict[str, Any]]) -> Iterator[tuple[str, str, Any]]:
    yield "", "All", overall
    yield from ((field, value, found) for field, values in groups.items() for value, found in values.items())


def _source(content: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(content.encode()).digest()).decode()}'"


def _render(templates: Templates, name: str, runs: Sequence[AnyRun], **values: object) -> bytes:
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
    environment.globals.update(span=figures.span, by_group=_by_group, marked=marked, fields=fields, skipped=skipped)
    style, script = templates("report.css"), templates("report.js")
    page = environment.get_template(name).render(
        # The browser runs these two by their hashes, and loads nothing: not even markup that escaped could call out.
        policy=f"default-src 'none'; style-src {_source(style)}; script-src {_source(script)}; "
        "base-uri 'none'; form-action 'none'",
        style=Markup(style),
        script=Markup(script),
        run=runs[0],
        title=" / ".join(dict.fromkeys(run.title for run in runs)),
        origin=figures.origin(runs[0].kind),
        records=[(run, decision(run), bill_lines(bill(run.attempts.values())), timeline(run)) for run in runs],
        disclosures=list(dict.fromkeys(run.disclosure for run in runs)),
        **values,
    )
    return page.encode("utf-8", "backslashreplace")


def _told(run: Swarm, blob: Blobs) -> dict[str, str]:
    contexts = {f"Context: {name}": text_of(blob(digest)) for name, digest in run.contexts.items()}
    return contexts | {"The brief's template": text_of(blob(run.template))}


def _quotes(run: Swarm, counted: dict[str, Any]) -> Iterator[tuple[str, list[tuple[str, str, str]]]]:
    """By field, each of the tally's quotes once: its text, its unit, and who that unit is."""
    measures = run.definition.tally
    for field, quotes in counted["quotes"].items():
        kept = {q["unit"]: q["text"] for _, _, group in _by_group(quotes["all"], quotes["groups"]) for q in group}
        found = []
        for unit in (unit for unit in run.units.values() if unit.id in kept):
            about = [js.as_text(unit.card[name]) for name in measures.group_by]
            about += [f"{name}: {said}" for name, said in fields(unit.answer, [measures.rate or "id"])]
            found.append((kept[unit.id], unit.id, " · ".join(about)))
        yield field, found


def _middle_halves(run: Swarm, field: str) -> list[tuple[float, float] | None]:
    """Without the lowest and the highest quarter, of all units and then of each group in the tally's order."""
    groups = [ids for name in run.definition.tally.group_by for ids in grouped(run, name).values()]
    given = {id: unit.answer[field] for id, unit in run.units.items() if unit.answer and field in unit.answer}
    ranked = (sorted(given[id] for id in ids if id in given) for ids in (list(run.units), *groups))
    return [(values[len(values) // 4], values[~(len(values) // 4)]) if values else None for values in ranked]


def run_page(templates: Templates, run: AnyRun, blob: Blobs, warnings: Sequence[str]) -> bytes:
    if not isinstance(run, Swarm):
        from ledger.projections.parts import outcome_lines, parts

        task = run.opening.task if isinstance(run, Chain) else None
        outcome, found = outcome_lines(run), parts(run, blob)
        return _render(templates, "flow.html", [run], warnings=warnings, task=task, outcome=outcome, parts=found)
    counted, doubts = tally(run), uncertainty(run)
    return _render(
        templates,
        "swarm.html",
        [run],
        warnings=warnings,
        tally=counted,
        uncertainty=doubts,
        missing=missing_sentence(doubts.rate.all) if doubts.rate and doubts.rate.all.missing else None,
        quotes=list(_quotes(run, counted)),
        middle_halves={field: _middle_halves(run, field) for field in counted["numbers"]},
        roster=roster([run]),
        told=_told(run, blob),
    )


def comparison_page(
    templates: Templates, found: "Comparison", runs: Sequence[Swarm], blob_a: Blobs, warnings: Sequence[str]
) -> bytes:
    from ledger.projections.swarm.comparison import nothing_differs, verdict

    return _render(
        templates,
        "comparison.html",
        runs,
        warnings=warnings,
        found=found,
        verdict=verdict(found.change),
        nothing_differs=nothing_differs(found),
        roster=roster(runs),
        told=_told(runs[0], blob_a),
    )
