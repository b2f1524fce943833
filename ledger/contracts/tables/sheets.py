"""A workbook's sheets as they are shown: with their number formats, errors, merged cells and hidden rows.

The library gives the values, but none of that, so it is read from the workbook's own XML.
"""

import io
import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterator
from datetime import date, datetime
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import lru_cache
from typing import Any, NamedTuple
from xml.etree import ElementTree

from ledger.contracts.tables.reader import DAMAGED, Unreadable, cell_text, csv_text, sheet_values

_BUILT_IN = {
    **{"1": "0", "2": "0.00", "3": "#,##0", "4": "#,##0.00", "9": "0%", "10": "0.00%"},
    **{"15": "d-mmm-yy", "16": "d-mmm", "17": "mmm-yy"},
    **dict.fromkeys(("5", "6"), "$#,##0"),
    **dict.fromkeys(("7", "8"), "$#,##0.00"),
    **dict.fromkeys(("37", "38"), "#,##0;(#,##0)"),
    **dict.fromkeys(("39", "40"), "#,##0.00;(#,##0.00)"),
}
_TOKEN = re.compile(r'(?is)"[^"]*"|[\\_*].|\[[^\]]*\]|general|y+|m+|d+|.')
_MONTHS = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
]
_DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
_EXACT = Context(prec=700, rounding=ROUND_HALF_UP)


class ShownSheet(NamedTuple):
    text: str
    """As CSV, with a record for each row from the first."""
    hidden: frozenset[int]


def _literal(token: str) -> str:
    if token[0] == "[":
        return token[2:-1].partition("-")[0] if token[1] == "$" else ""
    return {'"': token[1:-1], "\\": token[1:], "_": "", "*": ""}.get(token[0], token)


@lru_cache(maxsize=256)
def _sections(code: str) -> list[list[str]]:
    """A format's tokens for positive numbers, negative ones and zero."""
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(code[:255]):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return sections


def _number(value: float, code: str) -> str:
    """A fraction, an exponent or a condition in the format leaves the number whole."""
    sections = _sections(code)
    own = 1 if value < 0 and len(sections) > 1 else 2 if value == 0 and len(sections) > 2 else 0
    tokens = sections[own]
    if {"/", "E", "e", "@"} & set(tokens) or re.search(r"\[[<>=]", code):
        return cell_text(value)
    sign = "-" if value < 0 and (not own or not {"-", "(", "\\-", "\\(", '"-"'} & set(tokens)) else ""
    if not (places := [at for at, token in enumerate(tokens) if token in ("0", "#", "?")]):
        return sign + "".join(cell_text(abs(value)) if t.lower() == "general" else _literal(t) for t in tokens).strip()
    point = tokens.index(".") if "." in tokens else len(tokens)
    before, after = [at for at in places if at < point], [at for at in places if at > point]
    scale = 2 * tokens.count("%") - 3 * tokens[places[-1] :].count(",")
    rounded = _EXACT.quantize(Decimal(f"{abs(value):.15g}").scaleb(scale), Decimal(1).scaleb(-len(after)))
    digits, _, decimals = f"{rounded:f}".partition(".")
    digits = digits.lstrip("0").zfill(sum(tokens[at] == "0" for at in before))
    decimals = decimals.rstrip("0").ljust(sum(tokens[at] == "0" for at in after), "0")
    if "," in tokens[places[0] : places[-1]]:
        digits = re.sub(r"(?<=\d)(?=(?:\d{3})+$)", ",", digits)
    parts = ["" if at in places or token == "," else _literal(token) for at, token in enumerate(tokens)]
    for at in reversed(before[1:]):
        digits, parts[at] = digits[:-1], digits[-1:]
    if point < len(parts):
        parts[point] = f".{decimals}" if decimals else ""
    first = before[0] if before else point
    parts[first] = digits + parts[first]
    return (sign if rounded else "") + "".join(parts).strip()


def _day(value: date, code: str) -> str:
    """A format with a time, and one that depends on the reader's country, give the ISO form."""
    tokens = _sections(code)[0]
    if {"h", "H", "s", "S"} & set(tokens):
        return cell_text(value)
    month, day = _MONTHS[value.month - 1], _DAYS[value.weekday()]
    parts = {"yy": f"{value:%y}", "yyyy": str(value.year), "m": str(value.month), "mm": f"{value:%m}", "mmm": month[:3]}
    parts |= {"mmmm": month, "d": str(value.day), "dd": f"{value:%d}", "ddd": day[:3], "dddd": day}
    return "".join(parts.get(token.lower()) or _literal(token) for token in tokens)


def _shown(value: object, code: str) -> str:
    if code and isinstance(value, int | float) and not isinstance(value, bool):
        return _number(value, code)
    return _day(value, code) if code and isinstance(value, date | datetime) else cell_text(value)


def _elements(archive: zipfile.ZipFile, path: str, query: str) -> list[ElementTree.Element]:
    return ElementTree.fromstring(archive.read(path)).findall(query) if path in archive.namelist() else []


def _formats(archive: zipfile.ZipFile) -> dict[str, str]:
    """By the number of a cell's style."""
    own = _elements(archive, "xl/styles.xml", "{*}numFmts/{*}numFmt")
    codes = _BUILT_IN | {each.get("numFmtId", ""): each.get("formatCode", "") for each in own}
    styles = _elements(archive, "xl/styles.xml", "{*}cellXfs/{*}xf")
    found = {str(at): codes.get(style.get("numFmtId", ""), "") for at, style in enumerate(styles)}
    return {style: code for style, code in found.items() if code.lower() not in ("", "general")}


def _parts(archive: zipfile.ZipFile) -> Iterator[tuple[str, str]]:
    """Each sheet's name, and its path in the archive."""
    links = {link.get("Id"): link.get("Target", "") for link in _elements(archive, "xl/_rels/workbook.xml.rels", "*")}
    for sheet in _elements(archive, "xl/workbook.xml", "{*}sheets/{*}sheet"):
        link = "".join(value for name, value in sheet.items() if name.endswith("}id"))
        yield sheet.get("name", ""), posixpath.join("/xl", links[link])[1:]


@lru_cache(maxsize=1024)
def _column(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**place for place, letter in enumerate(letters.upper()[::-1])) - 1


def _place(reference: str) -> tuple[int, int]:
    letters = reference.rstrip("0123456789")
    return int(reference[len(letters) :]) - 1, _column(letters)


def _dressed(grid: list[list[Any]], xml: Any, formats: dict[str, str]) -> ShownSheet:
    hidden, line = set(), 0
    for _, element in ElementTree.iterparse(xml):
        if element.tag.endswith("}row"):
            line, at = int(element.get("r") or line + 1), -1
            if element.get("hidden") in ("1", "true"):
                hidden.add(line)
            cells = grid[line - 1] if line <= len(grid) else []
            for cell in element:
                at = _column(place.rstrip("0123456789")) if (place := cell.get("r")) else at + 1
                if at < len(cells) and cell.get("t") == "e":
                    cells[at] = cell.findtext("{*}v", "")
                elif at < len(cells) and (code := formats.get(cell.get("s", "0"))):
                    cells[at] = _shown(cells[at], code)
            element.clear()
        elif element.tag.endswith("}mergeCell") and ":" in (span := element.get("ref", "")):
            (top, left), (bottom, right) = map(_place, span.split(":"))
            for cells in grid[top + 1 : bottom + 1] if left == right else ():
                if any(cells) and left < len(cells):
                    cells[left] = grid[top][left]
    return ShownSheet(csv_text(grid), frozenset(hidden))


def shown_sheets(data: bytes) -> dict[str, ShownSheet]:
    """The visible sheets by name. Raises Unreadable."""
    values = sheet_values(data)
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            formats, paths = _formats(archive), dict(_parts(archive))
            return {name: _dressed(grid, archive.open(paths[name]), formats) for name, grid in values.items()}
    except (ElementTree.ParseError, zipfile.BadZipFile, zlib.error, LookupError, ValueError, ArithmeticError):
        raise Unreadable(DAMAGED) from None
