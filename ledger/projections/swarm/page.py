"""What only the page of a swarm, or of two, has room for: the units one by one, and what they were told."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from ledger.contracts.definitions.brief import Image, image_or_text
from ledger.core.swarm.state import Swarm
from ledger.projections.log import when
from ledger.projections.swarm.blocks import not_counted, pairs
from ledger.projections.swarm.passages import in_their_sources
from ledger.projections.swarm.roster import Names, OwnGroups, roster
from ledger.projections.swarm.status import reasons, worked
from ledger.result.blocks import (
    Block,
    Cards,
    Fields,
    Fold,
    Note,
    Paragraph,
    Picture,
    Section,
    Span,
    Table,
    TableRow,
    Verbatim,
    figures_in,
    strong,
)
from ledger.text.encoding import text_of
from ledger.text.escaping import clipped, first_few
from ledger.text.figures import origin

_MOST_VOIDED = 200


def _changes(run: Swarm, side: str) -> Section:
    rows = []
    for id in run.units:
        if work := worked(run, id):
            files = first_few([f"{path} ({how})" for path, how in work.files.items()], 20) or "nothing"
            gates = "\n".join(clipped(gate, 200) for gate in work.gates)
            rows.append(TableRow(id, (work.fate, files, first_few(work.strays, 20), gates)))
    note = Note("Each worked in its own copy of the project. Nothing outside its scope came back.")
    table = Table(("Unit", "Its work", "In its scope", "Strays", "Gates"), rows, "prose")
    return Section(f"What each unit changed{side}", [note, table], kind="changes")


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


def shown_text(name: str, text: Image | str) -> Block:
    return Verbatim(text) if isinstance(text, str) else Picture(name, text.data_url)


def _listed(figures: Sequence[Block], runs: Sequence[Swarm], own: OwnGroups, names: Names | None = None) -> Section:
    """The units, to which a click on any of the `figures` leads."""
    listed = roster(runs, list(dict.fromkeys(figures_in(figures))), own, names)
    if len(listed.lines) == listed.total:
        return Section("Every unit", [listed], listed.origin, id="units")
    export = Span(f"swarm export {runs[0].driven_as if names is not None else runs[0].id}", "code")
    note = Note(("The figures above count every unit. This list has some for each figure. For them all: ", export))
    return Section(f"{len(listed.lines)} of the {listed.total} units", [note, listed], listed.origin, id="units")


def with_answers(figures: Iterable[Block], cells: Sequence[Swarm], names: Names) -> Iterator[Block]:
    """A study's layout, and after it the units of its cells."""
    yield from (shown := list(figures))
    if cells:
        missing = {f"{id} of cell {c.cell.number}": why for c in cells if c.cell for id, why in reasons(c).items()}
        yield from in_their_sources(cells)
        yield from not_counted(missing)
        yield _listed(shown, cells, {}, names)


def with_units(figures: Iterable[Block], runs: Sequence[Swarm], own: OwnGroups | None = None) -> Iterator[Block]:
    """The layout of one run or of two, and after it their units."""
    yield from (shown := list(figures))
    yield from in_their_sources(runs)
    for side, run in zip((" in A", " in B") if runs[1:] else [""], runs, strict=True):
        yield from not_counted(reasons(run), side)
        yield from [_changes(run, side)] if run.works.latest else []
        yield from [_voided(run, side)] if run.voidings else []
    yield _listed(shown, runs, own or {})
    first = runs[0]
    body: list[Block] = []
    for name, digest in first.contexts.items():
        text = image_or_text(name, first.blob(digest))
        body.append(Fold(f"Context: {name}", [shown_text(name, text)], not isinstance(text, str) or len(text) < 1500))
    body.append(Fold("The brief's template", [Verbatim(text_of(first.blob(first.template)))]))
    yield Section(f"What the units were told{' in A' if runs[1:] else ''}", body)
