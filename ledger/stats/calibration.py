"""One question, answered by a model for all units and by people for some: every figure that follows."""

from collections.abc import Mapping, Sequence
from math import fsum, inf, sqrt
from typing import Any

from msgspec import Struct

from ledger.contracts.fields import Field
from ledger.stats.agreement import Alpha, alpha, level_of
from ledger.stats.alt_test import AltTest, alt_test
from ledger.stats.correction import SHARE, Correction, Measure, Ranged, correct, people_needed
from ledger.stats.shifts import figure

_HELPS = 1.1
"""A smaller gain is within what chance gives a model that knows nothing."""


class Answered(Struct, frozen=True, gc=False):
    """A unit, or an item."""

    model: Sequence[Any]
    """Its answer, or each juror's."""
    people: Mapping[str, Any]
    """By rater. Empty where no person was asked."""
    weight: float = 1.0


class Figure(Struct, frozen=True):
    estimate: float | None
    low: float | None
    high: float | None


class More(Struct, frozen=True, rename="camel"):
    precision: float
    """How far the interval is to reach on either side."""
    people: int | None
    """Further units or items for people to answer. None where there is no interval to go by."""
    within_run: bool


class Compared(Struct, frozen=True, kw_only=True, rename="camel"):
    """Of a mean, or of a share."""

    model: Figure
    people: Figure
    corrected: Figure
    bias: Figure
    model_weight: float
    worth: int
    """People alone would need that many units or items for as narrow an interval."""
    helps: bool
    more: More


class Agreement(Struct, frozen=True):
    model: Alpha
    """Between the model and one person."""
    people: Alpha | None
    """None where no two people answered the same."""


class CalibratedField(Compared, frozen=True, kw_only=True):
    type: str
    rated: int
    units: int
    """Those that people answered, of those that the model did."""
    agreement: Agreement
    alt_test: AltTest | None
    option: str | None
    """Of a choice: the model's most frequent, whose share the figures above are of."""
    options: dict[str, Compared]
    oddness: float


def _figure(found: Ranged, unit: float) -> Figure:
    low, high = (figure(end * unit) for end in found.ends) if found.ends else (None, None)
    return Figure(figure(found.value * unit), low, high)


def _compared(found: Correction, precision: float, unit: float = 1) -> Compared:
    needed = people_needed(found, precision / unit)
    return Compared(
        model=_figure(found.model, unit),
        people=_figure(found.people, unit),
        corrected=_figure(found.corrected, unit),
        bias=_figure(found.bias, unit),
        model_weight=round(found.weight, 4),
        worth=round(found.rated * found.gain),
        helps=found.gain >= _HELPS,
        more=More(precision, needed and needed - found.rated, needed is not None and needed <= found.units),
    )


def _mean(values: Sequence[Any]) -> float:
    return float(values[0]) if len(values) == 1 else fsum([value / len(values) for value in values])


def _of_numbers(
    field: Field, given: Sequence[Sequence[Any]], n: int, weights: Sequence[float], precision: float | None
) -> tuple[Compared, float]:
    """`given` is the people's answers for n units, and then the model's for all, in the same order."""
    values = list(map(_mean, given))
    top = max(map(abs, values))
    unit = top if top > 1e50 or 0 < top < 1e-50 else 1.0  # Or their squares would not be numbers.
    values = [value / unit for value in values]
    least, most = (getattr(field, end, None) for end in ("min", "max"))
    bounds = -inf if least is None else least / unit, inf if most is None else most / unit
    measure = SHARE if field.type == "boolean" else Measure(*bounds, step=(field.type != "number") / unit)
    found = correct(values[:n], values[n : 2 * n], values[2 * n :], measure, weights)
    if field.type in ("boolean", "scale"):
        usual = (measure.most - measure.least) / 20
    else:  # A tenth of the people's spread, as five points are of a yes or no.
        centre = _mean(values[:n])
        usual = float(f"{sqrt(_mean([(value - centre) ** 2 for value in values[:n]])) * unit / 10:.1g}") or 1.0
    return _compared(found, precision or usual, unit), found.oddness


def _shares(field: Field, given: Sequence[Sequence[Any]]) -> dict[str, list[float]]:
    """By option, the share of each unit's answers that have it."""
    shares = {option: [0.0] * len(given) for option in field.values}
    for at, answers in enumerate(given):
        chosen = answers if field.type == "enum" else [option for answer in answers for option in answer]
        for option in set(chosen):
            shares[option][at] = chosen.count(option) / len(answers)
    return shares


def _one_answer(field: Field, answers: Sequence[Any]) -> Any:
    """For jurors together: their mean, or their most frequent answer."""
    if len(answers) == 1:
        return _plain(answers[0])
    if field.numeric and field.type != "boolean":
        return _mean(answers)
    plain = list(map(_plain, answers))
    return max(dict.fromkeys(plain), key=plain.count)


def _plain(answer: Any) -> Any:
    return frozenset(answer) if isinstance(answer, list) else answer


def calibrated(
    field: Field, units: Sequence[Answered], epsilon: float, precision: float | None = None
) -> CalibratedField:
    """The model answered all of `units`, and people at least one."""
    rated = [unit for unit in units if unit.people]
    ordered, n = [*rated, *(unit for unit in units if not unit.people)], len(rated)
    given = [*(list(unit.people.values()) for unit in rated), *(unit.model for unit in ordered)]
    weights, option, options = [unit.weight for unit in ordered], None, {}
    if field.numeric:
        leading, oddness = _of_numbers(field, given, n, weights, precision)
    else:
        found = {o: correct(v[:n], v[n : 2 * n], v[2 * n :], SHARE, weights) for o, v in _shares(field, given).items()}
        options = {name: _compared(one, precision or 0.05) for name, one in found.items()}
        option = max(found, key=lambda name: found[name].model.value)
        leading, oddness = options[option], found[option].oddness
    level = level_of(field)
    items = [(_one_answer(field, u.model), {rater: _plain(said) for rater, said in u.people.items()}) for u in rated]
    pairs = [(model, said) for model, people in items for said in people.values()]
    among = alpha([list(people.values()) for _, people in items], level)
    return CalibratedField(
        **{name: getattr(leading, name) for name in Compared.__struct_fields__},
        type=field.type,
        rated=n,
        units=len(units),
        agreement=Agreement(alpha(pairs, level, [len(u.people) for u in rated]), among if among.items else None),
        alt_test=alt_test(items, epsilon, numeric=level != "nominal"),
        option=option,
        options=options,
        oddness=round(oddness, 2),
    )
