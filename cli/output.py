"""All that the command prints goes through here, so that no control character reaches the terminal raw."""

import errno
import json
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import TextIO

import msgspec

from ledger.text import js
from ledger.text.escaping import json_safe, line


@contextmanager
def _delivering(stream: TextIO) -> Iterator[None]:
    """A reader that has left, such as `head`, neither stops the work nor changes its exit code."""
    try:
        yield
        stream.flush()
    except OSError as error:
        with open(os.devnull, "wb") as nowhere:  # Or Python would fail once more, flushing it on the way out.
            os.dup2(nowhere.fileno(), stream.fileno())
        if stream is sys.stdout and error.errno not in (errno.EPIPE, errno.EINVAL):  # The second is Windows's EPIPE.
            tell(f"Swarm: The output could not be written: {error.strerror}. What was recorded is safe.")
            raise SystemExit(1) from None


def _write(stream: TextIO | None, lines: Iterable[str]) -> None:
    text = "".join(f"{line(text)}\n" for text in lines)
    if stream is not None:
        encoding = stream.encoding or "utf-8"
        with _delivering(stream):
            stream.write(text.encode(encoding, "backslashreplace").decode(encoding))


def say(lines: Iterable[str]) -> None:
    _write(sys.stdout, lines)


def tell(*lines: str) -> None:
    """On stderr: errors, warnings, questions and progress."""
    _write(sys.stderr, lines)


def say_bytes(data: bytes) -> None:
    if sys.stdout is not None:
        with _delivering(sys.stdout):
            sys.stdout.flush()
            sys.stdout.buffer.write(data)


def _as_json(value: object) -> bytes:
    """In UTF-8, whatever the locale."""
    data = js.dumps(msgspec.to_builtins(value))
    return data if data.isascii() and b"\x7f" not in data else json_safe(data.decode("utf-8")).encode("utf-8")


def json_line(result: object) -> str:
    return json.dumps(msgspec.to_builtins(result))


def say_json(result: object) -> None:
    say_bytes(_as_json(result))


def say_json_with(result: object, key: str, items: Iterator[object]) -> None:
    """As `say_json`, with `items` read a few at a time into the empty list that `result` has under `key`."""
    opening = f'\n  "{key}": ['.encode()
    before, _, after = _as_json(result).partition(opening)
    say_bytes(before + opening)
    comma = b""
    while part := list(islice(items, 200)):
        # In a list within a list, the items come out indented as they are under the key.
        say_bytes(comma + _as_json([part])[len(b"[\n  [") : -len(b"\n  ]\n]\n")])
        comma = b","
    say_bytes(b"\n  " + after if comma else after)


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    """A table, with every column but the last padded to its widest cell."""
    shown = [[line(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*shown, strict=True)]
    return ["  ".join(map(str.ljust, row, [*widths[:-1], 0])).rstrip() for row in shown]
