"""Someone else's commands never run unseen.

A ledger that was imported, or that came with a clone, can say anything: even that its commands were agreed to. So the
agreement is asked for at each pass, and never read from the log.
"""

import shlex
from collections.abc import Collection
from typing import Literal

from ledger.core.state import Run
from ledger.errors import SwarmError

Origin = Literal["was imported", "is tracked by git", "was once tracked by git", "follows a run from elsewhere"]


def needs_agreement(run: Run, origin: Origin | None) -> bool:
    """Without gates, a chain's or a review's prompts still direct agents with tools: an import's need a person too."""
    in_git = origin in ("is tracked by git", "was once tracked by git")
    return origin is not None and (bool(run.commands()) or (run.RUNS_COMMANDS and not in_git))


def is_allowed(run: Run, allowed: Collection[str]) -> bool:
    """Whoever typed each command out has seen it."""
    return bool(run.commands()) and set(run.commands()) <= ({allowed} if isinstance(allowed, str) else set(allowed))


def not_agreed(run: Run, origin: Origin | None) -> SwarmError:
    start = f"Run {run.id} {origin}, and its commands are not yours to run until a person agrees."
    if not run.commands():
        return SwarmError(f"{start} Read it with swarm log, then run it at a terminal; or start a {run.kind} here.")
    options = " ".join(f"--allow-gate {shlex.quote(command)}" for command in dict.fromkeys(run.commands()))
    return SwarmError(f"{start} Nothing was started. Run it at a terminal, or read these gates and add: {options}")
