"""What a new run inherits with the answers that it reuses: the looks at them, their voids, and a rule's verdicts."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, cast

from msgspec.structs import replace

from ledger import events as ev
from ledger.contracts.definitions.study import variant_label
from ledger.core.register import try_of
from ledger.core.swarm import looks
from ledger.core.swarm.reuse import EarlierAnswer, PurchaseId
from ledger.core.swarm.state import Swarm

Offers = Sequence[tuple[Swarm, EarlierAnswer]]


def size_of(opening: ev.SwarmOpening) -> int:
    """What --n counts: its cards, or its items."""
    return len(opening.items.keys) if opening.items else opening.n


class Giver(NamedTuple):
    """An earlier run or cell that holds answers to the same requests."""

    whole: str
    began: str
    label: str
    size: int
    asked: int
    """Less than `size`, where a stopping rule spared some."""
    stopping: ev.Stopping | None
    extends: tuple[ev.Look, ...]
    gave: ev.Try
    purchases: frozenset[PurchaseId]
    voids: tuple[ev.EarlierVoids, ...]
    """One for each of the new run's cells that asks what this one voided."""


def giver(run: Swarm, began: str, purchases: Iterable[PurchaseId], cells_with_voids: Iterable[int]) -> Giver:
    size, rule, cell = size_of(run.opening), run.stopping, run.cell
    label = [variant_label(cell.values), f"repeat {cell.repeat}" * (cell.repeat > 1)] if cell else []
    asked = rule.looks[min(len(run.looks) - bool(run.ended), len(rule.looks) - 1)] if rule else size
    voided, first = [answer for _, answer in run.voided], run.answers | dict(reversed(run.voided))
    voids = tuple(ev.EarlierVoids(at, try_of(run, voided), try_of(run, first.values())) for at in cells_with_voids)
    about = size, asked, rule, run.opening.reusing.extends, try_of(run), frozenset(purchases), voids
    return Giver(run.driven_as, began, ", ".join(filter(None, label)), *about)


def inherited(
    new: ev.RunCreated, offers: Offers, givers: Sequence[Giver], present: Collection[str], topped_up: str | None
) -> tuple[tuple[ev.Look, ...], tuple[ev.EarlierVoids, ...]]:
    """The looks and the voids of the runs whose answers it takes. The run that is `topped_up` is the last look.

    A smaller run is no look if one of this size had the answers before it.
    """
    taken, size = {offer.held.purchase for _, offer in offers}, size_of(new)
    wholes: dict[str, list[Giver]] = {}
    for one in sorted(givers, key=lambda one: one.began):
        if not taken.isdisjoint(one.purchases):
            wholes.setdefault(one.whole, []).append(one)
    voids = tuple(void for one in givers if one.whole in wholes for void in one.voids)
    if not (new.definition.kind == "panel" or new.items):
        return (), voids
    found, has_grown = dict[int, ev.Look](), False
    for id, cells in wholes.items():
        first, asked = cells[0], max(one.asked for one in cells)
        has_grown |= asked >= size or (first.size >= size and first.stopping == (new.stopping or None))
        for look in first.extends:
            if look.run not in present and look.n < size:
                found.setdefault(look.n, look)
        if id == topped_up or not (has_grown or asked in found):
            found[asked] = ev.Look(id, asked, {one.label: one.gave for one in cells})
    return tuple(sorted(found.values(), key=lambda look: (look.run == topped_up, look.n))), voids


def spared(runs: Sequence[Swarm], offers: Offers) -> set[tuple[str, str]]:
    """By run, the units that the stopping rule will not ask, as far as the answers at hand already decide that."""
    if not (offers and (rule := runs[0].stopping)):
        return set()
    at_hand: dict[str, dict[str, Mapping[str, Any]]] = {run.id: dict(run.answers) for run in runs}
    for run, offer in offers:
        at_hand[run.id][offer.held.filed.unit] = offer.held.filed.answer

    def played(run: Swarm) -> Swarm:
        answers = at_hand[run.id]
        lacking = min((run.turn(id) for id in run.units if id not in answers), default=rule.looks[-1])
        ahead = [cards for cards in rule.looks[len(run.looks) :] if cards <= lacking and not run.ended]
        seen = [{id: answer for id, answer in answers.items() if run.turn(id) < cards} for cards in ahead]
        return replace(run, looks=[*run.looks, *cast(Any, seen)])

    arms = looks.arms_of(list(map(played, runs)))
    ended = ((run, rule.looks[end.looks - 1]) for at, end in looks.decided(arms)[0].items() for run in arms[at])
    return {(run.id, id) for run, cards in ended for id in run.units if run.turn(id) >= cards}
