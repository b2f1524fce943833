"""The same command goes on with its unfinished run, and does not pay for a new one."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from ledger.core.state import Run

R = TypeVar("R", bound=Run)


def is_same_work(new: Run, earlier: Run, *, any_seed: bool) -> bool:
    """The first two events of `earlier` are enough to tell. A command that names no seed takes any."""
    usable = earlier.approval != "pending" and earlier.kind == new.kind
    return usable and earlier.work() == new.work() and (any_seed or earlier.seed == new.seed)


def _left_behind(run: Run) -> str | None:
    """For another command's run, if it is unfinished and holds answers that were paid for."""
    answered = sum(state == "valid" for _, state in run.unit_states())
    if not (run.spent.agents and 0 < answered < run.n):
        return None
    return (
        f"This is a new run, since its agent, model or command is not that of run {run.id}, which has {answered} of "
        f"{run.n} answers to the same inputs. To keep those and ask only the rest: swarm run {run.id} --agent ..."
    )


def run_to_resume(
    same_work: Iterable[R], goes_on: Callable[[R], bool | None], tell: Callable[[str], object] = lambda _: None
) -> str | None:
    """Of runs with the same work, newest first. The kind's `goes_on` gives None for another command's run."""
    left = None
    for run in (run for run in same_work if not run.foreign):
        if verdict := goes_on(run):
            tell(f"Going on with run {run.id}. To start afresh, {run.way_afresh()}.")
            return run.id
        if verdict is not None:
            break
        left = left or _left_behind(run)
    if left:
        tell(left)
    return None
