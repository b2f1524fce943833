"""Progress in a notebook: one line that is drawn again in place."""

import sys
import time
from typing import Any

from ledger.projections.progress import Progress

_REDRAW_EVERY = 0.2
_LAST_NOTES = 5


def _shell() -> Any:
    """The kernel's, if we run in one. It has imported IPython by then, so nobody else pays for that."""
    shell = ipython.get_ipython() if (ipython := sys.modules.get("IPython")) else None
    return shell if hasattr(shell, "kernel") else None


class NotebookDisplay:
    """Call it with each Progress. Outside a notebook it shows nothing."""

    def __init__(self) -> None:
        self._in_kernel = _shell() is not None
        self._handle: Any = None
        self._drawn_at = 0.0
        self._notes: list[str] = []

    def __call__(self, progress: Progress) -> None:
        if not self._in_kernel:
            return
        told = (*(item.text for item in progress.news if not item.routine), *progress.notes)
        self._notes = [*self._notes, *told][-_LAST_NOTES:]
        if self._handle is None or progress.ended or time.monotonic() - self._drawn_at >= _REDRAW_EVERY:
            self._draw(progress)
            self._drawn_at = time.monotonic()

    def _draw(self, progress: Progress) -> None:
        from ledger.text import markup

        line = f"{progress.run}: {progress}"
        parts = markup.bar(progress.done + progress.failed, progress.total), markup.paragraph(line)
        shown = {"text/plain": line, "text/html": markup.joined([*parts, markup.bullets(self._notes)])}
        if self._handle is None:
            self._handle = sys.modules["IPython.display"].display(shown, raw=True, display_id=True)
        else:
            self._handle.update(shown, raw=True)
