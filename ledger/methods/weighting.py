"""Answers that do not all count alike: a person has a weight, and the jurors of one item tell much the same.

Tallies replay this.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import fsum
from typing import Any, TypeVar

from ledger.text import js

T = TypeVar("T")
Answers = Sequence[Mapping[str, Any]]


class Drawn(Mapping[str, Any]):
    """An answer that carries its weight or its item into whichever group it is counted in."""

    __slots__ = ("answer", "item", "weight")

    def __init__(self, answer: Mapping[str, Any], weight: float | None = None, item: str | None = None) -> None:
        self.answer, self.weight, self.item = answer, weight, item

    def __getitem__(self, name: str) -> Any:
        return self.answer[name]

    def __contains__(self, name: object) -> bool:
        return name in self.answer

    def __iter__(self) -> Iterator[str]:
        return iter(self.answer)

    def __len__(self) -> int:
        return len(self.answer)


def weights_of(answers: Answers) -> list[float]:
    """Empty unless they are weighted. The answers of one run are all weighted, or none is."""
    if not (answers and isinstance(answers[0], Drawn)):
        return []
    return [answer.weight for answer in answers if isinstance(answer, Drawn) and answer.weight]


def items_of(answers: Answers) -> list[str]:
    """Empty unless they judge items."""
    if not (answers and isinstance(answers[0], Drawn)):
        return []
    return [answer.item for answer in answers if isinstance(answer, Drawn) and answer.item is not None]


def votes(answers: Answers) -> Sequence[float]:
    """What each counts as: 1, or its weight scaled so that they still add up to their number."""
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
    """Of values in rising order, each with its vote. Where the halves meet between two, it lies midway."""
    below, half = 0.0, len(voted) / 2
    for at, (value, vote) in enumerate(voted[:-1]):
        below += vote
        if abs(below - half) < 1e-9:
            return (float(value) + voted[at + 1][0]) / 2
        if below > half:
            return value
    return voted[-1][0]
