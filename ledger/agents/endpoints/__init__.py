"""Agents that are models behind a server. Each protocol has a dialect, a module here that words its requests.

This file has the shape of a dialect, and what the dialects share.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from msgspec import Struct

from ledger.agents.protocol import Request
from ledger.usage import Usage

Body = dict[str, Any]


class StatedBill(Struct, frozen=True, kw_only=True):
    """What a response says of its own bill. None is unknown."""

    usage: Usage | None = None
    cost_usd: float | None = None
    tier: str | None = None
    """The `service_tier` that served it, by the server's own name."""


class Reply(Struct, frozen=True, kw_only=True):
    text: str
    stop_reason: str | None
    model: str | None
    reasoning: str = ""
    cause: str = ""
    """What else the server says of why it stopped."""
    by_ollama: bool = False


class Dialect(Protocol):
    URL_VARIABLE: str
    DEFAULT_URL: str
    PATH: str
    SCHEMA_FIELD: str
    LIMIT_FIELDS: tuple[str, ...]
    """The names by which its servers know the most tokens of a reply."""

    def headers(self, variable: str, key: str) -> dict[str, str]:
        """`key` is empty if no variable holds one."""

    def parameters(self, host: str, given: Mapping[str, Any]) -> Body:
        """The user's, by the names that this server knows, and those that it requires."""

    def thinking(self, level: str, model: str, given: Mapping[str, Any]) -> Body:
        """The parameters that ask for a thinking level, beside those `given`. SwarmError if the model lacks it."""

    def cache_mark(self, model: str) -> Body:
        """The keys that end a shared start. Empty for a model that is not known to take any."""

    def messages(self, request: Request, mark: Body) -> Body: ...

    def schema_value(self, schema: Body) -> Body:
        """For SCHEMA_FIELD."""

    def read(self, body: object) -> Reply:
        """Raises ValueError if it is no reply."""

    def stated(self, body: Body) -> StatedBill:
        """Of any response, be it a reply or an error."""


def count(value: object) -> int | None:
    """A number of tokens. One that is missing or odd is None, and spoils no other."""
    return int(value) if (type(value) is int or type(value) is float) and 0 <= value <= 10**10 else None


def part_of(body: Body, name: str) -> Body:
    """The object under this key, or an empty one."""
    return found if type(found := body.get(name)) is dict else {}


def stated_cost(usage: Body) -> float | None:
    """With the user's own key at the provider, a gateway's `cost` is only its fee, and the rest is billed upstream."""
    cost = usage.get("cost")
    charged = _dollars(cost.get("total_cost") if isinstance(cost, dict) else cost)
    if usage.get("is_byok") is not True:
        return charged
    upstream = _dollars(part_of(usage, "cost_details").get("upstream_inference_cost"))
    return None if upstream is None else upstream + (charged or 0)


def _dollars(value: object) -> float | None:
    return float(value) if (type(value) is int or type(value) is float) and 0 <= value < 1e6 else None


def marked(images: Sequence[Body], request: Request, mark: Body) -> list[Body]:
    """The parts of the user's message. A start that prompts share ends with the keys of `mark`, to have it cached."""
    parts, at = list(images), 0
    for end in request.shared if mark else ():
        if request.prompt[at:end].strip():  # A part of white space alone is refused.
            parts.append({"type": "text", "text": request.prompt[at:end]})
            at = end
        if parts:
            parts[-1] = parts[-1] | mark
    rest = request.prompt[at:]
    return [*parts, {"type": "text", "text": rest}] if rest.strip() else parts
