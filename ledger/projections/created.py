"""What `init` and `approve` return."""

from collections.abc import Callable

from ledger import layout
from ledger.core.approval import needs_approval
from ledger.core.state import Approval, Run
from ledger.result import Result


class Created(Result, frozen=True, kw_only=True):
    run: str
    kind: str
    n: int
    seed: int | None
    budget: int
    wave: int
    approval: Approval
    units: tuple[str, ...]
    directory: str
    next: str
    warnings: tuple[str, ...]


def created(
    run: Run, absolute: Callable[[str], str], warnings: tuple[str, ...] = (), refused: Run | None = None
) -> Created:
    """An approved run goes on as the `refused` one was begun."""
    ready = f"swarm briefs {run.id}" if (refused or run).creating_verb == "init" else f"swarm run {run.id} --agent NAME"
    return Created(
        status=run.status,
        run=run.id,
        kind=run.kind,
        n=run.n,
        seed=run.seed,
        budget=run.budget,
        wave=run.wave,
        approval=run.approval,
        units=tuple(run.unit_ids()),
        directory=absolute(f"{layout.RUNS}/{run.id}"),
        next=needs_approval(run).next if run.approval == "pending" else ready,
        warnings=warnings,
    )
