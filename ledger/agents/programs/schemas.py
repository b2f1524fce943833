"""Offer a program the schema of the reply, and do without where it or its model refuses one."""

import re
from collections.abc import Callable

from msgspec.structs import replace

from ledger.agents.programs.envelope import count, total
from ledger.agents.protocol import Outcome, Request

_ABOUT_SCHEMA = re.compile(
    r"schema|response_format|text\.format|output_config|structured.?output|support tool", re.IGNORECASE
)


class SchemaOffer:
    """One agent's. After a refusal, it offers no more."""

    def __init__(self) -> None:
        self._refused = False

    def ask(self, ask: Callable[[Request], Outcome], request: Request) -> Outcome:
        if request.schema is None:
            return ask(request)
        plain = replace(request, schema=None)
        if self._refused:
            return ask(plain)
        first = ask(request)
        if not (first.used_schema and first.failure == "error" and _ABOUT_SCHEMA.search(first.message)):
            return first
        second = ask(plain)
        second = replace(second, elapsed_ms=first.elapsed_ms + second.elapsed_ms)
        if first.tokens or first.cost_usd:
            # The model took the schema and failed to meet it, which says nothing of the other units.
            tokens, cost = count([first.tokens, second.tokens]), total([first.cost_usd, second.cost_usd])
            return replace(second, tokens=tokens, cost_usd=cost)
        if second.failure is None and not self._refused:
            self._refused = True
            warning = f"The schema was refused, so units are asked without it: {first.message}"
            return replace(second, message=f"{second.message} {warning}".strip())
        return second
