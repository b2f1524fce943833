"""Units in groups: by a card's field, by an answer, or by the band that a number falls in. Tallies replay this."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

from ledger.contracts.fields import Field
from ledger.contracts.survey_fields import ScaleField
from ledger.text import js

Groups = dict[str, list[str]]
"""The ids of the units, by the group's label."""
ByUnit = Mapping[str, Mapping[str, Any]]


def by_value(cards: ByUnit, field: str) -> Groups:
    """Every dealt value of a card's field, in the tally's order."""
    groups: Groups = {}
    for id, card in cards.items():
        groups.setdefault(js.as_text(card[field]), []).append(id)
    return {value: groups[value] for value in js.key_order(groups)}


def by_band(values: ByUnit, field: str, cuts: Sequence[float]) -> Groups:
    ends = [js.number_text(cut) for cut in cuts]
    labels = [f"under {ends[0]}", *(f"{low} to under {high}" for low, high in pairwise(ends)), f"{ends[-1]} and over"]
    groups: Groups = {label: [] for label in labels}
    for id, given in values.items():
        if field in given:
            groups[labels[bisect_right(cuts, given[field])]].append(id)
    return groups


def by_answer(answers: ByUnit, name: str, field: Field) -> Groups:
    """Every possible answer. A unit is in the group of each of its choices, and of the first place of its ranking."""
    offered = field.points if isinstance(field, ScaleField) else field.values or (True, False)
    groups: Groups = {label: [] for label in js.key_order(map(js.as_text, offered))}
    for id, answer in answers.items():
        if name in answer:
            given = answer[name]
            for value in given if field.type == "choices" else given[:1] if field.type == "ranking" else [given]:
                groups[js.as_text(value)].append(id)
    return groups


def groups(
    name: str, cuts: Sequence[float], cards: ByUnit, said: Mapping[str, tuple[ByUnit, Mapping[str, Field]]]
) -> Groups:
    """`name` is from `groupBy`. `said` has the answers and the fields that a prefix such as `answer.` stands for."""
    source, _, field = name.rpartition(".")
    values, fields = said[source] if source else (cards, {})
    if cuts:
        return by_band(values, field, cuts)
    return by_answer(values, field, fields[field]) if fields else by_value(values, field)


def others(by_name: Mapping[str, Any], field: str) -> dict[str, Any]:
    """A question's breakdown by itself says nothing."""
    return {name: found for name, found in by_name.items() if name != f"answer.{field}"}
