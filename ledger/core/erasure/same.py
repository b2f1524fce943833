"""Which other runs hold the same person or item. An id alone does not tell: U001 is someone else in another panel.

An erasure cannot be undone, so it goes only where this is certain. A person decides the doubtful runs.
"""

import re
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import NamedTuple

from ledger import events as ev
from ledger.contracts.units import Card

Opening = ev.RunCreated | ev.RunImported
Rows = Mapping[str, Card]
"""By id, without the erased ones."""

_ENOUGH_ROWS = 3
"""So many different rows do not agree by chance."""
_ONE_TABLE = (".csv", ".tsv", ".txt")


class Same(NamedTuple):
    certain: dict[str, str]
    """By run, the id that it has there."""
    doubtful: list[str]
    """The runs that have the same id in what may be the same table."""


def _table(opening: Opening, of_items: bool) -> ev.People | ev.Items | None:
    """The table whose rows are its items, or else its units. A fanout has none: its units are tasks, not people."""
    if not isinstance(opening, ev.RunCreated):
        return None
    return opening.items if of_items else opening.people


def _sheet(table: ev.People | ev.Items) -> tuple[str, ...]:
    """What tells it from the file's other tables. In a workbook, the columns that a run uses choose the sheet."""
    return () if table.file.path.lower().endswith(_ONE_TABLE) else table.columns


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
    """With every run that is of the same study, chain of follow-ups or table, whether or not it drew that row."""
    groups: dict[tuple[bool, Hashable], list[str]] = {}
    keys: dict[str, list[tuple[bool, Hashable]]] = {}
    for run, opening in openings.items():
        origin = opening.origin if isinstance(opening, ev.RunCreated) else None
        table = None if origin and origin.run in openings else _table(opening, of_items)
        keys[run] = [(False, kin) for kin in _kin(run, opening)]
        keys[run] += [(True, (table.file.sha256, table.among, _sheet(table)))] if table else []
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


def _in_words(cell: object) -> bool:
    return any(map(str.isalpha, str(cell)))


def _naming(rows: Rows) -> set[str]:
    """The columns that have other words in every row, as names and addresses do."""
    cells: dict[str, set[object]] = {}
    for name, cell in (pair for row in rows.values() for pair in row.items() if _in_words(pair[1])):
        cells.setdefault(name, set()).add(str(cell))
    return {name for name, different in cells.items() if len(different) == len(rows) > _ENOUGH_ROWS} - {"id"}


def _agreement(ours: Card, theirs: Card, naming: set[str]) -> list[str] | None:
    """The columns in which two rows agree, or None if they may be two people's.

    Amounts and dates change with time. Words may differ only in rows that agree in all their `naming` columns.
    """
    shared = {name for name in ours if name in theirs and name != "id"}
    changed = {name for name in shared if ours[name] != theirs[name]}
    is_named = bool(naming & shared) and not naming & changed
    return sorted(shared - changed) if is_named or not any(_in_words((ours[n], theirs[n])) for n in changed) else None


def _is_same(ours: Rows, theirs: Rows, id: str, *, same_path: bool, same_sheet: bool, by_place: bool) -> bool | None:
    """Of one id in two tables, which may be editions of one. None where the ledgers cannot tell.

    `by_place` is for ids that follow from a row's place, and so pass to someone else when a row is removed.
    """
    if id not in theirs:
        return False
    naming = _naming(ours)
    common = {key: _agreement(ours[key], row, naming) for key, row in theirs.items() if key in ours}
    agreeing = [tuple(str(ours[key][name]) for name in names) for key, names in common.items() if names]
    is_edition, own = 2 * len(agreeing) > len(common), common.get(id, [])
    if by_place:
        may_be = (is_edition or own is not None) if same_path else (is_edition and own)
        return None if may_be and id in ours else False
    if is_edition and own:
        is_unchanged = all(theirs[id].get(name, cell) == cell for name, cell in ours[id].items())
        others = [row for rows in (ours, theirs) for key, row in rows.items() if key != id]
        stands_out = any(all(row.get(name) != ours[id][name] for row in others) for name in own)
        is_telling = stands_out and len(set(agreeing)) >= _ENOUGH_ROWS
        if (is_unchanged or is_telling) if same_sheet else (is_telling and len(own) > 1):
            return True
    return None if same_path or is_edition else False


def same_in(openings: Mapping[str, Opening], rows: Callable[[str], Rows], run: str, id: str, *, of_items: bool) -> Same:
    """`id` is of `run`'s table, drawn or not. `rows` reads a run's own cards, or its items."""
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
    verdicts = {}
    for other, table in others.items():
        sheets = [_sheet(one) for one in tables if one.file.path == table.file.path]
        by_place = any(_numbered_after(openings[one]) is not None for one in (run, other))
        verdicts[other] = _is_same(
            ours, rows(other), id, same_path=bool(sheets), same_sheet=_sheet(table) in sheets, by_place=by_place
        )
    found = _linked(openings, found | {other: id for other, same in verdicts.items() if same}, of_items)
    certain = {one: there for one, there in found.items() if there in _ids(openings[one], of_items)}
    return Same(certain, [other for other, same in verdicts.items() if same is None and other not in found])
