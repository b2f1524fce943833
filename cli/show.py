from collections.abc import Iterable, Iterator
from typing import Any

from ledger import ShownFlow, ShownPart, ShownTally, ShownUnit, show
from ledger.core.caveats import caveat_lines
from ledger.projections.bill import bill_lines
from ledger.projections.log import when
from ledger.projections.swarm.charts import tally_charts
from ledger.projections.swarm.judged_tables import judged_tables
from ledger.projections.swarm.status import source_lines, worked_lines
from ledger.projections.swarm.uncertainty import Uncertainty, missing_sentence
from ledger.projections.views import UnitEvent
from ledger.text import js
from ledger.text.escaping import both_ends, clipped, lines
from ledger.text.figures import amount, heading, origin, percent, span

from .shared.charts import bar, by_group, hanging, section, survey, table
from .shared.command import Call, columns, run_argument, unit_argument, verb

MOST_SKIPPED = 10
MOST_ITEMS = 20


def _rate(found: Uncertainty, questions: dict[str, str]) -> Iterator[str]:
    if rates := found.rate:
        rows = [
            (group, bar(e.rate), percent(e.rate).rjust(4), f"{e.yes} of {e.of}", span(e.low, e.high))
            for group, e in by_group(rates.all, rates.groups)
        ]
        yield from table(heading("Rate", rates.field, questions), [("", "", "rate", "yes", "95% interval"), *rows])
        if rates.all.missing:
            yield f"  {missing_sentence(rates.all)}"
        yield f"  {found.note}"


def _tally(shown: ShownTally) -> Iterator[str]:
    tally, units = shown.tally, shown.tally["units"]
    if shown.calibration:
        from .shared.charts import calibration_lines  # Any other run is shown faster without it.

        yield from (*calibration_lines(shown.calibration, tally.get("questions", {})), "", "The model alone")
    at = f"Tallied {when(shown.tallied_at)} UTC" if shown.tallied_at else "Not tallied yet"
    yield f"{at}: {units['valid']} of {units['total']} units counted; {len(units['skipped'])} skipped."
    yield from filter(None, [shown.uncertainty.basis])
    for each in judged_tables(shown.items, MOST_ITEMS) if shown.items else ():
        yield from section(each.title, [*columns([each.columns, *each.rows]), each.note])
    questions = tally.get("questions", {})
    yield from _rate(shown.uncertainty, questions)
    for chart in tally_charts(tally, shown.uncertainty):
        yield from survey(chart)
    if shown.uncertainty.top_two and not shown.uncertainty.rate:
        yield from ("", shown.uncertainty.note)
    for field, counts in tally["counts"].items():
        base = sum(counts["all"].values()) if "base" in tally else units["valid"]
        shares = [(value, bar(n / (base or 1)), str(n)) for value, n in counts["all"].items()]
        yield from table(heading("Counts", field, questions), shares)
    for field, numbers in tally["numbers"].items():
        rows = [(group, *map(amount, found.values())) for group, found in by_group(numbers["all"], numbers["groups"])]
        yield from table(heading("Numbers", field, questions), [("", *numbers["all"]), *rows])
    for field, quotes in tally["quotes"].items():
        kept = {q["unit"]: q["text"] for _, group in by_group(quotes["all"], quotes["groups"]) for q in group}
        width = max(map(len, kept), default=0)
        said = [text for unit, quote in kept.items() for text in hanging(f"{unit.ljust(width)}  ", f'"{quote}"')]
        yield from section(f"{heading('Quotes', field, questions)} ({origin(shown.kind)})", said or ["None."])
    if skipped := [(unit, clipped(reason, 200)) for unit, reason in shown.reasons.items()]:
        more = [("...", f"and {len(skipped) - MOST_SKIPPED} more")] if len(skipped) > MOST_SKIPPED else []
        yield from table("Skipped", skipped[:MOST_SKIPPED] + more)
    yield ""
    yield from source_lines(shown.sources)
    yield from bill_lines(shown.bill, shown.sources)


def _flow(shown: ShownFlow) -> Iterator[str]:
    yield from shown.outcome
    rows = [(part.id, part.state, part.facts.get("time", ""), clipped(part.reason, 200)) for part in shown.parts]
    yield from table("Steps" if shown.kind == "chain" else "Issues", rows)
    if shown.kind == "chain" and (last := next((part for part in reversed(shown.parts) if part.passages), None)):
        for passage in last.passages:
            if passage.form == "outcome":
                yield from section(f"{last.id}: {passage.label}", lines(passage.text))
    yield ""
    yield from bill_lines(shown.bill)


def _fields(values: dict[str, Any]) -> list[str]:
    names = [name for name in values if name != "id"]
    width = max(map(len, names), default=0) + 2
    return [text for name in names for text in hanging(name.ljust(width), js.as_text(values[name]))]


def _attempts(attempts: tuple[UnitEvent, ...]) -> Iterator[str]:
    rows = columns([(f"#{a.seq}", when(a.time), a.by, clipped(a.summary, 400)) for a in attempts])
    last_printed = None
    for attempt, row in zip(attempts, rows, strict=True):
        yield row
        if attempt.printed:
            yield from (f"    | {text}" for text in lines(both_ends(attempt.printed, 4000)))
            last_printed = attempt.printed
        if attempt.refused and attempt.refused != last_printed:
            yield from (f"    | {text}" for text in lines(clipped(attempt.refused, 2000)))


def _unit(shown: ShownUnit) -> Iterator[str]:
    yield f"Unit {shown.unit}: {shown.state}" + (f" ({shown.reason})." if shown.reason else ".")
    yield from section("Card", _fields(shown.card))
    yield from section("Brief" if shown.briefed else "Brief (not written yet)", lines(shown.brief))
    yield from section("Attempts", list(_attempts(shown.attempts)) or ["None."])
    if work := shown.work:
        yield from section("In its copy of the project", [*worked_lines(work), *lines(work.output or "")])
    if shown.diff:
        yield from section("Its changes", lines(both_ends(shown.diff, 40_000)))
    yield from section(f"Answer ({origin(shown.kind)})", ["None."] if shown.answer is None else _fields(shown.answer))
    if source := shown.source:
        yield f"  (from {source.answered_by}, started at #{source.attempt})" if source.agent else f"  (by {source.via})"
    yield ""


def _part(shown: ShownPart) -> Iterator[str]:
    part = shown.part
    yield f"{part.id} ({part.title}): {part.state}" + (f": {part.reason}" if part.reason else ".")
    yield from (f"  {text}" for text in _fields(part.facts))
    for passage in part.passages:
        yield from section(passage.label, lines(passage.text))
    yield from section("Attempts", list(_attempts(shown.attempts)) or ["None."])
    yield ""


@verb("show", "swarm show latest", "swarm show latest B007")
@run_argument()
@unit_argument(required=False)
def command(call: Call, run: str, unit: str | None) -> None:
    """Show the last tally with bars, or one unit in full.

    For a unit: its card, brief, attempts and answer. UNIT may also be a chain's step or a review's issue, and RUN a
    ledger file.
    """
    shown = show(run, unit, directory=call.directory)
    warnings = shown.warnings
    body: Iterable[str]
    match shown:
        case ShownTally():
            body, warnings = _tally(shown), warnings + shown.uncertainty.warnings
            warnings += shown.calibration.cautions if shown.calibration else ()
        case ShownFlow():
            body = _flow(shown)
        case ShownUnit():
            body = _unit(shown)
        case ShownPart():
            body = _part(shown)
        case _:
            from .shared.study import shown_lines  # Any other run is shown faster without it.

            body = shown_lines(shown)
    top = [
        f"Disclosure: {shown.disclosure}",
        f"Provenance: {shown.provenance}",
        f"{shown.title} ({shown.kind} {shown.run})",
        *caveat_lines(shown.caveats),
    ]
    call.show(shown, [*top, *body, f"Head: {shown.head}"], warnings)
