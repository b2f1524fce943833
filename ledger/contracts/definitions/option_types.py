"""The types that an option can have, and how each is written in Python, on the command line and in `options.json`."""

import json
import math
import posixpath
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from ledger.contracts import limits
from ledger.contracts.definitions.study import as_typed, parse_vary
from ledger.contracts.recorded import CONTEXT_NAME
from ledger.contracts.shape import NOT_BLANK, Node, Pattern, Source
from ledger.errors import InputError, SwarmError
from ledger.text import js
from ledger.text.credentials import without_credentials

IN_PYTHON = "inline"
"""Stands for the path of what Python gives in place of a file."""
_NAME_LENGTH = 200
_MOST_PARAMS = 50
_HEADING_LENGTH = 2000
_MOST_COLUMNS = 200
_RUN_NAME = Pattern("[A-Za-z0-9][A-Za-z0-9_-]{0,199}", "the name or the id of a run")


class OptionType(Struct, frozen=True):
    python: str
    """The annotation of its keyword."""
    word: Literal["text", "path", "agent", "whole", "number", "flag", "switch"] | None = "text"
    """What the command line reads for it. None if only Python has it."""
    take: Callable[[Any], Any] = lambda value: value
    """From what a Python caller gives to the type of the table's field."""
    parse: Callable[[Iterable[str]], Any] | None = None
    """For a flag that may be repeated: from all its words to what Python takes."""
    words: Callable[[Any], Iterable[str]] = lambda value: [str(value)]
    """The way back to the command line, for a suggested command. Each word follows the flag."""
    read: Callable[[Node], Any] = lambda node: node.text(_NAME_LENGTH)
    schema: dict[str, Any] = {}
    """Both for `options.json`."""


class Inline(Struct, frozen=True):
    """A text, a dict or a data frame, given in place of a file."""

    value: Any
    or_path: bool = False
    """It only looks like a text, so a file of that name would be meant."""


def is_text(given: str) -> bool:
    """Whether it reads as a text, and not as the name of a file."""
    is_file = re.search(r"\w\.[A-Za-z]\w{1,3}$", given) and not re.search(r"[.!?:] ", given) and len(given.split()) < 8
    return "\n" in given or bool(not is_file and re.search(r"\s\S+\s|[^./][.!?。！？]$", given))


def plain(value: Any) -> Any:
    """What Python or TOML gives, as JSON would."""
    if isinstance(value, Mapping):
        return {str(key): plain(one) for key, one in value.items() if one is not None}
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return list(map(plain, value))
    if isinstance(value, float) and js.is_number(value):
        return js.number(value)
    return _built_in(value) if isinstance(value, str | Real) else str(value)


def _text_schema(most: int) -> dict[str, Any]:
    return {"type": "string", "maxLength": most, "pattern": NOT_BLANK}


def _by_name_schema(values: dict[str, Any], most: int) -> dict[str, Any]:
    names = {"pattern": f"^{CONTEXT_NAME.regex}$"}
    return {"type": "object", "propertyNames": names, "additionalProperties": values, "maxProperties": most}


def _list_schema(items: dict[str, Any], least: int, most: int) -> dict[str, Any]:
    return {"type": "array", "items": items, "minItems": least, "maxItems": most}


def _built_in(value: object) -> object:
    """The numbers of NumPy and pandas are not `int` or `float`. Anything else is left for its limit to refuse."""
    if isinstance(value, bool) or not isinstance(value, Real):
        return value
    return int(value) if isinstance(value, Integral) else float(value)


def is_amount(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < math.inf


def _text(given: object) -> str:
    if not isinstance(given, str):
        raise TypeError
    return given


A_MARGIN = r"(?i)(?:±|\+/?-)? ?([0-9]{0,12}\.?[0-9]{1,12}(?:e-[0-9]{1,2})?) ?(%|pp|pts?|points?)?"


def _margin(given: object) -> str:
    """Its number, with % after it if it was said to be in points."""
    if not (found := re.fullmatch(A_MARGIN, str(given).strip())) or not float(found[1]):
        raise SwarmError("A margin is a number above 0, such as 5 for five points of a rate, or 0.2 for a mean.")
    return found[1] + "%" * bool(found[2])


def _until_clear(given: object) -> bool | str:
    return given if isinstance(given, bool) else _margin(given)


def _read_margin(node: Node, take: Callable[[object], bool | str]) -> bool | str | None:
    try:
        return take(node.value)
    except SwarmError:
        node.report("must be a margin above 0", "write 5 for five points of a rate. A study takes until_clear = true.")
        return None


def _texts(given: Any) -> tuple[str, ...]:
    if isinstance(given, Mapping):  # Only its keys would be taken.
        raise TypeError
    return (given,) if isinstance(given, str) else tuple(map(_text, given))


def _read_texts(node: Node) -> tuple[str, ...]:
    nodes = [node] if isinstance(node.value, str) else node.items(0, _MOST_PARAMS)
    return tuple(one.text(_HEADING_LENGTH) for one in nodes)


class RepeatedFlag(tuple[str, ...]):
    """The words of a flag. Where it has room for only one, the last holds, as with any other."""

    __slots__ = ()


def _models(given: Any) -> str | tuple[str, ...]:
    words = _texts([f"{name}={_text(one)}" for name, one in given.items()] if isinstance(given, Mapping) else given)
    return words[0] if len(words) == 1 else words


def _read_models(node: Node) -> str | tuple[str, ...]:
    if isinstance(node.value, dict):
        return _models({name: one.text(_NAME_LENGTH) for name, one in node.entries(_MOST_PARAMS, None).items()})
    return _models(_read_texts(node))


def _path(given: Any) -> str:
    path = given.__fspath__() if hasattr(given, "__fspath__") else given
    if not isinstance(path, str):
        raise TypeError(f"expected str or os.PathLike object, not {type(given).__name__}")
    return path


def _read_path(node: Node) -> str:
    """A path in the file starts at the file's own folder, so the folder can be copied or renamed."""
    return posixpath.join(posixpath.dirname(node.source.path), node.text(limits.PATH_LENGTH))


def _or_dict(given: Any) -> str | Inline | None:
    return Inline(plain(given)) if isinstance(given, Mapping) else _path(given) or None


def _or_rows(given: Any) -> str | Inline | None:
    if isinstance(given, list | tuple) and given and all(isinstance(one, str) for one in given):
        return Inline([{"id": at, "text": text} for at, text in enumerate(given, 1)])
    is_rows = hasattr(given, "columns") or (isinstance(given, list) and all(isinstance(row, Mapping) for row in given))
    return Inline(given) if is_rows else _path(given) or None


def _or_text(given: Any) -> str | Inline:
    if isinstance(given, Mapping) and given.keys() == {"text"}:
        return Inline(_text(given["text"]))
    return Inline(given, or_path=True) if isinstance(given, str) and is_text(given) else _path(given)


def read_text(node: Node, *, plain: bool = False) -> str | Inline:
    """A path, or a table with the text itself. With `plain`, the text may also stand in the path's place."""
    if isinstance(node.value, dict):
        return Inline(node.keys("text")["text"].text(limits.FILE_BYTES))
    if isinstance(node.value, str) and is_text(node.value):
        if plain:
            return Inline(node.value)
        if "\n" in node.value or re.search(r"[.!?。！？](\s|$)|\{\{", node.value):
            node.fail("must be the path of a file", f'For the text itself, write {node.place}.text = "...".')
    return _read_path(node)


def paths(given: Any) -> tuple[str, ...]:
    """From one path, or several."""
    return tuple(map(_path, [given] if isinstance(given, str) or hasattr(given, "__fspath__") else given))


class _TypedPath(Struct, frozen=True):
    """What the command line gives is never taken for a text."""

    path: str

    def __fspath__(self) -> str:
        return self.path


def _parse_contexts(words: Iterable[str]) -> dict[str, _TypedPath]:
    contexts: dict[str, _TypedPath] = {}
    for pair in words:
        name, _, path = pair.partition("=")
        if not name or not path:
            raise SwarmError(f"A context is written NAME=FILE: {pair}")
        if name in contexts:
            raise SwarmError(f'Context "{name}" is given twice. Keep one --context {name}=FILE.')
        contexts[name] = _TypedPath(path)
    return contexts


def parse_columns(words: Iterable[str]) -> dict[str, str]:
    """Each `--column FIELD=HEADING`. A heading may hold `=` itself."""
    columns: dict[str, str] = {}
    for pair in words:
        name, _, heading = (part.strip() for part in pair.partition("="))
        if not name or not heading:
            raise SwarmError(f"--column is written FIELD=HEADING, such as 'buys=Would you buy it?': {pair}")
        if name in columns:
            raise SwarmError(f'"{name}" is given two columns. Keep one --column {name}=HEADING.')
        columns[name] = heading
    return columns


Variants = dict[str, str | Inline]
"""The texts of a varied context, each under the name that results give it."""


def named_texts(texts: Sequence[str]) -> Variants:
    """A, B and so on. Words of the text would do better, but a name stays in the log when the text is erased."""
    return {chr(ord("A") + at % 26) * (at // 26 + 1): Inline(text) for at, text in enumerate(texts)}


def _read_values(node: Node) -> tuple[str, ...] | Variants:
    if isinstance(node.value, dict) and not isinstance(node.value.get("text"), list):
        return {name: read_text(at, plain=True) for name, at in node.entries(limits.FACTOR_VALUES.most, None).items()}
    values = (node.keys("text")["text"] if isinstance(node.value, dict) else node).items(*limits.FACTOR_VALUES)
    if isinstance(node.value, dict) or any(isinstance(one.value, dict) for one in values):
        texts = (one if isinstance(node.value, dict) else one.keys("text")["text"] for one in values)
        return named_texts([one.text(limits.FILE_BYTES) for one in texts])
    return tuple(js.as_text(one.value) if js.is_number(one.value) else one.text(limits.FILE_BYTES) for one in values)


def _read_vary(node: Node) -> dict[str, tuple[str, ...] | Variants]:
    return {name: _read_values(values) for name, values in node.entries(limits.MOST_FACTORS, CONTEXT_NAME).items()}


def _vary(given: Mapping[str, Any]) -> dict[str, tuple[str, ...] | Variants]:
    found, problems = dict[str, tuple[str, ...] | Variants](), list[str]()
    for name, values in given.items():
        written = plain(values)
        if isinstance(written, dict) or (isinstance(written, list) and any(isinstance(v, dict) for v in written)):
            found[name] = _read_values(Node(written, Source("vary", "the call", b""), problems, name))
        else:
            found |= as_typed({name: written})
    if problems:
        raise InputError(*problems)
    return found


def _parse_params(words: Iterable[str]) -> dict[str, Any]:
    params = {}
    for pair in words:
        name, equals, value = pair.partition("=")
        if not (name and equals):
            raise SwarmError("A parameter is written NAME=JSON, such as --param top_p=0.9")
        if name in params:
            raise SwarmError(f'Parameter "{name}" is given twice. Keep one --param {name}=JSON.')
        try:
            params[name] = json.loads(value)
        except (ValueError, RecursionError):
            raise SwarmError(f"--param {name} is not JSON. {_how_to_write(name, value.strip())}") from None
    return params


def _how_to_write(name: str, value: str) -> str:
    if re.fullmatch(r"-?[0-9]*[.,][0-9]+", value):
        return f"A number is written so: --param {name}={float(value.replace(',', '.'))}"
    if word := {"True": "true", "False": "false", "None": "null"}.get(value):
        return f"Write --param {name}={word}"
    if value.startswith(("{", "[")):
        return f"""Keep its quotes from the shell, as in --param '{name}={{"key": "text"}}'"""
    return f"""A text needs quotes: --param '{name}="text"'"""


def _param_words(params: Mapping[str, Any]) -> list[str]:
    return [f"{name}={json.dumps(without_credentials(value, name))}" for name, value in params.items()]


def _price(given: str | Sequence[float]) -> tuple[float, ...]:
    if isinstance(given, str) and re.fullmatch(r"0,0*[1-9][0-9]*", given.strip()):
        raise SwarmError(
            "--price takes two prices with decimal points, such as 0.15,0.60, and this looks like one with a decimal "
            "comma. If input is free, write its price as 0.0."
        )
    try:
        rates = tuple(map(float, given.split(",") if isinstance(given, str) else given))
    except (TypeError, ValueError):
        rates = ()
    if len(rates) != 2 or not all(map(is_amount, rates)):
        raise SwarmError("--price takes IN,OUT: US dollars per million tokens, such as 0.15,0.60.")
    return rates


def _read_price(node: Node) -> tuple[float, ...]:
    rates = [rate.number() for rate in node.items(2, 2)]
    return _price(rates) if node.sound else ()


def _price_words(rates: tuple[float, ...]) -> list[str]:
    """A free input keeps its point, or it would look like a decimal comma."""
    return [",".join(str(rate).removesuffix(".0") if rate else "0.0" for rate in rates)]


_NUMBER_SCHEMA = {"type": "number"}
_PATH_SCHEMA = _text_schema(limits.PATH_LENGTH)
_INLINE_SCHEMA = {"properties": {"text": _text_schema(limits.FILE_BYTES)}, "additionalProperties": False}
TEXT_SCHEMA: dict[str, Any] = {
    "type": ["string", "object"],
    "pattern": NOT_BLANK,
    "required": ["text"],
    **_INLINE_SCHEMA,
}
_VALUES_SCHEMA = _list_schema({"anyOf": [_NUMBER_SCHEMA, TEXT_SCHEMA]}, *limits.FACTOR_VALUES) | {
    "type": ["array", "object"],
    "additionalProperties": TEXT_SCHEMA,
}

COMMAND = OptionType("str", schema=_text_schema(_NAME_LENGTH))
"""Its agent refuses what is no text, and says how to write a command line."""
TEXT = replace(COMMAND, take=_text)
TEXTS = OptionType(
    "str | Sequence[str]",
    take=_texts,
    parse=tuple,
    words=tuple,
    read=_read_texts,
    schema={"type": ["string", "array"], "items": _text_schema(_HEADING_LENGTH), "maxItems": _MOST_PARAMS},
)
MODELS = replace(
    TEXTS,
    python="str | Sequence[str] | Mapping[str, str]",
    take=_models,
    parse=RepeatedFlag,
    words=lambda given: (given,) if isinstance(given, str) else given,
    read=_read_models,
    schema=TEXTS.schema | {"type": ["string", "array", "object"], "additionalProperties": _text_schema(_NAME_LENGTH)},
)
"""One model, or several for the jurors. `NAME=MODEL` names its juror."""
AGENT, AGENTS = replace(TEXT, word="agent"), replace(TEXTS, word="agent")
PATH = OptionType("PathLike", "path", _path, read=_read_path, schema=_PATH_SCHEMA)
PATHS = OptionType("PathLike | Sequence[PathLike]", "path", paths, parse=tuple, words=tuple)
FILE = replace(PATH, take=lambda given: _path(given) or None)
FORM = replace(FILE, python="PathLike | Mapping[str, Any]", take=_or_dict)
TABLE = replace(FILE, python="PathLike | Rows", take=_or_rows)
RUN = replace(PATH, word="text", read=lambda node: node.matching(_RUN_NAME), schema=_text_schema(_NAME_LENGTH))
PART = OptionType("Any", None, plain)
"""A key of a run file, given as a keyword."""
WHOLE = OptionType(
    "int",
    "whole",
    _built_in,
    read=lambda node: node.integer(0, limits.LARGEST_NUMBER),
    schema={"type": "integer", "minimum": 0, "maximum": limits.LARGEST_NUMBER},
)
NUMBER = OptionType(
    "float", "number", _built_in, words=lambda n: [str(n).removesuffix(".0")], read=Node.number, schema=_NUMBER_SCHEMA
)
FLAG = OptionType("bool", "flag", read=Node.flag, schema={"type": "boolean"})
SWITCH = replace(FLAG, word="switch")
MARGIN = OptionType(
    "float | str", take=_margin, read=lambda node: _read_margin(node, _margin), schema={"type": ["number", "string"]}
)
UNTIL_CLEAR = OptionType(
    "bool | float | str",
    "flag",
    _until_clear,
    read=lambda node: _read_margin(node, _until_clear),
    schema={"type": ["boolean", "number", "string"]},
)
QUESTION = OptionType("Callable[[str], bool]", "flag")
"""Python gives a function that gets a warning and says whether to go on. The flag says yes."""
CONTEXTS = OptionType(
    "Mapping[str, PathLike | Mapping[str, str]]",
    take=lambda contexts: {name: _or_text(path) for name, path in contexts.items()},
    parse=_parse_contexts,
    read=lambda node: {name: read_text(at) for name, at in node.entries(limits.CONTEXTS.most, CONTEXT_NAME).items()},
    schema=_by_name_schema(TEXT_SCHEMA, limits.CONTEXTS.most),
)
HEADING = replace(TEXT, read=lambda node: node.text(_HEADING_LENGTH), schema=_text_schema(_HEADING_LENGTH))
COLUMNS = OptionType(
    "Mapping[str, str]",
    take=lambda columns: {_text(name): _text(heading) for name, heading in columns.items()},
    parse=parse_columns,
    words=lambda columns: [f"{name}={heading}" for name, heading in columns.items()],
    read=lambda node: {name: HEADING.read(at) for name, at in node.entries(_MOST_COLUMNS, None).items()},
    schema={"type": "object", "additionalProperties": HEADING.schema, "maxProperties": _MOST_COLUMNS},
)
VARY = OptionType(
    "Mapping[str, Iterable[object]]",
    take=_vary,
    parse=parse_vary,
    read=_read_vary,
    schema=_by_name_schema(_VALUES_SCHEMA, limits.MOST_FACTORS),
)
PARAMS = OptionType(
    "Mapping[str, Any]",
    take=dict,
    parse=_parse_params,
    words=_param_words,
    read=lambda node: {name: at.value for name, at in node.entries(_MOST_PARAMS, None).items()},
    schema={"type": "object", "maxProperties": _MOST_PARAMS},
)
PRICE = OptionType(
    "str | Sequence[float]",
    take=_price,
    words=_price_words,
    read=_read_price,
    schema=_list_schema(_NUMBER_SCHEMA, 2, 2),
)
