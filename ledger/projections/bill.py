"""What the agents that we started cost, and which models answered."""

from typing import Literal

from msgspec import Struct

from ledger.core.state import Spending, combined
from ledger.text.escaping import count, first_few
from ledger.text.figures import dollars
from ledger.usage import CostEstimate


class Saving(Struct, frozen=True, rename="camel", omit_defaults=True):
    """What one way of paying less has saved."""

    by: Literal["reuse", "batch", "until-clear"]
    answers: int
    """Those that were reused, bought in a batch, or never asked for."""
    cost_usd: float | None
    """None is unknown, not zero."""
    runs: dict[str, int] = {}
    """Of reuse: the answers by the run that they came from."""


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
    saved: tuple[Saving, ...] = ()
    unserved: int = 0
    """Those of `agents` whose batch expired, failed or was cancelled before their turn. They are not billed."""
    costs: dict[str, float] = {}
    """The parts of `cost_usd` by "agent/model", where several models have one."""
    all_rounds: bool = False
    """It is for the earlier rounds too."""


def rounded_cost(cost: float | None) -> float | None:
    return None if cost is None else round(cost, 8)


def _savings(spent: Spending) -> tuple[Saving, ...]:
    ways = [Saving("reuse", sum(spent.reused.values()), rounded_cost(spent.reused_usd), dict(spent.reused))]
    ways.append(Saving("batch", spent.batch_replies, rounded_cost(spent.batch_saved_usd)))
    ways.append(Saving("until-clear", spent.unasked, rounded_cost(spent.unasked_usd)))
    return tuple(way for way in ways if way.answers)


def _saving_line(saving: Saving) -> str:
    what = {"reuse": "reused", "batch": "bought in batches", "until-clear": "not needed"}[saving.by]
    runs = first_few([f"{run} ({answers})" for run, answers in saving.runs.items()], 5)
    money = (
        ""
        if saving.cost_usd is None
        else f", which saved {'about ' * (saving.by == 'until-clear')}{dollars(saving.cost_usd)}"
    )
    return f"Saved: {count(saving.answers, 'answer')} {what}{f' from {runs}' if runs else ''}{money}."


def bill(spent: Spending, before: Spending | None = None) -> Bill | None:
    """None where we started no agent, and reused no answer. `before` is of the run's earlier rounds."""
    spent = combined([before, spent]) if before else spent
    if not (spent.agents or spent.reused):
        return None
    return Bill(
        agents=spent.agents,
        tokens=spent.tokens if spent.agents else 0,
        cost_usd=rounded_cost(spent.cost_usd) if spent.agents else 0.0,
        unpriced=spent.agents - spent.priced,
        elapsed_ms=spent.elapsed_ms,
        models=dict(spent.replies),
        cached_tokens=spent.cached_tokens,
        reasoning_tokens=spent.reasoning_tokens,
        saved=_savings(spent),
        unserved=spent.unserved,
        costs={model: round(cost, 8) for model, cost in sorted(spent.costs.items()) if len(spent.costs) > 1},
        all_rounds=before is not None,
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
    summary = (
        f"Bill: {count(found.agents - found.unserved, 'agent')} started, {tokens}, {dollars(found.cost_usd)}{partly}."
    )
    summary += " That is for all the rounds so far." * found.all_rounds
    if found.unserved:
        summary += f" Batches left {count(found.unserved, 'more request')} unserved and unbilled."
    replies = [f"Replies from: {models}"] if models and found.models.keys() != (answers or {}).keys() else []
    if costs := ", ".join(f"{model} {dollars(cost)}" for model, cost in found.costs.items()):
        replies.append(f"Cost by model: {costs}")
    return [summary, *map(_saving_line, found.saved), *replies]


def estimate_lines(found: CostEstimate | None) -> list[str]:
    if found is None or not found.requests:
        return []
    tokens = f"about {found.input_tokens:,} tokens in and {found.output_tokens:,} out"
    summary = f"Estimate: {count(found.requests, 'request')}, {tokens}, {dollars(found.cost_usd)}."
    if found.cost_usd is None:
        return [f"{summary} To see one, give --price IN,OUT."]
    return [f"{summary} Reasoning and second chances come on top.", f"Price: {found.price}."]
