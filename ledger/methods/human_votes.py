"""Settle which two systems each of people's votes is on, and which of them it is for.

A vote names a system or a place. A place counts only where its row tells the order, which is never guessed.
"""

import re
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from ledger.contracts.recorded import Card
from ledger.contracts.tables.columns import matched_ids, shown
from ledger.contracts.tables.headings import column_name
from ledger.contracts.tables.reader import InputRow, InputTable
from ledger.methods.human import NO_ANSWER, SYSTEMS, Expected, answerable, option_meant
from ledger.methods.pairing import PLACES, TIE, orders_by_code
from ledger.text.escaping import first_few

CODE = "pair"
HEADINGS = {
    SYSTEMS[0]: ("first", "model_a", "system_a", "left"),
    SYSTEMS[1]: ("second", "model_b", "system_b", "right"),
    f"pair:{CODE}": (CODE,),
}
"""By its name in the plain table, the headings of each column that tells a row's pair. `--column` takes the first."""
VOTE_HEADINGS = ("winner", "vote", "preference", "preferred", "person", "human")
_WORDS = {
    **dict.fromkeys((*HEADINGS[SYSTEMS[0]], "a", "1st", "item_first"), PLACES[0]),
    **dict.fromkeys((*HEADINGS[SYSTEMS[1]], "b", "2nd", "item_second"), PLACES[1]),
    **dict.fromkeys((TIE, "tie_bothbad", "tied", "draw", "equal", "same", "both", "neither"), TIE),
}
_MOST_PROBLEMS, _KEPT_BY_A_SHEET = 10, 30_000


def _code(cells: Mapping[str, str]) -> str:
    """A table of the user's own may have something else under that heading."""
    cell = cells.get(f"pair:{CODE}", "").casefold()
    return cell if re.fullmatch("p[0-9a-f]{8}", cell) else ""


def _order(cells: Mapping[str, str], key: str, expected: Expected) -> tuple[str, str] | None:
    """The systems in the order in which the person saw them, if the row tells that. Raises ValueError."""
    systems = expected.pairs[key]
    if code := _code(cells):
        if order := orders_by_code(expected.run, key, systems).get(code):
            return order
        raise ValueError(f"{shown(code)} in the column pair is not what this run's sheet has for {key}. Put that back.")
    if not any(given := [cells.get(name, "") for name in SYSTEMS]):
        return None
    first, second = (option_meant(systems, cell) for cell in given)
    if not first or not second or first == second:
        listed = first_few(list(systems), 10)
        raise ValueError(f"{shown(given[0])} and {shown(given[1])} are not two of the systems of {key}: {listed}.")
    return first, second


def _choice(cell: str, systems: Sequence[str], order: tuple[str, str] | None, *, blind: bool) -> str:
    """A system, or a tie. Whoever filled in a blind sheet knew no name, though one be like a place's."""
    named, place = option_meant(order or systems, cell), _WORDS.get(column_name(cell))
    if named and not (blind and place):
        if order and place in PLACES and order[PLACES.index(place)] != named:
            raise ValueError(f"{shown(cell)} could be a system or a place. Write first, second or tie.")
        return named
    if place is None:
        raise ValueError(f"{shown(cell)} is not first, second, tie, or one of {first_few(list(order or systems), 10)}.")
    if place != TIE and order is None:
        raise ValueError(
            f"nothing tells which system was {place}. Keep the column pair of the sheet that --pick wrote, or name the "
            "systems in the columns first and second, or write the better system's name as the vote."
        )
    return order[PLACES.index(place)] if order and place != TIE else TIE


def _start(text: object) -> str:
    """What a spreadsheet leaves as it was."""
    return " ".join(str(text)[:_KEPT_BY_A_SHEET].lstrip("'").split())


def _require_in_order(cells: Mapping[str, str], order: tuple[str, str], texts: Mapping[str, str]) -> None:
    for place, system in zip(PLACES, order, strict=True):
        if (text := _start(cells.get(f"item_{place}", ""))) and text != texts.get(system) and text in texts.values():
            raise ValueError(
                f"item_{place} has another text of this item than its pair says. Put the texts back in their places, "
                "and turn the vote with them."
            )


def _settled(cells: dict[str, str], key: str, expected: Expected, item: Card) -> dict[str, str]:
    """With the systems in the run's order, and each vote as a place in that. Raises ValueError."""
    systems, given = expected.pairs[key], (name for name in answerable(expected.fields) if name in cells)
    if not (votes := {name: cells[name] for name in given if cells[name] and cells[name].lower() not in NO_ANSWER}):
        return {}
    order, blind = _order(cells, key, expected), bool(_code(cells))
    if order:
        _require_in_order(cells, order, {name: _start(item[name]) for name in systems if name in item})
    if len(pair := [name for name in systems if not order or name in order]) > 2:
        raise ValueError(
            f"{key} has {len(pair)} systems. Name the two that were shown in the columns first and second."
        )
    places = {TIE: TIE, **dict(zip(pair, PLACES, strict=True))}
    chosen = {name: places[_choice(cell, systems, order, blind=blind)] for name, cell in votes.items()}
    return chosen | dict(zip(SYSTEMS, pair, strict=True))


def settled_votes(table: InputTable, expected: Expected, items: Mapping[str, Card]) -> InputTable:
    """Of a plain table. What cannot be settled goes to its problems."""
    names, rows, told = [*(name for name in table.names if name not in HEADINGS), *SYSTEMS], [], set[str]()
    for row, key in zip(table.rows, matched_ids(replace(table, problems=[]), "id", expected.pairs, ""), strict=True):
        cells = dict(zip(table.names, row.cells, strict=True))
        try:
            cells |= _settled(cells, key, expected, items.get(key, {})) if key else {}
        except ValueError as error:
            if len(told) < _MOST_PROBLEMS and str(error) not in told:
                told.add(str(error))
                table.checked(row).report("has a vote that cannot be read", str(error))
        rows.append(InputRow(row.line, [cells.get(name, "") for name in names]))
    return replace(table, names=names, rows=rows)
