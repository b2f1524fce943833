"""A cut: the groups, the units and the measure that a reader chooses after the answers were seen.

It gives a copy of a run's state that has only those units, and that tallies by those groups. Every result of a run can
be made of that copy, and none is recorded.
"""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, replace

from ledger.contracts.definitions.study import amounts_in
from ledger.contracts.questions.conditions import MOST_CONDITIONS, parse_condition, typed_number
from ledger.contracts.questions.fields import Field, ScaleField
from ledger.contracts.recorded import CardValue, Definition
from ledger.contracts.secrets import personal_ids
from ledger.contracts.tables.headings import card_name
from ledger.contracts.tables.selection import EMPTY
from ledger.core.swarm.state import Swarm
from ledger.core.swarm.units import FiledAnswer
from ledger.errors import SwarmError
from ledger.methods.counting import Groups
from ledger.text import js
from ledger.text.escaping import clipped, suggest

MOST_SPLITS, MOST_GROUPS, MOST_BANDS = 5, 50, 20
FEW_VALUES = 10
"""A card's number with no more values than this is split by value, unless most of them are one unit's."""


_NAME_ENDS = re.compile(r"!=|[<>=:]|\Z")


class FromTable(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """What a cut takes from columns of the people's table that the ledger lacks. A page carries it, so it is little."""

    groups: dict[str, dict[str, CardValue]] = {}
    """By column, the group of each unit. A band stands as one number that falls into it."""
    bands: dict[str, tuple[float, ...]] = {}
    where: tuple[str, ...] = ()
    meeting: tuple[str, ...] = ()
    """The conditions on such columns, and the units that meet them all."""
    changed: bool = False
    """The table is no longer the very file that the run read."""


class Cut(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Each as it is typed after the flag of its name."""

    split: tuple[str, ...] = ()
    """`NAME`, or `NAME=30,50` with the values at which a band starts. They replace the definition's groups."""
    where: tuple[str, ...] = ()
    measure: tuple[str, ...] = ()
    nps: tuple[str, ...] = ()
    best: tuple[str, ...] = ()
    """`NAME=low`, or `low` alone for the measure."""
    table: FromTable | None = None


def cut_of(**given: str | Iterable[str] | None) -> Cut | None:
    """From a verb's keywords, each a text or a list of them. None if nothing was chosen."""
    texts: dict[str, Any] = {}
    for name, value in given.items():
        texts[name] = (
            (value,) if isinstance(value, str) or not isinstance(value, Iterable | None) else tuple(value or ())
        )
        if isinstance(value, Mapping) or not all(isinstance(text, str) for text in texts[name]):
            example = {"split": "age=30,50", "where": "age>=30", "best": "effort=low"}.get(name, "buys")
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
    best: dict[str, str] = {}
    filtered: tuple[str, ...] = ()
    """The questions whose figures follow from the conditions. They neither lead the result nor are tested."""


class _Settled(Swarm, kw_only=True, dict=True):
    """A state that no event will change, so what is read from all its units is read once."""

    @cached_property
    def answers(self) -> dict[str, FiledAnswer]:
        return super().answers

    @cached_property
    def weights(self) -> dict[str, float]:
        return super().weights

    @cached_property
    def _formed(self) -> dict[tuple[str, tuple[float, ...]], Groups]:
        return {}

    def groups(self, name: str, cuts: Sequence[float] = ()) -> Groups:
        if (key := (name, tuple(cuts))) not in self._formed:
            self._formed[key] = super().groups(name, cuts)
        return self._formed[key]


def _splits(cut: Cut) -> list[str]:
    typed = (one for text in cut.split for one in ([text] if re.search("[=:]", text) else text.split(",")))
    return list(dict.fromkeys(typed))


def _parts(text: str) -> tuple[str, str]:
    """Of a split or a condition: the name, and all that follows it."""
    name = _NAME_ENDS.split(text, maxsplit=1)[0]
    return name.strip(), text[len(name) :]


def _column(run: Swarm, given: str) -> str:
    """The card's field that a heading stands for, in any case and spacing."""
    given, headings = given.removeprefix("card."), run.people.headings if run.people else ()
    if given in next(iter(run.cards.values()), ()):
        return given
    return next((name for name, heading in headings if heading.casefold() == given.casefold()), card_name(given))


def _spelled(run: Swarm, flag: str, text: str) -> str:
    """With a heading as its card's field. Raises SwarmError for a name that both a card and an answer have."""
    (given, rest), known = _parts(text), _splittable(run)
    if f"answer.{given}" in known:
        if given in known:
            raise SwarmError(
                f"--{flag} {clipped(text, 80)}: both the cards and a question have that name. "
                f"Write card.{given} or answer.{given}."
            )
        return text
    return f"card.{name}{rest}" if (name := _column(run, given)) in known else text


def lacking(run: Swarm, cut: Cut) -> dict[str, str]:
    """The names in a cut that the run does not have: each as a card would have it, and as it was typed."""
    known = {*_splittable(run), *run.varied, "id"}
    given = [_parts(text)[0] for text in (*_splits(cut), *cut.where)]
    return {
        _column(run, one) or f"column_{at}": one.removeprefix("card.")
        for at, one in enumerate(given, 1)
        if not one.startswith(("answer.", "earlier.", "vary."))
        and not {one, f"answer.{one}", f"vary.{one}", _column(run, one)} & known
    }


def _with_columns(run: Swarm, columns: Mapping[str, Mapping[str, CardValue]]) -> Swarm:
    cards = {id: dict(card) for id, card in run.cards.items()}
    for name, values in columns.items():
        for id, card in cards.items():
            card.setdefault(name, values.get(id, EMPTY))
    return replace(run, _cards=cards)


def with_table(runs: Sequence[Swarm], cut: Cut, columns: Mapping[str, Mapping[str, CardValue]]) -> Cut:
    """The cut, with as little as it needs of the `columns` that are `lacking`, which are by name and then by unit."""
    names = {typed: name for name, typed in lacking(runs[0], cut).items() if name in columns}

    def named(text: str) -> str:
        given, rest = _parts(text)
        if (name := names.get(given.removeprefix("card."))) is None:
            return text
        return "card." * (name in runs[0].definition.answer.fields) + name + rest

    def is_of_table(text: str) -> bool:
        return _parts(text)[0].removeprefix("card.") in columns

    cut = replace(cut, split=tuple(map(named, _splits(cut))), where=tuple(map(named, cut.where)))
    where = tuple(text for text in cut.where if is_of_table(text))
    whole = [_with_columns(run, columns) for run in runs]
    tests = [_condition(max(whole, key=lambda run: run.n), text) for text in where]
    kept = [narrowed(run, tests) for run in whole]
    meeting = dict.fromkeys(id for run in kept for id in run.units)
    groups, bands = dict[str, dict[str, CardValue]](), dict[str, tuple[float, ...]]()
    for text in (text for text in cut.split if meeting and is_of_table(text)):
        name, starts = _split(kept, text)
        groups[name], bands[name] = {id: _in_band(columns[name].get(id, EMPTY), starts) for id in meeting}, starts
        if not starts and _tells_who(list(groups[name].values())):
            raise SwarmError(
                f"--split {clipped(text, 80)}: its values tell who each person is, so the run kept them out. "
                "Split by a column whose values several people share."
            )
    return replace(cut, table=FromTable(groups, bands, where, tuple(meeting) if where else ()))


def _tells_who(values: Sequence[CardValue]) -> bool:
    times = Counter(value for value in values if value != EMPTY)
    alone = sum(count == 1 for count in times.values())
    return 2 * alone > times.total() or any(personal_ids("", "", [{"id": value} for value in times]))


def as_numbers(cut: Cut) -> set[str]:
    """The names, as they were typed, that it bands or compares by size."""
    texts = (
        *(text for text in _splits(cut) if _parts(text)[1]),
        *(t for t in cut.where if re.match("[<>]", _parts(t)[1])),
    )
    return {_parts(text)[0].removeprefix("card.") for text in texts}


def as_amounts(column: Mapping[str, CardValue]) -> dict[str, CardValue]:
    """Texts such as `4.50 €` or `26%` as their numbers, if all are amounts of one thing."""
    texts = [value for value in set(column.values()) if isinstance(value, str) and value != EMPTY]
    numbers = dict(zip(texts, amounts_in(texts) or (), strict=False))
    return {id: numbers.get(value, value) if isinstance(value, str) else value for id, value in column.items()}


def _with_amounts(run: Swarm, cut: Cut) -> Swarm:
    """With the cards' amounts as numbers, in the fields that the cut takes for numbers."""
    for name in {_column(run, typed) for typed in as_numbers(cut)} - {"id"} if run.people else ():
        own = {id: card[name] for id, card in run.cards.items() if name in card and id not in run.erased_cards}
        if (read := as_amounts(own)) != own:
            cards = {id: {**card, name: read.get(id, card[name])} for id, card in run.cards.items()}
            run = replace(run, _cards=cards)
    return run


def _in_band(value: Any, starts: Sequence[float]) -> Any:
    if not (starts and js.is_number(value)):
        return value
    return starts[at - 1] if (at := bisect_right(starts, value)) else starts[0] - abs(starts[0]) - 1


def apply_cut(runs: Sequence[Swarm], cut: Cut) -> tuple[list[Swarm], Chosen]:
    """Of one run, or of a study's cells, which all get the same bands. Raises SwarmError."""
    typed, table = _splits(cut), cut.table or FromTable()
    for flag, given, most in (("split", typed, MOST_SPLITS), ("where", cut.where, MOST_CONDITIONS)):
        if len(given) > most:
            raise SwarmError(f"--{flag} may be given at most {most} times.")
    runs = [_with_amounts(run, cut) for run in runs]
    runs = [_with_columns(run, table.groups) for run in runs] if table.groups else runs
    largest, meeting = max(runs, key=lambda run: run.n), set(table.meeting)
    tests = [(lambda _, id: id in meeting) if text in table.where else _condition(largest, text) for text in cut.where]
    kept = [narrowed(run, tests) for run in runs] if tests else list(runs)
    where = tuple(" ".join(text.split()) for text in cut.where)
    if tests and not any(run.units for run in kept):
        raise SwarmError(f"No unit has {clipped(' and '.join(where), 200)}. Loosen --where.")
    splits = dict(_split(kept, text, table.bands) for text in typed)
    if len(splits) < len(typed):
        raise SwarmError("--split names one field twice. Give each once.")
    closed = {name: field for name, field in runs[0].definition.answer.fields.items() if not field.free_text}
    measure = _named("measure", cut.measure, closed, "closed question")
    best = _best(cut.best, closed, (*measure, *runs[0].definition.tested))
    closed |= {name: replace(closed[name], best=end) for name, end in best.items()}
    scales = [
        name for name, f in closed.items() if isinstance(f, ScaleField) and f.bounds == (0, 10) and not f.low_wins
    ]
    nps = _named("nps", cut.nps, scales, "scale from 0 to 10")
    definition = _defined(runs[0].definition, splits, measure, nps, closed)
    bands = {name: starts for name, starts in splits.items() if starts}
    sizes = sum(run.n for run in kept), sum(run.n for run in runs)
    told = [
        *([f"split by {' and by '.join(splits)}"] if splits else ()),
        *([f"only the {sizes[0]} of {sizes[1]} units with {' and '.join(where)}"] if where else ()),
        *([f"measured by {' and '.join(measure)}"] if measure else ()),
        *([f"the net promoter score of {' and '.join(nps)}"] if nps else ()),
        *(f"{end}er is better on {name}" for name, end in best.items()),
    ]
    sentence = f"Chosen after the answers were seen: {'; '.join(told)}."
    if taken := dict.fromkeys([*table.groups, *(_parts(text)[0] for text in table.where)]):
        sentence += f" The ledger cannot vouch for {' or '.join(taken)}, which came from the people's table."
        sentence += " That has changed since the run, though not in what the cards show." * table.changed
    chosen = Chosen(tuple(splits), bands, where, measure, nps, *sizes, sentence, best)
    return [_Settled(**asdict(replace(run, definition=definition))) for run in kept], chosen


def past_filters(run: Swarm, chosen: Chosen) -> Chosen:
    """Where the units were chosen by the leading question, the next one leads, unless the reader named a measure."""
    closed = {name: field for name, field in run.definition.answer.fields.items() if not field.free_text}
    named = {_parts(text)[0].removeprefix("answer.") for text in chosen.where}.difference(chosen.measure)
    if run.items or not (filtered := tuple(name for name in closed if name in named)):
        return chosen
    planned, measure = run.definition.tested or tuple(closed)[:1], chosen.measure
    if not (measure or named.isdisjoint(planned)):
        others = tuple(name for name in closed if name not in named)
        measure = tuple(name for name in planned if name in others) or others[:1]
    return replace(chosen, measure=measure, filtered=filtered)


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


def _best(given: Iterable[str], closed: Mapping[str, Field], measures: Sequence[str]) -> dict[str, str]:
    found = {}
    for text in given:
        name, _, end = (part.strip() for part in text.rpartition("="))
        if end not in ("low", "high") or not (name or measures):
            raise SwarmError(f"--best is written FIELD=low or FIELD=high: {clipped(text, 80)}")
        numeric = [name for name, field in closed.items() if field.numeric]
        for one in _named("best", [name or measures[0]], numeric, "boolean, scale or number"):
            if end == "low" and closed[one].has_nps:
                raise SwarmError(f"--best {one}=low: it has a net promoter score, for which 10 is best.")
            found[one] = end
    return found


def _defined(
    planned: Definition,
    splits: Mapping[str, tuple[float, ...]],
    measure: Sequence[str],
    nps: Sequence[str],
    closed: Mapping[str, Field],
) -> Definition:
    """The definition that would have asked for the cut in advance."""
    tally, fields = planned.tally, {**planned.answer.fields, **closed}
    if splits:
        tally = replace(tally, group_by=tuple(splits), bands={name: own for name, own in splits.items() if own})
    tally = replace(tally, measure=tuple(name for name in measure if fields[name].numeric) or tally.measure)
    fields |= {name: replace(fields[name], nps=True) for name in nps}
    return replace(planned, tally=tally, answer=replace(planned.answer, fields=fields))


def _condition(first: Swarm, text: str) -> Callable[[Swarm, str], bool]:
    """Whether a unit of a run meets it. One with no answer meets only conditions on what it was given."""
    text = _spelled(first, "where", text)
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


def _split(
    runs: Sequence[Swarm], text: str, settled: Mapping[str, tuple[float, ...]] | None = None
) -> tuple[str, tuple[float, ...]]:
    """Its name as `groupBy` has it, and where its bands start."""
    first = next((run for run in runs if run.units), runs[0])
    given, *typed = (part.strip() for part in re.split("[=:]", _spelled(first, "split", text), maxsplit=1))
    known = _splittable(first)
    try:
        spellings = given.removeprefix("card."), f"answer.{given}", f"item.{given}"
        if (name := next(filter(known.__contains__, spellings), None)) is None:
            raise ValueError(f"the run has no such field. {suggest(given, list(known))}")
        if settled and name in settled:
            if any(low >= high for low, high in pairwise(settled[name])):
                raise ValueError("its bands do not rise.")
            if settled[name] and not all(js.is_number(v) or isinstance(v, str) for v in _values(runs, name)):
                raise ValueError("only a number has bands.")
            return name, settled[name]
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
