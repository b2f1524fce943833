"""Tokens and money: what a request used, and what a run is expected to."""

from msgspec import Struct


class Usage(Struct, frozen=True, rename="camel", omit_defaults=True, gc=False):
    """Tokens, as a server counted them."""

    input: int
    """The whole prompt, its cached part included."""
    output: int
    """The whole reply, its reasoning included."""
    cached: int = 0
    cache_written: int = 0
    reasoning: int = 0


class CostEstimate(Struct, frozen=True, kw_only=True, rename="camel"):
    """Of one request for each open unit. Second chances come on top, and a prompt cache takes off."""

    requests: int
    input_tokens: int
    output_tokens: int
    cost_usd: float | None
    """None is unknown, not zero."""
    price: str | None = None
    """Which price was used, in words."""
