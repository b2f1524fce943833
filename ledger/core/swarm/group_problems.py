"""What is wrong with the breakdowns of a tally, given the cards and the run that this one follows."""

from collections.abc import Iterator, Mapping, Sequence

from ledger.contracts.definition import Definition
from ledger.contracts.fields import Field
from ledger.contracts.units import Card
from ledger.text import js
from ledger.text.escaping import clipped
from ledger.text.spelling import suggest


def group_problems(
    definition: Definition,
    cards: Sequence[Card],
    path: str,
    earlier: Mapping[str, Field] | None = None,
    *,
    sound: bool = True,
    items: Sequence[Card] | None = None,
) -> list[str]:
    """`earlier` has the fields of the run that this one follows. An answer that is not `sound` hides its own."""
    problems = []
    for name in definition.tally.group_by:
        source, _, field = name.rpartition(".")
        if source == "answer" and not sound:
            continue
        banded, fields = name in definition.tally.bands, definition.answer.fields if source == "answer" else earlier
        if source == "item" and items is None:
            found = iter([("needs items", "remove it, or give a jury its items with --items FILE.")])
        elif source in ("item", ""):
            found = _of_card(field, (items or ()) if source else cards, banded, definition)
        else:
            found = _of_answer(field, fields, banded)
        problems += [f'Tally groupBy field "{name}" {rule}. In {path}, {fix}' for rule, fix in found]
    return problems


def _of_card(field: str, cards: Sequence[Card], banded: bool, definition: Definition) -> Iterator[tuple[str, str]]:
    if lacking := next((card for card in cards if field not in card), None):
        advice = f'For the answer, write "answer.{field}".' if field in definition.answer.fields else ""
        yield (
            f"is absent from unit {lacking['id']}",
            f"tally.groupBy takes fields that every card has. {advice or suggest(field, lacking)}",
        )
    elif banded and (other := next((card for card in cards if not js.is_number(card[field])), None)):
        shown = clipped(js.compact(other[field]), 60)
        yield f"is {shown} on the card of {other['id']}", "tally.bands takes fields that are numbers on every card."


def _of_answer(name: str, fields: Mapping[str, Field] | None, banded: bool) -> Iterator[tuple[str, str]]:
    if fields is None:
        yield "needs an earlier run", "remove it, or make a follow-up with --from RUN."
    elif (field := fields.get(name)) is None:
        yield "names no field of the answer", f"correct it. {suggest(name, fields)}"
    elif field.free_text:
        yield "is free text", "group by a closed answer, such as a boolean, an enum or a scale."
    elif banded and field.measure not in ("numbers", "scales"):
        yield "is no number", "take it out of tally.bands."
    elif not banded and field.measure == "numbers":
        yield "is a number with no bands", "give it the values at which they start, under tally.bands."
