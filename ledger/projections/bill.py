"""What the agents that we started cost, and which models answered."""

import math
from collections import Counter
from collections.abc import Iterable

from msgspec import Struct

from ledger.core.state import Attempt
from ledger.text.escaping import count


class Bill(Struct, frozen=True, rename="camel"):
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


def bill(attempts: Iterable[Attempt]) -> Bill | None:
    """None for a run in which we started no agent."""
    started = list(attempts)
    finished = [attempt.finish for attempt in started if attempt.finish]
    tokens = [finish.tokens for finish in finished if finish.tokens is not None]
    costs = [finish.cost_usd for finish in finished if finish.cost_usd is not None]
    models = Counter("/".join(filter(None, (f.agent, f.model))) for f in finished if f.failure is None)
    if not started:
        return None
    return Bill(
        agents=len(started),
        tokens=sum(tokens) if tokens else None,
        cost_usd=round(math.fsum(costs), 8) if costs else None,
        unpriced=len(started) - len(costs),
        elapsed_ms=sum(finish.elapsed_ms for finish in finished),
        models=dict(models),
    )


def dollars(cost: float | None) -> str:
    return "cost unknown" if cost is None else f"${cost:.2f}" if cost >= 1 else f"${cost:.4f}"


def bill_lines(found: Bill | None) -> list[str]:
    if found is None:
        return []
    tokens = "tokens unknown" if found.tokens is None else f"{found.tokens:,} tokens"
    partly = f" plus {found.unpriced} of unknown cost" if found.unpriced and found.cost_usd is not None else ""
    models = ", ".join(f"{model} ({replies})" for model, replies in found.models.items())
    summary = f"Bill: {count(found.agents, 'agent')} started, {tokens}, {dollars(found.cost_usd)}{partly}."
    return [summary, f"Replies from: {models}"] if models else [summary]
