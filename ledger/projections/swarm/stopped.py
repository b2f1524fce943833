"""What a result says of its stopping rule: the plan, where the asking ended and why, and what that spared."""

from collections.abc import Sequence

from msgspec import Struct

from ledger import events as ev
from ledger.core.swarm.state import Swarm
from ledger.text.escaping import count
from ledger.text.figures import amount


class Stopped(Struct, frozen=True):
    looks: tuple[int, ...]
    """The numbers of cards or items at which the rule looks."""
    margin: float | None
    ended: str | None
    """`ahead`, `close`, `narrow`, or `ceiling` for a margin that was not reached. None while it goes on."""
    cards: int
    """At its last look."""
    ceiling: int
    saved: int
    """The answers that it could have bought, and those of them that it did not."""
    sentence: str


def _aim(run: Swarm, rule: ev.Stopping) -> str:
    if rule.margin is None:
        return "one variant is ahead or none can be"
    is_share = run.definition.answer.fields[rule.measure].is_share
    reach = f"{amount(rule.margin * 100)} points" if is_share else amount(rule.margin)
    return f'"{rule.measure}" is known to within {reach}'


def plan_sentence(run: Swarm, rule: ev.Stopping) -> str:
    first = count(rule.looks[0], "item" if run.items else "card")
    return (
        f"The size and the cost are ceilings: it asks until {_aim(run, rule)}, "
        f"with up to {count(len(rule.looks), 'look')}, the first at {first}."
    )


def _lacked(run: Swarm) -> int:
    """The units that were due at its last look, and had no answer then."""
    if not (run.stopping and run.looks):
        return 0
    cards = run.stopping.looks[len(run.looks) - 1]
    return sum(id not in run.looks[-1] and run.turn(id) < cards for id in run.units)


def stopped(runs: Sequence[Swarm], *, of_study: bool = False) -> Stopped | None:
    """Of a single run, of one cell, or of those cells of a study that a reader has kept."""
    if not (rule := runs[0].opening.stopping):
        return None
    last = max(runs, key=lambda run: (len(run.looks), run.ended != "behind"))
    cards, ceiling = rule.looks[len(last.looks) - 1] if last.looks else 0, sum(run.opening.n for run in runs)
    ended = None if any(run.next_look for run in runs) else last.ended or "ceiling"
    after, saved = f"after {count(cards, 'item' if last.items else 'card')}", sum(len(run.unasked) for run in runs)
    told = {
        None: f"It asks until {_aim(last, rule)}, and has not got there yet.",
        "ceiling": f"It was to ask until {_aim(last, rule)}, but reached its ceiling first, {after}.",
        "behind": f"The rule dropped every variant that is shown here, the last {after}."
        if of_study
        else f"By its study's rule it was dropped {after}.",
        "close": f"By its rule it stopped {after}, since a clear winner within the ceiling then seemed unlikely.",
        "narrow": f"By its rule it stopped {after}, since {_aim(last, rule)}.",
    }.get(ended, f"By its rule it stopped {after}, with one variant left.")
    spared = f" That saved {saved} of at most {count(ceiling, 'answer')}." if saved else ""
    if lacked := sum(map(_lacked, runs)):
        told += f" The rule decided without {count(lacked, 'answer')} that had failed or come late."
    return Stopped(rule.looks, rule.margin, ended, cards, ceiling, saved, told + spared)
