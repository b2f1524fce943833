"""A page's list of units: which it holds, how they are filtered, and which stand behind each figure.

A set of units is an integer with a bit for each, so that a thousand figures over 100,000 units are quickly counted.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from copy import copy
from functools import reduce
from itertools import chain, islice
from math import inf
from operator import and_
from typing import Any

from msgspec.structs import replace

from ledger.core.swarm.rounds import NO_ANSWER
from ledger.core.swarm.state import Swarm
from ledger.methods.counting import Groups
from ledger.projections.swarm.blocks import pairs, recorded_card
from ledger.projections.swarm.jury import item_texts, verdicts
from ledger.projections.swarm.status import standing
from ledger.result.blocks import Behind, Filter, Roster, RosterLine, Subset, Trace
from ledger.text import js
from ledger.text.escaping import both_ends, clipped, count
from ledger.text.figures import origin

IN_BOTH = "answered in both runs"
"""The name of a comparison's own groups, by question."""
_MOST_LINES = 1000
"""Of one run, and twice as many of several. A page with more is slow to open, and `export` has them all."""
_EXAMPLES = (1, 5, 25)
"""A page with no room for every unit holds one for each figure, and then more for each while there is room."""
_MOST_CHOICES, _MOST_NUMBERS, _MOST_FILTERS = 50, 12, 60
_ROOM_FOR_ITEMS, _LEAST_OF_AN_ITEM = 1_000_000, 2000

Condition = tuple[str, tuple[str, ...]]
Names = Mapping[str, Mapping[str, str]]
"""Of a study: by factor, the words for each value."""
OwnGroups = Mapping[str, Sequence[Groups]]
"""Groups that a layout formed itself, by name, and then for each run."""


class _Index:
    """The units of some runs in one order, with a card's lines together, and their groups by name."""

    def __init__(self, runs: Sequence[Swarm], own: OwnGroups, names: Names | None) -> None:
        self.runs, self._own, self.names = runs, own, names
        self.ids = list(dict.fromkeys(id for run in runs for id in run.units))
        self._places = {id: at * len(runs) for at, id in enumerate(self.ids)}
        self._groups: dict[tuple[str, tuple[float, ...]], dict[str, list[int]]] = {}
        self.every = self._all_of([run.units for run in runs])
        self._answers = [run.answers for run in runs]
        self.counted = self._all_of(self._answers)

    def _placed(self, by_run: Iterable[Iterable[str]]) -> list[int]:
        return [self._places[id] + at for at, ids in enumerate(by_run) for id in ids]

    def _all_of(self, by_run: Sequence[Collection[str]]) -> int:
        if all(len(ids) == len(self.ids) for ids in by_run):
            return (1 << len(self.ids) * len(by_run)) - 1
        return self.bits(self._placed(by_run))

    def bits(self, places: Iterable[int]) -> int:
        found = bytearray(len(self.ids) * len(self.runs) // 8 + 1)
        for place in places:
            found[place >> 3] |= 1 << (place & 7)
        return int.from_bytes(found, "little")

    def unit(self, place: int) -> tuple[Swarm, str]:
        return self.runs[place % len(self.runs)], self.ids[place // len(self.runs)]

    def among(self, places: Iterable[int]) -> "_Index":
        """Of those units only, in the places that they have here."""
        part, kept = copy(self), [list[str]() for _ in self.runs]
        for place in places:
            kept[place % len(kept)].append(self.ids[place // len(kept)])
        part.runs, part._groups = (
            [
                replace(run, units={id: run.units[id] for id in ids}, _cards={id: run.cards[id] for id in ids})
                for run, ids in zip(self.runs, kept, strict=True)
            ],
            {},
        )
        return part

    def side(self, run: Swarm) -> str:
        """Two runs that are compared are A and B, though they be cells of one study."""
        return "AB"[run is not self.runs[0]] if self.runs[1:] and self.names is None else ""

    def groups(self, name: str, cuts: tuple[float, ...] = ()) -> dict[str, list[int]]:
        if (name, cuts) not in self._groups:
            found = self._groups[name, cuts] = {}
            for at, run in enumerate(self.runs):
                own = self._own[name][at] if name in self._own else _groups(run, name, cuts)
                for label, ids in ({self.side(run): list(run.units)} if name == "run" else own).items():
                    found.setdefault(label, []).extend([self._places[id] + at for id in ids])
        return self._groups[name, cuts]

    def meeting(self, name: str, labels: Sequence[str]) -> int:
        if name.startswith("answer.") and not labels:
            field = name.removeprefix("answer.")
            if all(field in run.definition.answer.required for run in self.runs):
                return self.counted
            given = ((id for id, answer in answers.items() if field in answer) for answers in self._answers)
            return self.bits(self._placed(given))
        groups = self.groups(name)
        return self.bits(chain.from_iterable(groups.get(label, ()) for label in labels or groups))


def _gathered(labelled: Iterable[tuple[str, str]]) -> Groups:
    groups: Groups = {}
    for id, label in labelled:
        groups.setdefault(label, []).append(id)
    return groups


def _groups(run: Swarm, name: str, cuts: Sequence[float]) -> Groups:
    """By any name that `behind` takes. A run that lacks the name has no groups."""
    source, _, key = name.partition(".")
    field = run.definition.answer.fields.get(key)
    if not run.units:
        return {}
    if source == "vary":
        return {run.varied[name]: list(run.units)} if name in run.varied else {}
    if source == "verdict" and field:
        keyed, given = run.keyed(), (each for each in verdicts(run) if each.verdict[key] is not None)
        said = ((each.item, label) for each in given for label in field.picked(each.verdict[key]))
        return _gathered((id, label) for item, label in said for id in keyed[item])
    if name == "item.id":
        return run.keyed()
    if source == "answer":
        is_banded = bool(cuts or run.definition.tally.bands.get(name))
        banded = run.groups(name, cuts) if field and is_banded else {}
        if cuts or not field:
            return banded
        by_value: dict[object, list[str]] = {}
        for id, answer in run.answers.items():
            said = answer.get(key)
            by_value.setdefault(tuple(said) if type(said) is list else said, []).append(id)
        picked: Groups = {}
        for value, ids in by_value.items():
            for label in [NO_ANSWER] if value is None else field.picked(value):
                picked.setdefault(label, []).extend(ids)
        return banded | picked if field.categories else banded or picked
    is_known = name in run.definition.tally.group_by or (run.cards and all(name in one for one in run.cards.values()))
    return run.groups(name, cuts) if is_known else {}


def _places_in(bits: int) -> Iterator[int]:
    return (found.start() for found in re.finditer("1", f"{bits:b}"[::-1]))


def _held(index: _Index, figures: Iterable[int]) -> list[int]:
    """The places of the units that the page holds."""
    most = _MOST_LINES * min(len(index.runs), 2)
    if index.every.bit_count() <= most:
        return list(_places_in(index.every))
    held, figures = 0, list(figures)
    for wanted, units in (*((wanted, units) for wanted in _EXAMPLES for units in figures), (most, index.every)):
        room = most - held.bit_count()
        if (more := room if wanted == most else min(wanted - (units & held).bit_count(), room)) > 0:
            held |= index.bits(islice(_places_in(units & ~held), more))
    return list(_places_in(held))


def _number(label: str) -> float:
    return float(label) if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", label) else inf


def _choices(index: _Index, name: str) -> dict[str, list[int]]:
    """Bands in their own order, numbers by size, and words by the alphabet. Many numbers are cut into quarters."""
    first, groups = index.runs[0], index.groups(name)
    if name in first.definition.tally.bands:
        return {label: places for label, places in groups.items() if _number(label) == inf}
    source, _, key = name.rpartition(".")
    runs = (run for run in index.runs if run.units)
    given = (one.get(key) for run in runs for one in (run.answers if source else run.cards).values())
    if len(groups) > _MOST_NUMBERS and source in ("", "answer"):
        values: list[Any] = [value for value in given if value is not None]
        if values and all(map(js.is_number, values)):
            values.sort()
            return index.groups(name, tuple(sorted({values[len(values) * part // 4] for part in (1, 2, 3)})))
    return {label: groups[label] for label in sorted(groups, key=lambda label: (_number(label), label.casefold()))}


def _filtered_by(index: _Index) -> list[str]:
    first = index.runs[0]
    definition, fields = first.definition, first.definition.answer.fields
    closed = [name for name, field in fields.items() if not field.free_text]
    closed.sort(key=lambda name: name not in (definition.tally.rate, *definition.tested))
    groups = [name for run in index.runs for name in run.definition.tally.group_by]
    cards = [name for name in next((run.cards[id] for run in index.runs for id in run.units), ()) if name != "id"]
    groups += ["item", "juror"] if first.items else []
    return list(dict.fromkeys([*first.varied, *groups, *(f"answer.{name}" for name in closed), *cards]))


def _named(index: _Index, name: str) -> str:
    source, _, key = name.partition(".")
    if source == "compared":
        return _named(index, key)
    if source == "answer" and (field := index.runs[0].definition.answer.fields.get(key)):
        return f"{key} ({field.picks})" if field.picks and field.has_option_columns else key
    return "item" if name == "item.id" else key if source == "vary" else name.replace(".", " ")


def _worded(index: _Index, name: str, label: str) -> str:
    source, _, key = name.removeprefix("compared.").partition(".")
    if source == "answer" and (field := index.runs[0].definition.answer.fields.get(key)) and field.is_share:
        return {"true": "yes", "false": "no"}.get(label, label)
    if source == "vary" and index.names:
        label = index.names[key].get(label, label).removeprefix(f"{key.replace('_', ' ')} ").strip('"')
    return clipped(label, 200)


def _filters(index: _Index, lines: Sequence[RosterLine], line_of: dict[int, int]) -> Iterator[Filter]:
    """Each that tells some lines from others. A card's field that only repeats an earlier filter is left out."""
    first, seen = index.runs[0], set[frozenset[int]]()
    named = {"run": [line.side for line in lines], "state": [line.state for line in lines]}
    for name, labels in named.items():
        if len(found := sorted(set(labels))) > 1:
            yield Filter(
                name, [Subset(one, _lines(at for at, own in enumerate(labels) if own == one)) for one in found]
            )
    for name in _filtered_by(index):
        choices = _choices(index, name)
        held = ((label, _lines(line_of[at] for at in places if at in line_of)) for label, places in choices.items())
        options = list(islice((Subset(_worded(index, name, label), on) for label, on in held if on), _MOST_CHOICES + 1))
        parts = frozenset(one.lines for one in options)
        repeats = parts in seen and "." not in name and name not in first.definition.tally.group_by
        seen.add(parts)
        if len(options) <= _MOST_CHOICES and not repeats and any(one.bit_count() < len(lines) for one in parts):
            yield Filter(_named(index, name), options)


def _lines(numbers: Iterable[int]) -> int:
    return sum(1 << number for number in set(numbers))


def _line(index: _Index, place: int) -> RosterLine:
    run, id = index.unit(place)
    unit, card = run.units[id], pairs(recorded_card(run, id))
    if index.names and run.cell:
        varied = [(name, _worded(index, f"vary.{name}", value)) for name, value in run.cell.values.items()]
        card = [*varied, *[("repeat", str(run.cell.repeat))] * (run.cell.repeat > 1), *card]
    answer = pairs(unit.answer.whole() if unit.answer else None, run.definition.answer.fields)
    return RosterLine(
        id, index.side(run), card, [(name, said or "(none)") for name, said in answer], *standing(run, unit)
    )


def roster(runs: Sequence[Swarm], figures: Sequence[Behind], own: OwnGroups, names: Names | None) -> Roster:
    """Of one run, of A and B, or of a study's cells. Each figure's count is of all the units, listed or not."""
    index, first = _Index(runs, own, names), runs[0]
    meeting = {one: index.meeting(*one) for one in dict.fromkeys(one for figure in figures for one in figure)}
    units = {figure: reduce(and_, map(meeting.__getitem__, figure), index.counted) for figure in figures}
    held = _held(index, units.values())
    lines, line_of = [_line(index, place) for place in held], {place: at for at, place in enumerate(held)}
    of_held, items = index.bits(held), sum(name == "item.id" for name, _ in meeting)

    def subset(condition: Condition) -> Subset:
        (name, labels), about = condition, []
        if name == "item.id" and len(labels) == 1:
            texts = item_texts(first, labels[0])
            room = max(_ROOM_FOR_ITEMS // items, _LEAST_OF_AN_ITEM) // (len(texts) or 1)
            about = [(column, both_ends(text, room)) for column, text in texts.items()]
        words = " or ".join(_worded(index, name, label) for label in labels) or "answered"
        if name.startswith("verdict."):
            judged = {first.cards[index.unit(place)[1]]["item"] for place in _places_in(meeting[condition])}
            words += f", on {count(len(judged), 'item')}"
        on = _lines(line_of[place] for place in _places_in(meeting[condition] & of_held))
        return Subset(f"{_named(index, name)}: {words}", on, about)

    # That a question was answered goes without saying, where every unit answered it.
    told = [one for one in meeting if index.counted & ~meeting[one] or (one[1] and one[0] != IN_BOTH)]
    numbers = {condition: at for at, condition in enumerate(told)}
    return Roster(
        list(islice(_filters(index.among(held), lines, line_of), _MOST_FILTERS)),
        lines,
        origin(first.kind),
        index.every.bit_count(),
        [subset(condition) for condition in told],
        [Trace(figure, [numbers[c] for c in figure if c in numbers], on.bit_count()) for figure, on in units.items()],
    )
