"""Messages: Anthropic's protocol."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct, convert

from ledger.agents.endpoints.dialect import Body, Reply, Tokens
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


class _Details(Struct):
    thinking_tokens: Tokens | None = None


class _Usage(Struct):
    input_tokens: Tokens
    output_tokens: Tokens
    cache_read_input_tokens: Tokens | None = None
    cache_creation_input_tokens: Tokens | None = None
    output_tokens_details: _Details | None = None


class _Message(Struct):
    content: list[_Block]
    model: str | None = None
    stop_reason: str | None = None
    usage: _Usage | None = None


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
    text = "".join(block.text for block in found.content if block.type == "text")
    usage = _usage(found.usage) if found.usage else None
    return Reply(text=text, stop_reason=found.stop_reason, model=found.model, usage=usage)


def _usage(usage: _Usage) -> Usage:
    cached, written = usage.cache_read_input_tokens or 0, usage.cache_creation_input_tokens or 0
    thinking = (usage.output_tokens_details or _Details()).thinking_tokens or 0
    return Usage(usage.input_tokens + cached + written, usage.output_tokens, cached, written, thinking)
