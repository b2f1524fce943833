"""Messages: Anthropic's protocol."""

import re
from collections.abc import Mapping
from typing import Any

from msgspec import Struct, convert

from ledger.agents.endpoints import Body, Reply, StatedBill, count, marked, part_of, stated_cost
from ledger.agents.protocol import Request
from ledger.contracts.definitions.brief import Image
from ledger.errors import SwarmError
from ledger.usage import Usage

URL_VARIABLE = "ANTHROPIC_BASE_URL"
DEFAULT_URL = "https://api.anthropic.com"
PATH = "/v1/messages"
SCHEMA_FIELD = "output_config"
LIMIT_FIELDS = ("max_tokens",)

VERSION = "2023-06-01"
"""The later one refuses a temperature, and servers that copy the protocol know this one."""
MAX_TOKENS = 16384
"""The protocol requires a limit. Claude 5 and later think unasked, within it."""
_BUDGETS = {"low": 2048, "medium": 8192, "high": 16384, "xhigh": 24576, "max": 27648}
"""Tokens of thinking, for the models up to 4.5, which take no effort. With the reply each fits in 32,000."""
_LEAST_BUDGET = 1024
_AFTER_THINKING = 4096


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


def headers(variable: str, key: str) -> dict[str, str]:
    signed = {"Authorization": f"Bearer {key}"} if variable == "ANTHROPIC_AUTH_TOKEN" else {"x-api-key": key}
    return {"anthropic-version": VERSION} | (signed if key else {})


def parameters(host: str, given: Mapping[str, Any]) -> Body:
    return {"max_tokens": MAX_TOKENS, **given}


def thinking(level: str, model: str, given: Mapping[str, Any]) -> Body:
    if level == "minimal":
        raise SwarmError('The agent anthropic has no thinking level "minimal". Use "low" or "off".')
    name = model.lower()
    found = re.search(r"claude-(?:[a-z]+-)?(\d+)(?:[-.](\d)(?!\d))?", name)
    version = (int(found[1]), int(found[2] or 0)) if found else (5, 0)
    if level == "off":
        if "sonnet" in name and version == (5, 5):
            return {"thinking": {"type": "between_tools"}}
        if re.search("claude-(?:fable|mythos)", name) or (version >= (5, 5) and "haiku" not in name):
            raise SwarmError(f'The model {model} always thinks, so it has no thinking level "off". Use "low".')
        return {"thinking": {"type": "disabled"}}
    if version >= (4, 6):
        config = given.get("output_config")
        config = config if isinstance(config, dict) else {}
        return {"thinking": {"type": "adaptive"}, "output_config": config | {"effort": level}}
    budget, limit = _BUDGETS[level], given.get("max_tokens")
    if type(limit) is not int:
        limit = budget + _AFTER_THINKING
    elif (budget := min(budget, limit // 2)) < _LEAST_BUDGET:
        raise SwarmError(f"To think, the model {model} needs a --max-tokens of {2 * _LEAST_BUDGET} or more.")
    return {"thinking": {"type": "enabled", "budget_tokens": budget}, "max_tokens": limit}


def cache_mark(model: str) -> Body:
    return {"cache_control": {"type": "ephemeral"}}


def image_block(image: Image) -> Body:
    return {"type": "image", "source": {"type": "base64", "media_type": image.media_type, "data": image.base64}}


def messages(request: Request, mark: Body) -> Body:
    blocks = marked([image_block(image) for image in request.images], request, mark)
    system = {"system": request.system} if request.system else {}
    return {**system, "messages": [{"role": "user", "content": blocks}]}


def schema_value(schema: Body) -> Body:
    return {"format": {"type": "json_schema", "schema": schema}}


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


def stated(body: Body) -> StatedBill:
    usage = part_of(body, "usage")
    tier = "fast" if usage.get("speed") == "fast" else usage.get("service_tier")
    return StatedBill(usage=_usage(usage), cost_usd=stated_cost(usage), tier=tier if isinstance(tier, str) else None)


def _usage(usage: Body) -> Usage | None:
    """None also where all is 0, which is what a server says that does not count."""
    plain, output = count(usage.get("input_tokens")), count(usage.get("output_tokens"))
    if plain is None or output is None:
        return None
    cached, written = (count(usage.get(f"cache_{use}_input_tokens")) or 0 for use in ("read", "creation"))
    thinking = count(part_of(usage, "output_tokens_details").get("thinking_tokens")) or 0
    prompt = plain + cached + written
    return Usage(prompt, output, cached, written, thinking) if prompt or output else None
