"""`retry`: one more round for an issue of a review, or a chain again from one of its steps."""

import os
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Unpack, overload

from ledger import events as ev
from ledger.agents.endpoints.address import endpoint_options
from ledger.agents.programs.runner import require_no_credential
from ledger.core.approval import Proposal, still_refused
from ledger.core.kinds import module_for
from ledger.core.resume import stated_feedback
from ledger.errors import SwarmError
from ledger.flows.options import DriveOptions, PassArguments
from ledger.flows.retry import RetryRequest, several
from ledger.flows.start import DryRun
from ledger.identity.actor import as_typed
from ledger.projections.log import Progress
from ledger.storage.files.paths import PathLike
from ledger.storage.ledger.open_run import open_run, to_write

if TYPE_CHECKING:
    from ledger.flows.chain import Chained
    from ledger.flows.review.drive import Reviewed


class _Arguments(PassArguments, total=False):
    feedback: str | None
    gate: str | None
    agent: str | None
    reviewer: str | Sequence[str] | None
    reviewer_model: str | Sequence[str] | None
    reviewer_command: str | Sequence[str] | None


@overload
def retry(
    run: PathLike, unit: str | None = None, *, dry_run: Literal[False] = False, **more: Unpack[_Arguments]
) -> "Chained | Reviewed": ...
@overload
def retry(run: PathLike, unit: str | None = None, *, dry_run: Literal[True], **more: Unpack[_Arguments]) -> DryRun: ...
def retry(
    run: PathLike,
    unit: str | None = None,
    *,
    feedback: str | None = None,
    gate: str | None = None,
    agent: str | None = None,
    model: str | None = None,
    command: str | None = None,
    reviewer: str | Sequence[str] | None = None,
    reviewer_model: str | Sequence[str] | None = None,
    reviewer_command: str | Sequence[str] | None = None,
    base_url: str | None = None,
    key_env: str | None = None,
    temperature: float | None = None,
    max_tokens: int | None = None,
    params: Mapping[str, Any] | None = None,
    price: str | Sequence[float] | None = None,
    timeout: float = 1800,
    max_cost: float | None = None,
    approved: bool = False,
    sign: PathLike | None = None,
    allow_gates: Sequence[str] = (),
    dry_run: bool = False,
    confirm: Callable[[Proposal], bool] | None = None,
    stop: threading.Event | None = None,
    progress: Callable[[Progress], object] | None = None,
    notify: Callable[[str], object] | None = None,
    directory: PathLike = ".",
    by: str | None = None,
) -> "Chained | Reviewed | DryRun":
    """Give an issue of a review another round, or run a chain again from a step. It stops and raises as `run` does.

    `unit` is the issue or the step, by default the one that failed. `feedback` is a person's words for its agents.
    `gate` replaces the gate of a chain's step; without feedback, it first judges the output that is there.
    """
    options = DriveOptions(
        timeout=timeout,
        max_cost=max_cost,
        approved=approved,
        allow_gates=allow_gates,
        dry_run=dry_run,
        confirm=confirm,
        stop=stop,
        progress=progress,
        notify=notify,
        directory=directory,
        by=by,
    )
    require_no_credential([gate], "--gate")
    asked = RetryRequest(
        unit=unit,
        feedback=stated_feedback(feedback and as_typed(feedback)),
        gate=gate and as_typed(gate),
        sign=sign,
        agent=agent,
        model=model,
        command=command,
        endpoint=endpoint_options(base_url, key_env, temperature, max_tokens, params, price),
        reviewers=several(reviewer),
        reviewer_models=several(reviewer_model),
        reviewer_commands=several(reviewer_command),
    )
    with open_run(directory, os.fspath(run), most=2) as opened:
        found = opened.run
    if not isinstance(found.opening, ev.ChainCreated | ev.ReviewCreated):
        raise SwarmError(
            f"retry takes a chain or a review; run {found.id} is a {found.kind}. "
            f"To ask a unit again, void its answer, then: swarm run {found.id} --agent NAME"
        )
    if found.approval == "pending":
        if not dry_run:
            with open_run(directory, found.id) as refused:
                to_write(refused, "retry", by)  # It records the attempt, and raises.
        raise still_refused(found, "retry")
    if isinstance(found.opening, ev.ChainCreated) and (reviewer or reviewer_model or reviewer_command):
        raise SwarmError(f"Run {found.id} is a chain, and has no reviewer. Name its agent with --agent.")
    if isinstance(found.opening, ev.ReviewCreated) and gate is not None:
        raise SwarmError(f"--gate is for a chain's step. Run {found.id} is a review, and keeps its gates.")
    done: Chained | Reviewed | DryRun = module_for(found.opening, "flows", "retry").retry(found.id, asked, options)
    return done
