"""Agents' tool calls as they happen, for `log --follow` in another process.

The log gets an agent's calls when it ends. Until then they are in one file beside the ledger, which goes with the pass.
"""

import json
import os
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ledger import layout
from ledger.text.credentials import MARK
from ledger.text.escaping import line
from ledger.text.secrets import without_secrets

MOST_CALLS = 2000
"""Of one agent."""
_LONGEST = 300


def calls_file(root: Path, run: str) -> Path:
    return root / layout.LEDGERS / f"{run}.calls"


class LiveCalls:
    def __init__(self, root: Path, run: str) -> None:
        self._path, self._lock = calls_file(root, run), threading.Lock()

    def add(self, start: int, calls: list[str], hidden: Sequence[str], call: str) -> None:
        """Add a call to those of the agent that event `start` started, as one short line without secrets."""
        if len(calls) >= MOST_CALLS:
            return
        for value in hidden:
            call = call.replace(value, MARK)
        tool, shown = re.match(r"\w{1,40}: ", call), without_secrets(call[: 20 * _LONGEST])
        call = " ".join((tool[0] + shown if tool and not shown.startswith(tool[0]) else shown).split())
        call = line(call if len(call) <= _LONGEST else f"{call[:_LONGEST]} ...")
        calls.append(call if len(calls) < MOST_CALLS - 1 else "Later calls are not listed.")
        flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | getattr(os, "O_NOFOLLOW", 0)
        with self._lock, suppress(OSError), open(os.open(self._path, flags, 0o600), "ab") as file:
            file.write(f"{json.dumps([start, len(calls), calls[-1]])}\n".encode())

    def clear(self) -> None:
        with self._lock, suppress(OSError):
            self._path.unlink()


class CallReader:
    def __init__(self, root: Path, run: str) -> None:
        self._path, self._read = calls_file(root, run), 0

    def new(self) -> Iterator[tuple[int, int, str]]:
        """Since the last look: each call, after its agent's start and its number among that agent's."""
        try:
            with self._path.open("rb") as file:
                file.seek(self._read if self._read <= os.fstat(file.fileno()).st_size else 0)
                whole, _, rest = file.read().rpartition(b"\n")
                self._read = file.tell() - len(rest)
        except OSError:
            whole, self._read = b"", 0
        for row in whole.splitlines():
            with suppress(ValueError, TypeError):
                start, number, call = json.loads(row)
                yield int(start), int(number), str(call)
