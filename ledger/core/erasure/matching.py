"""Which other runs hold the same person or item. An id alone does not tell: U001 is someone else in another panel.

An erasure cannot be undone, so it goes only where this is certain. A person decides the doubtful runs.
"""

import re
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import NamedTuple

from ledger import events as ev
from ledger.contracts.recorded import Card
from ledger.contracts.tables.selection import EMPTY

Rows = Mapping[str, Card]
"""A table's rows by id, without the erased ones."""

_ENOUGH_ROWS = 3
"""A column that agrees in this many different values does not agree by chance."""
_ONE_TABLE = (".csv", ".tsv", ".txt", ".json", ".jsonl")


class Same(NamedTuple):
    certain: dict[str, str]
    """The runs that certainly hold the same row, each with the id that it has there."""
    doubtful: list[str]
    """The runs that have the same id in what may be the same table."""


def _table(opening: ev.SwarmOpening, of_items: bool) -> ev.People | ev.Items | None:
    """The table whose rows are its items, or else its units. A fanout has none: its units are tasks, not people."""
    return opening.items if of_items else opening.people


def _sheet(table: ev.People | ev.Items) -> tuple[str, ...]:
    """What tells a table from others in its file. In a workbook, the columns that a run uses choose the sheet."""
    return () if table.file.path.lower().endswith(_ONE_TABLE) else table.columns


def _ids(opening: ev.SwarmOpening, of_items: bool) -> tuple[str, ...]:
    return (opening.items.keys if opening.items else ()) if of_items else opening.units


def _holds(opening: ev.SwarmOpening, id: str, of_items: bool) -> bool:
    """A follow-up may also have the words of a unit that it does not ask. A juror stands for all its units."""
    others, jurors = opening.origin and opening.origin.others, opening.items and opening.items.jurors
    return id in _ids(opening, of_items) or (not of_items and id in (*(others or ()), *(jurors or ())))


def _numbered_after(opening: ev.SwarmOpening) -> str | None:
    """The prefix, where the ids only number the rows of a table of people."""
    prefix = opening.definition.units.id_prefix or ""
    fits = re.compile(rf"{re.escape(prefix)}[0-9]{{3,}}").fullmatch
    return prefix if opening.people and all(map(fits, opening.units)) else None


def is_keyed_otherwise(ours: ev.SwarmOpening, theirs: ev.SwarmOpening, of_items: bool) -> bool:
    """Whether two runs read the same file, or editions of it, with other ids for its rows."""
    if not ((one := _table(ours, of_items)) and (other := _table(theirs, of_items))):
        return False
    if one.file.sha256 == other.file.sha256:
        is_renumbered = one.among != other.among and _sheet(one) == _sheet(other) and _numbered_after(ours) is not None
        return one.key != other.key or is_renumbered
    return one.file.path == other.file.path and one.key != other.key


def _at_same_place(ours: ev.SwarmOpening, theirs: ev.SwarmOpening, id: str, of_items: bool) -> str | None:
    """Their id for our row, where both runs have all the rows of one file, and so in the same order."""
    one, other = _table(ours, of_items), _table(theirs, of_items)
    if not (one and other) or len({(table.file.sha256, table.among, _sheet(table)) for table in (one, other)}) > 1:
        return None
    own, others = _ids(ours, of_items), _ids(theirs, of_items)
    return others[own.index(id)] if len(own) == len(others) == one.among else None


def _runs_with_same_units(run: str, opening: ev.SwarmOpening) -> Iterator[str]:
    """The runs whose units are its own: itself, its study, and the run that it follows up."""
    yield from filter(None, (run, opening.cell and opening.cell.study, opening.origin and opening.origin.run))


def _linked(openings: Mapping[str, ev.SwarmOpening], known: Mapping[str, str], of_items: bool) -> dict[str, str]:
    """`known`, with every run of the same study, series of follow-ups or table, whether or not it drew that row."""
    groups: dict[tuple[bool, Hashable], list[str]] = {}
    keys: dict[str, list[tuple[bool, Hashable]]] = {}
    for run, opening in openings.items():
        table = None if opening.origin and opening.origin.run in openings else _table(opening, of_items)
        keys[run] = [(False, kin) for kin in _runs_with_same_units(run, opening)]
        keys[run] += [(True, (table.file.sha256, table.among, _sheet(table), table.key))] if table else []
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


def _in_words(*cells: object) -> bool:
    """Whether any has a word. A lone ASCII letter is none, such as the T and the Z of a time."""
    return any(re.search(r"[^\W\d_]{2}|[^\W\d\x00-\x7f]", str(cell)) for cell in cells)


class _Columns(NamedTuple):
    """How the columns of two tables compare, in the other rows that have the same ids in both."""

    shared: set[str]
    steady: set[str]
    """The columns that agree in most of those rows, and do not have one value for all."""
    telling: set[str]
    """The steady ones with too many different values to agree by chance."""
    naming: set[str]
    """The telling ones with other words in most rows, as names and addresses have."""
    other_words: bool
    """A column of words differs in most rows. Amounts and dates change with time, and names do not."""


def _compare_columns(ours: Rows, theirs: Rows, id: str) -> _Columns:
    pairs: dict[str, list[tuple[object, object]]] = {}
    for key in (ours.keys() & theirs.keys()) - {id}:
        for name in (ours[key].keys() & theirs[key].keys()) - {"id"}:
            pairs.setdefault(name, []).append((ours[key][name], theirs[key][name]))
    agreeing = {name: [str(a) for a, b in cells if a == b] for name, cells in pairs.items()}
    values = {name: set(cells) for name, cells in agreeing.items() if 2 * len(cells) > len(pairs[name])}
    words = {name for name, cells in pairs.items() if any(_in_words(*pair) for pair in cells)}
    telling = {name for name in values if len(values[name]) >= _ENOUGH_ROWS}
    return _Columns(
        shared=set(pairs),
        steady={name for name in values if len(values[name]) > 1},
        telling=telling,
        naming={name for name in telling & words if 10 * len(values[name]) >= 9 * len(agreeing[name])},
        other_words=bool(words - values.keys()),
    )


def _is_same(ours: Rows, theirs: Rows, id: str, *, same_path: bool, same_sheet: bool, by_place: bool) -> bool | None:
    """Whether an id names the same row in two tables, which may be editions of one. None if the ledgers cannot tell.

    `by_place` is for ids that follow from a row's place, and so pass to someone else when a row is removed.
    """
    if id not in theirs:
        return False
    columns, row = _compare_columns(ours, theirs, id), ours.get(id, {})
    agreeing = {name for name in row if name != "id" and theirs[id].get(name) == row[name]}
    changed = (row.keys() & theirs[id].keys()) - agreeing - {"id"}
    is_named = (
        _in_words(*(row[name] for name in columns.naming & agreeing if row[name] != EMPTY))
        and not columns.naming & changed
    )
    fits = is_named or not any(_in_words(row[name], theirs[id][name]) for name in changed)
    if by_place:
        may_be = (columns.steady or fits) if same_path else (columns.steady and fits and agreeing)
        return None if may_be and row else False
    if fits and agreeing and columns.steady and not columns.other_words:
        others = [other for rows in (ours, theirs) for key, other in rows.items() if key != id]
        stands_out = any(all(other.get(name) != row[name] for other in others) for name in agreeing & columns.telling)
        if (stands_out or not changed) if same_sheet else (stands_out and len(agreeing) > 1):
            return True
    only_ids_tell = not columns.shared and 2 * len(ours.keys() & theirs.keys()) > min(len(ours), len(theirs))
    return None if same_path or columns.steady or only_ids_tell else False


def still_has(before: Rows, now: Rows, id: str) -> bool:
    """Whether a table has the row that was erased from `before`. It cannot be compared, so the other rows must tell."""
    columns = _compare_columns(before, now, id)
    if id not in now or not columns.telling or (columns.other_words and not columns.naming):
        return False

    def cells(row: Card) -> list[object]:
        return [row.get(name) for name in sorted(columns.telling)]

    if not id[-1].isdigit():
        return True
    # Rows that are numbered move up when one is taken out, and the last one's number passes to a new row.
    moved_up = any(cells(row) == cells(now[id]) != cells(now.get(key, {})) for key, row in before.items())
    later = list(now)[list(now).index(id) + 1 :]
    return not moved_up and not (later and before.keys().isdisjoint(later))


def same_in(
    openings: Mapping[str, ev.SwarmOpening], rows: Callable[[str], Rows], run: str, id: str, *, of_items: bool
) -> Same:
    """The runs that hold the row `id` of `run`'s table, drawn or not. `rows` reads a run's own cards, or its items."""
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
    verdicts: dict[str, bool | None] = {}
    for other, table in others.items():
        sheets = [_sheet(one) for one in tables if one.file.path == table.file.path]
        if sheets and table.key not in {one.key for one in tables}:
            verdicts[other] = None  # Its ids may be of another column.
            continue
        by_place = any(_numbered_after(openings[one]) is not None for one in (run, other))
        verdicts[other] = _is_same(
            ours, rows(other), id, same_path=bool(sheets), same_sheet=_sheet(table) in sheets, by_place=by_place
        )
    found = _linked(openings, found | {other: id for other, same in verdicts.items() if same}, of_items)
    holding = {one: there for one, there in found.items() if there in _ids(openings[one], of_items)}
    for one, there in holding.items():
        for other, opening in openings.items():
            if other not in found and is_keyed_otherwise(openings[one], opening, of_items):
                verdicts[other] = None
                if theirs := _at_same_place(openings[one], opening, there, of_items):
                    found = _linked(openings, found | {other: theirs}, of_items)
    certain = {one: there for one, there in found.items() if _holds(openings[one], there, of_items)}
    return Same(certain, [other for other, same in verdicts.items() if same is None and other not in found])
