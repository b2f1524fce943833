"""How far a tally can be trusted. None of it is in `tally.json`, which never changes."""

from collections.abc import Iterator

from msgspec import Struct

from ledger.core.swarm.state import Swarm
from ledger.methods.counting import grouped
from ledger.stats.intervals import LEVEL
from ledger.stats.rates import Estimate, estimate
from ledger.stats.sameness import sameness, spread_sample
from ledger.text.escaping import count
from ledger.text.figures import percent, span

NOTE = "These intervals describe the model's answers, not real people."

TINY = 10
"""A group of fewer answers is tiny: one answer moves its rate by more than ten points."""
FEWEST_TEXTS = 5
NEARLY_ALL = 0.8


class Rates(Struct, frozen=True):
    field: str
    all: Estimate
    groups: dict[str, dict[str, Estimate]]


class Uncertainty(Struct, frozen=True):
    level: float
    note: str
    rate: Rates | None
    warnings: tuple[str, ...]


def missing_sentence(found: Estimate) -> str:
    return (
        f"With {count(found.missing, 'unit')} missing, the rate of all {found.of + found.missing} could have come out "
        f"anywhere from {span(found.lowest, found.highest)}."
    )


def tiny_groups(field: str, sizes: dict[str, int]) -> Iterator[str]:
    """`sizes` is the number of answers of each value of a card field."""
    tiny = [f"{value} ({size})" for value, size in sizes.items() if size < TINY]
    if tiny:
        shown = ", ".join(tiny[:6]) + (f" and {len(tiny) - 6} more" if len(tiny) > 6 else "")
        yield f'Tiny groups by "{field}", with fewer than {TINY} answers: {shown}. Read them as anecdotes.'


def same_voices(run: Swarm) -> Iterator[str]:
    """Jurors and workers may well agree; a panel that speaks with one voice has ignored its cards."""
    for name, field in run.definition.answer.fields.items():
        if run.kind == "panel" and field.measure == "quotes":
            given = spread_sample([answer for answer in run.answers.values() if name in answer])
            texts = [text for answer in given if (text := answer[name].strip())]
            if len(texts) >= FEWEST_TEXTS and (share := sameness(texts)) >= NEARLY_ALL:
                yield (
                    f'{percent(share)} of the answers to "{name}" are nearly the same text. The panel may be one '
                    "voice repeated, and then its intervals are too narrow."
                )


def left_out(run: Swarm, field: str) -> Iterator[str]:
    if silent := sum(unit.answer is not None and field not in unit.answer for unit in run.units.values()):
        yield f'The optional field "{field}" is absent from {count(silent, "answer")}, which the rate counts as no.'


def uncertainty(run: Swarm) -> Uncertainty:
    measures, filed = run.definition.tally, run.answers
    groups = {
        field: {
            value: ([filed[id] for id in ids if id in filed], len(ids))
            for value, ids in grouped(run.cards, field).items()
        }
        for field in measures.group_by
    }
    rates, warnings = None, []
    if answers := len(filed):
        if run.kind == "panel" and answers < TINY:
            warnings.append(f"A tiny panel: {count(answers, 'answer')}, fewer than {TINY}. Read it as an anecdote.")
        for field, members in groups.items():
            sizes = {value: len(given) for value, (given, _) in members.items()}
            warnings += tiny_groups(field, sizes)
        warnings += same_voices(run)
    if name := measures.rate:
        by_group = {field: {v: estimate(*g, name) for v, g in members.items()} for field, members in groups.items()}
        rates = Rates(name, estimate(list(filed.values()), run.n, name), by_group)
        warnings += left_out(run, name)
    return Uncertainty(LEVEL, NOTE, rates, tuple(warnings))


def rate_lines(found: Uncertainty) -> list[str]:
    """The overall rate in words; nothing where the run has none."""
    if found.rate is None or not (overall := found.rate.all).of:
        return []
    return [
        f"{found.rate.field}: {percent(overall.rate)} ({overall.yes} of {overall.of}), "
        f"95% interval {span(overall.low, overall.high)}.",
        *([missing_sentence(overall)] if overall.missing else []),
        found.note,
    ]
