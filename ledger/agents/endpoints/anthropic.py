"""Messages: Anthropic's protocol."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct, convert

from ledger.agents.endpoints.dialect import Body, Reply, Stated, count, stated_cost
from ledger.agents.protocol import Request
from ledger.contracts.images import Image
from ledger.core.estimate import prompt_tokens
from ledger.errors import SwarmError
from ledger.usage import Usage

URL_VARIABLE = "ANTHROPIC_BASE_URL"
DEFAULT_URL = "https://api.anthropic.com"
PATH = "/v1/messages"
SCHEMA_FIELD = "output_config"
CACHE_WRITE_FACTOR = 1.25

VERSION = "2023-06-01"
"""The later one refuses a temperature, and servers that copy the protocol know this one."""
MAX_TOKENS = 4096
"""The protocol requires a cap, and every model takes this one."""
FEWEST_CACHED = 1024
"""Tokens. No model caches a shorter start."""


class _Block(Struct):
    type: str
    text: str = ""
    thinking: str = ""


class _StopDetails(Struct):
    category: str | None = None
    explanation: str | None = None


class _Message(Struct):
    content: list[_Block]
    model: str | None = None
    stop_reason: str | None = None
    stop_details: _StopDetails | None = None


def key_variables(host: str) -> tuple[str, ...]:
    return "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"


def headers(variable: str, key: str) -> dict[str, str]:
    signed = {"Authorization": f"Bearer {key}"} if variable == "ANTHROPIC_AUTH_TOKEN" else {"x-api-key": key}
    return {"anthropic-version": VERSION} | (signed if key else {})


def parameters(host: str, given: Mapping[str, Any]) -> Body:
    return {"max_tokens": MAX_TOKENS, **given}


def thinking(level: str) -> Body:
    if level == "minimal":
        raise SwarmError('The agent anthropic has no thinking level "minimal". Use "low" or "off".')
    if level == "off":
        return {"thinking": {"type": "disabled"}}
    return {"thinking": {"type": "adaptive"}, "output_config": {"effort": level}}


def image_block(image: Image) -> Body:
    return {"type": "image", "source": {"type": "base64", "media_type": image.media_type, "data": image.base64}}


def messages(request: Request) -> Body:
    shared = request.shared if writes_cache(request) else 0
    start, rest = request.prompt[:shared], request.prompt[shared:]
    if not start.strip():  # A block of white space alone is refused.
        start, rest = "", request.prompt
    blocks: list[Body] = [image_block(image) for image in request.images]
    blocks += [{"type": "text", "text": start}] if start else []
    if blocks and writes_cache(request):
        blocks[-1]["cache_control"] = {"type": "ephemeral"}
    blocks += [{"type": "text", "text": rest}] if rest.strip() else []
    system = {"system": request.system} if request.system else {}
    return {**system, "messages": [{"role": "user", "content": blocks}]}


def schema_value(schema: Body) -> Body:
    return {"format": {"type": "json_schema", "schema": schema}}


def writes_cache(request: Request) -> bool:
    """A write costs a quarter more and a read a tenth, so it pays from the second request on."""
    return request.shared is not None and prompt_tokens(request.shared, len(request.images)) >= FEWEST_CACHED


def read(body: object) -> Reply:
    found = convert(body, _Message)
    details = found.stop_details or _StopDetails()
    return Reply(
        text="".join(block.text for block in found.content if block.type == "text"),
        stop_reason=found.stop_reason,
        model=found.model,
        reasoning="".join(block.thinking for block in found.content),
        cause=": ".join(filter(None, (details.category, details.explanation))),
    )


def stated(body: Body) -> Stated:
    usage = body.get("usage")
    usage = usage if isinstance(usage, dict) else {}
    tier = "fast" if usage.get("speed") == "fast" else usage.get("service_tier")
    return Stated(usage=_usage(usage), cost_usd=stated_cost(usage), tier=tier if isinstance(tier, str) else None)


def _usage(usage: Body) -> Usage | None:
    """None also where all is 0, which is what a server says that does not count."""
    plain, output = count(usage, "input_tokens"), count(usage, "output_tokens")
    if plain is None or output is None:
        return None
    cached, written = (count(usage, f"cache_{use}_input_tokens") or 0 for use in ("read", "creation"))
    thinking = count(usage, "output_tokens_details", "thinking_tokens") or 0
    prompt = plain + cached + written
    return Usage(prompt, output, cached, written, thinking) if prompt or output else None
