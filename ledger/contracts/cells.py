"""What a table's cells mean: numbers, yes and no, and ids. What could mean two things is reported with its row."""

import math
import re
import unicodedata
from collections.abc import Collection

from ledger.contracts.table import Table
from ledger.text.escaping import clipped

_YES = {"yes", "y", "true", "t", "1", "oui", "vrai", "ja", "wahr", "sí", "si", "sì", "verdadero", "vero", "sim", "waar"}
_NO = {"no", "n", "false", "f", "0", "non", "faux", "nein", "falsch", "falso", "não", "nee", "onwaar"}
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?:[1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})+|\d+|(?=[{mark}]\d))(?:[{mark}]\d*)?(?:[eE][+-]?\d{{1,3}})?",
        re.ASCII,
    )
    for mark, group in (".,", ",.")
}
_ROUNDED_ID = re.compile(r"\d(?:[.,]\d+)?[eE]\+\d+")


def shown(cell: str) -> str:
    return f'"{clipped(cell, 60)}"' if cell else "empty"


def yes_or_no(cell: str) -> bool | None:
    """None if it is neither."""
    word = re.sub(r"(?<=[01])[.,]0+$", "", unicodedata.normalize("NFKC", cell).casefold())
    return True if word in _YES else False if word in _NO else None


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


def numbers(table: Table, name: str) -> list[float | None]:
    """A column's numbers. None stands for an empty cell, and for one that was reported.

    The column's other cells tell what "1,234" means. Where none does, only "1.234" outside a file with semicolons is
    taken as it reads in English.
    """
    cells = table.column(name)
    read = {cell: readings(cell) for cell in set(cells)}
    marks = {mark for found in read.values() if len(found) == 1 for mark in found}
    values: list[float | None] = []
    for row, cell in zip(table.rows, cells, strict=True):
        found, value = read[cell], None
        if len(set(found.values())) == 1:
            value = next(iter(found.values()))
        elif found and len(marks) == 1:
            value = found[next(iter(marks))]
        elif found and not marks and "," not in cell and table.delimiter != ";":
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


def matched_ids(table: Table, name: str, known: Collection[str], what: str) -> list[str | None]:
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
        if len(found) > 1:
            table.report(row, name, "could be two ids", f'it is {shown(cell)}. Write "{found[0]}" or "{found[1]}".')
        elif not found:
            advice = lost_digits(cell) or " Correct it, or remove the row."
            table.report(row, name, f"matches no {what}", f"it is {shown(cell)}.{advice}")
        ids.append(found[0] if len(found) == 1 else None)
    return ids
