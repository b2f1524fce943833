"""Have the start that prompts share read from a provider's cache, by marking where it ends."""

from collections.abc import Sequence

from ledger.agents.endpoints.dialect import Body
from ledger.agents.protocol import Request

WRITE_FACTOR = 1.25
"""What a token that is written to the cache costs, over a plain one, where a server counts such tokens."""


def marked(images: Sequence[Body], request: Request, mark: Body) -> list[Body]:
    """The parts of the user's message. Each shared start ends with a part that has the keys of `mark`."""
    parts, at = list(images), 0
    for end in request.shared if mark else ():
        if request.prompt[at:end].strip():  # A part of white space alone is refused.
            parts.append({"type": "text", "text": request.prompt[at:end]})
            at = end
        if parts:
            parts[-1] = parts[-1] | mark
    rest = request.prompt[at:]
    return [*parts, {"type": "text", "text": rest}] if rest.strip() else parts
