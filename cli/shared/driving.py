"""What `run`, `chain` and `review` share: their options, and the text of a dry run."""

import os
import shlex
import shutil
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from ledger import DryRun, Interrupted, Progress
from ledger.core.state import ENDPOINTS
from ledger.projections.bill import estimate_lines
from ledger.text.escaping import count

from ..approve import at_terminal, design_lines
from ..options import typed_options
from .command import Call, tell

# Progress on stderr: a bar on a terminal, plain lines elsewhere.


def bar(progress: Progress, width: int) -> str:
    status = str(progress)
    room = max(0, min(30, width - len(status) - 4))
    done, settled = (room * count // progress.total for count in (progress.done, progress.done + progress.failed))
    return f"[{'#' * done}{'!' * (settled - done)}{'.' * (room - settled)}] {status}"[: width - 1]


class Display:
    """Call it with each Progress. A reader that goes away must not cost the agents their work."""

    def __init__(self) -> None:
        self._terminal = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._drawn = 0

    def __call__(self, progress: Progress) -> None:
        news = [item.text for item in progress.news if not (self._terminal and item.routine)]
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


def drive(verb: Callable[..., Any], *arguments: Any) -> Any:
    """What `verb` returns, even if a signal stopped it. The process is ours, so its handlers and limits are too."""
    from ledger.agents.programs import system

    system.allow_many_pipes()
    numbers = system.STOP_SIGNALS if threading.current_thread() is threading.main_thread() else ()
    heard = [number for number in numbers if signal.getsignal(number) is not signal.SIG_IGN]  # As under nohup.
    stop = threading.Event()

    def interrupt(number: int, _: object) -> None:
        if number != signal.SIGINT:  # No person is there to give it a second time.
            stop.set()
        raise KeyboardInterrupt

    before = {number: signal.signal(number, interrupt) for number in heard}
    try:
        return verb(*arguments, **typed_options(), confirm=at_terminal(), stop=stop, progress=Display(), notify=tell)
    except Interrupted as interrupted:
        return interrupted.result
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _preview(found: DryRun) -> Iterator[str]:
    most = f" (at most {found.most})" if found.most > found.agents else ""
    yield f"{found.run or 'A new run'}: {found.title} ({found.kind})"
    yield f"{count(found.agents, 'agent')} would start{most}, {found.wave} at a time, up to {found.timeout:g} s each."
    yield from design_lines(found.factors, found.repeats)
    for start in dict.fromkeys(found.starts):
        where = "" if start.agent in ENDPOINTS else f" in {start.folder},"
        who = f"The agent {start.role}" if found.kind == "chain" else f"Each {start.role}"
        yield f"{who},{where} with {', '.join(start.tools) or 'no tools'}:"
        yield f"  {shlex.join(start.arguments)}"
    yield from (f"Issue {id}: {title}" for id, title in found.issues.items())
    yield from (f"Set-up: {command}" for command in found.setup)
    yield from (f"Gate: {command}" for command in found.commands[len(found.setup) :])
    yield from estimate_lines(found.estimate)
    if found.approval == "pending":
        yield f"It is over the budget of {found.budget}: none starts until a person approves."
    yield "This was a dry run: nothing started, and nothing was recorded."


def show_dry_run(call: Call, found: DryRun) -> int:
    call.show(found, _preview(found), found.warnings)
    return 0


def again(stopped: str | None) -> str:
    if stopped == "error":
        return "Once that is mended, give the command again."
    return f"To go on, give the same command {'with a higher --max-cost' if stopped == 'max-cost' else 'again'}."


def going_on(stopped: str | None, message: str | None, by_name: str) -> Iterator[str]:
    """For a run with open units. With other agent options, the command that created it would stop to ask."""
    if stopped:
        yield f"Stopped: {(message or stopped).removesuffix('.')}. {again(stopped)}"
    else:
        yield "To ask the missing units again, give the same command."
    if stopped in (None, "error"):
        yield f"To change an option and keep this run, name it: {by_name}"
