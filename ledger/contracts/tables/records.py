"""A table's file as rows of texts, read one at a time: delimited text, JSON Lines or a JSON list."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from ledger.contracts import limits
from ledger.contracts.tables.reader import DAMAGED, Unreadable, csv_records
from ledger.text.encoding import encode
from ledger.text.escaping import clipped

Record = tuple[int, list[str]]
"""A row's number, as its file counts it, and its cells."""
Records = Callable[[], Iterator[Record]]
"""Reads the rows again from the top."""

_QUOTED = re.compile(r' *"((?:[^"]++|"")*+)" *(?=[\t\n]|\Z)')
_IN_ARCHIVE = r"(?i)(?!__MACOSX/).+\.(?:[ct]sv|xlsx|jsonl?)"
_PLAIN = re.compile(r"[^\t\n]*")


def _line_at(text: str, start: int) -> str:
    return text[start:] if (end := text.find("\n", start)) < 0 else text[start:end]


def _swallows_rows(text: str, first_line: str, quoted: re.Match[str]) -> bool:
    """Whether the quotes are two people's own, in rows of which half or more have all their cells."""
    ends = (quoted.start() + found.end() for found in re.finditer("\n", quoted[0]))
    tabs = first_line.count("\t")
    full = [_line_at(text, end).count("\t") == tabs for end in ends]
    return 2 * sum(full) >= len(full) > 0 and "\t" in quoted[0]


def _tabbed(text: str) -> Iterator[Record]:
    """Many programs write tabs with no quoting, so a quote counts only where it plainly encloses one cell."""
    at, line = 0, 1
    while at < len(text):
        start, first = at, _line_at(text, at)
        cells = [] if '"' in first else first.split("\t")
        at += len(first) + 1 if cells else 0
        while not cells or text[at - 1 : at] == "\t":
            if (quoted := _QUOTED.match(text, at)) and not _swallows_rows(text, first, quoted):
                cells.append(quoted[1].replace('""', '"'))
                at = quoted.end() + 1
            elif plain := _PLAIN.match(text, at):
                cells.append(plain[0])
                at = plain.end() + 1
        yield line, cells
        line += text.count("\n", start, at)


def delimited(text: str, delimiter: str, by_record: bool = False) -> Iterator[Record]:
    """The cells may have spaces around them. Raises Unreadable."""
    if delimiter == "\t":
        yield from _tabbed(text)
        return
    csv.field_size_limit(max(len(text), csv.field_size_limit()))  # A cell may hold a whole document.
    try:
        yield from csv_records(text, delimiter, by_record)
    except csv.Error as line:
        raise Unreadable(f"the row at line {line} has a misplaced or unclosed quote") from None


class _Number(str):
    """A JSON number as it was typed: 1.0 and 1.10 may be ids."""

    __slots__ = ()


def unzipped(data: bytes) -> bytes:
    """The one table in a ZIP file, as Qualtrics downloads it. Raises Unreadable."""
    import zipfile  # Only such a file pays for these imports.
    import zlib

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            parts = [part for part in archive.infolist() if re.fullmatch(_IN_ARCHIVE, part.filename)]
            if len(parts) != 1 or parts[0].file_size > limits.ITEMS_BYTES:
                most = limits.ITEMS_BYTES >> 20
                raise Unreadable(f"it is an archive, but not of one table of up to {most} MiB; unpack it, and name one")
            return archive.read(parts[0])
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, OSError):
        raise Unreadable(DAMAGED) from None


def _distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError("an object has a key twice")
    return found


_JSON = json.JSONDecoder(
    parse_float=_Number,
    parse_int=_Number,
    parse_constant=lambda word: None if word == "NaN" else word,
    object_pairs_hook=_distinct,
)
_BETWEEN = re.compile(r"[\s,]*")


def is_json_table(text: str) -> bool:
    return re.match(r'\s*(?:\[\s*)?\{\s*["}]', text) is not None


def _objects(text: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each with its line, or in a list with its number."""
    listed = re.match(r"\s*\[", text)
    at, counted, number = listed.end() if listed else 0, 0, 0 if listed else 1
    end = len(text.rstrip()) - 1 if listed else len(text)
    if listed and text[end] != "]":
        raise Unreadable("its JSON list has no end")
    while (between := _BETWEEN.match(text, at)) and (at := between.end()) < end:
        number, counted = number + (1 if listed else text.count("\n", counted, at)), at
        place = f"{'row' if listed else 'line'} {number}"
        try:
            value, at = _JSON.raw_decode(text, at)
        except (ValueError, RecursionError) as error:
            raise Unreadable(f"{place} is not valid JSON: {clipped(str(error), 80)}") from None
        if not isinstance(value, dict):
            raise Unreadable(f"{place} is not a JSON object")
        yield number, value


def _as_json(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_as_json(key)}: {_as_json(part)}" for key, part in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_as_json, value))}]"
    return value if isinstance(value, _Number) else json.dumps(value, ensure_ascii=False)


def _cell(value: Any) -> str:
    """A list has a line for each of its members."""
    if isinstance(value, list):
        return "\n".join(part if isinstance(part, str) else _as_json(part) for part in value) or "[]"
    return "" if value is None else str(value) if isinstance(value, str) else _as_json(value)


def _flat(value: Mapping[str, Any], above: str = "") -> Iterator[tuple[str, Any]]:
    for name, part in value.items():
        if isinstance(part, dict) and part and (said := _label(part)) is part:
            yield from _flat(part, f"{above}{name}.")
        else:
            yield above + name, said if isinstance(part, dict) and part else _label(part)


_LABELS = ("choices", "rating", "number", "text")


def _label(value: Any) -> Any:
    """What Label Studio wraps as {"choices": [...]} or [{"rating": 4}]. Any other value is returned itself."""
    inner = value[0] if isinstance(value, list) and len(value) == 1 else value
    if isinstance(inner, dict) and len(inner) == 1 and (name := next(iter(inner))) in _LABELS:
        return inner[name] if name != "text" or isinstance(inner[name], list) else value
    return value


def unwrapped(cell: str) -> str:
    """Of a cell of Label Studio's CSV."""
    try:
        value = _JSON.decode(cell) if cell.startswith(('{"', '[{"')) else cell
        return cell if (said := _label(value)) is value else _cell(said)
    except (ValueError, RecursionError):
        return cell


def _annotations(task: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """A task of Label Studio gives a row for each annotation, as in its CSV. Any other object is one row."""
    if not (isinstance(task.get("data"), dict) and isinstance(task.get("annotations"), list)):
        yield task
        return
    for annotation in task["annotations"] or [{}]:
        by, said = annotation.get("completed_by"), dict[str, list[Any]]()
        for result in annotation.get("result") or ():
            if "from_name" in result:
                value = _label(result.get("value"))
                said.setdefault(result["from_name"], []).extend(value if isinstance(value, list) else [value])
        rater = by.get("email") or by.get("id") if isinstance(by, dict) else by
        about = {"task_id": task.get("id"), "annotation_id": annotation.get("id"), "annotator": rater}
        data = {f"data.{name}" if name in said else name: value for name, value in task["data"].items()}
        yield {"id": task.get("id"), **about, **data, **({} if annotation.get("was_cancelled") else said)}


def _json_row(number: int, row: Mapping[str, Any]) -> dict[str, str]:
    cells: dict[str, str] = {}
    for name, part in _flat(row):
        if name in cells:
            raise Unreadable(f'its object {number} has "{clipped(name, 80)}" both as a key and nested; rename one')
        cells[name] = _cell(part)
    return cells


def _json_rows(text: str) -> Iterator[tuple[int, dict[str, str]]]:
    for number, value in _objects(text):
        try:
            rows = [_json_row(number, row) for row in _annotations(value)]
        except (AttributeError, TypeError, RecursionError):
            raise Unreadable(f"its object {number} is nested too deeply, or has malformed annotations") from None
        yield from ((number, row) for row in rows)


def json_records(text: str) -> Records:
    """The first record has the keys of all the objects. Raises Unreadable."""
    keys: dict[str, str] = {}
    for _, row in _json_rows(text):
        keys |= row
        if len(keys) > limits.MOST_COLUMNS:
            raise Unreadable(f"it has more than {limits.MOST_COLUMNS} keys")

    def whole(cells: Iterable[str]) -> list[str]:
        return [cell if cell.isascii() else encode(cell).decode() for cell in cells]

    def records() -> Iterator[Record]:
        yield 0, whole(keys)
        yield from ((number, whole(row.get(key, "") for key in keys)) for number, row in _json_rows(text))

    return records


def _plain(value: Any) -> Any:
    """A frame's missing values are not equal to themselves, and make floats of a column's integers."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, float):
        return None if value != value else int(value) if value.is_integer() else value
    return None if type(value).__name__ in ("NAType", "NaTType") else value


def frame_as_json_lines(frame: Any) -> bytes:
    """A data frame of pandas or polars, or a list of dicts. A named index is a column."""
    if hasattr(frame, "iter_rows"):
        rows: Iterable[Iterable[tuple[Any, Any]]] = (row.items() for row in frame.iter_rows(named=True))
    elif hasattr(frame, "itertuples"):
        frame = frame.reset_index() if any(n and n not in frame.columns for n in frame.index.names) else frame
        names = list(frame.columns)
        rows = (zip(names, row, strict=True) for row in frame.itertuples(index=False, name=None))
    else:
        rows = (row.items() for row in frame)
    members = (
        (f"{json.dumps(str(name))}: {json.dumps(_plain(value), default=str)}" for name, value in row) for row in rows
    )
    return "".join(f"{{{', '.join(row)}}}\n" for row in members).encode()
