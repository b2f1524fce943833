"""A model beside people on one question: the corrected figure, its worth, agreement, and the alt-test.

The alternative annotator test (Calderon, Reichart and Dror, 2025) asks if the model could replace one rater.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from math import ceil, copysign, fsum, isclose
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, replace

from ledger.analysis.agreement import Alpha, alpha, ratings_of_items
from ledger.analysis.comparisons import Gap, ranking
from ledger.analysis.correction import Correction, correction
from ledger.analysis.distributions import ALPHA, t_tail
from ledger.analysis.estimates import Estimate, estimate, reported_as
from ledger.analysis.summaries import promoters
from ledger.analysis.table import AnswerTable, Sample, average
from ledger.contracts.questions.fields import Field, NumberField
from ledger.text import js


def people_needed(found: Correction, precision: float) -> int | None:
    """How many in all would bring the interval to that much on either side. Past the run's units, they stand alone.

    With n of N rated, the variance goes as (1 - explained) / n + explained / N.
    """
    value, low, high = found.corrected.estimate, found.corrected.low, found.corrected.high
    if low is None or high is None:
        return None
    n, units, far = found.corrected.cards, found.units, max(low, high, key=lambda end: abs(end - value))
    if abs(far - value) <= precision:
        return n
    shrunk = (precision / (far - value)) ** 2
    if found.measure.is_share:  # Wilson's interval goes by the variance at its end, and that end is to move.
        near = value + copysign(precision, far - value)
        shrunk *= far * (1 - far) / (near * (1 - near))
    explained = min(1.0, (1 - 1 / found.gain) * units / (units - n)) if units > n else 0.0
    wanted = max(shrunk / (n * found.gain), 1e-15)
    return max(n + 1, ceil(1 / wanted if wanted * units <= 1 else (1 - explained) / (wanted - explained / units)))


FEWEST_ITEMS = 30
"""That a rater shares with others, to be tested."""


class AltTest(Struct, frozen=True, rename="camel"):
    winning_rate: float
    """The share of the raters whom the model can be shown to match, to within `epsilon`."""
    advantage: float
    """The share of a rater's items on which the model is at least as close to the others, averaged over raters."""
    passed: bool
    epsilon: float
    raters: int
    left_out: int
    """Raters with too few items."""


def _leads(model: Any, given: Sequence[Any], numeric: bool) -> Iterator[int]:
    """For each rater of an item: 1 if they are closer to the others than the model is, -1 if further, else 0."""
    times, total = Counter(given), fsum(given) if numeric else 0.0
    for own in given:
        if numeric:  # Whoever is nearer the others' mean has the smaller root mean square error.
            centre = (total - own) / (len(given) - 1)
            theirs, its = abs(own - centre), abs(model - centre)
        else:
            theirs, its = 1 - times[own], (model == own) - times[model]
        yield 0 if isclose(theirs, its) else 1 if theirs < its else -1


def _p(leads: Sequence[int], epsilon: float) -> float:
    """One-sided, against the rater's leading by `epsilon` or more."""
    found = Sample(leads)
    return t_tail((epsilon - found.mean) / found.error, found.df) if found.error else float(found.mean >= epsilon)


def discoveries(chances: Sequence[float]) -> int:
    """How many hold by Benjamini and Yekutieli's method, which allows for tests that share their data."""
    step = ALPHA / len(chances) / fsum(1 / rank for rank in range(1, len(chances) + 1))
    return max((rank for rank, p in enumerate(sorted(chances), 1) if p <= rank * step), default=0)


def alt_test(items: Iterable[tuple[Any, Mapping[str, Any]]], epsilon: float, *, numeric: bool) -> AltTest | None:
    """Each item is the model's answer, and the people's by rater. None if no rater has enough items."""
    leads: dict[str, list[int]] = {}
    everyone: set[str] = set()
    leads_on = cache(lambda model, given: list(_leads(model, given, numeric)))
    for model, given in items:
        everyone.update(given)
        for rater, lead in zip(given, leads_on(model, tuple(given.values())), strict=True) if len(given) > 1 else ():
            leads.setdefault(rater, []).append(lead)
    if not (tested := [own for own in leads.values() if len(own) >= FEWEST_ITEMS]):
        return None
    won = discoveries([_p(own, epsilon) for own in tested]) / len(tested)
    advantage = fsum(1 - own.count(1) / len(own) for own in tested) / len(tested)
    return AltTest(
        js.rounded(won, 4), js.rounded(advantage, 4), won >= 0.5, epsilon, len(tested), len(everyone) - len(tested)
    )


_HELPS = 1.1
"""A smaller gain is within what chance gives a model that knows nothing."""


class More(Struct, frozen=True, rename="camel"):
    precision: float
    """How far the interval is to reach on either side."""
    people: int | None
    """Further units or items for people to answer. None where there is no interval to go by."""
    within_run: bool


Breakdowns = Mapping[str, Mapping[str, Sequence[str]]]
"""The ids of the units, by what they are grouped and then by the group's label."""


class CorrectedGroup(Struct, frozen=True):
    """Where people answered none of its units, it has only the model's figure."""

    model: Estimate
    people: Estimate
    corrected: Estimate
    behind: Gap | None
    """The lead over it of the group with the best corrected figure, which itself has None."""
    nps: Estimate | None = None


class CorrectedFigures(Struct, frozen=True, kw_only=True, rename="camel"):
    """Of a mean, or of a share."""

    model: Estimate
    people: Estimate
    corrected: Estimate
    bias: Estimate
    model_weight: float
    worth: int
    """People alone would need that many units or items for as narrow an interval."""
    helps: bool
    more: More
    groups: dict[str, dict[str, CorrectedGroup]] = {}
    """By each name of `groupBy` or `--split`, then by the group's label."""


class ModelAndPeople(Struct, frozen=True):
    model: Alpha
    """Between the model and one person."""
    people: Alpha | None
    """None where no two people answered the same."""


class CalibratedField(CorrectedFigures, frozen=True, kw_only=True):
    type: str
    rated: int
    units: int
    """Those that people answered, of those that the model did."""
    agreement: ModelAndPeople
    alt_test: AltTest | None
    option: str | None
    """Of a choice: the one with the largest corrected share, which the figures above are of."""
    options: dict[str, CorrectedFigures]
    """From the largest corrected share down."""
    oddness: float
    top_two: Estimate | None = None
    nps: Estimate | None = None
    """Both of a scale, and corrected."""


def _net_promoters(table: AnswerTable) -> Estimate | None:
    return estimate(table.recoded(NumberField(min=-100, max=100), promoters)) if table.field.has_nps else None


def _groups(parts: Mapping[str, AnswerTable], rankings: int) -> dict[str, CorrectedGroup]:
    places = {place.index: place for place in ranking(list(parts.values()), rankings=rankings)} if parts else {}
    return {
        label: CorrectedGroup(
            model=estimate(part.model_alone),
            people=reported_as(found.people) if (found := correction(part)) else places[at].figure,
            corrected=places[at].figure,
            behind=places[at].behind,
            nps=_net_promoters(part),
        )
        for at, (label, part) in enumerate(parts.items())
    }


def _corrected(table: AnswerTable, precision: float | None, groups: Breakdowns) -> tuple[CorrectedFigures, float]:
    """The figures of a numeric table, and their `oddness`."""
    field, found, n = table.field, correction(table), table.rated
    assert found
    if field.level == "interval":  # A tenth of the people's spread, as five points are of a yes or no.
        theirs = {row.who: average(list(row.people.values())) for row in table.answered if row.people}
        precision = precision or float(f"{Sample(list(theirs.values())).spread / 10:.1g}") or 1.0
    precision = precision or (field.bounds[1] - field.bounds[0]) / 20
    needed = people_needed(found, precision)
    figures = CorrectedFigures(
        model=estimate(table.model_alone),
        people=reported_as(found.people),
        corrected=reported_as(found.corrected),
        bias=reported_as(found.bias),
        model_weight=round(found.weight, 4),
        worth=round(n * found.gain),
        helps=found.gain >= _HELPS,
        more=More(precision, needed and needed - n, needed is not None and needed <= found.units),
        groups={by: _groups(table.cut(members), len(groups)) for by, members in groups.items()},
    )
    return figures, found.oddness


def _one_answer(field: Field, answers: Sequence[Any]) -> Any:
    """For jurors together: their mean, or their most frequent answer."""
    return average(answers) if field.is_quantity else max(dict.fromkeys(answers), key=answers.count)


def calibrated(
    table: AnswerTable, epsilon: float, precision: float | None = None, groups: Breakdowns | None = None
) -> CalibratedField:
    """Every figure of one question. At least one of the table's answered rows has people's answers too."""
    field, model = table.field, ratings_of_items(table)
    people = {row.who: row.people for row in table.answered if row.people}
    each = {
        name: _corrected(table.share_of(name), precision, groups or {})
        for name in (() if field.numeric else field.values)
    }
    options = dict(sorted(each.items(), key=lambda one: -(one[1][0].corrected.estimate or 0)))
    option = next(iter(options), None)
    leading, oddness = _corrected(table, precision, groups or {}) if option is None else options[option]
    items = [
        (_one_answer(field, model[who]), {rater: field.comparable(one) for rater, one in said.items()})
        for who, said in people.items()
    ]
    pairs = [(its, one) for its, said in items for one in said.values()]
    among = alpha([list(said.values()) for _, said in items], field.level)
    with_model = alpha(pairs, field.level, [len(said) for _, said in items])
    return CalibratedField(
        **asdict(leading),
        type=field.type,
        rated=len(people),
        units=leading.model.cards,
        agreement=ModelAndPeople(with_model, among if among.items else None),
        alt_test=alt_test(items, epsilon, numeric=field.level != "nominal"),
        option=option,
        options={name: figures for name, (figures, _) in options.items()},
        oddness=round(oddness, 2),
        top_two=estimate(table.share_where(field.top_two.__contains__)) if field.top_two else None,
        nps=_net_promoters(table),
    )


def calibrated_systems(tables: Mapping[str, AnswerTable], epsilon: float, precision: float | None) -> CalibratedField:
    """Of a preference, whose options are the systems. Each table has a system's wins, and some of people's votes."""
    each = ((name, _corrected(table, precision, {})[0]) for name, table in tables.items())
    options = dict(sorted(each, key=lambda one: -(one[1].corrected.estimate or 0)))
    leader = next(iter(options))
    return replace(calibrated(tables[leader], epsilon, precision), option=leader, options=options)
