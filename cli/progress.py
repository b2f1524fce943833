"""Progress on stderr while agents work: a bar on a terminal, and plain lines elsewhere."""

import os
import shutil
import sys
from contextlib import suppress

from ledger import Progress

from .output import tell

_TOLD_SINGLY = 10
"""Without a terminal, a run of more units gets a line for each tenth, and not for each answer."""


def bar(progress: Progress, width: int) -> str:
    status = str(progress)
    room = max(0, min(30, width - len(status) - 4))
    done, settled = (room * count // progress.total for count in (progress.done, progress.done + progress.failed))
    return f"[{'#' * done}{'!' * (settled - done)}{'.' * (room - settled)}] {status}"[: width - 1]


class Display:
    """Call it with each Progress. A reader that goes away must not cost the agents their work."""

    def __init__(self) -> None:
        self._terminal = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._drawn = self._tenths = 0

    def __call__(self, progress: Progress) -> None:
        is_long, tenths = progress.total > _TOLD_SINGLY, 10 * (progress.done + progress.failed) // (progress.total or 1)
        news = [item.text for item in progress.news if not ((self._terminal or is_long) and item.routine)]
        if is_long and not self._terminal and tenths > self._tenths:
            news.append(str(progress))
        self._tenths = tenths
        count = "" if self._terminal else f"[{progress.done + progress.failed}/{progress.total}] "
        with suppress(OSError):
            self._draw("")
            tell(*(count + text for text in news), *progress.notes)
            if not progress.ended:
                self._draw(bar(progress, shutil.get_terminal_size().columns))

    def _draw(self, text: str) -> None:
        if self._terminal:
            sys.stderr.write(f"\r{' ' * self._drawn}\r{text}")
            sys.stderr.flush()
            self._drawn = len(text)
