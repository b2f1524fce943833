"""Count answers into `tally.json`: put the units in groups, weigh their answers, and measure each group.

Old tallies replay through this, so its result for a definition never changes.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from math import fsum
from operator import itemgetter
from typing import Any, TypeGuard, TypeVar

import msgspec
from msgspec import Struct

from ledger.contracts.questions.fields import ALWAYS_COUNTED, Field
from ledger.contracts.recorded import Card, Definition
from ledger.methods import pairing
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
            value = given[field]  # An empty cell is a text, and a group of its own.
            groups.setdefault(value if isinstance(value, str) else labels[bisect_right(cuts, value)], []).append(id)
    return groups


def by_answer(answers: ByUnit, name: str, field: Field) -> Groups:
    """Every possible answer. A unit is in the group of each of its choices, and of the first place of its ranking."""
    groups: Groups = {label: [] for label in js.key_order(field.categories)}
    for id, answer in answers.items():
        for label in field.picked(answer[name]) if name in answer else ():
            groups[label].append(id)
    return groups


def grouped(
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


def _are_weighted(answers: Answers) -> TypeGuard[Sequence[WeightedAnswer]]:
    """The answers of one run are all weighted, or none is."""
    return bool(answers) and isinstance(answers[0], WeightedAnswer) and bool(answers[0].weight)


def weights_of(answers: Answers) -> list[float]:
    """The answers' weights, or nothing."""
    return [answer.weight for answer in answers if answer.weight] if _are_weighted(answers) else []


def _said(answers: Answers, name: str) -> list[Any]:
    """Each one's answer to a question, or None."""
    if _are_weighted(answers):
        return [one.answer.get(name) for one in answers]
    return [answer.get(name) for answer in answers]


def votes(answers: Answers) -> Sequence[float]:
    """What each answer counts as: 1, or its weight, scaled so that the votes add up to the number of answers."""
    if not (weights := weights_of(answers)):
        return [1] * len(answers)
    total, count = fsum(weights), len(weights)
    return [weight * count / total for weight in weights]


def _voted(answers: Answers, name: str) -> list[tuple[Any, float]]:
    """What those that answered a question said, each with its vote."""
    if None in (said := _said(answers, name)):
        answers = [answer for answer, value in zip(answers, said, strict=True) if value is not None]
        said = [value for value in said if value is not None]
    return list(zip(said, votes(answers), strict=True))


def totals(voted: Iterable[tuple[T, float]]) -> dict[T, float]:
    found: dict[T, float] = {}
    for value, vote in voted:
        found[value] = found.get(value, 0) + vote
    return found


def _totals_of(said: Sequence[T], answers: Answers) -> Mapping[T, float]:
    """`said` has one value for each answer."""
    return totals(zip(said, votes(answers), strict=True)) if _are_weighted(answers) else Counter(said)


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


def _per(total: float, count: int) -> float | None:
    return js.rounded(total / count, 4) if count else None


def scale(voted: Sequence[tuple[int, float]], categories: Sequence[str], best: Sequence[int] = ()) -> dict[str, Any]:
    times, count, points = totals(voted), len(voted), list(map(int, categories))
    best = best or points[-2:]
    top = times.get(best[1], 0) + times.get(best[0], 0)
    return {
        "count": count,
        "distribution": {str(point): as_count(times.get(point, 0)) for point in points},
        "mean": _per(fsum(point * vote for point, vote in voted), count),
        "topTwo": {"yes": sum(point in best for point, _ in voted), "of": count, "rate": _per(top, count)},
    }


def choices(voted: Sequence[tuple[Sequence[str], float]], values: Sequence[str]) -> dict[str, Any]:
    times, count = totals((value, vote) for chosen, vote in voted for value in chosen), len(voted)
    options = {
        value: {"chosen": as_count(times.get(value, 0)), "share": _per(times.get(value, 0), count)}
        for value in js.key_order(values)
    }
    return {"count": count, "options": options}


def ranking(voted: Sequence[tuple[Sequence[str], float]], values: Sequence[str]) -> dict[str, Any]:
    firsts, count = totals((order[0], vote) for order, vote in voted), len(voted)
    ranks = totals((value, rank * vote) for order, vote in voted for rank, value in enumerate(order, 1))
    options = {
        value: {
            "meanRank": _per(ranks.get(value, 0), count),
            "first": as_count(firsts.get(value, 0)),
            "firstShare": _per(firsts.get(value, 0), count),
        }
        for value in js.key_order(values)
    }
    return {"count": count, "options": options}


_SECTIONS: dict[str | None, Callable[[Any, Sequence[str]], dict[str, Any]]] = {
    "choices": choices,
    "rankings": ranking,
}


def summary(answers: Answers, name: str, field: Field) -> dict[str, Any]:
    """A field's entry in a section that is always counted, out of the units that answered it."""
    voted = _voted(answers, name)
    if field.top_two:
        return scale(voted, field.categories, field.top_two)
    return _SECTIONS[field.measure](voted, field.categories)


class Voiding(Struct, frozen=True):
    unit: str
    reason: str
    by: str
    at: str


class Returns(Struct, frozen=True):
    """All that a tally is made from, by unit and in the units' order."""

    run: str
    definition: Definition
    cards: Mapping[str, Card]
    answers: Mapping[str, Mapping[str, Any]]
    skipped: Mapping[str, str]
    """Why each of the others has none."""
    voidings: Sequence[Voiding]
    setbacks: Mapping[str, str]
    """For those whose agent of ours failed, or gave a reply that was refused: what befell it."""
    groups: Mapping[str, Groups]
    """By each name in the definition's `groupBy`."""
    weight: str | None = None
    """The column by which the answers are weighted."""
    without_figures: bool = False
    """For a page, which takes the units and the quotes from a tally, and its figures from the analysis."""


def rate(answers: Answers, field: str, base: str = "all") -> dict[str, Any]:
    if base == "answered":
        answers = [answer for answer in answers if field in answer]
    said = [value is True for value in _said(answers, field)]
    voted = _totals_of(said, answers).get(True, 0)
    return {"yes": sum(said), "of": len(answers), "rate": js.rounded(voted / len(answers), 4) if answers else None}


def counts(answers: Answers, field: str, values: Sequence[str]) -> dict[str, float]:
    times = _totals_of(_said(answers, field), answers)
    return {value: as_count(times.get(value, 0)) for value in js.key_order(values)}


def quotes(answers: Answers, field: str, keep: int) -> list[dict[str, str]]:
    kept: list[dict[str, str]] = []
    for answer in answers:
        if len(kept) == keep:
            break
        if js.trim(text := answer.get(field, "")):
            kept.append({"unit": answer["id"], "text": text})
    return kept


def numbers(answers: Answers, field: str) -> dict[str, Any]:
    voted = sorted(_voted(answers, field), key=itemgetter(1))
    voted.sort(key=itemgetter(0))  # By value and then by vote, in half the time that it takes to sort the pairs.
    if not (values := [value for value, _ in voted]):
        return {"count": 0, "median": None, "mean": None, "min": None, "max": None}
    total = 0.0
    for value, vote in voted:  # Left to right, as JavaScript adds: `sum` compensates from Python 3.12 on.
        total += value * vote
    return {
        "count": len(values),
        "median": js.rounded(median(voted), 4),
        "mean": js.rounded(total / len(values), 4),
        "min": values[0],
        "max": values[-1],
    }


def wins(returns: Returns, field: str) -> dict[str, Any]:
    """Of a preference, by system. Its `counts` only say which place was picked."""
    cards, answers = returns.cards, returns.answers
    systems = sorted({str(card[place]) for card in cards.values() for place in pairing.PLACES})
    weights = dict(zip(answers, weights_of(list(answers.values())), strict=False))
    shares = pairing.shares_of_wins(pairing.verdicts_in(cards, answers, field, systems, weights)[0])
    return {system: {"share": js.rounded(share, 4), "items": items} for system, share, items in shares}


def tally(returns: Returns) -> dict[str, Any]:
    definition, cards, answers = returns.definition, returns.cards, returns.answers
    measures, fields = definition.tally, definition.answer.fields
    everyone = list(answers.values())
    groups = {
        field: {value: [answers[id] for id in ids if id in answers] for value, ids in by_value.items()}
        for field, by_value in returns.groups.items()
    }

    def measured(measure: Callable[..., object], name: str, *arguments: object) -> dict[str, Any]:
        if returns.without_figures and measure is not quotes:
            return {}
        return {
            "all": measure(everyone, name, *arguments),
            "groups": {
                field: {value: measure(members, name, *arguments) for value, members in by_value.items()}
                for field, by_value in others(groups, name).items()
            },
        }

    surveyed: dict[str, Any] = {}
    for name, field in fields.items():
        if field.measure in ALWAYS_COUNTED:
            labels = {"labels": dict(field.point_labels)} if field.measure == "scales" else {}
            surveyed.setdefault(field.measure, {})[name] = labels | measured(summary, name, field)
        elif field.compares:
            surveyed.setdefault("wins", {})[name] = wins(returns, name)
    worded = {"questions": definition.answer.questions} if definition.answer.questions else {}
    based = {"base": measures.base} if measures.base != "all" else {}
    size = js.rounded(effective_size(weights_of(everyone)), 1) if returns.weight else 0
    weighted = {"weight": {"column": returns.weight, "effectiveSize": size}} if returns.weight else {}
    skipped = [{"unit": id, "reason": reason} for id, reason in returns.skipped.items()]
    return {
        "schemaVersion": 1,
        "run": returns.run,
        "definition": definition.id,
        "kind": definition.kind,
        "title": definition.title,
        "disclosure": definition.disclosure,
        "units": {"total": len(cards), "valid": len(answers), "skipped": skipped},
        **({"voided": msgspec.to_builtins(returns.voidings)} if returns.voidings else {}),
        "groupBy": list(measures.group_by),
        "rate": {"field": measures.rate, **measured(rate, measures.rate, measures.base)} if measures.rate else None,
        "counts": {field: measured(counts, field, fields[field].values) for field in measures.counts},
        "quotes": {field: {"keep": keep, **measured(quotes, field, keep)} for field, keep in measures.quotes.items()},
        "numbers": {field: measured(numbers, field) for field in measures.numbers},
        **surveyed,
        **worded,
        **based,
        **weighted,
    }


def tally_with_setbacks(returns: Returns) -> dict[str, Any]:
    """Method 1 says "no answer file" of a unit whose agent failed, as of one that was never asked."""
    return tally(msgspec.structs.replace(returns, skipped={**returns.skipped, **returns.setbacks}))


METHODS = {1: tally, 2: tally_with_setbacks}
LATEST = 2
