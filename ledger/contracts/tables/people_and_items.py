"""The tables from which a run's units are made: the items that a jury judges, and the people of a panel."""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from ledger.contracts import limits
from ledger.contracts.definitions.units import numbered_id
from ledger.contracts.recorded import UNIT_ID, Card, CardValue
from ledger.contracts.secrets import personal_columns, personal_ids
from ledger.contracts.shape import MOST_UNKNOWN, Pattern, Source, source_text
from ledger.contracts.tables.columns import empty_cells, ids_of, numbers, numbers_of, plain_id, shown, texts_of, whole
from ledger.contracts.tables.reader import InputTable, as_utf8, is_workbook, read_table
from ledger.contracts.tables.selection import EMPTY, LEAST_WEIGHT, Selection, Wanted
from ledger.text.escaping import count, first_few, suggest
from ledger.text.secrets import findings

ITEM_ID = Pattern(r"[^\x00-\x1f\x7f]{1,200}", "one line of up to 200 characters")
FILE_COLUMNS = ("id", "path", "text")
_OF_AN_EXPORT = ("disclosure", "run", "unit")
_FORMULA_GUARD = re.compile(r"(?:^|(?<=[,;\n]))'(?=[=+\-@])")


def _table(source: Source, wanted: Wanted, encoding: str | None, problems: list[str]) -> InputTable | None:
    """One with an `id`, or else an export of ours."""
    first: list[str] = []
    if (table := read_table(source, ("id", *wanted.columns), limits.MOST_ITEMS, first, encoding)) is None:
        export = read_table(source, _OF_AN_EXPORT, limits.MOST_ITEMS, [], encoding)
        if export and "id" not in export.names:
            return read_table(source, (*_OF_AN_EXPORT, *wanted.columns), limits.MOST_ITEMS, problems, encoding)
        if source.path.lower().endswith((".md", ".html", ".json", ".jsonl")):
            first[-1] += " --items takes a table (CSV or .xlsx), or a pattern in quotes, such as 'docs/*.md'."
    problems += first
    return table and InputTable(table.source, table.names, table.rows, table.delimiter, problems)


def _id_cells(table: InputTable) -> list[str]:
    if "id" in table.names:
        return table.column("id")
    units = table.column("unit")
    if len(set(units)) == len(units):
        return units
    return [f"{run}/{unit}" for run, unit in zip(table.column("run"), units, strict=True)]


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
    shown = [name for name in wanted.sent if name not in ("id", *wanted.grouped)] or wanted.sent
    blank = {str(row["id"]): None for row in rows if all(row[name] == EMPTY for name in shown)}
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


def table_items(source: Source, wanted: Wanted, encoding: str | None, problems: list[str]) -> Selection:
    """Their texts stay as they were typed."""
    known = len(problems)
    if (table := _table(source, wanted, encoding, problems)) is None:
        return Selection()
    ids = ids_of(table, _id_cells(table), ITEM_ID)
    columns = {
        name: numbers_of(table, name, "in tally.bands")
        if name in wanted.banded
        else texts_of(table, name, limits.ITEM_TEXT_LENGTH)
        for name in wanted.columns
    }
    if len(problems) > known:
        return Selection()
    if "id" not in table.names:
        columns = {n: [_FORMULA_GUARD.sub("", v) if isinstance(v, str) else v for v in c] for n, c in columns.items()}
    rows: list[Card] = [
        {"id": id, **{name: column[at] for name, column in columns.items()}} for at, id in enumerate(ids)
    ]
    taken = _taken(source.path, rows, wanted, problems)
    if "id" not in table.names and "weight" in table.names and len(set(table.column("weight")) - {""}) > 1:
        unweighted = (
            f"{source.path} is of a weighted panel, but a jury counts every item alike. For weighted shares, export "
            'this run too, and match its column "item" to that file\'s "unit" and "weight".'
        )
        return replace(taken, warnings=(*taken.warnings, unweighted))
    return taken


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


_KEY_NAME = re.compile(r"(?:^|_)(?:n|no|nr|num|ref|key|code)(?:_|$)|id$|^id|number|numero|nummer|customer|client")


_NUMBER_THEM = " An id stays in the log for good. To have the rows numbered instead, give the column another heading."


def _values(table: InputTable, name: str) -> list[CardValue]:
    """Numbers where the whole column plainly is of numbers, so that 1,5 and 1.5 make the same card. Else its texts."""
    texts = texts_of(table, name, limits.ITEM_TEXT_LENGTH)
    given = set(map(str, texts)) - {EMPTY}
    if any(not cell[-1].isdigit() or _CODE.match(cell) for cell in given):
        return texts
    trial = replace(table, problems=[])
    read = numbers(trial, name)
    if trial.problems or len(set(read) - {None}) < len(given):  # Versions 1.1 and 1.10 are not one number.
        return texts
    return [EMPTY if value is None else whole(value) for value in read]


def _weights(table: InputTable, name: str) -> list[CardValue]:
    known = len(table.problems)
    values = numbers_of(table, name, "the weight")
    if len(table.problems) == known:
        for row, cell, value in zip(table.rows, table.column(name), values, strict=True):
            if isinstance(value, int | float) and value < LEAST_WEIGHT:
                fix = f"it is {shown(cell)}. Correct it, or remove the row."
                table.report(row, name, "must be above 0, since it is the weight", fix)
    return values


def _unused_key(table: InputTable, wanted: Wanted, first_id: str) -> Iterator[str]:
    """The file has customer numbers, under another heading than `id`."""
    if "id" in table.names or len(table.rows) < 2:
        return
    for name in table.names:
        if name in (*wanted.columns, "", "#") or table.names.count(name) > 1 or not _KEY_NAME.search(name):
            continue
        if len(set(cells := table.column(name))) == len(cells) and all(UNIT_ID.fits(plain_id(c)) for c in cells):
            yield (
                f'{table.source.path} has no column "id", so its rows are numbered from {first_id}, and the run cannot '
                f'tell who is who. To ask or to erase a person by "{name}", change that heading to "id".'
            )
            return


def read_people(
    source: Source, wanted: Wanted, prefix: str, choose: Choose, encoding: str | None, problems: list[str]
) -> Selection:
    """Every row is checked, whichever are chosen. With no `id` column, the rows are numbered after `prefix`."""
    known = len(problems)
    if (table := read_table(source, wanted.columns, limits.MOST_PEOPLE, problems, encoding)) is None:
        return Selection()
    among = len(table.rows)
    for row in table.rows[-3:]:
        if _TOTAL.fullmatch((first := next(filter(None, row.cells))).casefold()):
            table.checked(row).report("looks like a total", f"it starts with {shown(first)}. Remove that row.")
    if "id" in table.names:
        ids = ids_of(table, table.column("id"), UNIT_ID, _NUMBER_THEM)
    else:
        ids = [numbered_id(prefix, position, among) for position in range(1, among + 1)]
    columns = {
        name: _weights(table, name)
        if name == wanted.weight
        else numbers_of(table, name, "in tally.bands")
        if name in wanted.banded
        else _values(table, name)
        for name in wanted.columns
    }
    if len(problems) > known:
        return Selection()
    rows = tuple({"id": ids[at], **{name: values[at] for name, values in columns.items()}} for at in choose(ids))
    warnings = (
        *personal_columns(source.label, source.path, rows, wanted.sent),
        *_unused_key(table, wanted, ids[0]),
        *personal_ids(source.label, source.path, rows),
        *empty_cells(source.label, source.path, rows, wanted.columns),
    )
    return Selection(rows, among, warnings)
