"""What each blob of a log is to its run, which decides whether it can be erased and what then stands in for it."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from ledger import events as ev
from ledger.blobs import ERASED, Digest
from ledger.contracts.definition import Definition
from ledger.core.state import Run
from ledger.core.swarm.cards import card_source, item_rows, own_cards
from ledger.text import js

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


class Holding(NamedTuple):
    name: Digest
    role: Role
    owner: str | None = None
    """A unit, an item, or a context's name."""


def swarm_opening(run: Run) -> ev.RunCreated | ev.RunImported | None:
    """The event that names a run's cards. A study has those of its cells."""
    opening = run.opening.base if isinstance(run.opening, ev.StudyCreated) else run.opening
    return opening if isinstance(opening, ev.RunCreated | ev.RunImported) else None


def holdings(entry: ev.Entry) -> Iterator[Holding]:
    """Every blob that the event names. One that it names twice may come with two roles."""
    event, unit = entry.event, getattr(entry.event, "unit", None)
    roles = _roles(entry)
    for name in dict.fromkeys((*event.blobs(), entry.quotes)):
        if name is not None and name in roles:
            yield from (Holding(name, role, owner) for role, owner in roles[name])
        elif name is not None:
            yield Holding(name, "fixed" if unit is None else "said", unit)


def _roles(entry: ev.Entry) -> dict[Digest, list[tuple[Role, str | None]]]:
    found: dict[Digest, list[tuple[Role, str | None]]] = {}
    for name, role, owner in _special(entry):
        if name is not None:
            found.setdefault(name, []).append((role, owner))
    return found


def _rows(opening: ev.RunCreated | ev.RunImported) -> Iterator[tuple[Digest, Role, str]]:
    yield from ((name, "card", unit) for unit, name in own_cards(opening).items())
    yield from ((name, "item", key) for key, name in item_rows(opening).items())


def _special(entry: ev.Entry) -> Iterator[tuple[Digest | None, Role, str | None]]:
    match event := entry.event:
        case ev.RunCreated():
            yield from _rows(event)
            yield from ((given.sha256, "context", name) for name, given in event.inputs.contexts.items())
            yield event.inputs.template.sha256, "fixed", None
            yield from ((name, "said", unit) for unit, name in (event.origin.texts if event.origin else {}).items())
            if source := card_source(event):
                yield source.sha256, "source", None
        case ev.RunImported():
            yield from _rows(event)
            yield from ((name, *_role_in_tree(event, path)) for path, name in event.files.items())
        case ev.StudyCreated():
            yield from _rows(event.base)
            yield from ((given.sha256, "context", name) for name, given in event.base.inputs.contexts.items())
            yield from ((given.sha256, "context", factor.name) for factor in event.factors for given in factor.files)
            yield event.base.inputs.template.sha256, "fixed", None
        case ev.ChainCreated():
            yield entry.quotes, "context", "task"
        case ev.AnswerFiled():
            yield event.file, "answer", event.unit
        case ev.AnswerRefused(raw=None):
            yield entry.quotes, "fixed", None
        case ev.AgentStarted():
            yield from ((name, "asked", event.unit) for name in (event.prompt, event.note))
        case ev.AgentFinished() if event.raw != event.text:
            yield event.raw, "asked", event.unit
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
    """Its closed fields, which the event holds, and a mark for each free text."""
    fields = definition.answer.fields
    texts = [name for name in (*event.answer, *event.texts) if name in fields and fields[name].free_text]
    return js.dumps(event.answer | {name: [ERASED] if fields[name].type == "list" else ERASED for name in texts})
