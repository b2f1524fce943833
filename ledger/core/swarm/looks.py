"""Asking until it is clear: the rule that a first event records, when a look is due, and what the looks decide."""

from collections.abc import Iterator, Mapping, Sequence
from math import fsum

from msgspec import UNSET, Struct
from msgspec.structs import replace

from ledger import events as ev
from ledger.contracts.definitions.study import MODEL
from ledger.core.state import require
from ledger.core.swarm.decide import chances_left
from ledger.core.swarm.state import Swarm
from ledger.errors import SwarmError
from ledger.methods import pick, stopping
from ledger.methods.stopping import Scores, StoppingMethod, Why


def method_of(rule: ev.Stopping) -> StoppingMethod:
    return pick(stopping.METHODS, rule.method, "stopping")


def rule_for(opening: ev.RunCreated, margin: float | None, method: int = stopping.LATEST) -> ev.Stopping:
    if opening.definition.kind == "fanout":
        raise SwarmError("--until-clear goes with a panel or a jury. A fanout is work, and all of it is done.")
    if opening.items and opening.items.systems and not opening.definition.tested:
        raise SwarmError(
            "--until-clear cannot watch a preference. Start with --n, and top the run up if it is unclear."
        )
    if not (tested := opening.definition.tested):
        raise SwarmError("--until-clear needs a measure to watch: a question of yes or no, a scale or a number.")
    ceiling = len(opening.items.keys) if opening.items else opening.n
    return ev.Stopping(method, tested[0], pick(stopping.METHODS, method, "stopping").looks_up_to(ceiling), margin)


def _margin(opening: ev.RunCreated, name: str, typed: str) -> float:
    """In the measure's own terms. For a rate, 5, 5% and 0.05 all mean five points."""
    field, number = opening.definition.answer.fields[name], typed.rstrip("%")
    if not field.is_share:
        if number != typed:
            raise SwarmError(f'"{name}" is no rate, so its margin is in its own units, as in --until-clear 0.2.')
        return float(number)
    share = round(float(number) / 100, 12) if number != typed or float(number) >= 1 else float(number)
    if share >= 0.5:
        raise SwarmError(f"The margin of a rate is under 50 points, and {typed} is not. Write five points as 5%.")
    return share


def with_rule(opening: ev.RunCreated, margin: str | None, *, in_study: bool) -> ev.RunCreated:
    """The first event of a run that asks until it is clear. Raises SwarmError."""
    rule = rule_for(opening, None)
    if in_study and margin:
        raise SwarmError("A study ends when one variant is ahead, or none can be. Give --until-clear with no margin.")
    if not (in_study or margin):
        example = "5, for 5 points" if opening.definition.answer.fields[rule.measure].is_share else "0.2, for 0.2"
        raise SwarmError(f'A single run needs a margin for "{rule.measure}", as in --until-clear {example} either way.')
    rule = replace(rule, margin=_margin(opening, rule.measure, margin) if margin else None)
    return replace(opening, stopping=rule, requires=(*opening.requires, ev.UNTIL_CLEAR))


def check_rule(event: ev.SwarmOpening) -> None:
    require(bool(event.stopping) == (ev.UNTIL_CLEAR in event.requires), "it does not require its stopping rule")
    if isinstance(event, ev.RunCreated) and (rule := event.stopping):
        fits = rule == rule_for(event, rule.margin, rule.method) and (rule.margin is None) == bool(event.cell)
        require(fits, "its stopping rule is not the one that its method gives")


def furthest_behind(runs: Sequence[Swarm]) -> list[Swarm]:
    """Those whose next look is the earliest. That is all that are still asked, unless a kill came during a look."""
    cards = min((run.next_look for run in runs if run.next_look), default=0)
    return [run for run in runs if run.next_look == cards]


def expired_for_good(run: Swarm) -> int:
    """How many units of the open look lost their last chance to a batch's expiry, which is not their failure."""
    units = (run.units[id] for id in run.out_of_chances if run.next_look and id not in run.withdrawn)
    last = (unit.setback for unit in units if unit.answer is None)
    return sum(
        isinstance(one, ev.AgentFinished) and one.failure == "timeout" and one.saved_usd is not UNSET for one in last
    )


def look_due(run: Swarm) -> ev.LookTaken | None:
    """A look waits for every unit before it to have an answer, or to have used its chances."""
    if (cards := run.next_look) is None or run.batched or expired_for_good(run):
        return None
    if any(chances_left(run, id) for id in run.units if run.is_due(id)):
        return None
    return ev.LookTaken(cards=cards)


def arms_of(runs: Sequence[Swarm]) -> list[list[Swarm]]:
    """The cells of each variant. Its repeats and its models are asked, judged and dropped together."""
    found: dict[tuple[str, ...], list[Swarm]] = {}
    for run in runs:
        values = run.cell.values if run.cell else {}
        found.setdefault(tuple(value for name, value in values.items() if name != MODEL), []).append(run)
    return list(found.values())


def scores_of(arm: Sequence[Swarm], weights: Mapping[str, float], look: int | None = None) -> Scores:
    """Each card's or item's mean answer at that look, or now. A card counts once every model has answered it."""
    first, models = arm[0], {run.planned_model for run in arm}
    name = first.stopping.measure if first.stopping else ""
    field, tally = first.definition.answer.fields[name], first.definition.tally
    skipped = False if name == tally.rate and tally.base == "all" else None
    given: dict[str, dict[str | None, list[float]]] = {}
    for run in arm:
        model = run.planned_model
        for id, answer in (run.answers if look is None else run.looks[look]).items():
            if (value := answer.get(name, skipped)) is not None:
                given.setdefault(id, {}).setdefault(model, []).append(field.score(value))
    keyed: dict[int, list[str]] = {}
    for id in (id for id in given if len(given[id]) == len(models)):
        keyed.setdefault(first.turn(id), []).append(id)
    found, sign = {}, -1 if field.low_wins else 1
    for turn, ids in keyed.items():
        means = [fsum(one / len(own) for one in own) for id in ids for own in given[id].values()]
        found[turn] = sign * fsum(one / len(means) for one in means), fsum(weights.get(id, 1.0) for id in ids)
    return found


class Ending(Struct, frozen=True):
    """How the rule ends the asking of one variant."""

    why: Why
    looks: int
    """After so many."""
    leader: int | None = None
    """The variant that led then."""


def decided(arms: Sequence[Sequence[Swarm]]) -> tuple[dict[int, Ending], int]:
    """By variant, how it ends; and how many looks that rests on, which are those that all remaining cells have had."""
    found: dict[int, Ending] = {}
    if not (rule := arms[0][0].stopping):
        return found, 0
    method, is_share = method_of(rule), arms[0][0].definition.answer.fields[rule.measure].is_share
    weights = arms[0][0].with_unasked().weights
    for look, cards in enumerate(rule.looks):
        left = {at: arm for at, arm in enumerate(arms) if at not in found}
        if not left or any(len(run.looks) <= look for arm in left.values() for run in arm):
            return found, look
        scores = {at: scores_of(arm, weights, look) for at, arm in left.items()}
        if rule.margin is None:
            judged = method.judge(scores, cards, rule.looks)
            found |= {at: Ending(why, look + 1, judged.leader) for at, why in judged.ended.items()}
        elif method.is_narrow(scores[0], rule.margin, is_share):
            found[0] = Ending("narrow", look + 1)
    return found, len(rule.looks)


def endings_due(runs: Sequence[Swarm]) -> Iterator[tuple[Swarm, ev.AskingEnded]]:
    arms = arms_of(runs)
    for at, ending in decided(arms)[0].items():
        yield from ((run, ev.AskingEnded(why=ending.why)) for run in arms[at] if not run.ended)


def check_alone(run: Swarm, event: ev.Event) -> None:
    """Hold the next event of a single run to its rule. A study's cells can only be judged together."""
    if run.cell or not (run.stopping and run.looks):
        return
    goes_on = isinstance(event, ev.AgentStarted) and run.turn(event.unit) >= run.stopping.looks[len(run.looks) - 1]
    if isinstance(event, ev.AskingEnded):
        require([ended for _, ended in endings_due([run])] == [event], "the stopping rule does not end it here")
    elif isinstance(event, ev.LookTaken) or (goes_on and len(run.asked_after) < len(run.looks)):
        require(not decided([[run]])[0], "it goes on where the stopping rule ends it")


def check_followed(runs: Sequence[Swarm], marks: Sequence[int]) -> None:
    """Decide every look again, and hold each run to that as far as its mark, which is the number of an event."""
    arms = arms_of(runs)
    (endings, looks), upto = decided(arms), {run.id: mark for run, mark in zip(runs, marks, strict=True)}
    for at, arm in enumerate(arms):
        ending = endings.get(at)
        for run in arm:
            if run.ended and run.ended_seq <= upto[run.id]:
                agrees = ending and (ending.why, ending.looks) == (run.ended, len(run.looks))
                require(agrees, f"the stopping rule does not end {run.id} where its log does")
            asked_on = [seq for seq in run.asked_after if seq <= upto[run.id]]
            allowed = ending.looks - 1 if ending else looks
            require(len(asked_on) <= allowed, f"{run.id} was asked on where the stopping rule did not allow it")
