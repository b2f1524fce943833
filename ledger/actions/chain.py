"""`chain`: pass a task through a chain of agents."""

import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Unpack, overload

from ledger import events as ev
from ledger.agents.endpoints.address import endpoint_options
from ledger.agents.programs.runner import require_no_credential
from ledger.agents.protocol import AgentChoice
from ledger.contracts import inspection
from ledger.contracts.definitions.chain import MAX_TASK, most_agents
from ledger.contracts.definitions.issue import slug
from ledger.contracts.secrets import secret_warnings
from ledger.contracts.shape import Source
from ledger.core.approval import Proposal
from ledger.core.chain import Chain, goes_on
from ledger.core.resume import is_same_agent
from ledger.core.secrets import ConfirmSecret
from ledger.errors import SwarmError
from ledger.flows.chain import Chained, dry_run_of, estimate_chain, go_on, roles_of
from ledger.flows.options import DriveArguments, DriveOptions
from ledger.flows.start import DryRun, NewRun, Role
from ledger.identity.actor import as_typed
from ledger.projections.log import Progress
from ledger.storage.files.paths import PathLike, project_root
from ledger.storage.inputs.config import read_chains, read_settings
from ledger.storage.ledger.create import new_id
from ledger.storage.ledger.store import new_blobs
from ledger.text.encoding import encode
from ledger.text.escaping import suggest
from ledger.version import VERSION


class _Arguments(DriveArguments, total=False):
    file: PathLike | None
    agent: str
    confirm_secret: ConfirmSecret | None


@overload
def chain(name: str, task: str, *, dry_run: Literal[False] = False, **more: Unpack[_Arguments]) -> Chained: ...
@overload
def chain(name: str, task: str, *, dry_run: Literal[True], **more: Unpack[_Arguments]) -> DryRun: ...
def chain(
    name: str,
    task: str,
    *,
    file: PathLike | None = None,
    agent: str = "pi",
    model: str | None = None,
    command: str | None = None,
    base_url: str | None = None,
    key_env: str | None = None,
    temperature: float | None = None,
    max_tokens: int | None = None,
    params: Mapping[str, Any] | None = None,
    price: str | Sequence[float] | None = None,
    timeout: float = 600,
    max_cost: float | None = None,
    approved: bool = False,
    sign: PathLike | None = None,
    new: bool = False,
    allow_gates: Sequence[str] = (),
    dry_run: bool = False,
    confirm: Callable[[Proposal], bool] | None = None,
    confirm_secret: ConfirmSecret | None = None,
    stop: threading.Event | None = None,
    progress: Callable[[Progress], object] | None = None,
    notify: Callable[[str], object] | None = None,
    directory: PathLike = ".",
    by: str | None = None,
) -> Chained | DryRun:
    """Pass `task` through the chain `name`, one step after another. It stops, goes on and raises as `run` does.

    `agent` and `model` are for the steps that name none. At a step that pauses, `confirm` is asked; without it, or if
    it declines, the status is `paused`.
    """
    options = DriveOptions(
        wave=None,
        timeout=timeout,
        max_cost=max_cost,
        approved=approved,
        sign=sign,
        new=new,
        allow_gates=allow_gates,
        dry_run=dry_run,
        confirm=confirm,
        confirm_secret=confirm_secret,
        stop=stop,
        progress=progress,
        notify=notify,
        directory=directory,
        by=by,
    )
    root = project_root(directory)
    source, recipes = read_chains(root, file)
    gates = (step.gate for recipe in recipes.values() for step in recipe.steps)  # The whole file goes on record.
    require_no_credential(gates, f"A gate in {source.path}")
    if name not in recipes:
        raise SwarmError(f'Unknown chain "{name}" in {source.path}. {suggest(name, recipes)}')
    if not task.strip() or len(task) > MAX_TASK:
        raise SwarmError("A chain needs a task of at most 1 MiB. Give it in quotes, or as - to read standard input.")
    steps, blobs = recipes[name].steps, new_blobs()
    inspection.require_few_repeats(source, steps)
    secrets = secret_warnings({"task": Source("Task", "the task", encode(as_typed(task)))})
    for slip in (*inspection.chain_slips(source, steps), *secrets):
        options.tell(f"Warning: {slip}")
    opening = ev.ChainCreated(
        run=new_id(slug(name, 50) or "chain"),
        n=most_agents(steps),
        settings=read_settings(root),
        product=VERSION,
        name=name,
        task=as_typed(task),
        file=ev.Input(source.path, blobs.keep(source.data)),
        steps=steps,
    )
    choice = AgentChoice(
        agent, model, command, endpoint_options(base_url, key_env, temperature, max_tokens, params, price)
    )
    draft = NewRun[Chain](root, opening, blobs, options)
    roles = roles_of(root, draft.run, choice)
    with draft.lock(roles.values()):
        id = draft.unfinished(lambda run: _goes_on(run, roles))
        if id is None and dry_run:
            return dry_run_of(draft.run, roles, options, exists=False)
        id = id or draft.create(roles.values(), "chain", lambda: estimate_chain(draft.run, roles))
        return go_on(id, choice, options, by_name=False)


def _goes_on(run: Chain, roles: Mapping[str, Role]) -> bool | None:
    """Any agent may take up an unfinished chain. The result of one that has ended is not another agent's."""
    if goes_on(run) or run.last_start is None:
        return True
    role = roles[(start := run.last_start.start).unit]
    choice = role.agent.choice
    return False if is_same_agent(start, choice.name, choice.model, role.agent.arguments(role.request)) else None
