"""A unit's brief: the template, filled with its card and the run's contexts; and the note that may follow it."""

from collections.abc import Callable, Mapping

from ledger.contracts.answer import Contract
from ledger.contracts.template import fill_known
from ledger.contracts.units import Card
from ledger.methods.questions import with_questions
from ledger.text import js
from ledger.text.encoding import decode, encode

INSTRUCTION = "Read the brief and follow it exactly; it is your whole instruction."
ANY_PATH = "{{answer.path}}"
"""Stands for the answer's path in a brief that goes on record, so that a moved project still replays."""

Renderer = Callable[[Card, str], bytes]
"""A card with its unit's other placeholders, and the path of its answer file, to a brief."""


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
        f"context.{name}": encode(fill_known(decode(data), varied)) for name, data in contexts.items()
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
