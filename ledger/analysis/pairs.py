"""Systems that were compared two at a time: each one's share of wins, which of them leads, and a juror's leanings.

A verdict is a juror's two answers on one pair, one in each order. Whatever a juror gives to a text for its place
cancels out in it, so an answer whose other order is missing counts for nothing. But whether an answer goes missing
may depend on what it said, so a winner must also win with every missing answer counted against it.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from math import fsum, hypot, sqrt
from operator import mul
from typing import ClassVar

from msgspec import Struct

from ledger.analysis.comparisons import FEWEST_TO_TEST, Contrast, Place, compare, has_winner, ranking
from ledger.analysis.distributions import t_tail
from ledger.analysis.estimates import Estimate, estimate, student
from ledger.analysis.table import AnswerRow, AnswerTable, average
from ledger.contracts.questions.fields import BooleanField, Level
from ledger.core.swarm.state import Swarm
from ledger.methods.pairing import TO_THE_FIRST, PairVerdict, verdicts_in

_LOPSIDED = 3
"""Standard errors by which people's votes may miss an opponent, and still pass for a random choice of pairs."""


class WinShare(BooleanField, frozen=True, tag="preference"):
    """A share from 0 to 1, in place of a yes or a no."""

    level: ClassVar[Level] = "ordinal"
    finer = 8

    @property
    def is_quantity(self) -> bool:
        return True


class OpenVerdict(Struct, frozen=True, gc=False):
    """One that lacks an answer, or both."""

    best: PairVerdict
    worst: PairVerdict
    """As it could be for the first of its systems."""
    missing: int


class Vote(Struct, frozen=True, gc=False):
    """A person's, on one pair."""

    item: str
    rater: str
    systems: Sequence[str]
    share: float
    """That of the first of them."""


def pair_verdicts(run: Swarm, name: str) -> tuple[list[PairVerdict], int]:
    """On that preference, with the number of answers that lack their other order."""
    answers = {id: unit.answer for id, unit in run.units.items() if unit.answer is not None}
    return verdicts_in(run.cards, answers, name, run.systems, run.weights)


def open_verdicts(run: Swarm, name: str) -> list[OpenVerdict]:
    """A juror that chose to skip an optional preference in both orders leaves nothing open."""
    cards, weights = run.cards, run.weights
    given: dict[tuple[str, str, tuple[str, str]], list[str]] = {}
    for id in run.units:
        card = cards[id]
        first, second = sorted((str(card["first"]), str(card["second"])))
        given.setdefault((str(card["item"]), str(card["juror"]), (first, second)), []).append(id)
    found = []
    for (item, juror, systems), ids in given.items():
        answers = {cards[id]["first"]: answer for id in ids if (answer := run.units[id].answer) is not None}
        said = {first: TO_THE_FIRST[answer[name]] for first, answer in answers.items() if name in answer}
        if len(said) == 1 or len(answers) < 2:
            ends = ((said.get(systems[0], end), said.get(systems[1], 1 - end)) for end in (1.0, 0.0))
            best, worst = (PairVerdict(item, juror, systems, ("", ""), one, weights.get(ids[0], 1.0)) for one in ends)
            found.append(OpenVerdict(best, worst, 2 - len(said)))
    return found


def settled(system: str, unsettled: Iterable[OpenVerdict], *, in_favour: bool) -> list[PairVerdict]:
    """The system's own, with each missing answer counted for it or against it."""
    own = (one for one in unsettled if system in one.best.systems)
    return [one.best if (system == one.best.systems[0]) == in_favour else one.worst for one in own]


def by_system(verdicts: Iterable[PairVerdict], systems: Sequence[str]) -> dict[str, list[PairVerdict]]:
    found: dict[str, list[PairVerdict]] = {system: [] for system in systems}
    for verdict in verdicts:
        found[verdict.systems[0]].append(verdict)
        found[verdict.systems[1]].append(verdict)
    return found


def wins(system: str, verdicts: Iterable[PairVerdict], votes: Sequence[Vote] | None = None) -> AnswerTable:
    """From the system's own verdicts: a row for each item and juror, which weighs as much as the item has opponents."""
    shares: dict[tuple[str, str], list[float]] = {}
    opponents: dict[str, set[str]] = {}
    weights, jurors = dict[str, float](), dict[str, int]()
    for one in verdicts:
        shares.setdefault((one.item, one.juror), []).append(one.share_of(system))
        opponents.setdefault(one.item, set()).add(one.opponent_of(system))
        weights[one.item] = one.weight
        jurors.setdefault(one.juror, len(jurors))
    rows = [
        AnswerRow(f"{item}\0{juror}", item, average(own), weights[item] * len(opponents[item]), juror=jurors[juror])
        for (item, juror), own in shares.items()
    ]
    table = AnswerTable(WinShare(), rows)
    return table if votes is None else table.with_people(_by_people(system, votes, opponents))


def _by_people(system: str, votes: Sequence[Vote], opponents: Mapping[str, set[str]]) -> dict[str, dict[str, float]]:
    """By item and rater. Votes on only some of an item's pairs stand for the rest, unless they shun an opponent."""
    shares: dict[str, dict[str, list[float]]] = {}
    met: dict[str, set[str]] = {}
    for vote in votes:
        if system in vote.systems and (other := vote.systems[system == vote.systems[0]]) in opponents.get(
            vote.item, ()
        ):
            share = vote.share if system == vote.systems[0] else 1 - vote.share
            shares.setdefault(vote.item, {}).setdefault(vote.rater, []).append(share)
            met.setdefault(vote.item, set()).add(other)
    off, variance = Counter[str](), Counter[str]()
    for item, own in met.items():
        chance = len(own) / len(opponents[item])
        off.update({other: (other in own) - chance for other in opponents[item]})
        variance.update(dict.fromkeys(opponents[item], chance * (1 - chance)))
    lopsided = any(abs(off[other]) > _LOPSIDED * sqrt(variance[other]) for other in off)
    kept = (item for item in shares if not lopsided or met[item] == opponents[item])
    return {item: {rater: average(own) for rater, own in shares[item].items()} for item in kept}


def share_gap(a: AnswerTable, b: AnswerTable) -> Contrast:
    """B's share of wins minus A's. They may have all of their items in common, some or none."""
    if a.has_people or b.has_people or a.scores.keys() == b.scores.keys():
        return compare(a, b)
    if not (a.answered and b.answered):
        return Contrast(None, 0)
    pulls: dict[str, float] = {}
    for sign, table in ((-1, a), (1, b)):
        own = map(mul, table.sample.shares, table.sample.centred)
        for item, pull in zip(dict.fromkeys(row.who for row in table.answered), own, strict=True):
            pulls[item] = pulls.get(item, 0.0) + sign * pull
    value, fewest = b.sample.mean - a.sample.mean, min(a.sample.size, b.sample.size)
    if fewest < FEWEST_TO_TEST:
        return Contrast(value, len(pulls))
    # A few items may all go one way by luck, so each side allows for half a win that was not seen.
    error = hypot(*pulls.values(), 0.5 / a.sample.size, 0.5 / b.sample.size) * sqrt(fewest / (fewest - 1))
    p = 2 * t_tail(abs(value) / error, fewest - 1)
    return Contrast(value, len(pulls), p, "clustered-t", partial(student, value, error, fewest - 1))


def standings(tables: Sequence[AnswerTable]) -> list[Place]:
    return ranking(tables, lead=share_gap)


def is_linked(verdicts: Iterable[PairVerdict], systems: Sequence[str]) -> bool:
    """Whether a chain of pairs leads from each system to every other. If none does, their shares cannot be compared."""
    pairs, reached = {verdict.systems for verdict in verdicts}, {systems[0]}
    for _ in systems:
        reached.update(*(pair for pair in pairs if not reached.isdisjoint(pair)))
    return len(reached) == len(systems)


def is_clear_win(places: Sequence[Place], direct: Iterable[Estimate]) -> bool:
    """The leader is clearly ahead of every other and above a half, and no opponent clearly beats it directly.

    A system that met only weak opponents can have the highest share, and yet lose to the next.
    """
    is_beaten = any(one.high is not None and one.high < 0.5 for one in direct)
    return has_winner(places) and (places[0].figure.low or 0) > 0.5 and not is_beaten


def leaning(verdicts: Iterable[PairVerdict], given: Callable[[PairVerdict], Iterable[float]]) -> Estimate:
    """The share of yes among what is `given` for each verdict, clustered by item."""
    totals: dict[str, list[float]] = {}
    for verdict in verdicts:
        totals.setdefault(verdict.item, []).extend(given(verdict))
    rows = [AnswerRow(item, item, fsum(own) / len(own), len(own)) for item, own in totals.items() if own]
    return estimate(AnswerTable(WinShare(), rows))
