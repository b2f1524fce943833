"""How far a tally can be trusted. None of it is in `tally.json`, which never changes."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Generic, TypeVar

from msgspec import Struct
from msgspec.structs import asdict, astuple

from ledger.analysis.agreement import sameness, spread_sample
from ledger.analysis.distributions import LEVEL
from ledger.analysis.estimates import estimate
from ledger.analysis.pairs import pair_verdicts
from ledger.analysis.summaries import Share, Summary
from ledger.analysis.table import AnswerTable, skips_count
from ledger.contracts.questions.fields import Field
from ledger.core.swarm.state import Swarm
from ledger.methods.counting import effective_size
from ledger.projections.swarm.pairs import preferences
from ledger.projections.swarm.questions import Question
from ledger.projections.swarm.stopped import stopped
from ledger.text.escaping import count, first_few
from ledger.text.figures import amount, as_heading, percent

T = TypeVar("T")

NOTE = "These intervals describe the model's answers, not real people."

HEARD = "These units had heard each other and are not independent, so this round's intervals are too narrow."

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
    among: str | None = None
    """Whom a follow-up asked, where that was not everyone: `those who said no to “Would you buy it?”`."""
    sampled: bool = True
    """False for a fanout, whose tasks are all that there are."""


def tiny_in(sizes: Mapping[str, Mapping[str, int]], of: str = "answers") -> Iterator[str]:
    """One warning at most. `sizes` has the number of answers of each group, by the name that forms them."""
    tiny = {by: [f"{label} ({size})" for label, size in own.items() if size < TINY] for by, own in sizes.items()}
    if told := [(by, first_few(groups, 6)) for by, groups in tiny.items() if groups]:
        (by, groups), more = told[0], "".join(f'; by "{by}": {groups}' for by, groups in told[1:])
        yield f'Tiny groups by "{by}", with fewer than {TINY} {of}: {groups}{more}. Read them as anecdotes.'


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


def _rate(share: Share | None, of: int) -> Rate:
    return Rate(share.count, of, share.estimate, share.low, share.high) if share else Rate(0, of, None, None, None)


def _rate_of_all(said: Summary) -> RateOfAll:
    found = _rate(said.rate, said.base)
    lowest, highest = said.extremes or ((0, 1) if found.rate is None else (found.rate, found.rate))
    return RateOfAll(**asdict(found), missing=said.missing, lowest=lowest, highest=highest)


def _mean(said: Summary) -> Mean:
    return Mean(said.base, *(astuple(said.mean)[:3] if said.mean else (None, None, None)))


def _by_group(figure: Callable[[Summary], T], found: Question) -> ByGroup[T]:
    groups = {by: {label: figure(said) for label, said in own.items()} for by, own in found.groups.items()}
    return ByGroup(figure(found.all), groups)


def _worth(run: Swarm, answered: Sequence[str]) -> float | None:
    """The effective size of those units' answers, if the run is weighted."""
    weights = run.weights
    return round(effective_size([weights[id] for id in answered]), 1) if weights else None


def basis_of(run: Swarm, answered: Sequence[str]) -> str | None:
    if run.items:
        given, keyed = set(answered), run.keyed()
        if run.systems:
            judged = len({one.item for one in pair_verdicts(run, preferences(run)[0])[0]})
        else:
            judged = sum(not given.isdisjoint(ids) for ids in keyed.values())
        items = f"{judged} judged of the " * (judged < len(keyed)) + count(len(keyed), "item")
        return f"Intervals are clustered by item: they go by the {items}, not by the answers."
    if (worth := _worth(run, answered)) is None:
        return None
    answers = count(len(answered), "answer")
    return f'Weighted by "{run.weight}": the effective sample size is {amount(worth)}, of {answers}.'


def _who_had(text: str, fields: Mapping[str, Field]) -> str:
    said = re.fullmatch(r"(?i)\s*(?:answer\.)?(\w+)\s*==?\s*(?:(yes|true)|no|false)\s*", text)
    if said and (field := fields.get(said[1])) and field.is_share:
        return f"who had said {'yes' if said[2] else 'no'} to “{as_heading(field.ask or said[1])}”"
    return f"who had {' '.join(text.split())}"


def _among(run: Swarm) -> str | None:
    """Whom its `where` chose, and that of each round before it."""
    if not run.origin:
        return None
    kept = run.origin.rounds or ()
    if not (any(one.where for one in kept) or (run.series and run.series.number > 1 and run.origin.where)):
        told = [_who_had(text, run.origin.fields) for text in run.origin.where]
        return f"those {' and '.join(told)}" if told else None
    chosen = zip(kept, (*(one.where or () for one in kept[1:]), run.origin.where), strict=True)
    told = [
        f"{_who_had(text, one.contract.fields)} in round {number}"
        for number, (one, where) in enumerate(chosen, 1)
        for text in where
    ]
    return f"the {run.opening.n} of {len(run.past_rounds[0].answers)} {' and '.join(told)}" if told else None


def _too_few(run: Swarm, worth: float | None) -> Iterator[str]:
    if run.kind == "panel" and run.answered < TINY:
        yield f"A tiny panel: {count(run.answered, 'answer')}, fewer than {TINY}. Read it as an anecdote."
    elif worth is not None and worth < TINY:
        yield f"A few weights outweigh the rest: fewer than {TINY} answers count. Read it as an anecdote."
    answers, item = run.answers, {id: key for key, ids in run.keyed().items() for id in ids} if run.items else {}
    sizes = {}
    for name, members in run.breakdowns().items():
        own = {label: len({item.get(id, id) for id in ids if id in answers}) for label, ids in members.items()}
        if not (run.items and name == "item"):
            sizes[name] = {label: size for label, size in own.items() if size or "." not in name}
    yield from tiny_in(sizes, "items" if run.items else "answers")


def cautions(run: Swarm) -> tuple[str, ...]:
    found = [*_too_few(run, _worth(run, list(run.answers))), *same_voices(run)] if run.answered else []
    if (name := run.definition.tally.rate) and name not in run.definition.answer.required:
        found += skipped_answers([run], name, skips_count(run, name))
    return tuple(found)


def uncertainty(run: Swarm, asked: Mapping[str, Question]) -> Uncertainty:
    """Its figures are those of `asked`, under the names that a tally has for them."""
    measures, answered = run.definition.tally, list(run.answers)
    rates, worth = None, _worth(run, answered)
    if name := measures.rate:
        rates = Rates(name, *astuple(_by_group(_rate_of_all, asked[name])))
    scales = [name for name, found in asked.items() if found.all.top_two]
    means = {name: _by_group(_mean, asked[name]) for name in (*scales, *measures.numbers)}
    top_two = {name: _by_group(lambda said: _rate(said.top_two, said.base), asked[name]) for name in scales}
    until = stopped([run])
    basis = (
        " ".join(filter(None, (basis_of(run, answered), until.sentence if until else None, HEARD * run.has_heard)))
        or None
    )
    return Uncertainty(
        LEVEL, NOTE, rates, cautions(run), means, top_two, basis, worth, _among(run), run.kind != "fanout"
    )
