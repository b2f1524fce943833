"""Put units in groups, by a card's field, an answer or a band, and weigh their answers. Tallies replay this."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from math import fsum
from typing import Any, TypeVar

from ledger.contracts.questions.fields import Field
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
    groups: Groups = {label: [] for label in js.key_order(field.categories)}
    for id, answer in answers.items():
        for label in field.picked(answer[name]) if name in answer else ():
            groups[label].append(id)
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
    """The questions to break down by a group: all but the one that forms it."""
    return {name: found for name, found in by_name.items() if name != f"answer.{field}"}


T = TypeVar("T")
Answers = Sequence[Mapping[str, Any]]


class WeightedAnswer(Mapping[str, Any]):
    """An answer that carries its weight into whichever group it is counted in."""

    __slots__ = ("answer", "weight")

    def __init__(self, answer: Mapping[str, Any], weight: float | None = None) -> None:
        self.answer, self.weight = answer, weight

    def __getitem__(self, name: str) -> Any:
        return self.answer[name]

    def __contains__(self, name: object) -> bool:
        return name in self.answer

    def __iter__(self) -> Iterator[str]:
        return iter(self.answer)

    def __len__(self) -> int:
        return len(self.answer)


def weights_of(answers: Answers) -> list[float]:
    """The answers' weights, or nothing. The answers of one run are all weighted, or none is."""
    if not (answers and isinstance(answers[0], WeightedAnswer)):
        return []
    return [answer.weight for answer in answers if isinstance(answer, WeightedAnswer) and answer.weight]


def votes(answers: Answers) -> Sequence[float]:
    """What each answer counts as: 1, or its weight, scaled so that the votes add up to the number of answers."""
    if not (weights := weights_of(answers)):
        return [1] * len(answers)
    total = fsum(weights)
    return [weight * len(weights) / total for weight in weights]


def totals(voted: Iterable[tuple[T, float]]) -> dict[T, float]:
    found: dict[T, float] = {}
    for value, vote in voted:
        found[value] = found.get(value, 0) + vote
    return found


def as_count(total: float) -> float:
    short = total if isinstance(total, int) else js.rounded(total, 2)
    return int(short) if short == int(short) else short


def effective_size(weights: Sequence[float]) -> float:
    """Kish's: the number of equal answers that would be as precise."""
    return fsum(weights) ** 2 / fsum(weight * weight for weight in weights) if weights else 0.0


def median(voted: Sequence[tuple[float, float]]) -> float:
    """The median of values in rising order, each with its vote. Where the halves meet between two, it lies midway."""
    below, half = 0.0, len(voted) / 2
    for at, (value, vote) in enumerate(voted[:-1]):
        below += vote
        if abs(below - half) < 1e-9:
            return (float(value) + voted[at + 1][0]) / 2
        if below > half:
            return value
    return voted[-1][0]
