"""Every call that differs between POSIX and Windows.

Run as a script, this file is the watchdog, so it imports the standard library alone.
"""

import contextlib
import os
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Iterable
from typing import Any

GRACE = 1.5
"""Seconds between asking a group to end and killing it. Agents use them to end their tools' own groups."""

if sys.platform == "win32":
    OWN_GROUP: dict[str, Any] = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
    STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)

    def end_groups(groups: Iterable[int]) -> None:
        """End each process and its descendants."""
        if pids := [word for group in groups for word in ("/PID", str(group))]:
            subprocess.run(["taskkill", "/F", "/T", *pids], capture_output=True, check=False)

    def end_leftovers(group: int) -> None:
        """Nothing: Windows finds a tree by its root, and a finished root's id may be another program's by now."""

    def allow_many_pipes() -> None:
        """Nothing: Windows has no low limit to raise."""

    def split(command: str) -> list[str]:
        """Split a command line into words. A backslash is part of a path here, not an escape."""
        return shlex.split(command.replace("\\", "\\\\"))

    def join(words: Iterable[str]) -> str:
        """The command line that `split` makes these words of."""
        return " ".join('"' + word.replace('"', '"\'"\'"') + '"' for word in words)

else:
    import resource

    # A session rather than a group: with no terminal, a password prompt fails at once instead of stopping the agent.
    OWN_GROUP: dict[str, Any] = {"start_new_session": True}
    STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

    def end_groups(groups: Iterable[int]) -> None:
        """End each process group: politely, then by force."""
        alive = _send(signal.SIGTERM, groups)
        deadline = time.monotonic() + GRACE
        while alive and time.monotonic() < deadline:
            time.sleep(0.02)
            alive = _send(0, alive)
        _send(signal.SIGKILL, alive)

    def end_leftovers(group: int) -> None:
        """Kill whatever a finished process left behind in its group."""
        _send(signal.SIGKILL, [group])

    def allow_many_pipes() -> None:
        """Raise the limit on open files, often 256 or 1024, to fit a wave of 1000 with three pipes each.

        The limit is the whole process's, so this is for the command line to call, never the library.
        """
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = 8192 if hard == resource.RLIM_INFINITY else min(8192, hard)
        if 0 <= soft < wanted:
            with contextlib.suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))

    def split(command: str) -> list[str]:
        """Split a command line into words, as a shell would, expanding nothing."""
        return shlex.split(command)

    def join(words: Iterable[str]) -> str:
        """The command line that `split` makes these words of."""
        return shlex.join(words)

    def _send(number: int, groups: Iterable[int]) -> list[int]:
        reached = []
        for group in groups:
            # macOS answers "not permitted" for a group that holds only zombies.
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(group, number)
                reached.append(group)
        return reached


def watch(lines: Iterable[str]) -> None:
    """Follow `+GROUP` and `-GROUP` lines. When they end, the writer is gone: end the groups that remain."""
    groups: set[int] = set()
    for line in lines:
        if line.startswith("+"):
            groups.add(int(line[1:]))
        else:
            groups.discard(int(line[1:]))
    end_groups(groups)


if __name__ == "__main__":
    watch(sys.stdin)
