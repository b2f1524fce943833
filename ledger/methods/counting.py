"""`tally.json`. Old tallies replay through this method, so it never changes: a new one would stand beside it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import msgspec
from msgspec import Struct

from ledger.contracts.definition import Definition
from ledger.contracts.units import Card
from ledger.text import js

Answers = Sequence[Mapping[str, Any]]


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


def grouped(cards: Mapping[str, Card], field: str) -> dict[str, list[str]]:
    """Every dealt value of a card field, in the tally's order, with the ids of its units."""
    groups: dict[str, list[str]] = {}
    for id, card in cards.items():
        groups.setdefault(js.as_text(card[field]), []).append(id)
    return {value: groups[value] for value in js.key_order(groups)}


def rate(answers: Answers, field: str) -> dict[str, Any]:
    yes = sum(answer.get(field) is True for answer in answers)
    return {"yes": yes, "of": len(answers), "rate": js.rounded(yes / len(answers), 4) if answers else None}


def counts(answers: Answers, field: str, values: Sequence[str]) -> dict[str, int]:
    given = [answer.get(field) for answer in answers]
    return {value: given.count(value) for value in js.key_order(values)}


def quotes(answers: Answers, field: str, keep: int) -> list[dict[str, str]]:
    kept: list[dict[str, str]] = []
    for answer in answers:
        if len(kept) == keep:
            break
        if js.trim(text := answer.get(field, "")):
            kept.append({"unit": answer["id"], "text": text})
    return kept


def numbers(answers: Answers, field: str) -> dict[str, Any]:
    values = sorted(answer[field] for answer in answers if field in answer)
    if not values:
        return {"count": 0, "median": None, "mean": None, "min": None, "max": None}
    total, middle = 0.0, len(values) // 2
    for value in values:  # Left to right, as JavaScript adds: `sum` compensates from Python 3.12 on.
        total += value
    median = values[middle] if len(values) % 2 else (float(values[middle - 1]) + values[middle]) / 2
    return {
        "count": len(values),
        "median": js.rounded(median, 4),
        "mean": js.rounded(total / len(values), 4),
        "min": values[0],
        "max": values[-1],
    }


def tally(returns: Returns) -> dict[str, Any]:
    definition, cards, answers = returns.definition, returns.cards, returns.answers
    measures, fields = definition.tally, definition.answer.fields
    groups = {
        field: {value: [answers[id] for id in ids if id in answers] for value, ids in grouped(cards, field).items()}
        for field in measures.group_by
    }

    def measured(measure: Callable[..., object], *arguments: object) -> dict[str, Any]:
        return {
            "all": measure(list(answers.values()), *arguments),
            "groups": {
                field: {value: measure(members, *arguments) for value, members in by_value.items()}
                for field, by_value in groups.items()
            },
        }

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
        "rate": {"field": measures.rate, **measured(rate, measures.rate)} if measures.rate else None,
        "counts": {field: measured(counts, field, fields[field].values) for field in measures.counts},
        "quotes": {field: {"keep": keep, **measured(quotes, field, keep)} for field, keep in measures.quotes.items()},
        "numbers": {field: measured(numbers, field) for field in measures.numbers},
    }


def tally_with_setbacks(returns: Returns) -> dict[str, Any]:
    """Method 1 says "no answer file" of a unit whose agent failed, as of one that was never asked."""
    return tally(msgspec.structs.replace(returns, skipped={**returns.skipped, **returns.setbacks}))


METHODS = {1: tally, 2: tally_with_setbacks}
LATEST = 2
