"""`review`: a coder and an independent reviewer for each issue, each issue on a branch of its own."""

import os
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Unpack, overload

from msgspec.structs import replace

from ledger.agents.endpoints.options import endpoint_options
from ledger.agents.protocol import AgentChoice
from ledger.agents.registry import agent_for
from ledger.core.approval import Proposal
from ledger.core.review.decide import goes_on
from ledger.core.review.state import Review
from ledger.errors import SwarmError
from ledger.flows.dry_run import DryRun
from ledger.flows.options import DriveArguments, DriveOptions
from ledger.flows.review import git
from ledger.flows.review.drive import Reviewed, Team, drive, dry_run_of, require_ready, roles_of
from ledger.flows.review.inputs import Terms, prepare
from ledger.flows.start import NewRun
from ledger.projections.progress import Progress
from ledger.storage.paths import PathLike, project_root


class _Arguments(DriveArguments, total=False):
    base: str | None
    gates: str | Sequence[str]
    coder: str
    reviewer: str | None
    reviewer_model: str | None
    reviewer_command: str | None
    rounds: int
    max_diff: int
    pr: bool
    on_blocked: str | None
    wave: int | None


Issues = PathLike | Sequence[PathLike]


@overload
def review(issues: Issues, *, dry_run: Literal[False] = False, **more: Unpack[_Arguments]) -> Reviewed: ...
@overload
def review(issues: Issues, *, dry_run: Literal[True], **more: Unpack[_Arguments]) -> DryRun: ...
def review(
    issues: Issues,
    *,
    base: str | None = None,
    gates: str | Sequence[str] = (),
    coder: str = "claude",
    reviewer: str | None = None,
    model: str | None = None,
    command: str | None = None,
    base_url: str | None = None,
    temperature: float | None = None,
    max_tokens: int | None = None,
    params: Mapping[str, Any] | None = None,
    price: str | Sequence[float] | None = None,
    reviewer_model: str | None = None,
    reviewer_command: str | None = None,
    rounds: int = 2,
    max_diff: int = 400_000,
    pr: bool = False,
    on_blocked: str | None = None,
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
    """Have each issue file coded on a branch, then judged. It stops, goes on and raises as `run` does."""
    commands = (gates,) if isinstance(gates, str) else tuple(gates)
    coding, judging = _paired(AgentChoice(coder, model, command), reviewer, reviewer_model, reviewer_command)
    choices = coding, replace(judging, endpoint=endpoint_options(base_url, temperature, max_tokens, params, price))
    options = DriveOptions(
        wave=wave,
        timeout=timeout,
        max_cost=max_cost,
        approved=approved,
        sign=sign,
        new=new,
        allow_gates=(*allow_gates, *commands),  # Whoever types a gate has seen it.
        dry_run=dry_run,
        confirm=confirm,
        stop=stop,
        progress=progress,
        notify=notify,
        directory=directory,
        by=by,
    )
    agents = {choice: agent_for(choice) for choice in choices}
    team = Team(coder=agents[choices[0]], reviewer=agents[choices[1]], pr=pr, on_blocked=on_blocked)
    root = project_root(directory)
    roles = roles_of(root, team)
    terms = Terms(
        issues=[issues] if isinstance(issues, str | os.PathLike) else list(issues),
        base=base,
        gates=commands,
        rounds=rounds,
        max_diff=max_diff,
    )
    draft = NewRun[Review](root, *prepare(root, terms, options.tell), options)
    with draft.lock(roles.values()):
        id = draft.unfinished(lambda run: goes_on(run, lambda branch: git.tip(root, branch) is not None))
        if id is None:
            require_ready(root, draft.run, team)
            if dry_run:
                return dry_run_of(draft.run, roles, options, exists=False)
        return drive(id or draft.create(roles.values(), "review"), team, options)


def _paired(
    coder: AgentChoice, name: str | None, model: str | None, command: str | None
) -> tuple[AgentChoice, AgentChoice]:
    """The coder, and a reviewer like it but for what is given. A model's name means nothing to another program."""
    name = name or coder.name
    if coder.command and "command" not in (coder.name, name):
        raise SwarmError("--command goes with --coder command or --reviewer command.")
    model = model or (coder.model if name == coder.name else None)
    command = command or (coder.command if name == "command" else None)
    return coder if coder.name == "command" else AgentChoice(coder.name, coder.model), AgentChoice(name, model, command)
