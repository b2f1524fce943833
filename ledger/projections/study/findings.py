"""What a study found: its cells' answers as a table of scores, and the statistics over that."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import asdict

from ledger.contracts.design import MODEL
from ledger.contracts.fields import Field
from ledger.contracts.measures import score
from ledger.contracts.survey_fields import ScaleField
from ledger.core.study import design
from ledger.core.study.design import Values
from ledger.core.study.state import Study
from ledger.core.swarm.state import Swarm
from ledger.projections.study.effects import Agreement, Curve, Effect, agreement, amounts, curve, effect
from ledger.projections.study.groups import Asked, Breakdowns, Reversal, breakdowns, reversals
from ledger.stats.factors import changed_cards, pooled
from ledger.stats.ranking import Gap, ranking
from ledger.stats.scores import Column, Figure, Scores, scores_of


class Variant(Figure, frozen=True):
    values: Values
    answers: int
    runs: tuple[str, ...]
    """Its cells, one for each repeat and pooled model."""
    behind: Gap | None


class Changes(Struct, frozen=True, rename="camel"):
    """Between the repeats of one variant."""

    changed: int
    """Cards that changed their answer to any variant."""
    cards: int
    """Those that answered some variant at least twice."""
    changed_pairs: int
    pairs: int
    """The same two, counting each variant of a card by itself."""


class Contest(Struct, frozen=True, kw_only=True):
    winner: Values | None = None
    """The leader, if it is clearly ahead of every other."""
    leader: Values | None = None
    tied: tuple[Values, ...] = ()
    """Those that cannot be told from the leader."""
    variants: tuple[Variant, ...]
    """The leader, then the highest first."""


class Findings(Contest, frozen=True, kw_only=True):
    measure: str | None
    """The answer field that is compared. None if the definition has none that can be."""
    share: bool
    """It is a boolean, so each figure is the share of yes; else a mean."""
    question: str | None = None
    """Its wording."""
    factors: dict[str, tuple[str, ...]]
    repeats: int
    cells: int
    cards: int
    valid: int
    total: int
    pooled: Contest | None = None
    """With the models averaged, where they are varied with something else."""
    effects: dict[str, Effect] = {}
    curves: dict[str, Curve] = {}
    """Both by factor."""
    models: Agreement | None = None
    groups: Breakdowns = {}
    """By each name of `groupBy`, then by the group's label."""
    reversals: tuple[Reversal, ...] = ()
    changes: Changes | None = None
    weight: str | None = None
    """The column by which every figure is weighted."""
    items: int | None = None
    """Of a jury over items. Intervals and tests then go by item."""

    @property
    def foremost(self) -> Contest:
        """What a result opens with. A model is who judges, and not a thing to choose."""
        return self.pooled or self

    @property
    def rivals(self) -> tuple[Variant, ...]:
        return self.foremost.variants


def cells_by_variant(study: Study) -> list[tuple[Values, list[Swarm]]]:
    variants = design.variants(study.opening.factors)
    return [(values, study.cells[at :: len(variants)]) for at, values in enumerate(variants)]


def column(cell: Swarm, field: str | None) -> Column:
    return [None if unit.answer is None or not field else score(unit.answer, field) for unit in cell.units.values()]


def scores_in(cells: Sequence[Swarm], columns: Sequence[Column], field: Field | None) -> Scores:
    """Of one variant. In a jury over items the item stands for the card, and each juror is like a repeat."""
    jurors = len(cells[0].items.jurors) if cells and cells[0].items else 1
    by_juror = [whole[at::jurors] for whole in columns for at in range(jurors)]
    weights = list(cells[0].weights.values()) if cells else []
    bounds = (field.min, field.max) if isinstance(field, ScaleField) else None
    return scores_of(by_juror, share=field is not None and field.type == "boolean", weights=weights, bounds=bounds)


def _changes(table: list[list[Column]]) -> Changes:
    changed, twice = zip(*map(changed_cards, table), strict=True)
    return Changes(len(set().union(*changed)), len(set().union(*twice)), sum(map(len, changed)), sum(map(len, twice)))


def _ranked(asked: Sequence[Asked]) -> tuple[Variant, ...]:
    return tuple(
        Variant(
            **asdict(place.figure),
            values=(one := asked[place.index]).values,
            answers=one.scores.answers,
            runs=tuple(cell.id for cell in one.cells),
            behind=place.behind,
        )
        for place in ranking([one.scores for one in asked])
    )


def _contest(asked: Sequence[Asked]) -> Contest:
    first, *others = variants = _ranked(asked)
    leader = first.values if first.answers else None
    return Contest(
        winner=leader if others and all(one.behind and one.behind.clear for one in others) else None,
        leader=leader,
        tied=tuple(one.values for one in others if one.behind and not one.behind.clear),
        variants=variants,
    )


def _over_models(asked: Sequence[Asked]) -> list[Asked]:
    """Empty unless several models have each answered several variants, and all of them."""
    alike: dict[tuple[tuple[str, str], ...], list[Asked]] = {}
    for one in asked:
        alike.setdefault(tuple(pair for pair in one.values.items() if pair[0] != MODEL), []).append(one)
    if not (1 < len(alike) < len(asked) and all(one.scores.given for one in asked)):
        return []
    return [
        Asked(dict(values), [cell for one in own for cell in one.cells], (), pooled([one.scores for one in own]))
        for values, own in alike.items()
    ]


def findings(study: Study) -> Findings:
    opening, definition, groups = study.opening, study.opening.base.definition, cells_by_variant(study)
    measure = next(iter(definition.tested), None)
    field = definition.answer.fields[measure] if measure else None
    table = [[column(cell, measure) for cell in cells] or [[None] * opening.base.n] for _, cells in groups]
    scored = [(values, scores_in(cells, own, field)) for (values, cells), own in zip(groups, table, strict=True)]
    asked = [Asked(*group, own, scores) for group, own, (_, scores) in zip(groups, table, scored, strict=True)]
    contest = _contest(asked)
    leader = contest.leader
    varied = [factor for factor in opening.factors if len(factor.values) > 1 and leader]
    effects = {factor.name: effect(factor, scored) for factor in varied}
    by_group = breakdowns(asked, varied, measure) if measure and leader is not None else {}
    return Findings(
        **asdict(contest),
        measure=measure,
        share=scored[0][1].share,
        question=definition.answer.questions.get(measure or ""),
        factors={factor.name: factor.values for factor in opening.factors},
        repeats=opening.repeats,
        cells=design.cell_count(opening),
        cards=opening.base.n,
        valid=study.answered,
        total=study.n,
        pooled=_contest(over) if (over := _over_models(asked)) else None,
        effects=effects,
        curves={f.name: curve(f, xs, effects[f.name], scored) for f in varied if (xs := amounts(f))},
        models=agreement(scored),
        groups=by_group,
        reversals=tuple(reversals(by_group, effects)),
        changes=_changes(table) if opening.repeats > 1 and leader is not None else None,
        weight=opening.base.people.weight if opening.base.people else None,
        items=len(opening.base.items.keys) if opening.base.items else None,
    )
