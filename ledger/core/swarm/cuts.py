"""A cut: the groups, the units and the measure that a reader chooses after the answers were seen.

It gives a copy of a run's state that has only those units, and that tallies by those groups. Every result of a run can
be made of that copy, and none is recorded.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ledger.contracts.questions.conditions import MOST_CONDITIONS, parse_condition, typed_number
from ledger.contracts.questions.fields import Field, ScaleField
from ledger.contracts.recorded import Definition
from ledger.core.swarm.state import Swarm
from ledger.errors import SwarmError
from ledger.text import js
from ledger.text.escaping import clipped, suggest

MOST_SPLITS, MOST_GROUPS, MOST_BANDS = 5, 50, 20
FEW_VALUES = 10
"""A card's number with no more values than this is split by value, unless most of them are one unit's."""


class Cut(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Each as it is typed after the flag of its name."""

    split: tuple[str, ...] = ()
    """`NAME`, or `NAME=30,50` with the values at which a band starts. They replace the definition's groups."""
    where: tuple[str, ...] = ()
    measure: tuple[str, ...] = ()
    nps: tuple[str, ...] = ()


def cut_of(**given: str | Iterable[str] | None) -> Cut | None:
    """From a verb's keywords, each a text or a list of them. None if nothing was chosen."""
    texts = {}
    for name, value in given.items():
        texts[name] = (
            (value,) if isinstance(value, str) or not isinstance(value, Iterable | None) else tuple(value or ())
        )
        if isinstance(value, Mapping) or not all(isinstance(text, str) for text in texts[name]):
            example = {"split": "age=30,50", "where": "age>=30"}.get(name, "buys")
            raise SwarmError(f'{name} takes a text or a list of texts, as in {name}="{example}".')
    return Cut(**texts) if any(texts.values()) else None


class Chosen(Struct, frozen=True):
    """A cut as a result tells it."""

    split: tuple[str, ...]
    bands: dict[str, tuple[float, ...]]
    where: tuple[str, ...]
    measure: tuple[str, ...]
    nps: tuple[str, ...]
    kept: int
    units: int
    """So many units meet the conditions, of so many."""
    sentence: str


def apply_cut(runs: Sequence[Swarm], cut: Cut) -> tuple[list[Swarm], Chosen]:
    """Of one run, or of a study's cells, which all get the same bands. Raises SwarmError."""
    typed = dict.fromkeys(one for text in cut.split for one in ([text] if re.search("[=:]", text) else text.split(",")))
    for flag, given, most in (("split", typed, MOST_SPLITS), ("where", cut.where, MOST_CONDITIONS)):
        if len(given) > most:
            raise SwarmError(f"--{flag} may be given at most {most} times.")
    tests = [_condition(max(runs, key=lambda run: run.n), text) for text in cut.where]
    kept = [narrowed(run, tests) for run in runs] if tests else list(runs)
    where = tuple(" ".join(text.split()) for text in cut.where)
    if tests and not any(run.units for run in kept):
        raise SwarmError(f"No unit has {clipped(' and '.join(where), 200)}. Loosen --where.")
    splits = dict(_split(kept, text) for text in typed)
    if len(splits) < len(typed):
        raise SwarmError("--split names one field twice. Give each once.")
    closed = {name: field for name, field in runs[0].definition.answer.fields.items() if not field.free_text}
    scales = [
        name for name, f in closed.items() if isinstance(f, ScaleField) and f.bounds == (0, 10) and not f.low_wins
    ]
    measure = _named("measure", cut.measure, closed, "closed question")
    nps = _named("nps", cut.nps, scales, "scale from 0 to 10")
    definition = _defined(runs[0].definition, splits, measure, nps)
    bands = {name: starts for name, starts in splits.items() if starts}
    sizes = sum(run.n for run in kept), sum(run.n for run in runs)
    told = [
        *([f"split by {' and by '.join(splits)}"] if splits else ()),
        *([f"only the {sizes[0]} of {sizes[1]} units with {' and '.join(where)}"] if where else ()),
        *([f"measured by {' and '.join(measure)}"] if measure else ()),
        *([f"the net promoter score of {' and '.join(nps)}"] if nps else ()),
    ]
    sentence = f"Chosen after the answers were seen: {'; '.join(told)}."
    chosen = Chosen(tuple(splits), bands, where, measure, nps, *sizes, sentence)
    return [replace(run, definition=definition) for run in kept], chosen


def _named(flag: str, given: Iterable[str], known: Iterable[str], what: str) -> tuple[str, ...]:
    names, known = (
        tuple(dict.fromkeys(name.strip().removeprefix("answer.") for text in given for name in text.split(","))),
        list(known),
    )
    for name in names:
        if name not in known:
            advice = suggest(name, known) if known else "It has none."
            raise SwarmError(f"--{flag} {clipped(name, 80)}: the run has no {what} of that name. {advice}")
    return names


def _defined(
    planned: Definition, splits: Mapping[str, tuple[float, ...]], measure: Sequence[str], nps: Sequence[str]
) -> Definition:
    """The definition that would have asked for the cut in advance."""
    tally, fields = planned.tally, dict(planned.answer.fields)
    if splits:
        tally = replace(tally, group_by=tuple(splits), bands={name: own for name, own in splits.items() if own})
    tally = replace(tally, measure=tuple(name for name in measure if fields[name].numeric) or tally.measure)
    fields |= {name: replace(fields[name], nps=True) for name in nps}
    return replace(planned, tally=tally, answer=replace(planned.answer, fields=fields))


def _condition(first: Swarm, text: str) -> Callable[[Swarm, str], bool]:
    """Whether a unit of a run meets it. One with no answer meets only conditions on what it was given."""
    source, _, rest = text.lstrip().partition(".")
    name = re.split(r"\W", text.lstrip(), maxsplit=1)[0]
    if first.items and name in first.items.columns and not {name, f"answer.{name}"} & _splittable(first).keys():
        source, rest = "item", text.lstrip()
    if source == "item" and first.items:
        items = [first.item(key) for key in first.items.keys]
        on_item = parse_condition(f"card.{rest}", {}, items)
        meeting = {item["id"] for item in items if on_item.holds(item, {})}
        return lambda run, id: run.cards[id]["item"] in meeting
    if source == "earlier":
        on_earlier = parse_condition(text, first.origin.fields if first.origin else {}, [{}])
        return lambda run, id: on_earlier.holds({}, run.earlier[id])
    condition = parse_condition(text, first.definition.answer.fields, list(first.cards.values()))
    return lambda run, id: condition.holds(run.cards[id], run.units[id].answer or {})


def narrowed(run: Swarm, tests: Sequence[Callable[[Swarm, str], bool]]) -> Swarm:
    ids = list(run.units)
    for test in tests:
        ids = [id for id in ids if test(run, id)]
    units, cards = {id: run.units[id] for id in ids}, run.cards
    answered = sum(unit.answer is not None for unit in units.values())
    return replace(
        run,
        units=units,
        n=len(units),
        answered=answered,
        voidings=[voiding for voiding in run.voidings if voiding.unit in units],
        voided=[voided for voided in run.voided if voided[0] in units],
        _cards={id: cards[id] for id in ids},
    )


def _splittable(run: Swarm) -> dict[str, Field | None]:
    """Every name that a unit can be grouped by, with its question if it is an answer."""
    said = {"answer": run.definition.answer.fields, "earlier": run.origin.fields if run.origin else {}}
    return {
        **dict.fromkeys(name for name in next(iter(run.cards.values())) if name != "id"),
        **dict.fromkeys(f"item.{name}" for name in (run.items.columns if run.items else ())),
        **{f"{source}.{name}": field for source, fields in said.items() for name, field in fields.items()},
    }


def _values(runs: Sequence[Swarm], name: str) -> list[Any]:
    """Of the units that were asked, or for an answer, of those that gave one."""
    source, _, key = name.rpartition(".")
    if source == "answer":
        return [answer[key] for run in runs for answer in run.answers.values() if key in answer]
    if source == "earlier":
        return [said[key] for run in runs for id in run.units if key in (said := run.earlier[id])]
    if source == "item":
        return [run.item(item)[key] for run in runs for item in run.keyed()]
    return [card.get(key) for run in runs for card in run.cards.values()]


def _split(runs: Sequence[Swarm], text: str) -> tuple[str, tuple[float, ...]]:
    """Its name as `groupBy` has it, and where its bands start. A bare name is a card's field where there is one."""
    given, *typed = (part.strip() for part in re.split("[=:]", text, maxsplit=1))
    first = next((run for run in runs if run.units), runs[0])
    known = _splittable(first)
    try:
        spellings = given.removeprefix("card."), f"answer.{given}", f"item.{given}"
        if (name := next(filter(known.__contains__, spellings), None)) is None:
            raise ValueError(f"the run has no such field. {suggest(given, list(known))}")
        if (field := known[name]) and field.free_text:
            raise ValueError("it is free text. Split by a closed answer, or by a card's field.")
        values = _values(runs, name)
        if None in values:
            raise ValueError("some cards lack it. Split by a field that every card has.")
        numbers = sorted(filter(js.is_number, values))
        if typed:
            if not (field.is_quantity if field else numbers):
                raise ValueError("only a number has bands. For several splits, repeat --split.")
            return name, _typed_bands(typed[0])
        if planned := first.definition.tally.bands.get(name):
            return name, planned
        if (not field.categories) if field else len(set(numbers)) > min(FEW_VALUES, max(2, len(numbers) / 2)):
            return name, _quarters(numbers)
        if not field and (groups := len(set(map(js.as_text, values)))) > MOST_GROUPS:
            raise ValueError(f"it has {groups} values, and the limit is {MOST_GROUPS}. Narrow them with --where.")
    except ValueError as error:
        raise SwarmError(f"--split {clipped(text, 80)}: {error}") from None
    return name, ()


def _typed_bands(typed: str) -> tuple[float, ...]:
    try:
        starts = tuple(typed_number(piece.strip()) for piece in typed.split(","))
    except ValueError:
        starts = ()
    if not 0 < len(starts) <= MOST_BANDS or any(low >= high for low, high in pairwise(starts)):
        raise ValueError(f"give up to {MOST_BANDS} rising numbers at which a band starts, as in age=30,50.")
    return starts


def _quarters(ranked: Sequence[float]) -> tuple[float, ...]:
    """Up to four bands of about one size. Each starts at the roundest number that moves few units out of it."""
    if not ranked:
        return (0,)
    size, starts = len(ranked), set[float]()
    for quarter in (1, 2, 3):
        low, exact, high = (ranked[size * (6 * quarter + off) // 24] for off in (-1, 0, 1))
        starts.add(next(short for digits in range(1, 18) if low <= (short := float(f"{exact:.{digits}g}")) <= high))
    above = [value for value in ranked if value > ranked[0]]
    return tuple(sorted(start for start in starts if start > ranked[0])) or (above[0] if above else ranked[0],)
