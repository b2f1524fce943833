"""An Excel workbook's sheets as CSV, so that one reader serves both."""

import csv
import io
import re
from collections.abc import Iterable
from datetime import datetime

from ledger.contracts import limits

SUFFIXES = (".xlsx", ".xlsm")
_FILLED_CELL = rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Za-z]{1,7})(\d{1,10})["'][^<>]*(?<!/)>"""


class Unreadable(ValueError):
    pass


def is_workbook(data: bytes) -> bool:
    return data.startswith(b"PK\x03\x04") and b"xl/workbook.xml" in data


def sheets_as_csv(data: bytes) -> dict[str, str]:
    """The visible sheets by name, with a record for each row from the first. Raises Unreadable."""
    import zipfile  # Only a workbook pays for these imports.
    import zlib

    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(part.file_size for part in archive.infolist()) > limits.WORKBOOK_BYTES:
                raise Unreadable(f"it unpacks to more than {limits.WORKBOOK_BYTES >> 20} MiB; save the sheet as CSV")
            if sum(_area(archive.read(part)) for part in archive.infolist()) > limits.MOST_SHEET_CELLS:
                raise Unreadable(f"it spans more than {limits.MOST_SHEET_CELLS} cells; save the sheet as CSV")
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        return {
            sheet.name: _csv(
                book.get_sheet_by_name(sheet.name, load_merged_cells=False).to_python(skip_empty_area=False)
            )
            for sheet in book.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
        }
    except (CalamineError, zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, OSError):
        raise Unreadable("it is damaged or has a password; save it again, or as CSV") from None


def _area(xml: bytes) -> int:
    """The library holds a sheet as a full grid, so one stray cell far away would take all memory."""
    letters, height = set(), 0
    for cell in re.finditer(_FILLED_CELL, xml):
        letters.add(cell[1].upper())
        height = max(height, int(cell[2]))
    widths = (sum((letter - 64) * 26**place for place, letter in enumerate(column[::-1])) for column in letters)
    return height * max(widths, default=0)


def _csv(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\r\n").writerows(map(_text, row) for row in rows)
    return text.getvalue().replace("\r\n", "\n")


def _text(value: object) -> str:
    """As the sheet shows it: Excel keeps 15 digits, and has no integers."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return f"{value:.15g}"
    return str(value).removesuffix(" 00:00:00") if isinstance(value, datetime) else str(value)
