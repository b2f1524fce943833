"""A run tree written by `bmad-plus swarm`, read as the first event of a ledger."""

import re
from collections.abc import Callable
from typing import Literal

import msgspec
from msgspec import Struct

from ledger import events as ev
from ledger.blobs import Digest, NewBlobs
from ledger.contracts.definitions.definition import Definition, parse_definition
from ledger.contracts.definitions.settings import Settings
from ledger.contracts.definitions.template import template_problems
from ledger.contracts.definitions.units import MAX_UNITS, UNIT_ID, Card
from ledger.contracts.shape import document, source_text
from ledger.core.swarm.draft import Read, group_problems
from ledger.core.swarm.units import store_cards
from ledger.errors import InputError
from ledger.text import js
from ledger.text.encoding import decode, digest, encode

_TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,9})?Z"


class _Record(Struct, frozen=True, rename="camel"):
    schema_version: Literal[1]
    id: str
    n: int
    seed: int | None
    approval: Literal["not-needed", "pending", "user"]
    status: Literal["needs-approval", "ready", "briefed", "tallied"]
    created_at: str
    updated_at: str


def adopted_inputs(read: Read) -> tuple[Definition, tuple[Card, ...]]:
    """`read` takes a name within the tree. Raises InputError."""
    problems: list[str] = []
    source = read("Definition", "definition.json")
    definition = parse_definition(document(source, problems))
    listing = document(read("Cards", "cards.json"), problems)
    listing.distinct([card["id"].matching(UNIT_ID).lower() for card in listing.items(1, MAX_UNITS)], "ids")
    if problems:
        raise InputError(*problems)
    try:
        cards = msgspec.convert(listing.value, tuple[Card, ...])
    except msgspec.ValidationError as error:
        raise InputError(f"Cards are malformed: {listing.source.path}: {error}.") from None
    if any(isinstance(value, float) and not js.is_number(value) for card in cards for value in card.values()):
        raise InputError(f"Cards are malformed: {listing.source.path}: a number is too large.")
    template = read("Brief template", "template.md")
    problems += template_problems(source_text(template, problems) or "", template.path, definition.brief.context, cards)
    for wording in definition.answer.questions.values():
        problems += template_problems(wording, source.path, definition.brief.context, cards)
    for name in definition.brief.context:
        source_text(read(f"Context {name}", f"context/{name}.md"), problems)
    if problems := problems + group_problems(definition, cards, source.path):
        raise InputError(*problems)
    return definition, cards


def altered_inputs(opening: ev.RunImported, blob: Callable[[Digest], bytes]) -> list[str]:
    """The tree's texts that are not those whose digests its `run.json` gives. Git may have changed their line ends."""
    stated = {f"context/{name}.md": given for name, given in opening.inputs.contexts.items()}
    altered = []
    for name, given in ({"template.md": opening.inputs.template} | stated).items():
        plain = encode(decode(data := blob(opening.files[name])))
        if given.sha256 not in map(digest, (data, plain, plain.replace(b"\n", b"\r\n"))):
            altered.append(name)
    return altered


def adopt(run: str, read: Read, files: dict[str, Digest], product: str, blobs: NewBlobs) -> ev.RunImported:
    problems: list[str] = []
    root = document(read("Run record", "run.json"), problems)
    if problems:
        raise InputError(*problems)
    definition, cards = adopted_inputs(read)
    try:
        record, inputs, settings = (
            msgspec.convert(root.value, _Record),
            msgspec.convert(root.value, ev.Inputs),
            msgspec.convert(root.value, Settings),
        )
    except msgspec.ValidationError as error:
        raise InputError(f"Run record is malformed: {root.source.path}: {error}.") from None
    rules = [
        (record.id == run, f"its id is {record.id}, not the folder's name"),
        ({"budget", "wave"} <= root.value.keys(), "it has no budget or no wave"),
        (record.n == len(cards), f"its n is {record.n} and cards.json has {len(cards)} cards"),
        (set(inputs.contexts) == set(definition.brief.context), "its contexts are not those of definition.json"),
        ((record.approval == "pending") == (record.status == "needs-approval"), "its status does not fit its approval"),
        (record.approval != "not-needed" or record.n <= settings.budget, "it is over budget with no approval"),
        (min(settings.budget, settings.wave) >= 1, "its budget or its wave is below 1"),
        (all(re.fullmatch(_TIME, at) for at in (record.created_at, record.updated_at)), "its times are not UTC times"),
    ]
    if broken := [f"Run record is inconsistent: {root.source.path}: {why}." for holds, why in rules if not holds]:
        raise InputError(*broken)
    return ev.RunImported(
        requires=ev.features_of(definition),
        run=run,
        n=record.n,
        settings=settings,
        product=product,
        inputs=inputs,
        definition=definition,
        seed=record.seed,
        units=tuple(str(card["id"]) for card in cards),
        cards=store_cards(cards, blobs, dealt=definition.kind == "panel"),
        approval=record.approval,
        status=record.status,
        created_at=record.created_at,
        updated_at=record.updated_at,
        files=files,
    )
