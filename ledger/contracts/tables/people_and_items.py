"""The tables from which a run's units are made: the items that a jury judges, and the people of a panel."""

import posixpath
import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ledger.contracts import limits
from ledger.contracts.definitions.units import numbered_id
from ledger.contracts.recorded import UNIT_ID, Card, CardValue
from ledger.contracts.secrets import personal_columns, personal_ids
from ledger.contracts.shape import MOST_UNKNOWN, Pattern, Source, source_text
from ledger.contracts.tables.chosen import (
    Chosen,
    choose_columns,
    key_column,
    likely_keys,
    reading_of,
    recorded_key,
    report_no_key,
    take_chosen,
)
from ledger.contracts.tables.columns import (
    empty_cells,
    ids_of,
    numbers,
    numbers_of,
    one_spelling,
    plain_id,
    shown,
    texts_of,
    whole,
)
from ledger.contracts.tables.headed import HeadedTable, open_table
from ledger.contracts.tables.headings import Heading, column_name
from ledger.contracts.tables.reader import InputTable, as_utf8, is_workbook, read_table
from ledger.contracts.tables.selection import EMPTY, LEAST_WEIGHT, Selection, TableRequest, Wanted
from ledger.contracts.tables.survey_tools import LABEL_STUDIO
from ledger.text.escaping import count, first_few, suggest
from ledger.text.secrets import findings

ITEM_ID = Pattern(r"[^\x00-\x1f\x7f]{1,200}", "one line of up to 200 characters")
FILE_COLUMNS = ("id", "path", "text")
_OF_AN_EXPORT = ("disclosure", "run", "unit")
_Columns = dict[str, list[CardValue]]
_FORMULA_GUARD = re.compile(r"(?:^|(?<=[,;\n]))'(?=[=+\-@])")


class _Read(NamedTuple):
    table: InputTable
    """With the names that the run uses. One that starts with # is only looked at."""
    headed: HeadedTable | None = None
    chosen: Chosen = {}

    def told(self, taken: Selection) -> Selection:
        if self.headed is None:
            return taken
        key = recorded_key(self.headed, self.chosen["id"][0] if "id" in self.chosen else None)
        reading = reading_of(self.headed, self.chosen, self.table)
        return replace(taken, warnings=(*self.table.warnings, *taken.warnings), key=key, reading=reading)


def _opened(source: Source, wanted: Wanted, request: TableRequest, problems: list[str]) -> HeadedTable | None:
    hints = [request.id or "id", *(request.headings.get(name, name) for name in wanted.columns)]
    return open_table(source, hints, problems, request.encoding)


def _items_by_method_1(source: Source, wanted: Wanted, encoding: str | None, problems: list[str]) -> _Read | None:
    table = read_table(source, ("id", *wanted.columns), limits.MOST_ITEMS, [], encoding)
    table = table or read_table(source, (*_OF_AN_EXPORT, *wanted.columns), limits.MOST_ITEMS, problems, encoding)
    return _Read(table) if table else None


def _items(source: Source, wanted: Wanted, request: TableRequest, problems: list[str]) -> _Read | None:
    """Their key is `id`, a tool's own, the one heading that ends in "id", or the units of an export of ours."""
    known = len(problems)
    if (headed := _opened(source, wanted, request, problems)) is None:
        return None
    key, keys = key_column(headed, request), dict[str, list[Heading]]()
    ending = [column for column in headed.columns if column_name(column.text).endswith("_id")]
    is_export = all(map(headed.find, _OF_AN_EXPORT))
    if is_export and not key:
        keys = {name: headed.find(name)[:1] for name in ("run", "unit")}
    elif key or len(ending) == 1:
        keys = {"id": [key] if key else ending}
    elif len(problems) == known:
        report_no_key(headed)
    if is_export and (weights := headed.find("weight")):
        keys["#weight"] = weights[:1]
    chosen = {**keys, **choose_columns(headed, wanted.columns, request)}
    if len(problems) > known:
        if source.path.lower().endswith((".md", ".html", ".json")):
            problems[known] += ". --items takes a table, or a pattern in quotes, such as 'docs/*.md'."
        return None
    if (table := take_chosen(headed, chosen, limits.MOST_ITEMS)) is None:
        return None
    if headed.form == LABEL_STUDIO and len(once := {tuple(r.cells): r for r in table.rows}) < len(table.rows):
        table.notes.append(f"Its {len(table.rows)} annotations are of {count(len(once), 'item')}.")
        table = replace(table, rows=list(once.values()))
    return _Read(table, headed, chosen)


def _id_cells(table: InputTable) -> list[str]:
    if "id" in table.names:
        return table.column("id")
    units = table.column("unit")
    if len(set(units)) == len(units):
        return units
    return [f"{run}/{unit}" for run, unit in zip(table.column("run"), units, strict=True)]


def _groups(table: InputTable, names: Iterable[str], columns: _Columns) -> _Columns:
    return {name: one_spelling(table, name, columns[name]) for name in names if name != "id" and table.method > 1}


def item_secrets(path: str, rows: Sequence[Card], sent: Sequence[str]) -> Iterator[str]:
    found = {row["id"]: what for row in rows for name in sent for what in findings(str(row[name])).values()}
    if found:
        places = first_few([f"{id} ({what})" for id, what in found.items()], 5)
        yield (
            f"An item looks as if it holds a secret: {path}, {places}. It is sent to the model and kept in the ledger. "
            "Take the secret out; if a run has it, revoke it and erase it with: swarm redact RUN --item ID"
        )


def _taken(path: str, rows: Sequence[Card], wanted: Wanted, problems: list[str]) -> Selection:
    """An item with nothing to judge, such as a question that was skipped, is left out and named."""
    if wanted.systems:
        return paired_items(path, rows, wanted, problems)
    shown = [name for name in wanted.sent if name not in ("id", *wanted.grouped)] or wanted.sent
    blank = {str(row["id"]): None for row in rows if shown and all(row[name] == EMPTY for name in shown)}
    if not (kept := tuple(row for row in rows if row["id"] not in blank)):
        problems.append(f"Items are all empty: {path}. None has anything in {' or '.join(shown)}.")
        return Selection()
    left_out = f"Left out {count(len(blank), 'item')} with nothing to judge ({first_few(list(blank), 5)}): {path}."
    warnings = (
        *([left_out] if blank else []),
        *personal_columns("Items", path, kept, [name for name in wanted.sent if name != "name"]),
        *personal_ids("Items", path, kept),
        *item_secrets(path, kept, wanted.sent),
        *empty_cells("Items", path, kept, wanted.columns),
    )
    return Selection(kept, len(rows), warnings)


def paired_items(path: str, rows: Sequence[Card], wanted: Wanted, problems: list[str]) -> Selection:
    """An empty cell is a system with no output for that item. An item with fewer than two is left out and named."""
    texts = {row["id"]: [row[name] for name in wanted.systems if row[name] != EMPTY] for row in rows}
    kept = tuple(row for row in rows if texts[row["id"]][1:])
    if idle := [name for name in wanted.systems if all(row[name] == EMPTY for row in kept)]:
        problems.append(
            f'System "{idle[0]}" has no item in common with another: {path}. '
            "A pair is two texts in one row, or two files of the same name."
        )
        return Selection()
    warnings = []
    if alone := [str(id) for id, own in texts.items() if not own[1:]]:
        warnings.append(
            f"Left out {count(len(alone), 'item')} with no two texts to compare ({first_few(alone, 5)}): {path}."
        )
    if same := [str(id) for id, own in texts.items() if len(set(own)) < len(own)]:
        warnings.append(f"Two systems have the same text in {count(len(same), 'item')} ({first_few(same, 5)}): {path}.")
    warnings += personal_columns("Items", path, kept, [name for name in wanted.sent if name != "name"])
    warnings += [*personal_ids("Items", path, kept), *item_secrets(path, kept, (*wanted.sent, *wanted.systems))]
    warnings += empty_cells("Items", path, kept, [name for name in wanted.columns if name not in wanted.systems])
    return Selection(kept, len(rows), tuple(warnings))


def table_items(source: Source, wanted: Wanted, request: TableRequest, problems: list[str]) -> Selection:
    """Their texts stay as they were typed."""
    known = len(problems)
    if request.method == 1:
        read = _items_by_method_1(source, wanted, request.encoding, problems)
    else:
        read = _items(source, wanted, request, problems)
    if read is None:
        return Selection()
    table = read.table
    if wanted.weight is None and "#weight" in table.names and len(set(table.column("#weight")) - {""}) > 1:
        said = f'{source.path} is of a weighted panel, so its items are weighted by its column "weight".'
        taken = table_items(source, replace(wanted, weight="weight"), request, problems)
        return replace(taken, warnings=(*taken.warnings, said))
    ids = ids_of(table, _id_cells(table), ITEM_ID)
    columns = {
        name: _weights(table, name)
        if name == wanted.weight
        else numbers_of(table, name)
        if name in wanted.banded
        else texts_of(table, name, limits.ITEM_TEXT_LENGTH)
        for name in wanted.columns
    }
    if len(problems) > known:
        return Selection()
    columns |= _groups(table, wanted.grouped, columns)
    if "id" not in table.names and not table.decimal_point:
        columns = {n: [_FORMULA_GUARD.sub("", v) if isinstance(v, str) else v for v in c] for n, c in columns.items()}
    rows: list[Card] = [
        {"id": id, **{name: column[at] for name, column in columns.items()}} for at, id in enumerate(ids)
    ]
    return read.told(replace(_taken(source.path, rows, wanted, problems), weight=wanted.weight))


def _text(file: Source, encoding: str | None, problems: list[str]) -> str:
    if is_workbook(file.data):
        problems.append(f"{file.label} is a workbook: {file.path}. A pattern takes text files; name a table by itself.")
        return ""
    plain = as_utf8(file, (), problems, encoding)
    text = (plain and source_text(plain, problems)) or ""
    if len(text) > limits.ITEM_TEXT_LENGTH:
        problems.append(f"{file.label} has more than {limits.ITEM_TEXT_LENGTH} characters: {file.path}. Split it.")
    return text.strip() or EMPTY


def _file_ids(paths: Sequence[str], folder: str) -> list[str]:
    """The path below the pattern's folder, without its suffix unless that tells two files apart."""
    below = [path.removeprefix(f"{folder}/") for path in paths]
    stems = [posixpath.splitext(path)[0] for path in below]
    return stems if len(set(stems)) == len(stems) else below


def file_items(
    pattern: str, folder: str, files: Sequence[Source], wanted: Wanted, encoding: str | None, problems: list[str]
) -> Selection:
    """`folder` is the start of the pattern, up to its first wildcard."""
    known, rows = len(problems), list[Card]()
    for name in (name for name in wanted.columns if name not in FILE_COLUMNS):
        problems.append(f'The files of {pattern} have no "{name}", which the run uses. {suggest(name, FILE_COLUMNS)}')
    for id, file in zip(_file_ids([file.path for file in files], folder), files, strict=True):
        if not ITEM_ID.fits(id):
            problems.append(f"An item's name must be {ITEM_ID.rule}: {file.path}. Rename the file.")
        given = {"path": file.path, "text": _text(file, encoding, problems)}
        rows.append({"id": id, **{name: given.get(name, "") for name in wanted.columns}})
        if len(problems) > known + MOST_UNKNOWN:
            break
    return Selection() if len(problems) > known else _taken(pattern, rows, wanted, problems)


Choose = Callable[[Sequence[str]], Sequence[int]]
"""From the ids of all rows to the positions of those that are asked."""


_CODE = re.compile(r"\+|0\d|.*[eE]|.{16}")
"""A postcode, a phone number or a part number, which only looks like an amount."""


_TOTAL = re.compile(r"(?:grand )?(?:totals?|totale|totaal|sum|summe|somme|gesamt(?:ergebnis)?|average|合計|合计):?")


_NUMBER_THEM = " An id stays in the log for good. To have the rows numbered instead, give the column another heading."


def _values(table: InputTable, name: str) -> list[CardValue]:
    """Numbers where the whole column plainly is of numbers, so that 1,5 and 1.5 make the same card. Else its texts."""
    texts = texts_of(table, name, limits.ITEM_TEXT_LENGTH)
    given = set(map(str, texts)) - {EMPTY}
    if any(not cell[-1].isdigit() or _CODE.match(cell) for cell in given):
        return texts
    trial = replace(table, problems=[], decimal_point=False)
    read = numbers(trial, name)
    if trial.problems or len(set(read) - {None}) < len(given):  # Versions 1.1 and 1.10 are not one number.
        return texts
    values: list[CardValue] = [EMPTY if value is None else whole(value) for value in read]
    if pair := next(((text, value) for text, value in zip(texts, values, strict=True) if text != str(value)), None):
        table.notes.append(f'"{name}" is read as numbers, so "{pair[0]}" is {pair[1]}.')
    return values


def _weights(table: InputTable, name: str) -> list[CardValue]:
    known = len(table.problems)
    values = numbers_of(table, name, "the weight")
    if len(table.problems) == known:
        for row, cell, value in zip(table.rows, table.column(name), values, strict=True):
            if isinstance(value, int | float) and value < LEAST_WEIGHT:
                fix = f"it is {shown(cell)}. Correct it, or remove the row."
                table.report(row, name, "must be above 0, since it is the weight", fix)
    return values


def _unused_key(read: _Read, first_id: str) -> Iterator[str]:
    """The file has customer numbers, under another heading than `id`."""
    table = read.table
    for name in (name for name in read.chosen if name.startswith("#key") and table.rows[1:]):
        if len(set(cells := table.column(name))) == len(cells) and all(UNIT_ID.fits(plain_id(c)) for c in cells):
            heading = read.chosen[name][0].text
            yield (
                f'{table.source.path} has no column "id", so its rows are numbered from {first_id}, and the run cannot '
                f'tell who is who. To ask or to erase a person by "{heading}", add: --id {shlex.quote(heading)}'
            )
            return


def _people(source: Source, wanted: Wanted, request: TableRequest, problems: list[str]) -> _Read | None:
    known = len(problems)
    if request.method == 1:
        table = read_table(source, wanted.columns, limits.MOST_PEOPLE, problems, request.encoding)
        return _Read(table) if table else None
    if (headed := _opened(source, wanted, request, problems)) is None:
        return None
    key, used = key_column(headed, request), choose_columns(headed, wanted.columns, request)
    keys = {"id": [key]} if key else {f"#key{c.at}": [c] for c in likely_keys(headed) if [c] not in used.values()}
    chosen = {"#first": headed.columns[:1], **keys, **used}  # A row of totals says so in its first cell.
    table = None if len(problems) > known else take_chosen(headed, chosen, limits.MOST_PEOPLE)
    return _Read(table, headed, chosen) if table else None


def read_people(
    source: Source, wanted: Wanted, prefix: str, choose: Choose, request: TableRequest, problems: list[str]
) -> Selection:
    """Every row is checked, whichever are chosen. With no key, the rows are numbered after `prefix`."""
    known = len(problems)
    if (read := _people(source, wanted, request, problems)) is None:
        return Selection()
    table = read.table
    among = len(table.rows)
    for row in table.rows[-3:]:
        if _TOTAL.fullmatch((first := next(filter(None, row.cells), "")).casefold()):
            table.checked(row).report("looks like a total", f"it starts with {shown(first)}. Remove that row.")
    if "id" in table.names:
        ids = ids_of(table, table.column("id"), UNIT_ID, _NUMBER_THEM)
    else:
        ids = [numbered_id(prefix, position, among) for position in range(1, among + 1)]
    columns = {
        name: _weights(table, name)
        if name == wanted.weight
        else numbers_of(table, name)
        if name in wanted.banded
        else _values(table, name)
        for name in wanted.columns
    }
    if len(problems) > known:
        return Selection()
    # A result can be cut by any column of a card. One whose values seldom recur is text, and stays as typed.
    cuts = [name for name, values in columns.items() if name in wanted.grouped or 2 * len(set(values)) <= among]
    columns |= _groups(table, cuts, columns)
    rows = tuple({"id": ids[at], **{name: values[at] for name, values in columns.items()}} for at in choose(ids))
    warnings = (
        *personal_columns(source.label, source.path, rows, wanted.sent),
        *_unused_key(read, ids[0]),
        *personal_ids(source.label, source.path, rows),
        *empty_cells(source.label, source.path, rows, wanted.columns),
    )
    return read.told(Selection(rows, among, warnings))
