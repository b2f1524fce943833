"""Runs as flat rows, one per unit, step or issue; and those rows as CSV and as JSON lines."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from ledger.core.provenance import provenance
from ledger.core.state import Run
from ledger.projections import results_of
from ledger.projections.views import Row
from ledger.text import js
from ledger.text.escaping import json_safe

FIRST = ("disclosure", "run", "unit", "state", "reason")
LAST = ("model", "agents", "tokens", "cost_usd", "head")
_GROUPS = ("cell", "vary_", "repeat", "weight", "juror", "item", "card_", "answer_")
LONGEST_CELL = 32767
"""Excel spills the rest of a longer cell into the rows below."""
_CUT = " [cut: see the JSONL or SQLite export]"
_FORMULA = re.compile(r"[\t\r\n]|[\s\ufeff\u200b\x00-\x1f]*[=+\-@＝＋－＠]")
_INNER_FORMULA = r"(?<=[{0}\r\n])(?==|[+\-@](?:[^{0}\r\n]{{0,200}}?\w)?[(|])"
"""An Excel that expects the other separator ignores our quotes, and starts a cell after it and after each line break.
A dash there is most often a bullet, and is left alone unless a function or a link to a program follows."""


def _position(column: str) -> tuple[int, bool]:
    return next((at for at, start in enumerate(_GROUPS) if column.startswith(start)), len(_GROUPS)), column == "source"


def columns_of(runs: Sequence[Run]) -> tuple[str, ...]:
    """Those of all the runs, in one order, so that unlike runs share a table."""
    own = dict.fromkeys(name for run in runs for name in results_of(run).columns(run))
    return *FIRST, *sorted(own, key=_position), *LAST, "provenance"


def rows_of(runs: Sequence[Run], columns: Sequence[str]) -> Iterator[Row]:
    for run in runs:
        told = provenance(run)
        for row in results_of(run).rows(run):
            row.update(disclosure=run.disclosure, provenance=told, run=run.id, head=run.head)
            yield {name: row.get(name) for name in columns}


def _in_groups(rows: Iterable[Row]) -> Iterator[list[Row]]:
    rest = iter(rows)
    while group := list(islice(rest, 500)):
        yield group


def as_jsonl(rows: Iterable[Row]) -> Iterator[bytes]:
    for group in _in_groups(rows):
        yield "".join(json_safe(js.compact(row)) + "\n" for row in group).encode("utf-8")


def plain(text: str) -> str:
    """Half an emoji and NUL are spelled out: UTF-8 has no place for one, and many readers stop at the other."""
    return text.encode("utf-8", "backslashreplace").decode("utf-8").replace("\0", "\\x00")


def as_csv(
    columns: Sequence[str], rows: Iterable[Row], cut: list[str], *, semicolons: bool, key: str = "unit"
) -> Iterator[bytes]:
    """The file, in pieces. The `key` of each cell that is too long is added to `cut`."""
    inner = re.compile(_INNER_FORMULA.format("," if semicolons else ";"))

    def cell(value: object, unit: str) -> str:
        if value is None:
            return ""
        if isinstance(value, int | float):
            return js.compact(value).replace(".", "," if semicolons else ".")
        text = plain(value) if isinstance(value, str) else js.compact(value)
        text = ("'" if _FORMULA.match(text) else "") + inner.sub("'", text)
        if js.length(text) <= LONGEST_CELL:
            return text
        cut.append(unit)
        return text.encode("utf-16-le")[: 2 * (LONGEST_CELL - len(_CUT))].decode("utf-16-le", "ignore") + _CUT

    def lines(table: Iterable[Iterable[str]]) -> str:
        out = io.StringIO(newline="")
        csv.writer(out, delimiter=";" if semicolons else ",", lineterminator="\r\n").writerows(table)
        return out.getvalue()

    yield lines([columns]).encode("utf-8-sig")  # Without the mark, Excel would not read it as UTF-8.
    for group in _in_groups(rows):
        yield lines([cell(value, row[key]) for value in row.values()] for row in group).encode("utf-8")


def is_export(data: bytes) -> bool:
    """Whether it starts as our CSV or JSON lines do. One with a column added after ours is somebody's work."""
    first = data.partition(b"\n")[0].decode("utf-8-sig", "replace").rstrip("\r")
    if first.startswith('{"disclosure":'):
        return bool(re.search(r',"head":"[0-9a-f]{64}"(,"provenance":"([^"\\]|\\.)*")?\}$', first))
    names = tuple(re.split("[,;]", first.removesuffix(",provenance").removesuffix(";provenance")))
    return names[: len(FIRST)] == FIRST and names[-len(LAST) :] == LAST
