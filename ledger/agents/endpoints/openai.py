"""Chat completions: OpenAI's protocol, which OpenRouter, Gemini, Ollama, vLLM and llama.cpp also speak."""

import re
from collections.abc import Mapping
from typing import Annotated, Any

from msgspec import Meta, Struct, convert

from ledger.agents.endpoints import Body, Reply, StatedBill, count, marked, part_of, stated_cost
from ledger.agents.protocol import Request
from ledger.usage import Usage

URL_VARIABLE = "OPENAI_BASE_URL"
DEFAULT_URL = "https://api.openai.com/v1"
PATH = "/chat/completions"
SCHEMA_FIELD = "response_format"
LIMIT_FIELDS = ("max_tokens", "max_completion_tokens")

_NEWER_TOKEN_CAP = ("api.openai.com", ".openai.azure.com")
"""Hosts whose reasoning models refuse `max_tokens`. Some other servers know no other name."""
_BREAKPOINT: Body = {"prompt_cache_breakpoint": {"mode": "explicit"}}
_CACHED = frozenset(("cached_tokens", "prompt_cache_hit_tokens", "cache_read_input_tokens"))
"""Where in `usage` other servers than OpenAI's count what was read from their cache."""


class _Part(Struct):
    type: str = ""
    text: str = ""


class _ChatMessage(Struct):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    reasoning_content: Any = None
    reasoning: Any = None


class _Choice(Struct):
    message: _ChatMessage | None = None
    finish_reason: str | None = None
    native_finish_reason: Any = None


class _Completion(Struct):
    choices: Annotated[list[_Choice], Meta(min_length=1)]
    model: str | None = None
    system_fingerprint: Any = None


def headers(variable: str, key: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {key}"} if key else {}


def parameters(host: str, given: Mapping[str, Any]) -> Body:
    renamed = {"max_tokens": "max_completion_tokens"} if host.endswith(_NEWER_TOKEN_CAP) else {}
    return {renamed.get(name, name): value for name, value in given.items()}


def thinking(level: str, model: str, given: Mapping[str, Any]) -> Body:
    return {"reasoning_effort": "none" if level == "off" else level}


def cache_mark(model: str) -> Body:
    """From GPT-5.6 on, OpenAI reads its cache only at a mark. So does Claude, behind a gateway."""
    if "claude" in model.lower():
        return {"cache_control": {"type": "ephemeral"}}
    version = re.search(r"\bgpt-(\d)(?:\.(\d+))?(?![\d.])", model.lower())
    return _BREAKPOINT if version and (int(version[1]), int(version[2] or 0)) >= (5, 6) else {}


def messages(request: Request, mark: Body) -> Body:
    images = [{"type": "image_url", "image_url": {"url": image.data_url}} for image in request.images]
    content = marked(images, request, mark) if images or (mark and request.shared) else request.prompt
    system = [{"role": "system", "content": request.system}] if request.system else []
    # Left to itself, OpenAI also writes each whole prompt to the cache, at a price, for nobody to read.
    options = {"prompt_cache_options": {"mode": "explicit"}} if mark == _BREAKPOINT else {}
    return {"messages": [*system, {"role": "user", "content": content}], **options}


def schema_value(schema: Body) -> Body:
    return {"type": "json_schema", "json_schema": {"name": "answer", "strict": True, "schema": schema}}


def read(body: object) -> Reply:
    found = convert(body, _Completion)
    choice = found.choices[0]
    message, native = choice.message or _ChatMessage(), choice.native_finish_reason
    content, reasoning = message.content or "", message.reasoning_content or message.reasoning
    text = content if isinstance(content, str) else "".join(part.text for part in content if part.type == "text")
    return Reply(
        text=message.refusal or text,
        stop_reason="refusal" if message.refusal else choice.finish_reason,
        model=found.model,
        reasoning=reasoning if isinstance(reasoning, str) else "",
        cause=native if isinstance(native, str) and native != choice.finish_reason else "",
        by_ollama=found.system_fingerprint == "fp_ollama",
    )


def stated(body: Body) -> StatedBill:
    usage, tier = part_of(body, "usage"), body.get("service_tier")
    return StatedBill(usage=_usage(usage), cost_usd=stated_cost(usage), tier=tier if isinstance(tier, str) else None)


def _usage(usage: Body) -> Usage | None:
    """None also where all is 0, which is what a server says that does not count."""
    prompt, reply = count(usage.get("prompt_tokens")), count(usage.get("completion_tokens"))
    total, details = count(usage.get("total_tokens")), part_of(usage, "prompt_tokens_details")
    if prompt is None or (reply is None and total is None):
        return None
    cached = max(
        [count(details.get("cached_tokens")) or 0] + [count(usage[name]) or 0 for name in usage.keys() & _CACHED]
    )
    written = max(count(details.get("cache_write_tokens")) or 0, count(usage.get("cache_creation_input_tokens")) or 0)
    # Some servers count thinking in the total alone. It is billed as output.
    unlisted = max((total or 0) - prompt - (reply or 0), 0)
    if max(cached, written) > prompt or unlisted == cached + written:  # Its `prompt_tokens` leaves these out.
        prompt, unlisted = prompt + cached + written, max(unlisted - cached - written, 0)
    reasoning = count(part_of(usage, "completion_tokens_details").get("reasoning_tokens"))
    reasoning = reasoning or (0 if reply is None else unlisted)
    output = (reply or 0) + unlisted
    return Usage(prompt, output, cached, written, reasoning) if prompt or output else None
