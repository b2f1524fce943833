"""How scales, choices and rankings are counted. Each is out of the units that answered it. Tallies replay this."""

from collections.abc import Mapping, Sequence
from math import fsum
from typing import Any

from ledger.contracts.fields import Field
from ledger.contracts.survey_fields import ScaleField
from ledger.methods.weighting import as_count, totals, votes
from ledger.text import js

Answers = Sequence[Mapping[str, Any]]


def _per(total: float, count: int) -> float | None:
    return js.rounded(total / count, 4) if count else None


def scale(voted: Sequence[tuple[int, float]], points: range) -> dict[str, Any]:
    times, count = totals(voted), len(voted)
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


def summary(answers: Answers, name: str, field: Field) -> dict[str, Any]:
    given = [answer for answer in answers if name in answer]
    voted = list(zip((answer[name] for answer in given), votes(given), strict=True))
    if isinstance(field, ScaleField):
        return scale(voted, field.points)
    return choices(voted, field.values) if field.type == "choices" else ranking(voted, field.values)


def labels(field: Field) -> dict[str, Any]:
    """What a tally says of the question itself."""
    return {"labels": dict(field.labels or {})} if isinstance(field, ScaleField) else {}
