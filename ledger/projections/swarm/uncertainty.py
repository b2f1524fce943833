"""How far a tally can be trusted. None of it is in `tally.json`, which never changes."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec import Struct

from ledger.core.state import Swarm, Unit
from ledger.methods.counting import grouped
from ledger.stats.intervals import LEVEL, wilson
from ledger.text import js
from ledger.text.escaping import count
from ledger.text.figures import percent, span

NOTE = "These intervals describe the model's answers, not real people."

TINY = 10
"""A group of fewer answers is tiny: one answer moves its rate by more than ten points."""
FEWEST_TEXTS, MOST_TEXTS = 5, 200
NEARLY_ALL = 0.8
ALIKE = 0.6
"""The share of their words that two texts have in common, from which on they are the same text."""

# Scripts with no spaces count by character. Numbers are left out: a stock phrase often quotes the unit's own age.
_WORD = r"[^\W\d_]+"
_UNSPACED = "[\u3040-\u30ff\u4e00-\u9fff]"
_UNSPACED_LETTERS = "[\u0e00-\u0eff]"
"""Thai and Lao are alphabets, and any two sentences share most letters: they count by runs of three."""


class Rate(Struct, frozen=True):
    yes: int
    of: int
    rate: float | None
    low: float | None
    high: float | None
    """Wilson's interval."""


class Estimate(Rate, frozen=True):
    missing: int
    lowest: float
    highest: float
    """The rate if every missing unit said no, and if every one said yes."""


class Rates(Struct, frozen=True):
    field: str
    all: Estimate
    groups: dict[str, dict[str, Estimate]]


class Uncertainty(Struct, frozen=True):
    level: float
    note: str
    rate: Rates | None
    warnings: tuple[str, ...]


def rate_of(units: Sequence[Unit], field: str) -> Rate:
    said = [unit.answer.get(field) is True for unit in units if unit.answer is not None]
    yes, of = sum(said), len(said)
    rate, low, high = (js.rounded(x, 4) for x in (yes / of, *wilson(yes, of))) if of else (None, None, None)
    return Rate(yes, of, rate, low, high)


def estimate(units: Sequence[Unit], field: str) -> Estimate:
    found = rate_of(units, field)
    missing = len(units) - found.of
    lowest, highest = (js.rounded(yes / len(units), 4) for yes in (found.yes, found.yes + missing))
    return Estimate(found.yes, found.of, found.rate, found.low, found.high, missing, lowest, highest)


def missing_sentence(found: Estimate) -> str:
    return (
        f"With {count(found.missing, 'unit')} missing, the rate of all {found.of + found.missing} could have come out "
        f"anywhere from {span(found.lowest, found.highest)}."
    )


def tiny_groups(field: str, sizes: dict[str, int]) -> Iterator[str]:
    """`sizes` is the number of answers of each value of a card field."""
    tiny = [f"{value} ({size})" for value, size in sizes.items() if size < TINY]
    if tiny:
        shown = ", ".join(tiny[:6]) + f" and {len(tiny) - 6} more" * (len(tiny) > 6)
        yield f'Tiny groups by "{field}", with fewer than {TINY} answers: {shown}. Read them as anecdotes.'


def _words(text: str) -> frozenset[str]:
    spaced, runs = text, []
    if not text.isascii():
        runs = re.findall(f"(?=({_UNSPACED_LETTERS}{{3}}))", text)
        spaced = re.sub(_UNSPACED, r" \g<0> ", re.sub(_UNSPACED_LETTERS, " ", text))
    return frozenset(re.findall(_WORD, spaced.casefold()) + runs or [text])


def sameness(texts: Sequence[str]) -> float:
    """The share of texts that repeat an earlier one's words, or that are close to the words that most use."""
    bags = [_words(text) for text in texts[:: -(-len(texts) // MOST_TEXTS)]]
    usual = {word for word, users in Counter(word for bag in bags for word in bag).items() if 2 * users > len(bags)}
    close = sum(len(bag & usual) >= ALIKE * len(bag | usual) for bag in bags)
    return max(close, len(bags) - len(set(bags))) / len(bags)


def same_voices(run: Swarm) -> Iterator[str]:
    """Jurors and workers may well agree; a panel that speaks with one voice has ignored its cards."""
    for name, field in run.definition.answer.fields.items():
        if run.kind == "panel" and field.type == "string":
            texts = [text for unit in run.units.values() if (text := (unit.answer or {}).get(name, "").strip())]
            if len(texts) >= FEWEST_TEXTS and (share := sameness(texts)) >= NEARLY_ALL:
                yield (
                    f'{percent(share)} of the answers to "{name}" are nearly the same text. The panel may be one '
                    "voice repeated, and then its intervals are too narrow."
                )


def left_out(run: Swarm, field: str) -> Iterator[str]:
    if silent := sum(unit.answer is not None and field not in unit.answer for unit in run.units.values()):
        yield f'The optional field "{field}" is absent from {count(silent, "answer")}, which the rate counts as no.'


def uncertainty(run: Swarm) -> Uncertainty:
    measures, units = run.definition.tally, list(run.units.values())
    groups = {
        field: {value: [run.units[id] for id in ids] for value, ids in grouped(run, field).items()}
        for field in measures.group_by
    }
    rates, warnings = None, []
    if answers := sum(unit.answer is not None for unit in units):
        if run.kind == "panel" and answers < TINY:
            warnings.append(f"A tiny panel: {count(answers, 'answer')}, fewer than {TINY}. Read it as an anecdote.")
        for field, members in groups.items():
            sizes = {value: sum(unit.answer is not None for unit in group) for value, group in members.items()}
            warnings += tiny_groups(field, sizes)
        warnings += same_voices(run)
    if name := measures.rate:
        by_group = {field: {v: estimate(g, name) for v, g in members.items()} for field, members in groups.items()}
        rates = Rates(name, estimate(units, name), by_group)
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
