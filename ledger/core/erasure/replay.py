"""Erasure in replay: which blobs can be erased, what stands in for them, and that a redaction covers each."""

from collections import Counter
from collections.abc import Iterator, Mapping, Set
from typing import Any, Literal, NamedTuple

from ledger import events as ev
from ledger.blobs import ERASED, Digest, ReadBlob, StandIn, is_erased
from ledger.contracts.recorded import Card, Definition
from ledger.core.state import Run, require
from ledger.core.swarm.cards import card_source, counted_columns, item_rows, own_cards, read_cards, weight_of
from ledger.core.swarm.state import Swarm
from ledger.errors import Mismatch
from ledger.text import js

# What each blob of a log is to its run, which decides whether it can be erased and what then stands in for it.


Role = Literal[
    "said", "answer", "asked", "card", "item", "source", "context", "sheet", "rating", "copy", "tally", "fixed"
]
"""
said     what a unit's agent or gate gave, or a message that quotes it
answer   a unit's answer file
asked    a prompt, or all that an agent's program printed, which may repeat the prompt
card     a unit's card, where it is a row of the user's file
source   that file, where the ledger has it
item     an item that a jury judges
context  a context, or a chain's task
sheet    a file of real people's answers
rating   a row of it
copy     what is made of the above and has no owner: a plan, an imported tree's file, a last message
tally    a tally, as JSON or Markdown
fixed    what replay cannot do without
"""


class BlobUse(NamedTuple):
    name: Digest
    role: Role
    owner: str | None = None
    """A unit, an item, or a context's name."""


def holdings(entry: ev.Entry) -> Iterator[BlobUse]:
    """Every blob that the event names. One that it names twice may come with two roles."""
    unit = getattr(entry.event, "unit", None)
    special: dict[Digest, list[BlobUse]] = {}
    for name, role, owner in _special(entry):
        if name is not None:
            special.setdefault(name, []).append(BlobUse(name, role, owner))
    for name in dict.fromkeys((*entry.event.blobs(), entry.quotes)):
        if name is not None:
            yield from special.get(name) or [BlobUse(name, "fixed" if unit is None else "said", unit)]


def names_any(entry: ev.Entry, blobs: Set[Digest]) -> bool:
    """Whether the event names one of these blobs, which is told far sooner than their roles are."""
    return not blobs.isdisjoint((entry.quotes, *entry.event.blobs()))


def _row_holdings(opening: ev.SwarmOpening) -> Iterator[tuple[Digest, Role, str]]:
    yield from ((name, "card", unit) for unit, name in own_cards(opening).items())
    yield from ((name, "item", key) for key, name in item_rows(opening).items())


def _special(entry: ev.Entry) -> Iterator[tuple[Digest | None, Role, str | None]]:
    match event := entry.event:
        case ev.AgentStarted():
            yield event.prompt, "asked", event.unit
            yield event.note, "asked", event.unit
        case ev.AgentFinished():
            yield from ((name, "asked", event.unit) for name in (event.raw, event.calls or None) if name != event.text)
        case ev.TriedTogether():
            yield from ((name, "copy", None) for name in event.blobs())
        case ev.AnswerFiled():
            yield event.file, "answer", event.unit
        case ev.RunCreated():
            yield from _row_holdings(event)
            yield from ((given.sha256, "context", name) for name, given in event.inputs.contexts.items())
            yield event.inputs.template.sha256, "fixed", None
            yield from ((name, "said", unit) for unit, name in (event.origin.texts if event.origin else {}).items())
            for past in event.origin.rounds or () if event.origin else ():
                yield from ((name, "said", unit) for unit, name in past.texts.items())
            for later in event.series.later if event.series else ():
                yield from ((given.sha256, "context", name) for name, given in later.inputs.contexts.items())
                yield later.inputs.template.sha256, "fixed", None
            if source := card_source(event):
                yield source.sha256, "source", None
        case ev.RunImported():
            yield from _row_holdings(event)
            yield from ((name, *_role_in_tree(event, path)) for path, name in event.files.items())
        case ev.StudyCreated():
            yield from _row_holdings(event.base)
            yield from ((given.sha256, "context", name) for name, given in event.base.inputs.contexts.items())
            yield from ((given.sha256, "context", factor.name) for factor in event.factors for given in factor.files)
            yield event.base.inputs.template.sha256, "fixed", None
        case ev.ChainCreated():
            yield entry.quotes, "context", "task"
        case ev.AnswerRefused(raw=None):
            yield entry.quotes, "fixed", None
        case ev.Tallied():
            yield from ((name, "tally", None) for name in event.blobs())
        case ev.Calibrated():
            yield event.file, "sheet", None
            yield from ((name, "rating", None) for name in event.ratings)
        case ev.PlanExported():
            yield from ((name, "copy", None) for name in event.plans.values())
        case ev.PassEnded() | ev.ChainEnded():
            yield entry.quotes, "copy", None


def _role_in_tree(event: ev.RunImported, path: str) -> tuple[Role, str | None]:
    folder, _, name = path.removesuffix(".md").partition("/")
    if folder == "context" and name in event.inputs.contexts:
        return "context", name
    if path == "cards.json" and card_source(event):
        return "source", None
    if path in ("definition.json", "template.md", "run.json", "cards.json"):
        return "fixed", None
    return ("asked", name) if folder == "briefs" else ("copy", None)


def erased_answer(definition: Definition, event: ev.AnswerFiled) -> bytes:
    """What stands in for an erased answer: its closed fields, and a mark for each free text."""
    fields = definition.answer.fields
    texts = [name for name in (*event.answer, *event.texts) if name in fields and fields[name].free_text]
    return js.dumps(event.answer | {name: fields[name].holding(ERASED) for name in texts})


# What is left of an erased card or item: as much as the counts need.


def _rows(opening: ev.SwarmOpening) -> tuple[Mapping[str, Digest], dict[str, tuple[float, ...]]]:
    """The blobs of its items or else of its own cards, and the columns that they are counted by."""
    items = item_rows(opening)
    return items or own_cards(opening), counted_columns(opening, "item." if items else "")


def erased_rows(opening: ev.SwarmOpening, blob: ReadBlob, named: str) -> dict[Digest, StandIn]:
    """What stands in for erased rows. Each keeps its weight and its group, unless only erased rows are in that."""
    (names, counted), whole = _rows(opening), ("id", weight_of(opening))
    gone: dict[Digest, Card] = {}
    groups: set[tuple[str, str]] = set()
    for (id, name), row in zip(names.items(), read_cards(tuple(names.values()), blob), strict=True):
        if id == named or is_erased(blob(name)):
            gone[name] = row
        else:
            groups.update((field, js.as_text(row[field])) for field in counted if field in row)

    def left_of(field: str, value: Any) -> Any:
        if field not in whole and (cuts := counted.get(field)) and not isinstance(value, str):
            return max((cut for cut in cuts if cut <= value), default=cuts[0] - 1)
        return value if field in whole or (field, js.as_text(value)) in groups else ERASED

    left = {name: {field: left_of(field, value) for field, value in row.items()} for name, row in gone.items()}
    return {name: StandIn(js.compact([row]).encode("utf-8")) for name, row in left.items()}


def is_erased_row(opening: ev.SwarmOpening, row: Card, id: str | None) -> bool:
    kept = ("id", weight_of(opening), *counted_columns(opening, "item." if opening.items else ""))
    return row["id"] == id and all(value == ERASED for field, value in row.items() if field not in kept)


# The check of a whole log.


class Erasures:
    def __init__(self, erased: set[Digest]) -> None:
        """`erased` holds the names of the erased blobs, and grows as the log is read."""
        self._erased = erased
        self._unclaimed: dict[Digest, tuple[int, list[BlobUse]]] = {}
        self._claimed: set[Digest] = set()
        self._unexplained: dict[Digest, int] = {}
        self._explained: set[Digest] = set()

    def check(self, run: Run, entry: ev.Entry) -> None:
        """Check one event's erased blobs. `run` is the state after that event."""
        if isinstance(event := entry.event, ev.Redacted):
            self._claim(event)
        for held in holdings(entry) if names_any(entry, self._erased) else ():
            if held.name in self._erased:
                self._check_stand_in(run, entry, held)
                if held.name not in self._claimed:
                    self._unclaimed.setdefault(held.name, (entry.seq, []))[1].append(held)

    def _check_stand_in(self, run: Run, entry: ev.Entry, held: BlobUse) -> None:
        content, changed = run.blob(held.name), f"what stands in for its erased blob {held.name[:16]} was changed"
        require(held.role != "fixed", f"its blob {held.name[:16]} was erased, which no redaction does")
        if isinstance(run, Swarm) and isinstance(entry.event, ev.AnswerFiled) and held.role == "answer":
            require(content == erased_answer(run.definition, entry.event), changed)
        elif held.role in ("card", "item") and (opening := run.swarm_opening):
            [row] = read_cards((held.name,), run.blob)
            require(is_erased_row(opening, row, held.owner), changed)
        elif held.role != "tally" and content != ERASED.encode():  # A tally is counted again, like any other.
            self._unexplained.setdefault(held.name, entry.seq)  # A reply may turn out to be an answer file too.
            return
        self._explained.add(held.name)

    def _claim(self, event: ev.Redacted) -> None:
        named = [event.unit, event.context, event.item]
        of_people = named.count(None) == 3 and event.human is not None and not event.units
        require(named.count(None) == 2 or of_people, "it names a unit and a context, or neither")
        roles = Counter[str]()
        units: set[str | None] = set(event.units)
        owners = {
            "said": units,
            "answer": units,
            "card": {event.unit},
            "item": {event.item},
            "context": {event.context},
        }
        for name in event.erased:
            require(name in self._unclaimed, f"the blob {name[:16]}, which it erased, is still there")
            _, held = self._unclaimed.pop(name)
            owned = [one.owner in owners[one.role] for one in held if one.role in owners]
            require(any(owned) or not owned, f"it erases the blob {name[:16]} of something that it does not name")
            self._claimed.add(name)
            roles.update({one.role for one in held})
        people = roles["rating"] if roles["rating"] or roles["sheet"] else None
        require(event.human == people, "it erases other answers of people than it says")
        require(not of_people or roles.keys() <= {"rating", "sheet"}, "it erases more than people's answers")

    def finish(self) -> None:
        for name, (seq, _) in self._unclaimed.items():
            raise Mismatch(seq, f"its blob {name[:16]} was erased, and no redaction is on record for it")
        for name, seq in self._unexplained.items():
            if name not in self._explained:
                raise Mismatch(seq, f"what stands in for its erased blob {name[:16]} was changed")
