"""How far a tally can be trusted. None of it is in `tally.json`, which never changes."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Generic, TypeVar

from msgspec import Struct

from ledger.analysis.agreement import sameness, spread_sample
from ledger.analysis.comparisons import Mean, mean_of
from ledger.analysis.design import Estimate, Rate, RateAnswers, estimate, rate_among
from ledger.analysis.intervals import LEVEL
from ledger.contracts.questions.fields import Field, ScaleField
from ledger.core.swarm.state import Swarm
from ledger.methods.grouping import effective_size, items_of, others, weights_of
from ledger.text.escaping import count
from ledger.text.figures import amount, between, come_out, percent, span

T = TypeVar("T")

NOTE = "These intervals describe the model's answers, not real people."

TINY = 10
"""A group of fewer answers is tiny: one answer moves its rate by more than ten points."""
FEWEST_TEXTS = 5
NEARLY_ALL = 0.8


class Rates(Struct, frozen=True):
    field: str
    all: Estimate
    groups: dict[str, dict[str, Estimate]]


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


def missing_sentence(found: Estimate) -> str:
    reach = come_out(percent(found.lowest), percent(found.highest))
    return f"With {count(found.missing, 'unit')} missing, the rate of all {found.of + found.missing} {reach}."


def tiny_groups(field: str, sizes: dict[str, int], of: str = "answers") -> Iterator[str]:
    """`sizes` is the number of answers of each value of a card field."""
    tiny = [f"{value} ({size})" for value, size in sizes.items() if size < TINY]
    if tiny:
        shown = ", ".join(tiny[:6]) + (f" and {len(tiny) - 6} more" if len(tiny) > 6 else "")
        yield f'Tiny groups by "{field}", with fewer than {TINY} {of}: {shown}. Read them as anecdotes.'


def same_voices(run: Swarm) -> Iterator[str]:
    """Jurors and workers may well agree; a panel that speaks with one voice has ignored its cards."""
    for name, field in run.definition.answer.fields.items():
        if run.kind == "panel" and field.measure == "quotes":
            given = spread_sample([answer for answer in run.answers.values() if name in answer])
            texts = [text for answer in given if (text := answer[name].strip())]
            if len(texts) >= FEWEST_TEXTS and (alike := sameness(texts)) >= NEARLY_ALL:
                yield (
                    f'{percent(alike)} of the answers to "{name}" are nearly the same text. The panel may be one '
                    "voice repeated, and then its intervals are too narrow."
                )


def left_out(run: Swarm, field: str, skips_count: bool) -> Iterator[str]:
    if silent := sum(unit.answer is not None and field not in unit.answer for unit in run.units.values()):
        treated = "counts as no" if skips_count else "leaves out"
        yield f'The optional field "{field}" is absent from {count(silent, "answer")}, which the rate {treated}.'


def _mean(answers: RateAnswers, name: str, field: Field) -> Mean:
    return mean_of(answers, name, (field.min, field.max) if isinstance(field, ScaleField) else None)


def _top_two(answers: RateAnswers, name: str, field: ScaleField) -> Rate:
    given = [answer for answer in answers if name in answer]
    return rate_among(given, [answer[name] >= field.max - 1 for answer in given])


def absent_weight(weights: Mapping[str, float], ids: Iterable[str], answered: Mapping[str, object]) -> float:
    """Of those of the units that have no answer."""
    return sum(weights[id] for id in ids if id not in answered) if weights else 0


def basis_of(run: Swarm, answers: RateAnswers) -> str | None:
    if run.items:
        return (
            f"Intervals are clustered by item: they go by the {count(len(run.items.keys), 'item')}, not by the answers."
        )
    if run.weight:
        worth = amount(round(effective_size(weights_of(answers)), 1))
        return f'Weighted by "{run.weight}": the effective sample size is {worth}, of {count(len(answers), "answer")}.'
    return None


def uncertainty(run: Swarm) -> Uncertainty:
    measures, filed, weights = run.definition.tally, run.drawn, run.weights
    groups = {
        field: {value: ([filed[id] for id in ids if id in filed], ids) for value, ids in by_value.items()}
        for field, by_value in run.breakdowns().items()
    }
    fields, everyone = run.definition.answer.fields, list(filed.values())

    def by_group(figure: Callable[..., T], name: str) -> ByGroup[T]:
        each = others(groups, name).items()
        found = {by: {v: figure(given, name, fields[name]) for v, (given, _) in of.items()} for by, of in each}
        return ByGroup(figure(everyone, name, fields[name]), found)

    rates, warnings = None, []
    if answers := len(filed):
        if run.kind == "panel" and answers < TINY:
            warnings.append(f"A tiny panel: {count(answers, 'answer')}, fewer than {TINY}. Read it as an anecdote.")
        elif weights and effective_size(weights_of(everyone)) < TINY:
            warnings.append(
                f"A few weights outweigh the rest: fewer than {TINY} answers count. Read it as an anecdote."
            )
        for field, members in groups.items():
            sizes = {
                value: len(set(items_of(given))) or len(given)
                for value, (given, _) in members.items()
                if given or "." not in field
            }
            warnings += (
                () if run.items and field == "item" else tiny_groups(field, sizes, "items" if run.items else "answers")
            )
        warnings += same_voices(run)
    if name := measures.rate:
        no, each = measures.base == "all", others(groups, name).items()

        def rate(given: RateAnswers, ids: list[str]) -> Estimate:
            return estimate(given, len(ids), name, skips_count=no, absent=absent_weight(weights, ids, filed))

        found = {by: {v: rate(*members) for v, members in of.items()} for by, of in each}
        rates = Rates(name, rate(everyone, list(run.units)), found)
        warnings += left_out(run, name, no)
    scales = [name for name, field in fields.items() if isinstance(field, ScaleField)]
    means = {name: by_group(_mean, name) for name in (*scales, *measures.numbers)}
    top_two = {name: by_group(_top_two, name) for name in scales}
    size = round(effective_size(weights_of(everyone)), 1) if weights else None
    return Uncertainty(LEVEL, NOTE, rates, tuple(warnings), means, top_two, basis_of(run, everyone), size)


def scale_sentence(found: Uncertainty, field: str) -> str:
    mean, top = found.means[field].all, found.top_two[field].all
    reach = f" (95% interval {between(mean.low, mean.high)})" if mean.low is not None else ""
    return (
        f"Mean {amount(mean.mean)}{reach} from {count(mean.count, 'answer')}; "
        f"top two {percent(top.rate)} ({span(top.low, top.high)})."
    )


def rate_lines(found: Uncertainty) -> list[str]:
    """The overall rate and each scale in words; nothing where the run has neither."""
    scales = [f"{field}: {scale_sentence(found, field)}" for field, top in found.top_two.items() if top.all.of]
    notes = [found.basis, found.note] if found.basis else [found.note]
    if found.rate is None or not (overall := found.rate.all).of:
        return [*scales, *notes] if scales else []
    return [
        f"{found.rate.field}: {percent(overall.rate)} ({overall.yes} of {overall.of}), "
        f"95% interval {span(overall.low, overall.high)}.",
        *([missing_sentence(overall)] if overall.missing else []),
        *scales,
        *notes,
    ]
