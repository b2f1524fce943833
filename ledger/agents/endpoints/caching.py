"""Have the start that prompts share read from a provider's cache: mark where it ends, and let one request write it."""

import math
import threading
import time
from collections.abc import Callable, Sequence

from ledger.agents.endpoints.dialect import Body
from ledger.agents.protocol import Outcome, Request
from ledger.core.failures import PASSING

WRITE_FACTOR = 1.25
"""What a token that is written to the cache costs, over a plain one, where a server counts such tokens."""
KEPT_SECONDS = 270.0
"""Anthropic drops a start that has not been used for five minutes."""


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


class Warming:
    """Requests that begin together would each pay to write the cache, so the first with a new start goes alone."""

    def __init__(self) -> None:
        self._used: dict[int, float] = {}
        """By a start's hash, when a request with it last ended."""
        self._writing: set[int] = set()
        self._changed = threading.Condition()

    def in_turn(self, request: Request, ask: Callable[[Request], Outcome]) -> Outcome:
        if not (starts := {hash((request.images, request.prompt[:end])) for end in request.shared}):
            return ask(request)
        with self._changed:
            self._changed.wait_for(lambda: self._writing.isdisjoint(starts))
            since, used = time.monotonic() - KEPT_SECONDS, False
            cold = {start for start in starts if self._used.get(start, -math.inf) <= since}
            self._writing |= cold
        try:
            outcome = ask(request)
            used = not (outcome.failure in PASSING and outcome.raw)  # One that was turned away wrote nothing.
            return outcome
        finally:
            with self._changed:
                self._used |= dict.fromkeys(starts if used else (), time.monotonic())
                self._writing -= cold
                if cold:
                    self._changed.notify_all()
