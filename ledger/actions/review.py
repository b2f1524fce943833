"""`review`: a coder and an independent reviewer for each issue, each issue on a branch of its own."""

import os
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Unpack, overload

from ledger import events as ev
from ledger.agents.endpoints.address import endpoint_options
from ledger.agents.programs.runner import require_no_credential
from ledger.agents.protocol import AgentChoice
from ledger.core.approval import Proposal
from ledger.core.review.decide import goes_on
from ledger.core.review.state import Review
from ledger.flows.options import DriveArguments, DriveOptions
from ledger.flows.retry import several
from ledger.flows.review.drive import Reviewed, drive, dry_run_of, require_ready
from ledger.flows.review.inputs import Terms, coder_of, prepare, reviewers_of, team_of, with_endpoint
from ledger.flows.start import DryRun, NewRun
from ledger.projections.log import Progress
from ledger.storage.files.paths import PathLike, project_root
from ledger.workspace import git


class _Arguments(DriveArguments, total=False):
    base: str | None
    gates: str | Sequence[str]
    coder: str
    setup: str | Sequence[str]
    copy: PathLike | Sequence[PathLike]
    protect: str | Sequence[str]
    branch: str | None
    reviewer: str | Sequence[str] | None
    reviewer_model: str | Sequence[str] | None
    reviewer_command: str | Sequence[str] | None
    rounds: int
    max_diff: int
    pr: bool
    on_blocked: str | None
    on_approved: str | None
    wave: int | None


Paths = PathLike | Sequence[PathLike]


@overload
def review(issues: Paths, *, dry_run: Literal[False] = False, **more: Unpack[_Arguments]) -> Reviewed: ...
@overload
def review(issues: Paths, *, dry_run: Literal[True], **more: Unpack[_Arguments]) -> DryRun: ...
def review(
    issues: Paths,
    *,
    base: str | None = None,
    gates: str | Sequence[str] = (),
    setup: str | Sequence[str] = (),
    copy: Paths = (),
    protect: str | Sequence[str] = (),
    branch: str | None = None,
    coder: str = "claude",
    reviewer: str | Sequence[str] | None = None,
    model: str | None = None,
    command: str | None = None,
    base_url: str | None = None,
    key_env: str | None = None,
    temperature: float | None = None,
    max_tokens: int | None = None,
    params: Mapping[str, Any] | None = None,
    price: str | Sequence[float] | None = None,
    reviewer_model: str | Sequence[str] | None = None,
    reviewer_command: str | Sequence[str] | None = None,
    rounds: int = 2,
    max_diff: int = 400_000,
    pr: bool = False,
    on_blocked: str | None = None,
    on_approved: str | None = None,
    wave: int | None = None,
    timeout: float = 1800,
    max_cost: float | None = None,
    approved: bool = False,
    sign: PathLike | None = None,
    new: bool = False,
    allow_gates: Sequence[str] = (),
    dry_run: bool = False,
    confirm: Callable[[Proposal], bool] | None = None,
    stop: threading.Event | None = None,
    progress: Callable[[Progress], object] | None = None,
    notify: Callable[[str], object] | None = None,
    directory: PathLike = ".",
    by: str | None = None,
) -> Reviewed | DryRun:
    """Have each issue, a file or "gh:12", coded on a branch, then judged. It stops, goes on and raises as `run` does.

    With `branch`, existing work is judged, and no agent writes.
    """
    require_no_credential(several(gates), "--gate")
    require_no_credential(several(setup), "--setup")
    given = AgentChoice(coder, model, command)
    judges = reviewers_of(given, several(reviewer), several(reviewer_model), several(reviewer_command))
    judges = with_endpoint(judges, endpoint_options(base_url, key_env, temperature, max_tokens, params, price))
    options = DriveOptions(
        wave=wave,
        timeout=timeout,
        max_cost=max_cost,
        approved=approved,
        sign=sign,
        new=new,
        allow_gates=(*allow_gates, *several(gates), *several(setup)),  # Whoever types a gate has seen it.
        dry_run=dry_run,
        confirm=confirm,
        stop=stop,
        progress=progress,
        notify=notify,
        directory=directory,
        by=by,
    )
    root, coding = project_root(directory), coder_of(given, judges)
    team = team_of(root, coding if branch is None else None, judges)
    hooks: dict[ev.Handover, str | None] = {"tracker": on_blocked, "on-approved": on_approved}
    handovers = {to: line for to, line in hooks.items() if line}
    if pr:
        handovers["pull-request"] = ""
    terms = Terms(
        issues=_paths(issues),
        base=base,
        gates=several(gates),
        rounds=rounds,
        max_diff=max_diff,
        setup=several(setup),
        copies=_paths(copy),
        protect=several(protect),
        branch=branch,
        reviewers=len(judges),
    )
    draft = NewRun[Review](root, *prepare(root, terms, options.tell), options)
    with draft.lock(team.roles):
        id = draft.unfinished(lambda run: goes_on(run, lambda name: bool(git.current_tip(root, run.opening, name))))
        if id is None:
            require_ready(root, draft.run, handovers)
            if dry_run:
                return dry_run_of(draft.run, team, options, exists=False)
        return drive(id or draft.create(team.roles, "review"), team, handovers, options)


def _paths(given: Paths) -> list[PathLike]:
    return [given] if isinstance(given, str | os.PathLike) else list(given)
