"""Chat completions: OpenAI's protocol, which OpenRouter, Gemini, Ollama, vLLM and llama.cpp also speak."""

from collections.abc import Mapping
from typing import Annotated, Any

from msgspec import Meta, Struct, convert

from ledger.agents.endpoints.dialect import Body, Reply, Tokens
from ledger.agents.protocol import Request
from ledger.usage import Usage

URL_VARIABLE = "OPENAI_BASE_URL"
DEFAULT_URL = "https://api.openai.com/v1"
PATH = "/chat/completions"
SCHEMA_FIELD = "response_format"
CACHE_WRITE_FACTOR = 1.0

_OWN_KEYS = {
    "openrouter.ai": ("OPENROUTER_API_KEY",),
    "generativelanguage.googleapis.com": ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
}
_NEWER_TOKEN_CAP = ("api.openai.com", ".openai.azure.com")
"""Hosts whose reasoning models refuse `max_tokens`. Some other servers know no other name."""


class _Part(Struct):
    type: str = ""
    text: str = ""


class _Message(Struct):
    content: str | list[_Part] | None = None
    refusal: str | None = None


class _Choice(Struct):
    message: _Message
    finish_reason: str | None = None


class _Details(Struct):
    cached_tokens: Tokens | None = None
    cache_write_tokens: Tokens | None = None
    reasoning_tokens: Tokens | None = None


class _Usage(Struct):
    prompt_tokens: Tokens | None = None
    completion_tokens: Tokens | None = None
    total_tokens: Tokens | None = None
    prompt_tokens_details: _Details | None = None
    completion_tokens_details: _Details | None = None
    cost: Any = None


class _Completion(Struct):
    choices: Annotated[list[_Choice], Meta(min_length=1)]
    model: str | None = None
    usage: _Usage | None = None


def key_variables(host: str) -> tuple[str, ...]:
    return *_OWN_KEYS.get(host, ()), "OPENAI_API_KEY"


def headers(variable: str, key: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {key}"} if key else {}


def parameters(host: str, given: Mapping[str, Any]) -> Body:
    renamed = {"max_tokens": "max_completion_tokens"} if host.endswith(_NEWER_TOKEN_CAP) else {}
    return {renamed.get(name, name): value for name, value in given.items()}


def thinking(level: str) -> Body:
    return {"reasoning_effort": "none" if level == "off" else level}


def messages(request: Request) -> Body:
    images = [{"type": "image_url", "image_url": {"url": image.data_url}} for image in request.images]
    content = [*images, {"type": "text", "text": request.prompt}] if images else request.prompt
    system = [{"role": "system", "content": request.system}] if request.system else []
    return {"messages": [*system, {"role": "user", "content": content}]}


def schema_value(schema: Body) -> Body:
    return {"type": "json_schema", "json_schema": {"name": "answer", "strict": True, "schema": schema}}


def writes_cache(request: Request) -> bool:
    """These servers cache a shared start by themselves."""
    return False


def read(body: object) -> Reply:
    found = convert(body, _Completion)
    choice, usage = found.choices[0], found.usage or _Usage()
    if choice.finish_reason == "error":
        raise ValueError("the reply ended in an error")
    content = choice.message.content or ""
    text = content if isinstance(content, str) else "".join(part.text for part in content if part.type == "text")
    return Reply(
        text=choice.message.refusal or text,
        stop_reason="refusal" if choice.message.refusal else choice.finish_reason,
        model=found.model,
        usage=_usage(usage),
        cost_usd=usage.cost if type(usage.cost) in (int, float) and 0 <= usage.cost < 1e6 else None,
    )


def _usage(usage: _Usage) -> Usage | None:
    if usage.prompt_tokens is None or usage.completion_tokens is None:
        return None
    prompt, reply = usage.prompt_tokens_details or _Details(), usage.completion_tokens_details or _Details()
    # Some servers count thinking in the total alone. It is billed as output.
    unlisted = max((usage.total_tokens or 0) - usage.prompt_tokens - usage.completion_tokens, 0)
    return Usage(
        input=usage.prompt_tokens,
        output=usage.completion_tokens + unlisted,
        cached=prompt.cached_tokens or 0,
        cache_written=prompt.cache_write_tokens or 0,
        reasoning=reply.reasoning_tokens or unlisted,
    )
