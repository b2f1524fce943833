"""How far a tally can be trusted. None of it is in `tally.json`, which never changes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Generic, TypeVar

from msgspec import Struct
from msgspec.structs import asdict, astuple

from ledger.analysis.agreement import sameness, spread_sample
from ledger.analysis.distributions import LEVEL
from ledger.analysis.estimates import estimate, extremes
from ledger.analysis.table import AnswerTable, skips_count, table_of
from ledger.core.swarm.state import Swarm
from ledger.methods.counting import effective_size, others
from ledger.text import js
from ledger.text.escaping import count
from ledger.text.figures import amount, percent

T = TypeVar("T")

NOTE = "These intervals describe the model's answers, not real people."

TINY = 10
"""A group of fewer answers is tiny: one answer moves its rate by more than ten points."""
FEWEST_TEXTS = 5
NEARLY_ALL = 0.8


class Rate(Struct, frozen=True):
    """The estimate of a share, under the names that a tally has for it."""

    yes: int
    of: int
    rate: float | None
    low: float | None
    high: float | None


class RateOfAll(Rate, frozen=True):
    missing: int
    lowest: float
    highest: float
    """The rate if every missing unit said no, and if every one said yes."""


class Mean(Struct, frozen=True):
    """The estimate of a mean, under the names that a tally has for it."""

    count: int
    mean: float | None
    low: float | None
    high: float | None


class Rates(Struct, frozen=True):
    field: str
    all: RateOfAll
    groups: dict[str, dict[str, RateOfAll]]


class ByGroup(Struct, Generic[T], frozen=True):
    all: T
    groups: dict[str, dict[str, T]]


class Uncertainty(Struct, frozen=True, omit_defaults=True, rename="camel"):
    level: float
    note: str
    rate: Rates | None
    warnings: tuple[str, ...]
    means: dict[str, ByGroup[Mean]] = {}
    """Of each scale, and of each number that is tallied."""
    top_two: dict[str, ByGroup[Rate]] = {}
    basis: str | None = None
    """In words, where the answers are weighted or the intervals clustered."""
    effective_size: float | None = None
    """Of weighted answers."""


def tiny_groups(field: str, sizes: dict[str, int], of: str = "answers") -> Iterator[str]:
    """`sizes` is the number of answers of each value of a card field."""
    tiny = [f"{value} ({size})" for value, size in sizes.items() if size < TINY]
    if tiny:
        shown = ", ".join(tiny[:6]) + (f" and {len(tiny) - 6} more" if len(tiny) > 6 else "")
        yield f'Tiny groups by "{field}", with fewer than {TINY} {of}: {shown}. Read them as anecdotes.'


def same_voices(run: Swarm) -> Iterator[str]:
    """Jurors and workers may well agree; a panel that speaks with one voice has ignored its cards."""
    found: list[str] = []
    for name, field in run.definition.answer.fields.items():
        if run.kind == "panel" and field.measure == "quotes":
            given = spread_sample([answer for answer in run.answers.values() if name in answer])
            texts = [text for answer in given if (text := answer[name].strip())]
            if len(texts) >= FEWEST_TEXTS and (alike := sameness(texts)) >= NEARLY_ALL:
                found.append(f'{percent(alike)} of {"those" if found else "the answers"} to "{name}"')
    if found:
        yield (
            f"{' and '.join(found)} are nearly the same text. The panel may be one voice repeated, and then its "
            "intervals are too narrow."
        )


def skipped_answers(runs: Sequence[Swarm], field: str, skip_is_no: bool) -> Iterator[str]:
    answers = (unit.answer for run in runs for unit in run.units.values())
    if silent := sum(answer is not None and field not in answer for answer in answers):
        treated = "counts as no" if skip_is_no else "leaves out"
        yield f'The optional field "{field}" is absent from {count(silent, "answer")}, which the rate {treated}.'


def rate_of(table: AnswerTable) -> Rate:
    return Rate(sum([row.value for row in table.answered]), len(table.answered), *astuple(estimate(table))[:3])


def rate_table(run: Swarm, name: str, skip_is_no: bool) -> AnswerTable:
    """A skip that is no answer is not a missing answer either, so it has no row."""
    table = table_of([run], name, skip_is_no=skip_is_no)
    return table if skip_is_no else table.where(lambda row: row.value is not None or run.units[row.unit].answer is None)


def _rate_of_all(table: AnswerTable) -> RateOfAll:
    found, (lowest, highest) = rate_of(table), extremes(table)
    missing = len(table.rows) - found.of
    return RateOfAll(**asdict(found), missing=missing, lowest=js.rounded(lowest, 4), highest=js.rounded(highest, 4))


def _mean(table: AnswerTable) -> Mean:
    return Mean(len(table.answered), *astuple(estimate(table))[:3])


def _worth(run: Swarm, answered: Sequence[str]) -> float | None:
    """The effective size of those units' answers, if the run is weighted."""
    weights = run.weights
    return round(effective_size([weights[id] for id in answered]), 1) if weights else None


def basis_of(run: Swarm, answered: Sequence[str]) -> str | None:
    if run.items:
        items = count(len(run.items.keys), "item")
        return f"Intervals are clustered by item: they go by the {items}, not by the answers."
    if (worth := _worth(run, answered)) is None:
        return None
    answers = count(len(answered), "answer")
    return (
        f'Weighted by "{run.weight}": the effective sample size is {amount(worth)}, of {answers}. '
        "The counts beside a rate are unweighted."
    )


def _too_few(run: Swarm, groups: Mapping[str, Mapping[str, Sequence[str]]], worth: float | None) -> Iterator[str]:
    if run.kind == "panel" and run.answered < TINY:
        yield f"A tiny panel: {count(run.answered, 'answer')}, fewer than {TINY}. Read it as an anecdote."
    elif worth is not None and worth < TINY:
        yield f"A few weights outweigh the rest: fewer than {TINY} answers count. Read it as an anecdote."
    answers, item = run.answers, {id: key for key, ids in run.keyed().items() for id in ids} if run.items else {}
    for name, members in groups.items():
        sizes = {label: len({item.get(id, id) for id in ids if id in answers}) for label, ids in members.items()}
        if not (run.items and name == "item"):
            sizes = {label: size for label, size in sizes.items() if size or "." not in name}
            yield from tiny_groups(name, sizes, "items" if run.items else "answers")


def uncertainty(run: Swarm) -> Uncertainty:
    measures, groups, answered = run.definition.tally, run.breakdowns(), list(run.answers)

    def by_group(figure: Callable[[AnswerTable], T], table: AnswerTable, name: str) -> ByGroup[T]:
        cuts = {by: table.cut(members) for by, members in others(groups, name).items()}
        return ByGroup(figure(table), {by: {label: figure(cut[label]) for label in cut} for by, cut in cuts.items()})

    rates, means, top_two, worth = None, {}, {}, _worth(run, answered)
    warnings = [*_too_few(run, groups, worth), *same_voices(run)] if answered else []
    if name := measures.rate:
        rates = Rates(name, *astuple(by_group(_rate_of_all, rate_table(run, name, skips_count(run, name)), name)))
        warnings += skipped_answers([run], name, skips_count(run, name))
    scales = [name for name, field in run.definition.answer.fields.items() if field.level == "ordinal"]
    for name in (*scales, *measures.numbers):
        means[name] = by_group(_mean, table := table_of([run], name), name)
        if name in scales:
            top_two[name] = by_group(rate_of, table.share_where((table.field.bounds[1] - 1.0).__le__), name)
    return Uncertainty(LEVEL, NOTE, rates, tuple(warnings), means, top_two, basis_of(run, answered), worth)
