"""Read a table's cells: texts, numbers, yes and no, and ids. What could mean two things is reported."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from msgspec.structs import replace

from ledger.contracts import limits
from ledger.contracts.recorded import Card, CardValue
from ledger.contracts.shape import Pattern
from ledger.contracts.tables.reader import InputRow, InputTable
from ledger.contracts.tables.selection import EMPTY
from ledger.text.escaping import clipped, count, first_few

_YES = {"yes", "y", "true", "t", "1", "oui", "vrai", "ja", "wahr", "sí", "si", "sì", "verdadero", "vero", "sim", "waar"}
_NO = {"no", "n", "false", "f", "0", "non", "faux", "nein", "falsch", "falso", "não", "nee", "onwaar"}
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?:[1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})+|\d+|(?=[{mark}]\d))(?:[{mark}]\d*)?(?:[eE][+-]?\d{{1,3}})?",
        re.ASCII,
    )
    for mark, group in (".,", ",.")
}
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}\.\d\d0")
_UNTICKED = {"", "not selected", "unchecked"}
_TICKED = {"x", "✓", "✔", "selected", "checked", "on"}
_UNIT = re.compile("[%$¢£¥\u20a0-\u20bf]")
_ROUNDED_ID = re.compile(r"\d(?:[.,]\d+)?[eE]\+\d+")


def shown(cell: str) -> str:
    return f'"{clipped(cell, 60)}"' if cell else "empty"


def yes_or_no(cell: str) -> bool | None:
    """None if it is neither."""
    word = re.sub(r"(?<=[01])[.,]0+$", "", unicodedata.normalize("NFKC", cell).casefold())
    return True if word in _YES else False if word in _NO else None


def ticked(cell: str, option: str) -> bool | None:
    """Of one column of a multi-select. None if the cell says something else."""
    word = cell.casefold()
    return False if word in _UNTICKED else word == option.casefold() or word in _TICKED or yes_or_no(cell)


def ticked_by_place(columns: Sequence[Sequence[str]]) -> bool:
    """Whether these are SurveyMonkey's numbers for a multi-select: a ticked box holds its place among the boxes."""
    held = [set(column) for column in columns]
    fits = all(found <= {"", str(at)} for at, found in enumerate(held, 1))
    return fits and any("" in found for found in held) and sum(bool(found - {""}) for found in held) > 1


def readings(cell: str) -> dict[str, float]:
    """By decimal mark: "1,234" has two, "1,5" has one, and a word has none."""
    if len(cell) > 40:
        return {}
    text = unicodedata.normalize("NFKC", cell).replace("−", "-")
    found = {
        mark: float(re.sub(rf"[^\deE+{mark}-]", "", text).replace(",", "."))
        for mark, pattern in _NUMBER.items()
        if pattern.fullmatch(text)
    }
    return {mark: value for mark, value in found.items() if math.isfinite(value)}


def numbers(table: InputTable, name: str) -> list[float | None]:
    """A column's numbers. None stands for an empty cell, and for one that was reported.

    The column's other cells tell what "1,234" means. Where none does, only "1.234" outside a file with semicolons is
    taken as it reads in English, and by method 2 not where a 0 ends such a cell, as in "45.000".
    """
    cells = table.column(name)
    read = {cell: readings(cell) for cell in set(cells)}
    marks = {mark for found in read.values() if len(found) == 1 for mark in found}
    marks = marks or ({"."} if table.decimal_point else set())
    in_english = table.delimiter != ";" and not (table.method > 1 and any(map(_THOUSANDS.fullmatch, read)))
    values: list[float | None] = []
    for row, cell in zip(table.rows, cells, strict=True):
        found, value = read[cell], None
        if len(set(found.values())) == 1:
            value = next(iter(found.values()))
        elif found and len(marks) == 1:
            value = found[next(iter(marks))]
        elif found and not marks and "," not in cell and in_english:
            value = found["."]
        elif found:
            small, large = sorted(found.values())
            fix = f"it is {shown(cell)}. Write {small:.4f} or {large:.0f}, whichever you mean."
            table.report(row, name, "could be two numbers", fix)
        elif cell:
            table.report(row, name, "must be a number", f"it is {shown(cell)}.")
        values.append(value)
    return values


def plain_id(cell: str) -> str:
    """Without what a spreadsheet adds: 1001.0, 1,001, '1001 and ="1001" are all 1001."""
    if cell.isalnum():
        return cell
    text = re.sub(r"""^(?:'|="(.*)"$)""", r"\1", cell)
    if re.fullmatch(
        r"[1-9]\d{0,2}(?:([,. \xa0\u202f'])\d{3})(?:\1\d{3})+|[1-9]\d{0,2}[, \xa0\u202f'](?!000)\d{3}", text
    ):
        return re.sub(r"\D", "", text)
    return re.sub(r"^(\d+)[.,]0{1,2}$", r"\1", text)


def lost_digits(cell: str) -> str:
    """What to say of an id such as 1.23457E+11, else nothing."""
    advice = " A spreadsheet has rounded it: format that column as text, and fill it in again."
    return advice if _ROUNDED_ID.fullmatch(cell) else ""


def _loose(id: str) -> str:
    return id.lstrip("0") or "0" if id.isdigit() else id.casefold()


def matched_ids(table: InputTable, name: str, known: Collection[str], what: str) -> list[str | None]:
    """For each row, the one of `known` that it names: 7 is "007". None where it was reported.

    `what` completes "matches no", as in "unit of the run".
    """
    exact = set(known)
    alike: dict[str, list[str]] = {}
    for id in known:
        alike.setdefault(_loose(id), []).append(id)
    ids: list[str | None] = []
    for row, cell in zip(table.rows, table.column(name), strict=True):
        found = [cell] if cell in exact else alike.get(_loose(plain_id(cell)), [])
        if not found and (file := re.fullmatch(r"(.+)\.[A-Za-z]\w{0,7}", cell)):  # An item that was a file.
            found = alike.get(_loose(file[1]), [])
        if len(found) > 1:
            table.report(row, name, "could be two ids", f'it is {shown(cell)}. Write "{found[0]}" or "{found[1]}".')
        elif not found:
            advice = lost_digits(cell) or " Correct it, or remove the row."
            table.report(row, name, f"matches no {what}", f"it is {shown(cell)}.{advice}")
        ids.append(found[0] if len(found) == 1 else None)
    return ids


def ids_of(table: InputTable, cells: Sequence[str], pattern: Pattern, otherwise: str = "") -> list[str]:
    """One for each row. `otherwise` is the way out for a table whose ids cannot be used."""
    ids, first = [plain_id(cell) for cell in cells], dict[str, int]()
    if table.method > 1 and any(re.fullmatch(r"\d+[.,]\d+", id) for id in ids):  # Beside 1.1, 1.0 is not 1.
        ids = [cell if re.fullmatch(r"\d+[.,]\d+", cell) else id for cell, id in zip(cells, ids, strict=True)]
    if changed := next(((cell, id) for cell, id in zip(cells, ids, strict=True) if cell != id), None):
        table.notes.append(f"The ids lose what a spreadsheet adds, so {shown(changed[0])} is {shown(changed[1])}.")
    for at, (row, id) in enumerate(zip(table.rows, ids, strict=True)):
        if not id:
            table.report(row, "id", "is empty", "fill that cell, or remove the row if it is a total or a note.")
        elif advice := lost_digits(id):
            table.report(row, "id", "has lost digits", f"it is {shown(id)}.{advice}")
        elif not pattern.fits(id):
            table.report(row, "id", f"must be {pattern.rule}", f"it is {shown(id)}.{otherwise}")
        elif (twin := first.setdefault(id.casefold(), at)) != at:
            other = table.place(table.rows[twin])
            table.report(row, "id", "comes twice", f"{shown(id)} is also at {other}. Give each row an id of its own.")
    return ids


def texts_of(table: InputTable, name: str, longest: int) -> list[CardValue]:
    cells = table.column(name)
    for row, cell in zip(table.rows, cells, strict=True):
        if len(cell) > longest:
            table.report(row, name, f"may have at most {longest} characters", f"it has {len(cell)}. Shorten it.")
    return [cell or EMPTY for cell in cells]


def whole(value: float) -> int | float:
    return int(value) if value.is_integer() else value


def _without_unit(table: InputTable, name: str) -> InputTable:
    """Of one column, without the currency or the percent sign that all its cells have."""
    cells = table.column(name)
    if len(units := {"".join(_UNIT.findall(cell)) for cell in cells if cell}) != 1 or units == {""}:
        return table
    first = next(filter(None, cells))
    table.warnings.append(
        f'In column "{name}" of {table.source.path}, {shown(first)} counts as {_UNIT.sub("", first).strip()}.'
    )
    rows = [InputRow(row.line, [_UNIT.sub("", cell).strip()]) for row, cell in zip(table.rows, cells, strict=True)]
    return replace(table, names=[name], rows=rows)


def numbers_of(table: InputTable, name: str, use: str = "") -> list[CardValue]:
    """With a `use`, which completes "since it is", every row must have one."""
    values = numbers(table := _without_unit(table, name), name)
    for row, cell, value in zip(table.rows, table.column(name), values, strict=True):
        if not cell and use:
            table.report(row, name, f"must be a number, since it is {use}", "it is empty. Fill it, or remove the row.")
        elif value and abs(value) > limits.LARGEST_NUMBER:
            table.report(row, name, f"must be at most {limits.LARGEST_NUMBER}", f"it is {shown(cell)}.")
    return [EMPTY if value is None else whole(value) for value in values]


def one_spelling(table: InputTable, name: str, values: Sequence[CardValue]) -> list[CardValue]:
    """Groups that differ only in case or spacing are one, under the spelling that most rows have."""
    usual, meant = dict[str, str](), dict[CardValue, CardValue]()
    for text, _ in Counter(value for value in values if isinstance(value, str)).most_common():
        if (first := usual.setdefault(" ".join(unicodedata.normalize("NFC", text).lower().split()), text)) != text:
            meant[text] = first
    if meant:
        pairs = first_few([f"{shown(str(text))} counts as {shown(str(first))}" for text, first in meant.items()], 5)
        table.warnings.append(f'In column "{name}" of {table.source.path}, {pairs}. To keep them apart, rename one.')
    return [meant.get(value, value) for value in values] if meant else list(values)


def empty_cells(label: str, path: str, rows: Sequence[Card], columns: Sequence[str]) -> Iterator[str]:
    empty = {name: [str(row["id"]) for row in rows if row[name] == EMPTY] for name in columns}
    told = [
        f'"{name}" is empty in {count(len(ids), "row")} ({first_few(ids, 5)})' for name, ids in empty.items() if ids
    ]
    if told:
        yield f'{label} column {first_few(told, 10)}: {path}. "{EMPTY}" stands in its place.'
