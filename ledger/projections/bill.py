"""What the agents that we started cost, and which models answered."""

from msgspec import Struct

from ledger.core.state import Spending
from ledger.text.escaping import count
from ledger.text.figures import dollars
from ledger.usage import CostEstimate


class Bill(Struct, frozen=True, rename="camel", omit_defaults=True):
    agents: int
    """Started, whatever came of them."""
    tokens: int | None
    cost_usd: float | None
    """The sum of the costs that are known; None when none is."""
    unpriced: int
    """Agents whose cost is unknown, and so is not in the sum."""
    elapsed_ms: int
    models: dict[str, int]
    """Replies by "agent/model"."""
    cached_tokens: int = 0
    reasoning_tokens: int = 0
    """Both are part of `tokens`."""


def rounded_cost(cost: float | None) -> float | None:
    return None if cost is None else round(cost, 8)


def bill(spent: Spending) -> Bill | None:
    """None where we started no agent."""
    if not spent.agents:
        return None
    return Bill(
        agents=spent.agents,
        tokens=spent.tokens,
        cost_usd=rounded_cost(spent.cost_usd),
        unpriced=spent.agents - spent.priced,
        elapsed_ms=spent.elapsed_ms,
        models=dict(spent.replies),
        cached_tokens=spent.cached_tokens,
        reasoning_tokens=spent.reasoning_tokens,
    )


def bill_lines(found: Bill | None, answers: dict[str, int] | None = None) -> list[str]:
    """`answers` is where the answers came from, if that has been said: replies that match them are not listed too."""
    if found is None:
        return []
    tokens = "tokens unknown" if found.tokens is None else f"{found.tokens:,} tokens"
    parts = {"cached": found.cached_tokens, "reasoning": found.reasoning_tokens}
    if among := ", ".join(f"{number:,} {name}" for name, number in parts.items() if number):
        tokens += f" ({among})"
    partly = f" plus {found.unpriced} of unknown cost" if found.unpriced and found.cost_usd is not None else ""
    models = ", ".join(f"{model} ({replies})" for model, replies in found.models.items())
    summary = f"Bill: {count(found.agents, 'agent')} started, {tokens}, {dollars(found.cost_usd)}{partly}."
    return [summary, f"Replies from: {models}"] if models and found.models != answers else [summary]


def estimate_lines(found: CostEstimate | None) -> list[str]:
    if found is None or not found.requests:
        return []
    tokens = f"about {found.input_tokens:,} tokens in and {found.output_tokens:,} out"
    summary = f"Estimate: {count(found.requests, 'request')}, {tokens}, {dollars(found.cost_usd)}."
    if found.cost_usd is None:
        return [f"{summary} To see one, give --price IN,OUT."]
    return [f"{summary} Reasoning and second chances come on top.", f"Price: {found.price}."]
