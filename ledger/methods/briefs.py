"""A unit's brief: the template, filled with its card, the run's contexts and the questions in that unit's order."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import cast

from msgspec.structs import replace

from ledger import layout
from ledger.contracts.definitions.brief import Image, context_file, fill_known, image_in, placeholders, split
from ledger.contracts.questions.answer import Contract
from ledger.contracts.questions.fields import Field
from ledger.contracts.recorded import Card
from ledger.text import js
from ledger.text.encoding import decode, encode

ALL = "questions"
"""The placeholder for the whole questionnaire."""

Part = tuple[bool, str]
"""Whether it is a placeholder, and then its name or else the text."""


def _in_order(field: Field, name: str, seed: int, unit: str) -> Field:
    def lot(option: tuple[int, str]) -> bytes:
        return hashlib.sha256(f"{seed}:{unit}:{name}:{option[0]}".encode()).digest()

    return replace(field, values=tuple(value for _, value in sorted(enumerate(field.values), key=lot)))


def shown_to(contract: Contract, seed: int | None, unit: str) -> Contract:
    """With the options of its shuffled fields in this unit's order. A run with no seed shuffles by 0."""
    if not contract.shuffled:
        return contract
    shuffled = {name: _in_order(field, name, seed or 0, unit) for name, field in contract.shuffled.items()}
    return Contract(contract.required, contract.fields | shuffled)


def placeholder_names(contract: Contract) -> list[str]:
    worded = [f"ask.{name}" for name, field in contract.fields.items() if field.ask]
    return [ALL, *worded, *(f"options.{name}" for name in contract.fields)]


def _parts(text: str) -> list[Part]:
    return [(index % 2 == 1, part) for index, part in enumerate(split(text))]


def _listed(contract: Contract, names: Iterable[str]) -> Iterator[Part]:
    for number, name in enumerate(names):
        optional, ask = "" if name in contract.required else " (optional)", contract.fields[name].ask
        yield False, ("\n" if number else "") + f'- "{name}"{optional}: '
        yield from [*_parts(ask), (False, "\n  Give ")] if ask else ()
        yield from ((True, f"options.{name}"), (False, "."))


def with_questions(template: str, contract: Contract) -> Iterator[Part]:
    """The template with each wording in its place. A wording or a shuffle that it has no place for comes last."""
    for is_name, part in _parts(template):
        if is_name and part == ALL:
            yield from _listed(contract, contract.fields)
        elif is_name and part.startswith("ask."):
            yield from _parts(contract.fields[part.removeprefix("ask.")].ask or "")
        else:
            yield is_name, part
    used = placeholders(template)
    unplaced = [
        name
        for name, field in contract.fields.items()
        if (field.ask and f"ask.{name}" not in used) or (field.shuffle and f"options.{name}" not in used)
    ]
    if unplaced and ALL not in used:
        yield from ((False, "\nQuestions, by the field that answers each:\n"), *_listed(contract, unplaced))
        yield False, "\n"


def names_used(template: str, contract: Contract) -> set[str]:
    """The placeholders of the template and of the wordings."""
    texts = [template, *(field.ask for field in contract.fields.values() if field.ask)]
    return {name for text in texts for name in placeholders(text)}


INSTRUCTION = "Read the brief and follow it exactly; it is your whole instruction."
ANY_PATH = "{{answer.path}}"
"""Stands for the answer's path in a brief that goes on record, so that a moved project still replays."""

Renderer = Callable[[Card, str], bytes]
"""A card with its unit's other placeholders, and the path of its answer file, to a brief."""


def shown_images(template: bytes, contexts: Mapping[str, bytes]) -> tuple[Image, ...]:
    """Those that the template places, in its order."""
    names = (name.removeprefix("context.") for name in placeholders(decode(template)) if name.startswith("context."))
    return tuple(image for name in names if (image := image_in(name, contexts.get(name, b""))))


def _texts(run: str, template: bytes, contexts: Mapping[str, bytes]) -> dict[str, str]:
    """In an image's place stands where to find it: an agent that someone else starts gets no attachment."""
    texts = {name: decode(data) for name, data in contexts.items() if not image_in(name, data)}
    for number, image in enumerate(shown_images(template, contexts), 1):
        path = layout.in_tree(run, context_file(image.name, image.data))
        texts[image.name] = f"[Attached image {number}. If none is attached, it is the project's file {path}]"
    return texts


def renderer(
    run: str,
    disclosure: str,
    template: bytes,
    contract: Contract,
    contexts: Mapping[str, bytes],
    vary: Mapping[str, str] | None = None,
) -> Renderer:
    """`vary` is a cell's values. They fill its contexts too, since a price belongs in the pitch."""
    varied = {f"vary.{name}": value for name, value in (vary or {}).items()}
    # Each part is bytes that all briefs share, or the name of a card's field; the empty name is the answer's path.
    values: dict[str, bytes | str] = {
        f"context.{name}": encode(fill_known(text, varied)) for name, text in _texts(run, template, contexts).items()
    }
    values |= {name: encode(value) for name, value in varied.items()}
    values |= {"run.id": encode(run), "disclosure": encode(disclosure), "unit.id": "id", "answer.path": ""}
    parts = [
        values.get(part, part.removeprefix("card.")) if is_name else encode(part)
        for is_name, part in with_questions(decode(template), contract)
    ]

    blanks = [(at, part) for at, part in enumerate(parts) if isinstance(part, str)]

    def render(card: Card, answer_path: str) -> bytes:
        filled = parts.copy()
        for at, name in blanks:
            filled[at] = encode(js.as_text(card[name]) if name else answer_path)
        return b"".join(cast("list[bytes]", filled))

    return render
