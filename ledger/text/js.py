"""JavaScript's rules for numbers, strings and JSON, which the formats we keep were defined by."""

import json
import math
import re
from collections.abc import Callable, Iterable
from itertools import accumulate
from typing import Any, cast

import msgspec

MAX_DEPTH = 64
"""Deeper JSON is refused by count, since where Python's own recursion ends depends on its version."""

_SPACE = "\t\n\v\f\r \xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff" + "".join(map(chr, range(0x2000, 0x200B)))
_STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"?'

# Signs that msgspec's JSON may not be JavaScript's. One that is found inside a string costs only time.
_INDEX_KEY = re.compile(rb'"[0-9]+":')
_ODD_NUMBER = re.compile(rb"[:,\[]-?[0-9](?:[0-9]{15}|[0-9]*\.0\b|[0-9.]*e)")

# What is right as it stands is taken in long runs: strings, punctuation and short integers.
_NUMBER_OR_REST = rf'(?:{_STRING}|[^-"0-9NI]|[0-9]{{1,15}}(?![.e0-9]))++|(-?[0-9][-+.e0-9]*|NaN|-?Infinity)'.encode()


class JsonSlip(ValueError):
    """Text that is not JSON. Its wording depends on Python's version, so it is shown but never recorded."""

    def __init__(self, what: str, text: str, position: int) -> None:
        line, column = text.count("\n", 0, position) + 1, position - text.rfind("\n", 0, position)
        super().__init__(f"line {line}, column {column}: {what}")


def length(text: str) -> int:
    """In UTF-16 units: an emoji is 2."""
    return len(text) if text.isascii() else len(text.encode("utf-16-le", "surrogatepass")) // 2


def trim(text: str) -> str:
    return text.strip(_SPACE)


def number(value: float) -> int | float:
    """One form per number: 4.0 is 4, and what a double cannot hold exactly stays a double."""
    return int(value) if abs(value) <= 2**53 and value == int(value) else float(value)


def is_number(value: object) -> bool:
    return type(value) is int or (type(value) is float and math.isfinite(value))


def is_whole(value: float) -> bool:
    return value == math.floor(value)


def rounded(value: float, decimals: int) -> int | float:
    """`Math.round(x * 10^d) / 10^d`: halves go toward +infinity."""
    scale: float = 10.0**decimals
    scaled = value * scale
    if not math.isfinite(scaled):
        return scaled
    low = math.floor(scaled)
    return number((low + 1 if scaled - low >= 0.5 else low) / scale)


def number_text(value: float) -> str:
    if isinstance(value := number(value), int):
        return str(value)
    if not math.isfinite(value):
        return "null"
    text = repr(value)
    if "e" not in text:
        return text.removesuffix(".0")
    mantissa, power = text.split("e")
    sign = "-" if value < 0 else ""
    digits, exponent = mantissa.lstrip("-").replace(".", ""), int(power)
    if 0 < exponent < 21:
        return sign + digits.ljust(exponent + 1, "0")
    if -7 < exponent < 0:
        return f"{sign}0.{'0' * (-exponent - 1)}{digits}"
    return f"{mantissa}e{exponent:+}"


def as_text(value: object) -> str:
    """A card's or an answer's value as a brief shows it."""
    if isinstance(value, str):
        return value
    if type(value) in (int, float):
        return number_text(cast(float, value))
    if isinstance(value, list | tuple):
        return ", ".join(map(as_text, value))
    return compact(value)


def key_order(keys: Iterable[str]) -> list[str]:
    """An object's keys as JavaScript lists them: array indexes such as "7" first, ascending."""
    keys = list(keys)
    indexes = {key for key in keys if key.isdigit() and _is_index(key)}
    return sorted(indexes, key=int) + [key for key in keys if key not in indexes] if indexes else keys


def _is_index(key: str) -> bool:
    return key.isascii() and len(key) <= 10 and str(int(key)) == key and int(key) < 2**32 - 1


def _read_integer(text: str) -> int | float:
    return int(text) if len(text) < 16 else number(float(text))


def _refuse_constant(name: str) -> None:
    raise ValueError(name)


def reader(pairs: Callable[[list[tuple[str, Any]]], Any] | None = None) -> json.JSONDecoder:
    return json.JSONDecoder(
        parse_int=_read_integer,
        parse_float=lambda text: number(float(text)),
        parse_constant=_refuse_constant,
        object_pairs_hook=pairs,
    )


_READER = reader()


def loads(text: str) -> Any:
    """`JSON.parse`, to a depth of MAX_DEPTH. Raises JsonSlip."""
    if text.count("[") + text.count("{") > MAX_DEPTH and _depth(text) > MAX_DEPTH:
        _refuse_deep(text)
    try:
        return _READER.decode(text)
    except json.JSONDecodeError as error:
        raise JsonSlip(_advice(text, error.pos) or error.msg.removesuffix(" at"), text, error.pos) from None
    except ValueError as error:
        found = (m.start() for m in re.finditer(_STRING + "|NaN|-?Infinity", text) if m[0][0] != '"')
        raise JsonSlip(f"{error} is not a JSON number", text, next(found, 0)) from None


def _outside_strings(text: str) -> str:
    """Exact as far as the text is JSON, and with no loop in Python, since it may have millions of tokens."""
    return "".join(text.replace("\\\\", "").replace('\\"', "").split('"')[::2])


def has_more_values(text: str, most: int) -> bool:
    """Told by its commas and brackets, far sooner than by parsing it."""

    def marks(part: str) -> int:
        return sum(map(part.count, ",[{"))

    return marks(text) > most and marks(_outside_strings(text)) > most


def _depth(text: str) -> int:
    others = bytes(range(256)).translate(None, b"[]{}")
    steps = (
        _outside_strings(text).encode("ascii", "ignore").translate(bytes.maketrans(b"[{]}", b"\1\1\xff\xff"), others)
    )
    return max(accumulate(memoryview(steps).cast("b")), default=0)


def _refuse_deep(text: str) -> None:
    depth = 0
    for token in re.finditer(_STRING + r"|([\[{])|([\]}])", text, re.DOTALL):
        if token[1]:
            depth += 1
        elif token[2]:
            depth -= 1
        if depth > MAX_DEPTH:
            raise JsonSlip(f"nested more than {MAX_DEPTH} levels deep", text, token.start())


def _advice(text: str, position: int) -> str | None:
    before, here = text[:position].rstrip()[-1:], text[position : position + 80].lstrip()
    if not here:
        return "the text ends before the JSON does" if before else "there is nothing in it"
    if (before == "," and here[0] in "]}") or (here[0] == "," and here[1:].lstrip()[:1] in ("]", "}")):
        return "remove the comma before the closing bracket"
    if here[0] in "'“”‘’":
        return 'JSON texts and keys take straight double quotes (")'
    if here.startswith(("//", "/*", "#")):
        return "JSON has no comments"
    if here.startswith(("True", "False", "None")):
        return "JSON spells them true, false and null"
    if here.startswith("```"):
        return "remove the Markdown fence"
    return None


def _in_key_order(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _in_key_order(value[key]) for key in key_order(value)}
    if isinstance(value, list | tuple):
        return [_in_key_order(item) for item in value]
    return value


def _respell_numbers(data: bytes) -> bytes:
    def respelled(token: re.Match[bytes]) -> bytes:
        return number_text(float(token[1])).encode() if token[1] else token[0]

    return re.sub(_NUMBER_OR_REST, respelled, data)


def _stringify(value: object, indent: int | None, plain: bool = False) -> bytes:
    """A library's JSON, put right where JavaScript differs: index keys, numbers such as 4.0, and half emoji."""
    try:
        data = msgspec.json.encode(value)
    except UnicodeEncodeError:  # Half an emoji. JavaScript writes its escape, as `backslashreplace` does.
        separators = (",", ": ") if indent else (",", ":")
        text = json.dumps(_in_key_order(value), ensure_ascii=False, indent=indent, separators=separators)
        return _respell_numbers(text.encode("utf-8", "backslashreplace"))
    if not plain and _INDEX_KEY.search(data):
        data = msgspec.json.encode(_in_key_order(value))
    if isinstance(value, int | float) or (not plain and _ODD_NUMBER.search(data)):
        data = _respell_numbers(data)
    return msgspec.json.format(data, indent=indent) if indent else data


def compact(value: object) -> str:
    """`JSON.stringify(value)`."""
    return _stringify(value, None).decode("utf-8")


def dumps(value: object, *, plain: bool = False) -> bytes:
    """A JSON file: UTF-8, indented by two, with a final newline.

    `plain` says that its keys are words and its numbers small integers, which spares two searches.
    """
    return _stringify(value, 2, plain) + b"\n"
