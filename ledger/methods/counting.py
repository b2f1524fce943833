"""`tally.json`. Old tallies replay through this, so its result for a definition never changes."""

from collections.abc import Callable, Mapping, Sequence
from math import fsum
from typing import Any

import msgspec
from msgspec import Struct

from ledger.contracts.questions.fields import ALWAYS_COUNTED, Field
from ledger.contracts.recorded import Card, Definition
from ledger.methods import grouping
from ledger.methods.grouping import as_count, effective_size, median, totals, votes, weights_of
from ledger.text import js

Answers = Sequence[Mapping[str, Any]]


def _per(total: float, count: int) -> float | None:
    return js.rounded(total / count, 4) if count else None


def scale(voted: Sequence[tuple[int, float]], categories: Sequence[str]) -> dict[str, Any]:
    times, count, points = totals(voted), len(voted), list(map(int, categories))
    top = times.get(points[-1], 0) + times.get(points[-2], 0)
    return {
        "count": count,
        "distribution": {str(point): as_count(times.get(point, 0)) for point in points},
        "mean": _per(fsum(point * vote for point, vote in voted), count),
        "topTwo": {"yes": sum(point >= points[-2] for point, _ in voted), "of": count, "rate": _per(top, count)},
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
    "scales": scale,
    "choices": choices,
    "rankings": ranking,
}


def summary(answers: Answers, name: str, field: Field) -> dict[str, Any]:
    """A field's entry in a section that is always counted, out of the units that answered it."""
    given = [answer for answer in answers if name in answer]
    voted = list(zip((answer[name] for answer in given), votes(given), strict=True))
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
    groups: Mapping[str, grouping.Groups]
    """By each name in the definition's `groupBy`."""
    weight: str | None = None
    """The column by which the answers are weighted."""


def rate(answers: Answers, field: str, base: str = "all") -> dict[str, Any]:
    if base == "answered":
        answers = [answer for answer in answers if field in answer]
    said = [answer.get(field) is True for answer in answers]
    voted = totals(zip(said, votes(answers), strict=True)).get(True, 0)
    return {"yes": sum(said), "of": len(answers), "rate": js.rounded(voted / len(answers), 4) if answers else None}


def counts(answers: Answers, field: str, values: Sequence[str]) -> dict[str, float]:
    times = totals(zip((answer.get(field) for answer in answers), votes(answers), strict=True))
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
    given = [answer for answer in answers if field in answer]
    voted = sorted(zip((answer[field] for answer in given), votes(given), strict=True))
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


def tally(returns: Returns) -> dict[str, Any]:
    definition, cards, answers = returns.definition, returns.cards, returns.answers
    measures, fields = definition.tally, definition.answer.fields
    groups = {
        field: {value: [answers[id] for id in ids if id in answers] for value, ids in by_value.items()}
        for field, by_value in returns.groups.items()
    }

    def measured(measure: Callable[..., object], name: str, *arguments: object) -> dict[str, Any]:
        return {
            "all": measure(list(answers.values()), name, *arguments),
            "groups": {
                field: {value: measure(members, name, *arguments) for value, members in by_value.items()}
                for field, by_value in grouping.others(groups, name).items()
            },
        }

    surveyed: dict[str, Any] = {}
    for name, field in fields.items():
        if field.measure in ALWAYS_COUNTED:
            labels = {"labels": dict(field.point_labels)} if field.measure == "scales" else {}
            surveyed.setdefault(field.measure, {})[name] = labels | measured(summary, name, field)
    worded = {"questions": definition.answer.questions} if definition.answer.questions else {}
    based = {"base": measures.base} if measures.base != "all" else {}
    size = js.rounded(effective_size(weights_of(list(answers.values()))), 1) if returns.weight else 0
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
