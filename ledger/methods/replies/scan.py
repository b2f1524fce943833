"""Find the JSON objects in prose, leaving out those that a model only thought about."""

import re
from typing import Any

from msgspec import Struct

from ledger.text import js

_REASONING = "think|thinking|thought|reasoning|scratchpad"
_TAG = rf"</?(?:{_REASONING})>|\[/?THINK\]"
# How Ollama ends a model's reasoning, and how the Harmony format starts its answer.
_END = r"\n\.\.\.done thinking\.|<\|channel\|>final"
OBJECT = r'\{[ \t\r\n]*["}]'
_MARK = rf"(?ai)(?P<object>{OBJECT})|(?P<mention>`(?:{_TAG})`(?!`))|(?P<end>{_END})|{_TAG}"
_TOKEN = re.compile(
    r'[ \t\r\n]*(?:(?P<string>"[^"\\\x00-\x1f]*(?:\\(?:["\\/bfnrt]|u[0-9a-fA-F]{4})[^"\\\x00-\x1f]*)*")'
    r"|(?P<mark>[{}\[\],:])"
    r"|(?P<scalar>true|false|null|-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?))"
)
_ALTERNATIVE = re.compile(r" ?(?:\||/(?![/*])|or\b)")
_CLOSER = {"{": "}", "[": "]"}


class Marks:
    """What begins an object, or begins or ends reasoning, in one text. As it stands, this is reading method 1."""

    pattern = _MARK

    def __init__(self, text: str) -> None:
        self.text = text

    def is_quoted(self, mark: re.Match[str], *, in_block: bool) -> bool:
        return mark["mention"] is not None


class TooDeep(ValueError):
    pass


class Undecided(dict[str, Any]):
    """An object that gives one key two values."""

    key: str


class Found(Struct, frozen=True, gc=False):
    """An object in the text. When it is not whole, `value` has the members that came before the slip."""

    start: int
    source: str
    value: dict[str, Any]
    whole: bool

    @property
    def end(self) -> int:
        """Where it ends in the text. A broken one ends with its last readable member, without the added brace."""
        end = self.start + len(self.source)
        return end if self.whole else end - 1


def _pairs(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    value = dict(pairs)
    if len(value) < len(pairs):
        for key, item in pairs:
            if type(item) is not type(value[key]) or item != value[key]:
                undecided = Undecided(value)
                undecided.key = key
                return undecided
    return value


_READER = js.reader(_pairs)


def _found(start: int, source: str, whole: bool) -> Found:
    return Found(start, source, _READER.raw_decode(source)[0] if len(source) > 2 else {}, whole)


def _object_at(text: str, start: int) -> tuple[Found, int]:
    """The object at `start`, and where the search goes on.

    A broken object is skipped, with all that is nested in it, except its last string: a stray quote may have
    swallowed the opening of the real answer. Only that one token is read twice, which keeps the search linear.
    (`json` cannot do this part: each of its errors counts the lines from the start of the text.)
    """
    closers = ["}"]
    position = resume = members = start + 1
    expected, may_close = "key", True
    while token := _TOKEN.match(text, position):
        kind, mark = token.lastgroup, token["mark"]
        if may_close and mark == closers[-1]:
            closers.pop()
            if not closers:
                return _found(start, text[start : token.end()], True), token.end()
            expected = ","
        elif expected == "value" and mark in _CLOSER:
            closers.append(_CLOSER[mark])
            if len(closers) > js.MAX_DEPTH:
                raise TooDeep
            expected = "key" if mark == "{" else "value"
        elif expected == "value" and not mark:
            expected = ","
        elif expected == "key" and kind == "string":
            expected = ":"
        elif mark == expected:
            expected = "key" if mark == "," and closers[-1] == "}" else "value"
        else:
            break
        may_close = expected == "," or mark in _CLOSER
        position = token.end()
        resume = token.start("string") + 1 if kind == "string" else position
        if expected == "," and len(closers) == 1 and not _ALTERNATIVE.match(text, position):  # true|false is no value.
            members = position
    return _found(start, text[start:members] + "}", False), resume


def _library_object_at(text: str, start: int) -> tuple[Found, int]:
    """The same as `_object_at`, and sooner for a whole object."""
    try:
        value, end = _READER.raw_decode(text, start)
    except ValueError:
        return _object_at(text, start)
    return Found(start, text[start:end], value, True), end


def objects(text: str, kind: type[Marks] = Marks) -> tuple[list[Found], bool]:
    """The outermost objects outside reasoning blocks, and whether any were inside one. Raises TooDeep."""
    found: list[Found] = []
    blocks: dict[str, None] = {}
    settled, thought, position = 0, False, 0
    # With so few brackets nothing is too deep, and `json` fails too seldom to slow the search.
    object_at = _library_object_at if text.count("{") + text.count("[") <= js.MAX_DEPTH else _object_at
    marks, pattern = kind(text), re.compile(kind.pattern)
    while mark := pattern.search(text, position):
        if mark["object"]:
            candidate, position = object_at(text, mark.start())
            found.append(candidate)
            continue
        position, name = mark.end(), mark[0].strip("<>[]◁▷/").lower()
        if marks.is_quoted(mark, in_block=bool(blocks)):
            continue
        if "/" not in mark[0] and not mark["end"]:
            settled = settled if blocks else len(found)
            blocks.setdefault(name)
        elif name in blocks and name != next(iter(blocks)):
            del blocks[name]
        else:  # Some chat templates open the block for the model, so a lone closing tag also ends one.
            blocks, thought = {}, thought or len(found) > settled
            del found[settled:]
    return (found[:settled], thought or len(found) > settled) if blocks else (found, thought)
