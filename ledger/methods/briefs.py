"""A unit's brief: the template, filled with its card and the run's contexts; and the note that may follow it."""

from collections.abc import Callable, Mapping

from ledger import layout
from ledger.contracts.answer import Contract
from ledger.contracts.images import Image, context_file, image_in
from ledger.contracts.template import fill_known, placeholders
from ledger.contracts.units import Card
from ledger.methods.questions import with_questions
from ledger.text import js
from ledger.text.encoding import decode, encode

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
    """In an image's place stands where to find it: a sub-agent that someone else starts gets no attachment."""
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

    def render(card: Card, answer_path: str) -> bytes:
        return b"".join(
            part if isinstance(part, bytes) else encode(js.as_text(card[part]) if part else answer_path)
            for part in parts
        )

    return render
