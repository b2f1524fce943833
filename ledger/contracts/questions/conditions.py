"""`--where`: a condition on what a unit of an earlier run said, or on its card."""

import operator
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from msgspec import Struct

from ledger.contracts.questions.fields import Field
from ledger.contracts.recorded import Card
from ledger.errors import SwarmError
from ledger.text import js
from ledger.text.escaping import clipped, suggest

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
    name: str
    sign: str
    values: tuple[Any, ...]
    """Any one of them will do."""
    field: Field | None
    """None for a condition on the card."""

    def holds(self, card: Card, answer: Mapping[str, Any]) -> bool:
        """A unit that skipped the question meets no condition on it."""
        given = (answer if self.field else card).get(self.name)
        if given is None:
            return False
        if self.sign in _ORDERS:
            return js.is_number(given) and _ORDERS[self.sign](given, self.values[0])
        items = list(given) if isinstance(given, list | tuple) else [given]
        found = any(
            item in self.values for item in (self.field.picked(given) if self.field else map(js.as_text, items))
        )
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
            raise ValueError(f'the run has no field "{clipped(name, 80)}". {suggest(name, known)}')
        if field and field.free_text:
            raise ValueError(f'"{name}" is free text. Choose units by a closed answer, or by their cards.')
        values = _wanted(sign, typed, field, on_cards)
    except ValueError as error:
        other = f" For the card's field, write card.{name}." if field and on_cards else ""
        raise SwarmError(f"--where {clipped(text, 80)}: {error}{other}") from None
    return Condition(name, sign, values, field)


def _wanted(sign: str, typed: str, field: Field | None, on_cards: Sequence[Any]) -> tuple[Any, ...]:
    numeric = field.is_quantity if field else all(map(js.is_number, on_cards))
    if sign in _ORDERS:
        if not (numeric or any(map(js.is_number, on_cards))):  # A column of numbers may have empty cells.
            raise ValueError(f"{sign} takes a field that is a number or a scale. Use = or !=.")
        return (typed_number(typed),)
    pieces = [piece.strip() for piece in typed.split(",")]
    if numeric:
        return tuple(js.number_text(typed_number(piece)) for piece in pieces)
    if field and field.numeric:
        if any(piece.lower() not in _TRUTHS for piece in pieces):
            raise ValueError("the value must be true or false.")
        return tuple(js.as_text(_TRUTHS[piece.lower()]) for piece in pieces)
    held = (item for value in on_cards for item in (value if isinstance(value, list | tuple) else [value]))
    offered = field.categories if field else dict.fromkeys(map(js.as_text, held))

    def meant(piece: str) -> str | None:
        alike = [piece] if piece in offered else [one for one in offered if one.casefold() == piece.casefold()]
        return alike[0] if len(alike) == 1 else None

    if (whole := meant(typed)) is not None:  # A value may have a comma of its own.
        return (whole,)
    for piece in pieces:
        if meant(piece) is None:
            raise ValueError(f'"{clipped(piece, 80)}" is none of its values. {suggest(piece, list(offered)[:50])}')
    return tuple(map(meant, pieces))


def typed_number(typed: str) -> float:
    if not re.fullmatch(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)", typed) or not js.is_number(float(typed)):
        raise ValueError("the value must be a number, such as 4 or 2.5.")
    return float(typed)
