"""How scales, choices and rankings are counted. Each is out of the units that answered it. Tallies replay this."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from ledger.contracts.fields import Field
from ledger.contracts.survey_fields import ScaleField
from ledger.text import js

Answers = Sequence[Mapping[str, Any]]


def _per(total: float, count: int) -> float | None:
    return js.rounded(total / count, 4) if count else None


def scale(given: Sequence[int], points: range) -> dict[str, Any]:
    times, count = Counter(given), len(given)
    top = times[points[-1]] + times[points[-2]]
    return {
        "count": count,
        "distribution": {str(point): times[point] for point in points},
        "mean": _per(sum(given), count),
        "topTwo": {"yes": top, "of": count, "rate": _per(top, count)},
    }


def choices(given: Sequence[Sequence[str]], values: Sequence[str]) -> dict[str, Any]:
    times, count = Counter(value for chosen in given for value in chosen), len(given)
    options = {value: {"chosen": times[value], "share": _per(times[value], count)} for value in js.key_order(values)}
    return {"count": count, "options": options}


def ranking(given: Sequence[Sequence[str]], values: Sequence[str]) -> dict[str, Any]:
    firsts, ranks, count = Counter(order[0] for order in given), Counter[str](), len(given)
    for order in given:
        for rank, value in enumerate(order, 1):
            ranks[value] += rank
    options = {
        value: {"meanRank": _per(ranks[value], count), "first": firsts[value], "firstShare": _per(firsts[value], count)}
        for value in js.key_order(values)
    }
    return {"count": count, "options": options}


def summary(answers: Answers, name: str, field: Field) -> dict[str, Any]:
    given = [answer[name] for answer in answers if name in answer]
    if isinstance(field, ScaleField):
        return scale(given, field.points)
    return choices(given, field.values) if field.type == "choices" else ranking(given, field.values)


def labels(field: Field) -> dict[str, Any]:
    """What a tally says of the question itself."""
    return {"labels": dict(field.labels or {})} if isinstance(field, ScaleField) else {}
