"""An isolated unit's changes, line by line."""

from collections.abc import Iterator
from difflib import unified_diff
from io import StringIO

from ledger import events as ev
from ledger.blobs import is_withheld
from ledger.core.swarm.isolation import was_erased
from ledger.core.swarm.state import Swarm
from ledger.text.encoding import as_printed

MOST_LINES = 20_000
"""Of all the files, before and after together. Comparing takes more than linear time."""


def _lines(run: Swarm, version: ev.FileVersion | None) -> list[str]:
    return list(StringIO(as_printed(run.blob(version.content)), newline="\n")) if version else []


def _compared(run: Swarm, changes: Iterator[tuple[str, ev.FileChange]]) -> Iterator[str]:
    left = MOST_LINES
    for path, change in changes:
        before, after = _lines(run, change.before), _lines(run, change.after)
        if any(each and is_withheld(run.blob(each.content)) for each in (change.before, change.after)):
            yield f"Not shown, being left out of the page that this run came from: {path}\n"
        elif any(each and (each.link or b"\0" in run.blob(each.content)) for each in (change.before, change.after)):
            yield f"Not shown, being binary or a link: {path}\n"
        elif len(before) + len(after) > left:
            yield f"Not shown, being past the limit of {MOST_LINES} lines: {path}\n"
        else:
            left -= len(before) + len(after)
            names = f"a/{path}" if change.before else "/dev/null", f"b/{path}" if change.after else "/dev/null"
            for line in unified_diff(before, after, *names):
                yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"


def diff_of(run: Swarm, unit: str) -> str | None:
    """Of its last work, whether that was brought back or not."""
    work = run.works.latest.get(unit)
    return None if work is None or was_erased(run, work) else "".join(_compared(run, work.changes()))
