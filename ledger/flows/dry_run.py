"""`--dry-run`: how many agents would start, and how."""

from collections.abc import Sequence

from msgspec import Struct

from ledger.core import trust
from ledger.core.approval import design_of
from ledger.core.state import Run
from ledger.errors import SwarmError
from ledger.flows.driver import require_ready
from ledger.flows.options import DriveOptions
from ledger.flows.start import Role, agents_of
from ledger.result import Result
from ledger.storage.paths import project_root
from ledger.text.figures import dollars
from ledger.usage import Estimate


class Start(Struct, frozen=True):
    """How the agents of one role would start."""

    role: str
    agent: str
    arguments: tuple[str, ...]
    tools: tuple[str, ...]
    folder: str


class DryRun(Result, frozen=True, kw_only=True):
    run: str | None
    """None for a run that would be created."""
    kind: str
    title: str
    agents: int
    most: int
    """With every second chance or round. Attempts that meet a rate limit come on top."""
    wave: int
    timeout: float
    budget: int
    approval: str
    starts: tuple[Start, ...]
    commands: tuple[str, ...]
    warnings: tuple[str, ...]
    estimate: Estimate | None = None
    """Where the agent is an endpoint, and the prompts are known."""
    factors: dict[str, tuple[str, ...]] = {}
    repeats: int = 1
    """Both of a study."""
    issues: dict[str, str] = {}
    setup: tuple[str, ...] = ()
    """Both of a review: each issue's title by its id, and those of `commands` that come before the gates."""


def _agreement_needed(run: Run, options: DriveOptions) -> list[str]:
    if options.gates or not (run.RUNS_COMMANDS or run.commands()) or trust.is_allowed(run, options.allow_gates):
        return []
    from ledger.flows.origin import origin_of  # A swarm starts faster without git.

    origin = origin_of(project_root(options.directory), run)
    return [str(trust.not_agreed(run, origin))] if trust.needs_agreement(run, origin) else []


def dry_run(
    run: Run,
    roles: Sequence[Role],
    agents: tuple[int, int],
    options: DriveOptions,
    *,
    exists: bool,
    estimate: Estimate | None = None,
) -> DryRun:
    """`agents` is how many would start, at least and at most."""
    warnings = _agreement_needed(run, options) if exists else []
    for agent in agents_of(roles):
        try:
            require_ready(agent, options)
        except SwarmError as error:
            warnings.append(str(error))
    if options.max_cost is not None and estimate and estimate.cost_usd:
        expected = (run.spent.cost_usd or 0) + estimate.cost_usd
        if expected > options.max_cost:
            warnings.append(
                f"The run is expected to cost {dollars(expected)} in all and --max-cost is "
                f"{dollars(options.max_cost)}, so it may stop before it is done."
            )
    factors, repeats = design_of(run)
    return DryRun(
        status="dry-run",
        run=run.id if exists else None,
        kind=run.kind,
        title=run.title,
        agents=agents[0],
        most=agents[1],
        wave=options.wave or run.wave,
        timeout=options.timeout,
        budget=run.budget,
        approval=run.approval,
        starts=tuple(
            Start(r.name, r.agent.choice.name, r.agent.arguments(r.request), r.request.tools, r.folder) for r in roles
        ),
        commands=run.commands(),
        warnings=tuple(warnings),
        estimate=estimate,
        factors=factors,
        repeats=repeats,
    )
