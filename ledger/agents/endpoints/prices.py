"""What requests cost: a model's price, and the tokens that they are expected to use.

The price is the user's, or that of the `genai-prices` package, whose list ships inside it. No tokenizer is asked, since
each model has its own.
"""

import math
import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple, replace

from ledger.agents.protocol import PriceQuote
from ledger.contracts.questions.answer import Contract
from ledger.usage import CostEstimate, Usage

BYTES_PER_TOKEN = 4
IMAGE_TOKENS = 1600
"""Providers scale a large image down to about so many."""
MOST_IMAGE_TOKENS = 5000
MOST_ADDED_TOKENS = 1000
"""What a server may put around a prompt: its chat template, and its own words about a schema."""
FREE_REPLY_TOKENS = 1000
"""A reply that has no contract, such as a chain step's."""
FEWEST_CACHED = 512
"""Tokens. Less shared text than this is not worth a request that goes ahead of the others."""
_USUAL_TEXT_BYTES = 300
_CLOSED_VALUE_BYTES = 12
_CACHE_WRITE_FACTOR = 1.25
"""What a token that is written to the cache costs, over a plain one, where a server counts such tokens."""
_HOUR_WRITE_FACTOR = 2.0
"""The same for Anthropic's cache of one hour."""
_BATCH_SHARE = 0.5
"""Of the usual price, where the list has none for batches."""
_TIER_KEYS = ("service_tier", "speed")
_OPEN_WEIGHTS = "gpt-oss"
"""Anyone may serve these, so their name says nothing of their price."""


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


class Tariff(Struct, frozen=True):
    """Some models cost more for all of a request once its prompt passes a size."""

    source: str
    prices: tuple[Price, ...]
    steps: tuple[int, ...] = ()
    """The prompt sizes above which the next price holds."""
    tiers: dict[str, "Tariff"] = {}
    """The prices of the service tiers that have their own, such as `flex` and `priority`."""
    listed_batch: "Tariff | None" = None

    def in_batch(self, caches_for_an_hour: bool = False) -> "Tariff":
        halved = tuple(Price(*(rate * _BATCH_SHARE for rate in astuple(price))) for price in self.prices)
        found = self.listed_batch or Tariff(self.source, halved, self.steps)
        if caches_for_an_hour:
            dearer = (replace(price, cache_written=price.input * _HOUR_WRITE_FACTOR) for price in found.prices)
            found = replace(found, prices=tuple(dearer))
        share = "" if self.listed_batch else "half of "
        return replace(found, source=f"the batch price: {share}{self.source.removeprefix('from ')}")

    def cost(self, usage: Usage, tier: str | None) -> float:
        return self.tiers.get(tier or "", self).at(usage.input).of(usage)

    def dearest(self, most_input_tokens: int, tier: str | None) -> tuple[float, float]:
        """US dollars for a token in and a token out, at worst."""
        tariffs = self._possible(tier)
        prices = [price for one in tariffs for price in one.prices[: bisect_left(one.steps, most_input_tokens) + 1]]
        return max(max(p.input, p.cached, p.cache_written) for p in prices) / 1e6, max(p.output for p in prices) / 1e6

    def most(self, usage: Usage, tier: str | None) -> float:
        """The cost in the dearest tier that may have served it."""
        return max(one.at(usage.input).of(usage) for one in self._possible(tier))

    def _possible(self, tier: str | None) -> tuple["Tariff", ...]:
        """With no tier asked for, the account may choose any."""
        return (self, *self.tiers.values()) if tier in (None, "auto") else (self, self.tiers.get(tier or "", self))

    def at(self, input_tokens: int) -> Price:
        return self.prices[bisect_left(self.steps, input_tokens)]

    def __str__(self) -> str:
        return f"${self.prices[0].input:g} in and ${self.prices[0].output:g} out per million tokens, {self.source}"


def given(rates: tuple[float, ...]) -> Tariff:
    """No discount is known for cached tokens, so they count in full."""
    rate_in, rate_out = rates
    return Tariff("as you gave it", (Price(rate_in, rate_out, rate_in, rate_in * _CACHE_WRITE_FACTOR),))


def listed(model: str, url: str, maker: str) -> Tariff | None:
    """By the server's address. An address that is not listed may be a gateway to the `maker` of its protocol.

    The rates are read once, since the package's own sum takes longer than the rest of a request.
    """
    import genai_prices

    places: tuple[dict[str, Any], ...] = ({"provider_api_url": url}, {"provider_id": maker})
    for place in places[:1] if _OPEN_WEIGHTS in model.lower() else places:
        try:
            found = genai_prices.calc_price(genai_prices.Usage(input_tokens=0), model, **place)
        except LookupError:
            continue
        source, now = f"{found.provider.name}'s list price in genai-prices", datetime.now(UTC)
        if (usual := _tariff(found.model_price, source)) is None:
            return None
        named = [(key, name) for variant in found.model.price_variants or () for key, name in variant.when.items()]
        tiers = {
            str(name): _tariff(found.model.get_prices(now, {key: name}), source) or usual
            for key, name in named
            if key in _TIER_KEYS
        }
        has_batch = ("processing", "batch") in named
        batch = _tariff(found.model.get_prices(now, {"processing": "batch"}), source) if has_batch else None
        return replace(usual, tiers=tiers, listed_batch=batch)
    return None


def _tariff(listing: Any, source: str) -> Tariff | None:
    rate_in, rate_out = listing.input_mtok, listing.output_mtok
    if rate_in is None or rate_out is None:
        return None
    cache = [rate_in if rate is None else rate for rate in (listing.cache_read_mtok, listing.cache_write_mtok)]
    rates = rate_in, rate_out, *cache
    steps = sorted({tier.start for rate in rates for tier in getattr(rate, "tiers", ())})
    prices = (Price(*(_rate_above(rate, step) for rate in rates)) for step in (-1, *steps))
    return Tariff(source, tuple(prices), tuple(steps))


def _rate_above(rate: Any, size: int) -> float:
    reached = [tier.price for tier in getattr(rate, "tiers", ()) if tier.start <= size]
    return float(reached[-1] if reached else getattr(rate, "base", rate))


def prompt_tokens(size: int, images: int) -> int:
    return math.ceil(size / BYTES_PER_TOKEN) + images * IMAGE_TOKENS


def fewest_cached(model: str) -> int:
    """The shortest start of a prompt, in tokens as we estimate them, that the model's provider may cache.

    OpenAI caches from 1024 tokens, and our estimate can be a quarter too low. Some Claude models cache from 512.
    """
    return 768 if re.search(r"\b(?:gpt-|o)\d", model.lower()) else FEWEST_CACHED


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


def from_sample(quotes: Sequence[PriceQuote], requests: int) -> CostEstimate:
    """`quotes` are of some of the requests, and stand for them all."""
    scale, costs = requests / max(len(quotes), 1), _sum_known(quote.cost_usd for quote in quotes)
    return CostEstimate(
        requests=requests,
        input_tokens=round(scale * sum(quote.usage.input for quote in quotes)),
        output_tokens=round(scale * sum(quote.usage.output for quote in quotes)),
        cost_usd=None if costs is None else round(scale * costs, 8),
        price=quotes[0].price if quotes else None,
    )


def total(estimates: Sequence[CostEstimate]) -> CostEstimate:
    """One unknown cost makes the sum unknown."""
    cost = _sum_known(one.cost_usd for one in estimates)
    return CostEstimate(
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
