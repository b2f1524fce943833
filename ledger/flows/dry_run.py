"""`--dry-run`: how many agents would start, and how."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from ledger.agents import registry
from ledger.core.state import AnyRun, Chain
from ledger.errors import SwarmError
from ledger.flows.driver import unpriced
from ledger.flows.options import Orders
from ledger.flows.start import Role
from ledger.result import Result


class Start(Struct, frozen=True):
    """How the agents of one role would start."""

    role: str
    agent: str
    arguments: tuple[str, ...]
    tools: tuple[str, ...]
    folder: str


class Preview(Result, frozen=True, kw_only=True):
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


def preview(
    run: AnyRun, exists: bool, roles: Sequence[Role], agents: tuple[int, int], commands: Iterable[str], orders: Orders
) -> Preview:
    """`agents` is how many would start, at least and at most."""
    warnings = []
    for agent in dict.fromkeys(role.agent for role in roles):
        try:
            registry.require(agent)
        except SwarmError as error:
            warnings.append(str(error))
        if orders.max_cost is not None and not registry.reports_cost(agent):
            warnings.append(unpriced(agent))
    return Preview(
        status="dry-run",
        run=run.id if exists else None,
        kind=run.kind,
        title=run.title,
        agents=agents[0],
        most=agents[1],
        wave=1 if isinstance(run, Chain) else orders.wave or run.wave,
        timeout=orders.timeout,
        budget=run.budget,
        approval=run.approval,
        starts=tuple(
            Start(r.name, r.agent.name, registry.arguments(r.agent, r.request), r.request.tools, r.folder)
            for r in roles
        ),
        commands=tuple(commands),
        warnings=tuple(warnings),
    )
