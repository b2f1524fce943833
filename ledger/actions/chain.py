"""`chain`: pass a task through a chain of agents."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, Unpack, overload

from msgspec.structs import replace

from ledger import events as ev
from ledger.agents.programs.processes import require_no_credential
from ledger.contracts import inspection
from ledger.contracts.definitions.chain import MAX_TASK, most_agents
from ledger.contracts.definitions.issue import slug
from ledger.contracts.definitions.options import given_to, with_keywords
from ledger.contracts.secrets import secret_warnings
from ledger.contracts.shape import Source
from ledger.core.chain import Chain, goes_on
from ledger.core.resume import is_same_agent
from ledger.errors import SwarmError
from ledger.flows.chain import Chained, dry_run_of, estimate_chain, go_on, roles_of
from ledger.flows.options import DriveOptions, drive_options
from ledger.flows.remembered import as_given
from ledger.flows.start import DryRun, NewRun, Role
from ledger.identity.actor import as_typed
from ledger.storage.files.paths import project_root
from ledger.storage.inputs.config import read_chains
from ledger.storage.ledger.create import new_id
from ledger.storage.ledger.signatures import read_settings
from ledger.storage.ledger.store import new_blobs
from ledger.text.encoding import encode
from ledger.text.escaping import suggest
from ledger.version import VERSION

if TYPE_CHECKING:
    from ledger.actions.keywords import ChainKeywords


@overload
def chain(name: str, task: str, *, dry_run: Literal[False] = False, **keywords: Unpack["ChainKeywords"]) -> Chained: ...
@overload
def chain(name: str, task: str, *, dry_run: Literal[True], **keywords: Unpack["ChainKeywords"]) -> DryRun: ...
@with_keywords(DriveOptions)
def chain(name: str, task: str, **keywords: Any) -> Chained | DryRun:
    """Pass `task` through the chain `name`, one step after another. It stops, goes on and raises as `run` does.

    `agent` and `model` are for the steps that name none. At a step that pauses, `confirm` is asked; without it, or if
    it declines, the status is `paused`.
    """
    options = drive_options("chain", given_to("chain", keywords, DriveOptions))
    root = project_root(options.directory)
    source, recipes = read_chains(root, options.file)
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
    choice = options.choice(options.agent or "")
    draft = NewRun[Chain](root, opening, blobs, options)
    roles = roles_of(root, draft.run, choice)
    with draft.lock(roles.values()):
        id = draft.unfinished(lambda run: _goes_on(run, roles))
        if id is None and options.dry_run:
            return dry_run_of(draft.run, roles, options, exists=False)
        if id and not (keywords.get("agent") or options.command):
            options = as_given(root, id, replace(options, agent=None))
            choice = options.choice(options.agent) if options.agent else choice
        id = id or draft.create(roles.values(), "chain", lambda: estimate_chain(draft.run, roles))
        return go_on(id, choice, options, by_name=False)


def _goes_on(run: Chain, roles: Mapping[str, Role]) -> bool | None:
    """Any agent may take up an unfinished chain. The result of one that has ended is not another agent's."""
    if goes_on(run) or run.last_start is None:
        return True
    role = roles[(start := run.last_start.start).unit]
    choice = role.agent.choice
    return False if is_same_agent(start, choice.name, choice.model, role.agent.arguments(role.request)) else None
