"""Read a program's JSON output without trusting its shape, which changes from version to version."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from typing import Any

Object = dict[str, Any]

_JSON_LINE = re.compile(rb'^(?:\xef\xbb\xbf)?[ \t\r\[]*\{ *".*', re.MULTILINE)


def objects(stdout: bytes) -> Iterator[Object]:
    """The objects of one JSON document or of JSON lines, arrays opened. Lines that are not JSON are skipped."""
    whole = _parse(stdout)
    for value in [whole] if whole is not None else (_parse(line[0]) for line in _JSON_LINE.finditer(stdout)):
        yield from (item for item in (value if isinstance(value, list) else [value]) if isinstance(item, dict))


def dig(value: object, *path: str) -> Any:
    """The value at a path of keys, or None."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def string(value: object, *path: str) -> str:
    """The string at a path of keys, or an empty one."""
    found = dig(value, *path)
    # JSON may spell half a surrogate pair, which UTF-8 cannot hold.
    return found.encode("utf-8", "replace").decode("utf-8") if isinstance(found, str) else ""


def items(value: object, *path: str) -> list[Any]:
    """The list at a path of keys, or an empty one."""
    found = dig(value, *path)
    return found if isinstance(found, list) else []


def status(value: object, *path: str) -> int | None:
    """The HTTP status at a path of keys, or None."""
    found = dig(value, *path)
    return found if type(found) is int else None


def total(amounts: Iterable[object]) -> float | None:
    """The sum of the numbers. Programs print 0 for what they do not know, so a sum of 0 is None."""
    return round(math.fsum(a for a in amounts if isinstance(a, int | float) and 0 < a < 1e15), 12) or None


def count(amounts: Iterable[object]) -> int | None:
    """As `total`, for tokens."""
    return round(total(amounts) or 0) or None


def _parse(data: bytes) -> object:
    try:
        return json.loads(data.decode("utf-8-sig", "replace"))
    except (ValueError, RecursionError):
        return None
