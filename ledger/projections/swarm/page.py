"""What only the page of a swarm, or of two, has room for: the units one by one, and what they were told."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from math import inf

from msgspec.structs import replace

from ledger.contracts.definitions.brief import Image, image_or_text
from ledger.core.swarm.state import Swarm
from ledger.projections.log import when
from ledger.projections.swarm.blocks import not_counted, pairs
from ledger.projections.swarm.status import reasons, standing, worked
from ledger.result.blocks import (
    Block,
    Cards,
    Fields,
    Fold,
    Note,
    Paragraph,
    Picture,
    Roster,
    RosterLine,
    Section,
    Span,
    Table,
    TableRow,
    Verbatim,
    strong,
)
from ledger.text.encoding import text_of
from ledger.text.escaping import clipped, first_few
from ledger.text.figures import origin

_MOST_CHOICES = 50
_MOST_VOIDED = 200
_MOST_UNITS = 1000
"""Of each run. A page with more is slow to open, and `export` has them all."""


def _changes(run: Swarm, side: str) -> Section:
    rows = []
    for id in run.units:
        if work := worked(run, id):
            files = first_few([f"{path} ({how})" for path, how in work.files.items()], 20) or "nothing"
            gates = "\n".join(clipped(gate, 200) for gate in work.gates)
            rows.append(TableRow(id, (work.fate, files, first_few(work.strays, 20), gates)))
    note = Note("Each worked in its own copy of the project. Nothing outside its scope came back.")
    table = Table(("Unit", "Its work", "In its scope", "Strays", "Gates"), rows, "prose")
    return Section(f"What each unit changed{side}", [note, table])


def _voided(run: Swarm, side: str) -> Section:
    cards = []
    for voiding, (_, answer) in islice(zip(run.voidings, run.voided, strict=True), _MOST_VOIDED):
        told = f": an answer was voided by {voiding.by} at {when(voiding.at)} UTC: {voiding.reason}"
        again = run.units[voiding.unit].answer is not None
        now = "The unit answered again, and its last answer is counted." if again else "The unit has no answer now."
        said = Fields(pairs(answer.whole(), run.definition.answer.fields))
        cards.append(Section("", [Paragraph((strong(voiding.unit), told)), said, Note(now)]))
    body: list[Block] = [Cards(cards)]
    if len(cards) < len(run.voidings):
        first = f"These are the first {len(cards)} of {len(run.voidings)}. For all: "
        body.append(Note((first, Span(f"swarm log {run.id}", "code"))))
    return Section(f"Voided answers{side}", body, origin(run.kind), kind="voided")


def _roster(runs: Sequence[Swarm]) -> Roster:
    """Of one run, or of A and B with each unit's two lines together. Each closed question and group is a filter."""
    definition, fields = runs[0].definition, runs[0].definition.answer.fields
    groups = list(dict.fromkeys(name for run in runs for name in run.definition.tally.group_by))
    closed = [name for name, field in fields.items() if field.categories and not field.has_option_columns]
    closed.sort(key=lambda name: name not in (definition.tally.rate, *definition.tested))
    lines = []
    for side, run in zip("AB" if runs[1:] else [""], runs, strict=True):
        for id, unit in islice(run.units.items(), _MOST_UNITS):
            card, answer = dict(pairs(run.cards[id])), dict(pairs(unit.answer.whole() if unit.answer else None, fields))
            state, reason = standing(run, unit)
            choices = [
                side,
                state,
                *(card.get(name, "") for name in groups),
                *(answer.get(name, "") for name in closed),
            ]
            lines.append(RosterLine(id, side, list(card.items()), list(answer.items()), state, reason, choices))
    place = {id: at for at, id in enumerate(dict.fromkeys(line.unit for line in lines))}
    lines.sort(key=lambda line: place[line.unit])
    found = [set(values) for values in zip(*(line.choices for line in lines), strict=True)]
    useful = [at for at, values in enumerate(found) if 1 < len(values) <= _MOST_CHOICES + 1]
    names = ["run", "state", *groups, *closed]
    filters = [(names[at], sorted(found[at] - {""}, key=_in_order)) for at in useful]
    lines = [replace(line, choices=[line.choices[at] for at in useful]) for line in lines]
    return Roster(filters, lines, origin(runs[0].kind))


def _in_order(value: str) -> tuple[float, str]:
    """Numbers by size, and then words."""
    return float(value) if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", value) else inf, value


def shown_text(name: str, text: Image | str) -> Block:
    return Verbatim(text) if isinstance(text, str) else Picture(name, text.data_url)


def unit_blocks(runs: Sequence[Swarm]) -> Iterator[Block]:
    for side, run in zip((" in A", " in B") if runs[1:] else [""], runs, strict=True):
        yield from not_counted(reasons(run), side)
        yield from [_changes(run, side)] if run.works.latest else []
        yield from [_voided(run, side)] if run.voidings else []
    first, most, title, body = runs[0], max(run.n for run in runs), "Every unit", list[Block]()
    if most > _MOST_UNITS:
        title, export = f"The first {_MOST_UNITS} of {most} units", Span(f"swarm export {first.id}", "code")
        body.append(Note(("The figures above count every unit. For a table of them all: ", export)))
    yield Section(title, [*body, _roster(runs)], origin(first.kind), id="units")
    body = []
    for name, digest in first.contexts.items():
        text = image_or_text(name, first.blob(digest))
        body.append(Fold(f"Context: {name}", [shown_text(name, text)], not isinstance(text, str) or len(text) < 1500))
    body.append(Fold("The brief's template", [Verbatim(text_of(first.blob(first.template)))]))
    yield Section(f"What the units were told{' in A' if runs[1:] else ''}", body)
