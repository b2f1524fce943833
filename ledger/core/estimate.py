"""What requests will use and cost, reckoned before any is sent. No tokenizer is asked: each model has its own."""

import math
from collections.abc import Iterable, Sequence

from msgspec import Struct

from ledger.contracts.questions.answer import Contract
from ledger.usage import Estimate, Usage

BYTES_PER_TOKEN = 4
IMAGE_TOKENS = 1600
"""Providers scale a large image down to about so many."""
MOST_IMAGE_TOKENS = 5000
MOST_ADDED_TOKENS = 1000
"""What a server may put around a prompt: its chat template, and its own words about a schema."""
FREE_REPLY_TOKENS = 1000
"""A reply that has no contract, such as a chain step's."""
_USUAL_TEXT_BYTES = 300
_CLOSED_VALUE_BYTES = 12


class Price(Struct, frozen=True):
    """US dollars per million tokens."""

    input: float
    output: float
    cached: float
    cache_written: float

    def of(self, usage: Usage) -> float:
        fresh = max(usage.input - usage.cached - usage.cache_written, 0)
        prompt = fresh * self.input + usage.cached * self.cached + usage.cache_written * self.cache_written
        return round((prompt + usage.output * self.output) / 1e6, 12)


class Quote(Struct, frozen=True):
    """Of one request."""

    usage: Usage
    cost_usd: float | None
    price: str | None


class Ceiling(Struct, frozen=True):
    """The most that one request can cost, in US dollars."""

    prompt_usd: float
    token_usd: float
    """For each token of its reply."""
    limit: int | None
    """The most tokens that its reply can have, if its own parameters say."""
    expected: int
    """The tokens that its reply is expected to have."""
    longest: int | None = None
    """The highest limit that the server takes, if it has refused a higher one."""

    def at(self, reply_tokens: int) -> float:
        return round(self.prompt_usd + reply_tokens * self.token_usd, 12)


def prompt_tokens(size: int, images: int) -> int:
    return math.ceil(size / BYTES_PER_TOKEN) + images * IMAGE_TOKENS


def most_prompt_tokens(size: int, images: int) -> int:
    """No tokenizer makes more than one token of a byte."""
    return size + images * MOST_IMAGE_TOKENS + MOST_ADDED_TOKENS


def answer_tokens(contract: Contract) -> int:
    """A few sentences for each free text, as far as its limits allow."""
    size = len('{"id": "U0001"}')
    for name, field in contract.fields.items():
        schema = field.schema()
        text = max(min(_USUAL_TEXT_BYTES, schema.get("maxLength", math.inf)), schema.get("minLength", 0))
        listed = sum(len(f'"{value}", ') for value in field.values) if schema["type"] == "array" else 0
        size += len(f', "{name}": ') + (text if field.free_text else max(listed, _CLOSED_VALUE_BYTES))
    return prompt_tokens(size, 0)


def from_sample(quotes: Sequence[Quote], requests: int) -> Estimate:
    """`quotes` are of some of the requests, and stand for them all."""
    scale, costs = requests / max(len(quotes), 1), _sum_known(quote.cost_usd for quote in quotes)
    return Estimate(
        requests=requests,
        input_tokens=round(scale * sum(quote.usage.input for quote in quotes)),
        output_tokens=round(scale * sum(quote.usage.output for quote in quotes)),
        cost_usd=None if costs is None else round(scale * costs, 8),
        price=quotes[0].price if quotes else None,
    )


def total(estimates: Sequence[Estimate]) -> Estimate:
    """One unknown cost makes the sum unknown."""
    cost = _sum_known(one.cost_usd for one in estimates)
    return Estimate(
        requests=sum(one.requests for one in estimates),
        input_tokens=sum(one.input_tokens for one in estimates),
        output_tokens=sum(one.output_tokens for one in estimates),
        cost_usd=None if cost is None else round(cost, 8),
        price="; ".join(dict.fromkeys(one.price for one in estimates if one.price)) or None,
    )


def _sum_known(costs: Iterable[float | None]) -> float | None:
    summed = 0.0
    for cost in costs:
        if cost is None:
            return None
        summed += cost
    return summed
