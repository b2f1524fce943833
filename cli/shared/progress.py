"""Progress on stderr: a bar on a terminal, plain lines elsewhere."""

import os
import shutil
import sys
from contextlib import suppress

from ledger import events as ev
from ledger.flows.options import Progress
from ledger.projections.bill import dollars
from ledger.projections.log import sentence
from ledger.text.escaping import clipped

from .output import tell

_ROUTINE = (ev.AgentStarted, ev.BriefsWritten, ev.BranchCreated, ev.PassEnded)


def _is_news(event: ev.Event) -> bool:
    if isinstance(event, ev.AgentFinished):
        return event.failure is not None
    return not isinstance(event, _ROUTINE) or (isinstance(event, ev.AgentStarted) and event.role is not None)


def _status(progress: Progress) -> str:
    parts = [f"{progress.done}/{progress.total} done", f"{progress.failed} failed", f"{progress.running} running"]
    parts.append(dollars(progress.cost_usd))
    if progress.seconds_left:
        minutes, seconds = divmod(round(progress.seconds_left), 60)
        parts.append(f"{minutes}:{seconds:02} left")
    return ", ".join(parts)


def bar(progress: Progress, width: int) -> str:
    status = _status(progress)
    room = max(0, min(30, width - len(status) - 4))
    done, settled = (room * count // progress.total for count in (progress.done, progress.done + progress.failed))
    return f"[{'#' * done}{'!' * (settled - done)}{'.' * (room - settled)}] {status}"[: width - 1]


class Display:
    """Call it with each Progress. A reader that goes away must not cost the agents their work."""

    def __init__(self) -> None:
        self._terminal = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._drawn = 0

    def __call__(self, progress: Progress) -> None:
        news = [e for e in progress.events if _is_news(e) and not (self._terminal and isinstance(e, ev.AnswerFiled))]
        count = "" if self._terminal else f"[{progress.done + progress.failed}/{progress.total}] "
        with suppress(OSError):
            self._draw("")
            tell(*(count + clipped(sentence(event), 400) for event in news), *progress.notes)
            if not any(isinstance(event, ev.PassEnded) for event in progress.events):
                self._draw(bar(progress, shutil.get_terminal_size().columns))

    def _draw(self, text: str) -> None:
        if self._terminal:
            sys.stderr.write(f"\r{' ' * self._drawn}\r{text}")
            sys.stderr.flush()
            self._drawn = len(text)
