"""The table of answers to one question, from which every estimate and comparison is made.

A panel, a comparison, a study, a jury and a calibration differ only in the rows of their tables.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from math import fsum, hypot, sqrt
from operator import mul
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from ledger.contracts.questions.fields import BooleanField, Field
from ledger.core.swarm.state import Swarm
from ledger.events import Items

K = TypeVar("K", bound=Hashable)

ROUNDING = 1e-12
"""A figure that is so small a part of the answers' size comes of arithmetic, and not of the answers."""


class AnswerRow(Struct, frozen=True, gc=False):
    """One question, put once to one unit."""

    unit: str
    """The same in every variant and repeat, which are paired by it."""
    who: str
    """The card, or in a jury over items the item. Only the answers of different ones are independent."""
    value: Any
    """None where the unit has no answer, or skipped the question."""
    weight: float = 1.0
    variant: int = 0
    juror: int = 0
    repeat: int = 0
    skipped: bool = False
    """The unit skipped the question, and its value is the no that this counts as."""
    people: Mapping[str, Any] | None = None
    """What real people said of the same card or item, by rater. None where the table is the model's alone."""
    looks: float = 1.0
    """In a run or a study that asks until it is clear, how many tests its looks count as."""


class AnswerTable:
    def __init__(self, field: Field, rows: Sequence[AnswerRow]) -> None:
        self.field, self.rows = field, rows

    @cached_property
    def answered(self) -> list[AnswerRow]:
        return [row for row in self.rows if row.value is not None]

    @property
    def looks(self) -> float:
        """Every interval and test of it is corrected for so many."""
        return self.rows[0].looks if self.rows else 1.0

    @cached_property
    def of_unit(self) -> dict[str, AnswerRow]:
        """One answered row of each unit that has any."""
        return {row.unit: row for row in self.answered}

    @cached_property
    def is_independent(self) -> bool:
        """Whether it has the model's answers to one variant, and no card or item has given two."""
        rows = self.answered
        is_one = not self.has_people and len({row.variant for row in self.rows}) < 2
        return is_one and len({row.who for row in rows}) == len(rows)

    @cached_property
    def is_balanced(self) -> bool:
        """Whether the model's figure for each card or item is the plain mean of all its answers."""
        if self.has_people or not self.answered:
            return False
        if not self.variants and all(row.who == row.unit for row in self.of_unit.values()):
            return True
        times = Counter([(row.unit, row.variant) for row in self.answered])
        return len(times) == len(self.of_unit) * (len(self.variants) or 1) and len(set(times.values())) == 1

    def part(self, rows: Sequence[AnswerRow]) -> "AnswerTable":
        """A table of some of its rows."""
        return _independent(self.field, rows) if self.is_independent else AnswerTable(self.field, rows)

    def by(self, key: Callable[[AnswerRow], K]) -> dict[K, "AnswerTable"]:
        parts: dict[K, list[AnswerRow]] = {}
        for row in self.rows:
            parts.setdefault(key(row), []).append(row)
        return {label: AnswerTable(self.field, rows) for label, rows in parts.items()}

    def where(self, holds: Callable[[AnswerRow], bool]) -> "AnswerTable":
        return self.part(list(filter(holds, self.rows)))

    def cut(self, groups: Mapping[K, Iterable[str]]) -> dict[K, "AnswerTable"]:
        """A table for each group of units. A unit may be in several groups, or in none."""
        if len(only := {row.unit: row for row in self.rows}) == len(self.rows):
            return {label: self.part(list(filter(None, map(only.get, units)))) for label, units in groups.items()}
        own: dict[str, tuple[AnswerRow, ...]] = {}
        for row in self.rows:
            own[row.unit] = (*own.get(row.unit, ()), row)
        return {label: self.part([row for id in units for row in own.get(id, ())]) for label, units in groups.items()}

    def share_where(self, holds: Callable[[Any], bool]) -> "AnswerTable":
        """The same table with each answer as a yes or a no, such as whether it is in a scale's top two."""
        return self.recoded(BooleanField(), holds)

    def share_of(self, option: str) -> "AnswerTable":
        """Of a choice: the same table with each answer as whether it has that option."""
        return self.share_where(lambda answer: option in self.field.picked(answer))

    def recoded(self, field: Field, code: Callable[[Any], Any]) -> "AnswerTable":
        """The same table with each answer, the model's and people's, turned into one to that field."""

        def of(row: AnswerRow) -> AnswerRow:
            people = row.people and {rater: code(said) for rater, said in row.people.items()}
            return replace(row, value=None if row.value is None else code(row.value), people=people)

        return AnswerTable(field, list(map(of, self.rows)))

    def with_people(self, people: Mapping[str, Mapping[str, Any]]) -> "AnswerTable":
        """With what people said, by card or item and then by rater. Every figure of it, or of a part, is corrected."""
        nobody: Mapping[str, Any] = {}
        return AnswerTable(self.field, [replace(row, people=people.get(row.who, nobody)) for row in self.rows])

    @cached_property
    def has_people(self) -> bool:
        """Whether its figures are to be people's, though it may be a part that none of them answered."""
        return any(row.people is not None for row in self.rows)

    @cached_property
    def rated(self) -> int:
        """How many of its cards or items both people and the model answered."""
        return len({row.who for row in self.answered if row.people})

    @cached_property
    def model_alone(self) -> "AnswerTable":
        return AnswerTable(self.field, [replace(row, people=None) for row in self.rows])

    @cached_property
    def variants(self) -> list["AnswerTable"]:
        """A table for each. Empty unless it has several."""
        several = len({row.variant for row in self.rows}) > 1
        return list(self.by(lambda row: row.variant).values()) if several else []

    @cached_property
    def scores(self) -> dict[str, float]:
        """Of a numeric field: each unit's mean over its repeats, and then over the variants, which weigh the same."""
        if self.variants:
            return _over_variants(self.variants)
        score = self.field.score
        if len(self.of_unit) == len(self.answered):
            return {row.unit: score(row.value) for row in self.answered}
        given: dict[str, list[float]] = {}
        for row in self.answered:
            given.setdefault(row.unit, []).append(score(row.value))
        return {unit: average(values) for unit, values in given.items()}

    @cached_property
    def sample(self) -> "Sample":
        return samples([self])[0]


def _independent(field: Field, rows: Sequence[AnswerRow]) -> AnswerTable:
    """A table that is known to be so, which spares it several passes over its rows."""
    table = AnswerTable(field, rows)
    table.is_independent, table.has_people, table.variants = True, False, []
    return table


def skips_count(run: Swarm, name: str) -> bool:
    """Whether to skip that question is to say no, as it is for a tally's rate unless its base is `answered`."""
    return name == run.definition.tally.rate and run.definition.tally.base == "all"


def _seats(run: Swarm, items: Items) -> list[tuple[str, int]]:
    """For each unit, its item and the number of its juror. A follow-up may ask only some, so its cards tell."""
    if run.origin:
        numbers, cards = {id: at for at, id in enumerate(items.jurors)}, map(run.cards.get, run.opening.units)
        return [(str(card["item"]), numbers[str(card["juror"])]) if card else ("", 0) for card in cards]
    jurors, sizes = range(len(items.jurors)), zip(items.keys, items.units_per_juror(), strict=True)
    return [(key, juror) for key, size in sizes for juror in jurors for _ in range(size)]


def _looks(run: Swarm, name: str) -> float:
    if not (rule := run.opening.stopping):
        return 1.0
    from ledger.core.swarm.looks import method_of  # Any other run is tallied sooner without it.

    if run.cell:
        return method_of(rule).worth(len(rule.looks))
    is_watched_mean = name == rule.measure and not run.definition.answer.fields[name].is_share
    return method_of(rule).mean_tests if is_watched_mean else 1.0


def table_of(runs: Sequence[Swarm], name: str, *, variant: int = 0, skip_is_no: bool | None = None) -> AnswerTable:
    """The answers to one field, where the runs are the repeats of one variant. Skips go by the tally unless told."""
    rows, items = list[AnswerRow](), runs[0].items
    seats = dict(zip(runs[0].opening.units, _seats(runs[0], items), strict=True)) if items else {}
    skip_is_no = skips_count(runs[0], name) if skip_is_no is None else skip_is_no
    looks = _looks(runs[0], name)
    for repeat, run in enumerate(runs):
        weights = run.weights
        for id, unit in run.units.items():
            value = None if unit.answer is None else unit.answer.get(name)
            if skipped := value is None and skip_is_no and unit.answer is not None:
                value = False
            who, juror = seats[id] if items else (id, 0)
            rows.append(AnswerRow(id, who, value, weights.get(id, 1.0), variant, juror, repeat, skipped, None, looks))
    return (AnswerTable if items or runs[1:] else _independent)(runs[0].definition.answer.fields[name], rows)


def joined(tables: Sequence[AnswerTable]) -> AnswerTable:
    return tables[0] if len(tables) == 1 else AnswerTable(tables[0].field, [row for one in tables for row in one.rows])


def on_shared_cards(tables: Sequence[AnswerTable]) -> AnswerTable:
    """Joined, with only the cards that were put to all of them. A dropped variant says nothing of later cards."""
    if tables[0].looks == 1:
        return joined(tables)
    shared = set.intersection(*({row.unit for row in one.rows} for one in tables))
    return joined(tables).where(lambda row: row.unit in shared)


def as_jurors(tables: Sequence[AnswerTable], variant: int = 0) -> AnswerTable:
    """Several models' answers to one variant, as one table in which a correction weighs each model by its merit."""
    jurors = 1 + max((row.juror for one in tables for row in one.rows), default=0)
    rows = [
        replace(row, variant=variant, juror=at * jurors + row.juror)
        for at, one in enumerate(tables)
        for row in one.rows
    ]
    return AnswerTable(tables[0].field, rows)


def average(values: Sequence[float]) -> float:
    return values[0] if min(values) == max(values) else fsum([value / len(values) for value in values])


def _over_variants(variants: Sequence[AnswerTable]) -> dict[str, float]:
    """No unit has a score if a variant has no answer at all.

    A unit that lacks some variants is read against the means of those that it has. Otherwise the cards that happened
    to miss the dearest price would raise their pitch.
    """
    if not all(variant.scores for variant in variants):
        return {}
    units = list(variants[0].scores)
    if all(list(variant.scores) == units for variant in variants):
        each = zip(*(variant.scores.values() for variant in variants), strict=True)
        return dict(zip(units, map(average, each), strict=True))
    means, found = [variant.sample.mean for variant in variants], {}
    for unit in dict.fromkeys(unit for variant in variants for unit in variant.scores):
        own = [at for at, variant in enumerate(variants) if unit in variant.scores]
        found[unit] = average([variants[at].scores[unit] for at in own])
        if len(own) < len(variants):
            found[unit] += average(means) - average([means[at] for at in own])
    return found


def pulls_of(shares: Iterable[float]) -> list[float]:
    """How far the distance from the mean counts in a robust error, for values with those parts of the weight."""
    return [share / sqrt(1 - share if share < 1 - ROUNDING else ROUNDING) for share in shares]


class Sample:
    """Independent values, one for each card or item, with their weights."""

    def __init__(self, values: Sequence[float], weights: Sequence[float] = (), answers: int = 0) -> None:
        self.values, self.answers = values, answers or len(values)
        self.weights = weights if weights and min(weights) < max(weights) else ()
        """Empty where they are all the same."""

    def of(self, values: Sequence[float]) -> "Sample":
        """Other values of the same cards."""
        other = Sample(values, answers=self.answers)
        if self.weights:
            other.weights, other.shares, other.size, other.pulls = self.weights, self.shares, self.size, self.pulls
        return other

    @cached_property
    def shares(self) -> list[float]:
        """Each value's part of the whole weight."""
        total = fsum(self.weights)
        return [weight / total for weight in self.weights] or [1 / len(self.values) for _ in self.values]

    @cached_property
    def size(self) -> float:
        """Kish's effective size: how many values of equal weight would be as precise."""
        return 1 / fsum(map(mul, self.shares, self.shares)) if self.weights else len(self.values)

    @cached_property
    def largest(self) -> float:
        return max(map(abs, self.values))

    @cached_property
    def mean(self) -> float:
        """Of at least one value."""
        if min(self.values) == max(self.values):  # Or rounding would give equal values a spread.
            return self.values[0]
        mean = fsum(map(mul, self.shares, self.values))
        return mean if abs(mean) > ROUNDING * self.largest else 0.0

    @cached_property
    def centred(self) -> list[float]:
        mean = self.mean
        return [value - mean for value in self.values]

    @cached_property
    def spread(self) -> float:
        """The standard deviation of the values themselves."""
        return hypot(*map(mul, map(sqrt, self.shares), self.centred))

    @property
    def df(self) -> float:
        """The degrees of freedom of `error`. 0 where the values are too few to tell it."""
        return self.size - 1 if self.size >= 1.5 else 0

    @cached_property
    def pulls(self) -> list[float]:
        return pulls_of(self.shares)

    @cached_property
    def robust_error(self) -> float:
        """HC2."""
        return hypot(*map(mul, self.pulls, self.centred))

    @cached_property
    def error(self) -> float:
        """The standard error of the mean. 0 where the values are too few or too alike to tell it.

        Where the heavy values vary most, the effective size understates it, and the robust error is taken.
        """
        if not self.df or self.spread <= ROUNDING * self.largest:
            return 0.0
        return max(self.spread / sqrt(self.df), self.robust_error if self.weights else 0.0)


def in_common(tables: Sequence[AnswerTable]) -> list[str]:
    """The units that have a score in every table."""
    units = list(tables[0].scores)
    for table in tables[1:]:
        units = list(filter(table.scores.__contains__, units))
    return units


def samples(tables: Sequence[AnswerTable]) -> list[Sample]:
    """Each table's scores, of the units that have one in all of them and in the same order.

    An item's score is the mean of its jurors, and it weighs as much as there are of them: each answer counts once.
    """
    units = in_common(tables)
    rows = list(map(tables[0].of_unit.__getitem__, units))
    columns, weights = [list(map(table.scores.__getitem__, units)) for table in tables], [row.weight for row in rows]
    if len({row.who for row in rows}) < len(rows):
        places: dict[str, list[int]] = {}
        for at, row in enumerate(rows):
            places.setdefault(row.who, []).append(at)
        columns = [[average([column[at] for at in own]) for own in places.values()] for column in columns]
        weights = [fsum([weights[at] for at in own]) for own in places.values()]
    return [
        Sample(column, weights, table.field.finer * len(table.answered) * len(units) // (len(table.scores) or 1))
        for column, table in zip(columns, tables, strict=True)
    ]
