"""Find the JSON objects in prose, leaving out those that a model only thought about."""

import re

from msgspec import Struct

from ledger.contracts.js import MAX_DEPTH

_REASONING = "think|thinking|thought|reasoning|scratchpad"
_MARK = re.compile(rf'(?P<object>\{{[ \t\n]*["}}])|<(?P<a>/?)(?:{_REASONING})>|\[(?P<b>/?)THINK\]', re.I | re.ASCII)
_TOKEN = re.compile(
    r'[ \t\n]*(?:(?P<string>"[^"\\\x00-\x1f]*(?:\\(?:["\\/bfnrt]|u[0-9a-fA-F]{4})[^"\\\x00-\x1f]*)*")'
    r"|(?P<mark>[{}\[\],:])"
    r"|(?P<scalar>true|false|null|-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?))"
)
_CLOSER = {"{": "}", "[": "]"}


class TooDeep(ValueError):
    pass


class Span(Struct, frozen=True):
    """An object's text; when it is not whole, as far as it was JSON."""

    start: int
    end: int
    whole: bool


def _object_at(text: str, start: int) -> tuple[Span, int]:
    """The object at `start`, and where the search goes on.

    A broken object is skipped, with all that is nested in it, except its last string: a stray quote may have
    swallowed the opening of the real answer. Only that one token is read twice, which keeps the search linear.
    """
    closers: list[str] = []
    position, resume, expected, may_close = start, start + 1, "value", False
    while token := _TOKEN.match(text, position):
        kind, mark = token.lastgroup, token["mark"]
        if may_close and mark == closers[-1]:
            closers.pop()
            if not closers:
                return Span(start, token.end(), True), token.end()
            expected = ","
        elif expected == "value" and mark in _CLOSER:
            closers.append(_CLOSER[mark])
            if len(closers) > MAX_DEPTH:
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
    return Span(start, position, False), resume


def objects(text: str) -> tuple[list[Span], bool]:
    """The outermost objects outside reasoning blocks, and whether any were inside one. Raises TooDeep."""
    spans: list[Span] = []
    settled, thinking, thought, position = 0, False, False, 0
    while mark := _MARK.search(text, position):
        position = mark.end()
        if mark["object"]:
            span, position = _object_at(text, mark.start())
            spans.append(span)
        elif mark["a"] or mark["b"]:
            # Some chat templates open the block for the model, so a lone closing tag also ends one.
            thinking, thought = False, thought or len(spans) > settled
            del spans[settled:]
        elif not thinking:
            settled, thinking = len(spans), True
    return (spans[:settled], thought or len(spans) > settled) if thinking else (spans, thought)
