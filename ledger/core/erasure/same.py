"""Which other runs hold the same person or item. An id alone does not tell: U001 is someone else in another panel."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from ledger import events as ev
from ledger.blobs import Digest
from ledger.contracts.units import Card
from ledger.core.swarm.cards import card_source

Opening = ev.RunCreated | ev.RunImported
Rows = Mapping[str, Card]
"""By id, without the erased ones."""

_ENOUGH_ROWS = 3
"""So many different rows do not agree by chance."""
_LABEL = re.compile(r"(?:(?:r|a|p|rater|coder|annotator|judge|expert|person|human)[ _#-]?)?(?:[0-9]{1,3}|[a-z])")


class Same(NamedTuple):
    certain: dict[str, str]
    """By run, the id that it has there."""
    doubtful: list[str]
    """The runs that have the same id in what may be the same table."""


def is_label(rater: str) -> bool:
    """Whether the name only numbers the raters of one sheet, as "r1" or "B" does."""
    return bool(_LABEL.fullmatch(rater.strip().casefold()))


def _table(opening: Opening, of_items: bool) -> ev.Input | None:
    """The file whose rows are its items, or else its units. A juror's word on an item is no row."""
    items, people = (opening.items, opening.people) if isinstance(opening, ev.RunCreated) else (None, None)
    if of_items or items:
        return items.file if of_items and items else None
    return people.file if people else card_source(opening)


def _ids(opening: Opening, of_items: bool) -> tuple[str, ...]:
    items = opening.items if isinstance(opening, ev.RunCreated) else None
    return (items.keys if items else ()) if of_items else opening.units


def _numbered_after(opening: Opening) -> str | None:
    """The prefix, where the ids only number the rows of a table of people."""
    prefix = opening.definition.units.id_prefix or ""
    fits = re.compile(rf"{re.escape(prefix)}[0-9]{{3,}}").fullmatch
    return prefix if isinstance(opening, ev.RunCreated) and opening.people and all(map(fits, opening.units)) else None


def _kin(run: str, opening: Opening) -> Iterator[str]:
    """The runs whose units are its own: itself, its study, and the run that it follows up."""
    yield run
    if isinstance(opening, ev.RunCreated):
        yield from ((opening.cell.study,) if opening.cell else ())
        yield from ((opening.origin.run,) if opening.origin else ())


def _linked(openings: Mapping[str, Opening], known: Mapping[str, str], of_items: bool) -> dict[str, str]:
    """With every run that is of the same study, chain of follow-ups or file, whether or not it drew that row."""
    groups: dict[tuple[bool, str | Digest], list[str]] = {}
    keys: dict[str, list[tuple[bool, str | Digest]]] = {}
    for run, opening in openings.items():
        origin = opening.origin if isinstance(opening, ev.RunCreated) else None
        table = None if origin and origin.run in openings else _table(opening, of_items)
        keys[run] = [(False, kin) for kin in _kin(run, opening)] + ([(True, table.sha256)] if table else [])
        for key in keys[run]:
            groups.setdefault(key, []).append(run)
    found, waiting = dict(known), list(known)
    while waiting:
        ours = _numbered_after(openings[run := waiting.pop()])
        for is_file, name in keys[run]:
            for other in (other for other in groups.pop((is_file, name), ()) if other not in found):
                theirs = _numbered_after(openings[other]) if is_file and ours is not None else None
                found[other] = found[run] if theirs is None else theirs + found[run].removeprefix(ours or "")
                waiting.append(other)
    return found


def _agreement(ours: Card, theirs: Card) -> tuple[str, ...] | None:
    """The cells that both have, or None if one of them differs."""
    shared = [name for name in ours if name in theirs and name != "id"]
    return tuple(str(ours[name]) for name in shared) if all(ours[name] == theirs[name] for name in shared) else None


def _is_same(ours: Rows, theirs: Rows, id: str, *, same_path: bool, by_place: bool) -> bool | None:
    """Of one id in two files, which may be editions of one table. None where the ledgers cannot tell.

    `by_place` is for ids that follow from a row's place, and so pass to someone else when a row is removed.
    """
    if id not in theirs:
        return False
    own = _agreement(ours[id], theirs[id]) if id in ours else ()
    common = [key for key in theirs if key in ours]
    agreeing = [cells for key in common if (cells := _agreement(ours[key], theirs[key]))]
    mostly = 2 * len(agreeing) > len(common)
    if by_place and not own:
        return None if id in ours and own is not None and same_path else False
    if mostly and (same_path or len(set(agreeing)) >= _ENOUGH_ROWS):
        return True
    return None if (own and mostly) or (same_path and own is not None and id in ours) else False


def same_in(openings: Mapping[str, Opening], rows: Callable[[str], Rows], run: str, id: str, *, of_items: bool) -> Same:
    """`id` is a unit or an item of `run`. `rows` reads a run's own cards, or its items."""
    found = _linked(openings, {run: id}, of_items)
    tables = [table for one in found if (table := _table(openings[one], of_items))]
    others = {
        other: table
        for other, opening in openings.items()
        if tables and other not in found and (table := _table(opening, of_items)) and id in _ids(opening, of_items)
    }
    ours: dict[str, Card] = {}
    for one in (one for one, there in found.items() if others and there == id):
        ours |= {key: ours.get(key, {}) | row for key, row in rows(one).items()}
    paths, by_place = {table.path for table in tables}, of_items or _numbered_after(openings[run]) is not None
    verdicts = {
        other: _is_same(ours, rows(other), id, same_path=table.path in paths, by_place=by_place)
        for other, table in others.items()
    }
    found = _linked(openings, found | {other: id for other, same in verdicts.items() if same}, of_items)
    certain = {one: there for one, there in found.items() if there in _ids(openings[one], of_items)}
    return Same(certain, [other for other, same in verdicts.items() if same is None and other not in found])
