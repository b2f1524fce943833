"""The items that a jury judges: the rows of a table, or files."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ledger.contracts import limits
from ledger.contracts.recorded import Card
from ledger.contracts.secrets import personal_columns, personal_ids
from ledger.contracts.shape import MOST_UNKNOWN, Pattern, Source, source_text
from ledger.contracts.tables.columns import empty_cells, ids_of, numbers_of, texts_of
from ledger.contracts.tables.reader import Table, as_utf8, is_workbook, read_table
from ledger.contracts.tables.selection import EMPTY, Selection, Wanted
from ledger.text.escaping import count, first_few, suggest
from ledger.text.secrets import findings

ITEM_ID = Pattern(r"[^\x00-\x1f\x7f]{1,200}", "one line of up to 200 characters")
FILE_COLUMNS = ("id", "path", "text")
_OF_AN_EXPORT = ("disclosure", "run", "unit")
_FORMULA_GUARD = re.compile(r"(?:^|(?<=[,;\n]))'(?=[=+\-@])")


def _table(source: Source, wanted: Wanted, encoding: str | None, problems: list[str]) -> Table | None:
    """One with an `id`, or else an export of ours."""
    first: list[str] = []
    if (table := read_table(source, ("id", *wanted.columns), limits.MOST_ITEMS, first, encoding)) is None:
        export = read_table(source, _OF_AN_EXPORT, limits.MOST_ITEMS, [], encoding)
        if export and "id" not in export.names:
            return read_table(source, (*_OF_AN_EXPORT, *wanted.columns), limits.MOST_ITEMS, problems, encoding)
        if source.path.lower().endswith((".md", ".html", ".json", ".jsonl")):
            first[-1] += " --items takes a table (CSV or .xlsx), or a pattern in quotes, such as 'docs/*.md'."
    problems += first
    return table and Table(table.source, table.names, table.rows, table.delimiter, problems)


def _id_cells(table: Table) -> list[str]:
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
