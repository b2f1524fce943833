"""A study's findings in words, the same in a terminal, on a page and in a notebook."""

from collections.abc import Iterator, Mapping
from math import floor, log10

from ledger.analysis.comparisons import Gap
from ledger.analysis.estimates import Estimate
from ledger.contracts.definitions.study import MODEL
from ledger.projections.log import variant_label
from ledger.projections.study.findings import MOST_GROUPS, Agreement, Changes, Curve, Effect, Findings, Group, Reversal
from ledger.projections.swarm.uncertainty import NOTE
from ledger.text.escaping import count
from ledger.text.figures import amount, as_heading, chance, interval, level, percent, step

NO_MEASURE = 'No variant is ranked: the definition has no boolean, scale or number in its "tally" to compare.'
METHOD = f"A lead is measured card by card. Its interval and its p are corrected for the number of variants. {NOTE}"
BY_GROUP = (
    "Each figure is averaged over the other factors. A * is clearly ahead of the factor's other values in that group. "
    "That is corrected for the number of groups."
)
BY_ANSWER = "A card may give this answer to one variant and not to another, so these figures are not tested."
TOO_MANY = f'It has more than {MOST_GROUPS} groups. Cut a number into "bands", or use the export.'
_MOST_NAMED = 3


def label(values: Mapping[str, str]) -> str:
    return variant_label(values) or "the one variant"


def question(found: Findings) -> str:
    """The measure's heading."""
    return as_heading(found.question) if found.question else found.measure or ""


def change(found: Estimate, share: bool) -> str:
    within = "" if found.low is None else f" ({step(found.low, share)} to {step(found.high, share)})"
    return f"{step(found.estimate, share)}{' points' if share else ''}{within}"


def lead(gap: Gap | None, share: bool) -> str:
    """The leader's, over the variant or level that has this gap."""
    if gap is None or gap.estimate is None:
        return ""
    return f"{change(gap, share)}, {chance(gap.p_holm)}"


def standing(gap: Gap | None, answered: bool) -> str:
    return "no answers" if not answered else "leads" if gap is None else "behind" if gap.clear else "too close"


def size(found: Findings) -> str:
    repeats = f" × {found.repeats} repeats" if found.repeats > 1 else ""
    planned = f"{count(len(found.variants), 'variant')} × {count(found.cards, 'card')}{repeats}"
    weighted = f' Every figure is weighted by "{found.weight}".' if found.weight else ""
    clustered = f" Intervals and tests go by the {count(found.items, 'item')}." if found.items else ""
    return f"{planned}: {found.valid} of {found.total} units counted.{weighted}{clustered}"


def headline(found: Findings) -> list[str]:
    """The answer to the study's question. The first sentence can stand alone."""
    if found.measure is None:
        return [NO_MEASURE]
    if found.leader is None:
        return [f'No answer to "{found.measure}" is on record, so no variant leads.']
    first, share = found.rivals[0], found.share
    figure = f'{"" if share else "the mean of "}"{found.measure}" is {level(first.estimate, share)}'
    figure += "" if first.low is None else f" (95% interval {interval(first.low, first.high, share)})"
    figure += f", averaged over {count(len(found.factors[MODEL]), 'model')}" if found.pooled else ""
    but = [reversal_sentence(one, share) for one in found.reversals[:_MOST_NAMED]]
    if len(found.variants) == 1:
        return [f"Over all repeats, {figure}."]
    if found.foremost.winner:
        second = found.rivals[1]
        ahead = f"Its lead over the next, {label(second.values)}, is {lead(second.behind, share)}."
        return [f"Winner: {label(first.values)}.", f"There {figure}, clearly ahead of every other.", ahead, *but]
    more = len(found.foremost.tied) - _MOST_NAMED
    tied = "; ".join(map(label, found.foremost.tied[:_MOST_NAMED])) + (f"; and {more} more" if more > 0 else "")
    if len(found.foremost.tied) == len(found.rivals) - 1 > 1:
        tied = f"any of the other {len(found.foremost.tied)}"
    return ["No clear winner.", f"{label(first.values)} leads: {figure}.", f"It cannot be told from {tied}.", *but]


def reversal_sentence(found: Reversal, share: bool) -> str:
    ahead, behind = (f"{one.value} ({level(one.estimate, share)})" for one in (found.ahead, found.behind))
    return f'Where {found.by} is "{found.group}", another {found.factor} leads: {ahead} is clearly ahead of {behind}.'


def group_note(name: str, groups: Mapping[str, Group]) -> str:
    return TOO_MANY if not groups else BY_ANSWER if name.startswith("answer.") else BY_GROUP


def effect_sentence(name: str, found: Effect) -> str:
    first, close = found.levels[0], [one.value for one in found.levels if one.behind and not one.behind.clear]
    if found.clear and name == MODEL:
        return f"The model {first.value} gives clearly higher figures. That does not make it the better judge."
    if found.clear:
        return f"{name}={first.value} is clearly ahead of every other value."
    if len(close) == len(found.levels) - 1:
        return f"No clear effect of {name}."
    return f"{name}={first.value} leads, but cannot be told from {', '.join(close)}."


def curve_sentence(name: str, found: Curve, share: bool) -> str:
    if found.slope.estimate is None:
        return f"No card answered at every {name}, so there is no slope."
    slope, apart = found.slope, (found.points[-1].x - found.points[0].x) / (len(found.points) - 1)
    by = 10.0 ** floor(log10(apart) + 1e-9)  # A step of 1 says nothing of prices in thousands, or of shares.
    gives = change(slope.times(by), share)
    return f"On a straight line, raising {name} by {amount(by)} gives {gives}."


def agreement_lines(found: Agreement) -> Iterator[str]:
    tau = "" if found.tau is None else f" (Kendall's tau {amount(found.tau)})"
    if found.same_order:
        yield "The models put the variants in the same order."
    elif found.same_leader:
        yield f"The models agree on the leader, but not on the whole order{tau}."
    else:
        yield f"The models do not agree on the leader{tau}."
    for model, order in found.orders.items():
        yield f"{model}: {label(order.variants[0])} leads{', clearly' if order.clear else ', not clearly'}."


def changes_sentence(found: Changes) -> str:
    if not found.cards:
        return "No card has answered a variant twice."
    each = f" on one variant or more; {percent(found.changed_pairs / found.pairs)} did on the average variant"
    said = f"{found.changed} of {count(found.cards, 'card')} changed their answer between repeats"
    return f"{said}{each if found.changed and found.pairs > found.cards else ''}."
