"""A unit's brief: the template, filled with its card and the run's contexts."""

from collections.abc import Callable

from ledger import layout
from ledger.contracts.template import split
from ledger.core.state import Swarm
from ledger.events import Digest
from ledger.text import js
from ledger.text.encoding import decode, digest, encode

INSTRUCTION = "Read the brief and follow it exactly; it is your whole instruction."

Blobs = Callable[[Digest], bytes]
Renderer = Callable[[str, str], bytes]
"""A unit and the path of its answer file, to its brief."""


def renderer(run: Swarm, blob: Blobs) -> Renderer:
    """What all briefs share is prepared once, and only when the first is asked for."""
    shared: list[bytes | str] = []

    def render(unit: str, answer_path: str) -> bytes:
        if not shared:
            shared.extend(_shared_parts(run, blob))
        card = run.units[unit].card
        return b"".join(
            part if isinstance(part, bytes) else encode(js.as_text(card[part]) if part else answer_path)
            for part in shared
        )

    return render


def _shared_parts(run: Swarm, blob: Blobs) -> list[bytes | str]:
    """Bytes, or the name of a card's field; the empty name stands for the answer's path."""
    values: dict[str, bytes | str] = {f"context.{name}": encode(decode(blob(d))) for name, d in run.contexts.items()}
    values |= {"run.id": encode(run.id), "disclosure": encode(run.disclosure), "unit.id": "id", "answer.path": ""}
    return [
        values.get(part, part.removeprefix("card.")) if index % 2 else encode(part)
        for index, part in enumerate(split(decode(blob(run.template))))
    ]


def brief_digest(render: Renderer, unit: str) -> Digest:
    return digest(render(unit, "{{answer.path}}"))


def answer_path(root: str, run: str, unit: str) -> str:
    """Absolute, and with the separators of `root`, the project's folder."""
    separator = "/" if root.startswith("/") else "\\"
    return root.rstrip(separator) + separator + layout.answer_file(run, unit).replace("/", separator)
