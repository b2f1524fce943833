"""A study's measure within each group of its `groupBy`, at each value of each factor."""

from collections.abc import Collection, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import asdict, replace

from ledger import events as ev
from ledger.contracts.design import MODEL
from ledger.core.study.design import Values
from ledger.core.swarm.state import Swarm
from ledger.projections.study.effects import Effect, Level, effect
from ledger.stats.factors import pooled
from ledger.stats.ranking import ALPHA
from ledger.stats.scores import Column, Figure, Scores, scores_of, summary

MOST_GROUPS = 50


class Group(Figure, frozen=True):
    """Its figure is over all variants."""

    effects: dict[str, Effect]
    """By factor. The levels of a group by an answer are not ranked, since the variant moves cards in and out of it."""


class Reversal(Struct, frozen=True):
    """A group in which the value that leads overall is clearly behind."""

    by: str
    group: str
    factor: str
    ahead: Level
    behind: Level


class Asked(Struct, frozen=True):
    """One variant."""

    values: Values
    cells: Sequence[Swarm]
    columns: Sequence[Column]
    scores: Scores


Breakdowns = dict[str, dict[str, Group]]


def _by_answer(name: str) -> bool:
    return name.startswith("answer.")


def _members(cell: Swarm, name: str) -> dict[str, set[int]]:
    position = {id: at for at, id in enumerate(cell.units)}
    return {label: {position[id] for id in ids} for label, ids in cell.groups(name).items()}


def _group(
    asked: Sequence[Asked], members: dict[str, Collection[int]], factors: Sequence[ev.Factor], *, ranked: bool
) -> Group:
    """`members` has the positions of the group's units, by cell."""
    first, whole = asked[0].cells[0], asked[0].scores
    jurors = len(first.items.jurors) if first.items else 1
    rows = sorted({at // jurors for own in members.values() for at in own})
    weights = [whole.weights[row] for row in rows] if whole.weights else ()

    def within(variants: Sequence[Asked]) -> Scores:
        columns = [
            [column[at] if (at := row * jurors + juror) in members[cell.id] else None for row in rows]
            for one in variants
            for cell, column in zip(one.cells, one.columns, strict=True)
            for juror in range(jurors)
        ]
        return scores_of(columns, share=whole.share, weights=weights, bounds=whole.bounds)

    def unranked(factor: ev.Factor) -> Effect:
        found = {value: within([one for one in asked if one.values[factor.name] == value]) for value in factor.values}
        return Effect(tuple(Level(**asdict(summary(own)), value=v, behind=None) for v, own in found.items()), False)

    if not ranked:
        return Group(**asdict(summary(within(asked))), effects={factor.name: unranked(factor) for factor in factors})
    scored = [(one.values, within([one])) for one in asked]
    overall = summary(pooled([scores for _, scores in scored]))
    return Group(**asdict(overall), effects={factor.name: effect(factor, scored) for factor in factors})


def breakdowns(asked: Sequence[Asked], factors: Sequence[ev.Factor], measure: str) -> Breakdowns:
    """A name with too many groups to read has none."""
    cells, found = [cell for one in asked for cell in one.cells], Breakdowns()
    factors = [factor for factor in factors if factor.name != MODEL]
    for name in (name for name in cells[0].definition.tally.group_by if name != f"answer.{measure}"):
        found[name], shared = {}, _members(cells[0], name)
        if len(labels := list(shared)) <= MOST_GROUPS:
            by_cell = {cell.id: _members(cell, name) if _by_answer(name) else shared for cell in cells}
            for label in labels:
                members: dict[str, Collection[int]] = {id: own[label] for id, own in by_cell.items()}
                found[name][label] = _group(asked, members, factors, ranked=not _by_answer(name))
    return found


def reversals(found: Breakdowns, overall: dict[str, Effect]) -> Iterator[Reversal]:
    """Corrected for every group and factor that was looked at, by Bonferroni's method."""
    looked = [
        (name, label, factor, own)
        for name, groups in found.items()
        if not _by_answer(name)
        for label, group in groups.items()
        for factor, own in group.effects.items()
    ]
    for name, label, factor, own in looked:
        usual = next(level for level in own.levels if level.value == overall[factor].levels[0].value)
        if (gap := usual.behind) and gap.clear and (p := gap.p_holm * len(looked)) < ALPHA:
            yield Reversal(name, label, factor, own.levels[0], replace(usual, behind=replace(gap, p_holm=p)))
