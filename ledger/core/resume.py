"""The same command goes on with its unfinished run, and does not pay for a new one."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from ledger.core.state import Run

R = TypeVar("R", bound=Run)


def is_same_work(new: Run, earlier: Run, *, any_seed: bool) -> bool:
    """The first two events of `earlier` are enough to tell. A command that names no seed takes any."""
    usable = earlier.approval != "pending" and earlier.kind == new.kind
    return usable and earlier.work() == new.work() and (any_seed or earlier.seed == new.seed)


def run_to_resume(same_work: Iterable[R], goes_on: Callable[[R], bool | None]) -> str | None:
    """Of runs with the same work, newest first. The kind's `goes_on` gives None for another command's run."""
    for run in same_work:
        if not run.foreign and (verdict := goes_on(run)) is not None:
            return run.id if verdict else None
    return None
