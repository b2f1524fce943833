"""All that the command prints goes through here, so that no control character reaches the terminal raw."""

import sys
from collections.abc import Iterable, Sequence
from typing import TextIO

import msgspec

from ledger.contracts import js
from ledger.projections.text import json_safe, line


def _write(stream: TextIO, lines: Iterable[str]) -> None:
    text = "".join(f"{line(text)}\n" for text in lines)
    encoding = stream.encoding or "utf-8"
    stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
    stream.flush()


def say(lines: Iterable[str]) -> None:
    _write(sys.stdout, lines)


def tell(*lines: str) -> None:
    """On stderr: errors, warnings, questions and progress."""
    _write(sys.stderr, lines)


def say_bytes(data: bytes) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def say_json(result: object) -> None:
    """In UTF-8, whatever the locale."""
    say_bytes(json_safe(js.dumps(msgspec.to_builtins(result)).decode("utf-8")).encode("utf-8"))


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    """A table, with every column but the last padded to its widest cell."""
    shown = [[line(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*shown, strict=True)]
    return ["  ".join(map(str.ljust, row, [*widths[:-1], 0])).rstrip() for row in shown]
