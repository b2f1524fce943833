"""A definition's `tally`: what is counted, what it is broken down by, and what a comparison tests."""

import operator
import re
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any

from msgspec import Struct

from ledger.contracts import limits
from ledger.contracts.definitions.units import Card
from ledger.contracts.questions.answer import Contract
from ledger.contracts.questions.fields import TYPES, Field, Measure
from ledger.contracts.shape import NAME, Node, Pattern
from ledger.errors import SwarmError
from ledger.text import js
from ledger.text.escaping import clipped, suggest

BASES = ("all", "answered")
GROUP = Pattern(
    rf"(?:answer\.|earlier\.|item\.)?{NAME.regex}",
    f"{NAME.rule}; after answer. or earlier. for an answer, and after item. for an item's column",
)
ALWAYS_COUNTED: tuple[Measure, ...] = ("scales", "choices", "rankings")
NUMERIC = "a boolean, a scale, an integer or a number"


class Measures(Struct, frozen=True, omit_defaults=True, rename="camel"):
    rate: str | None
    group_by: tuple[str, ...]
    counts: tuple[str, ...]
    quotes: dict[str, int]
    numbers: tuple[str, ...]
    measure: tuple[str, ...] = ()
    """The fields that a comparison tests, where the definition names them."""
    base: str = "all"
    """Of a rate: every valid answer, or only those that `answered` the question."""
    bands: dict[str, tuple[int | float, ...]] = {}
    """For a number in `group_by`: where each band after the first starts."""


def tested_fields(measures: Measures, contract: Contract) -> tuple[str, ...]:
    """Those named; else the rate and the scales; else the numbers. The first is the one that a result leads with."""
    scales = [name for name, field in contract.fields.items() if field.measure == "scales"]
    return measures.measure or tuple(filter(None, [measures.rate, *scales])) or measures.numbers


def score(answer: Mapping[str, Any], field: str) -> float | None:
    """The answer to a numeric field, with yes as 1 and no as 0. None where the question was skipped."""
    return float(answer[field]) if field in answer else None


def parse_measures(node: Node, contract: Contract, declared: Node) -> Measures:
    if not node.given:
        return Measures(None, (), (), {}, ())
    node.keys("rate", "groupBy", "counts", "quotes", "numbers", "measure", "base", "bands")
    unclear = [key for key in contract.fields if declared[key]["type"].failed]  # They have been reported already.
    always = [key for key, each in contract.fields.items() if each.measure in ALWAYS_COUNTED]

    def field(name: Node, measure: Measure) -> str:
        fitting = [key for key, each in contract.fields.items() if each.measure == measure or key in unclear]
        types = " or ".join(tag for tag, struct in TYPES.items() if struct.measure == measure)
        return name.naming(fitting, f"an answer field of type {types}", declared)

    def fields(measure: Measure) -> tuple[str, ...]:
        names = node[measure].items(*limits.MEASURED_FIELDS)
        return tuple(dict.fromkeys(field(name, measure) for name in names if name.value not in always))

    quotes = node["quotes"].entries(limits.MOST_FIELDS)
    for name, keep in quotes.items():
        field(keep.child(name, keep.place), "quotes")
    rate = field(node["rate"], "rate") if node["rate"].given else None
    groups = [name.matching(GROUP) for name in node["groupBy"].items(*limits.GROUP_BY)]
    bands = {name: _cuts(cuts) for name, cuts in node["bands"].entries(limits.GROUP_BY.most, GROUP).items()}
    numeric = [key for key, each in contract.fields.items() if each.numeric or key in unclear]
    named = node["measure"]
    tested = [named] if isinstance(named.value, str) else named.items(*limits.MEASURED_FIELDS)
    return Measures(
        rate=rate,
        group_by=tuple(dict.fromkeys(filter(GROUP.fits, [*groups, *bands]))),
        counts=fields("counts"),
        quotes={name: keep.integer(*limits.QUOTES) for name, keep in quotes.items()},
        numbers=fields("numbers"),
        measure=tuple(dict.fromkeys(name.naming(numeric, f"a field that is {NUMERIC}", declared) for name in tested)),
        base=node["base"].one_of(BASES) if node["base"].given else "all",
        bands=bands,
    )


def _cuts(node: Node) -> tuple[int | float, ...]:
    cuts = tuple(cut.number() for cut in node.items(*limits.BAND_CUTS))
    if node.sound and any(low >= high for low, high in pairwise(cuts)):
        node.fail("must rise: each number is where a band starts")
    return cuts


# `--where`: a condition on what a unit said, or on its card.


MOST_CONDITIONS = 50
LONGEST = 6000
_FORM = r"(?s)\s*(?:(card|answer|earlier)\.)?(\w+)\s*(!=|<=|>=|==?|<|>)(.*)"
_ORDERS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_TRUTHS = {"true": True, "yes": True, "false": False, "no": False}


class Condition(Struct, frozen=True):
    on_card: bool
    name: str
    sign: str
    values: tuple[Any, ...]
    """Any one of them will do."""
    first_only: bool
    """A ranking goes by its first place."""

    def holds(self, card: Card, answer: Mapping[str, Any]) -> bool:
        """A unit that skipped the question meets no condition on it."""
        given = (card if self.on_card else answer).get(self.name)
        if given is None:
            return False
        if self.sign in _ORDERS:
            return js.is_number(given) and _ORDERS[self.sign](given, self.values[0])
        items = list(given) if isinstance(given, list | tuple) else [given]
        found = any(js.as_text(item) in self.values for item in (items[:1] if self.first_only else items))
        return found != (self.sign == "!=")


def is_on_answer(text: str, fields: Mapping[str, Field]) -> bool:
    found = re.fullmatch(_FORM, text)
    return found is not None and found[1] != "card" and found[2] in fields


def parse_condition(text: str, fields: Mapping[str, Field], cards: Sequence[Card]) -> Condition:
    """A bare name is an answer's field where there is one, and else a card's. Raises SwarmError."""
    if len(text) > LONGEST or not (found := re.fullmatch(_FORM, text)):
        raise SwarmError(
            f"--where is written FIELD=VALUE, or with !=, <, <=, > or >=, in at most {LONGEST} characters: "
            f"{clipped(text, 80)}. Quote it, since a shell takes < and > for its own."
        )
    source, name, sign, typed = found[1], found[2], found[3], found[4].strip()
    field = None if source == "card" else fields.get(name)
    on_cards = [card[name] for card in cards if name in card] if source in (None, "card") else []
    try:
        if field is None and not on_cards:
            known = [*fields, *(f"card.{key}" for key in cards[0])]
            raise ValueError(f'the earlier run has no field "{clipped(name, 80)}". {suggest(name, known)}')
        if field and field.free_text:
            raise ValueError(f'"{name}" is free text. Choose units by a closed answer, or by their cards.')
        values = _wanted(sign, typed, field, on_cards)
    except ValueError as error:
        raise SwarmError(f"--where {clipped(text, 80)}: {error}") from None
    return Condition(field is None, name, sign, values, field is not None and field.type == "ranking")


def _wanted(sign: str, typed: str, field: Field | None, on_cards: Sequence[Any]) -> tuple[Any, ...]:
    numeric = field.numeric and field.type != "boolean" if field else all(map(js.is_number, on_cards))
    if sign in _ORDERS:
        if not numeric:
            raise ValueError(f"{sign} takes a field that is a number or a scale. Use = or !=.")
        return (_number(typed),)
    pieces = [piece.strip() for piece in typed.split(",")]
    if numeric:
        return tuple(js.number_text(_number(piece)) for piece in pieces)
    if field and field.type == "boolean":
        if any(piece.lower() not in _TRUTHS for piece in pieces):
            raise ValueError("the value must be true or false.")
        return tuple(js.as_text(_TRUTHS[piece.lower()]) for piece in pieces)
    held = (item for value in on_cards for item in (value if isinstance(value, list | tuple) else [value]))
    offered = field.values if field else dict.fromkeys(map(js.as_text, held))
    if typed in offered:  # A value may have a comma of its own.
        return (typed,)
    for piece in pieces:
        if piece not in offered:
            raise ValueError(f'"{clipped(piece, 80)}" is none of its values. {suggest(piece, list(offered)[:50])}')
    return tuple(pieces)


def _number(typed: str) -> float:
    if not re.fullmatch(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)", typed) or not js.is_number(float(typed)):
        raise ValueError("the value must be a number, such as 4 or 2.5.")
    return float(typed)
