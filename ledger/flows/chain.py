"""`swarm chain`: one fresh agent per step, each given only the output of the one before."""

from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from ledger import __version__, layout
from ledger import events as ev
from ledger.actions.chains import read_chains
from ledger.agents.protocol import Agent, Request
from ledger.contracts.chain import Step
from ledger.contracts.issue import slug
from ledger.contracts.shape import Source, source_text
from ledger.core.chain.decide import AskStep, RunGate, next_in_chain
from ledger.core.state import Chain
from ledger.core.swarm.draft import frozen
from ledger.errors import InputError, SwarmError
from ledger.flows import start
from ledger.flows.driver import Driver
from ledger.flows.dry_run import Preview, preview
from ledger.flows.jobs import Job
from ledger.flows.options import Orders
from ledger.identity.actor import as_typed
from ledger.projections.bill import Bill, bill
from ledger.projections.chain.files import envelopes, step_states
from ledger.result import Result
from ledger.storage.create_run import new_id, read_settings
from ledger.storage.open_run import open_book
from ledger.storage.paths import PathLike, project_root
from ledger.text.spelling import suggest

MAX_TASK = 1 << 20


class Chained(Result, frozen=True, kw_only=True):
    """The status is `passed`, `failed`, or `stopped` where the same command would go on."""

    run: str
    disclosure: str
    reason: str
    output: str
    """Of the last step that ran."""
    steps: tuple[dict[str, Any], ...]
    """The envelopes."""
    progress: dict[str, str]
    bill: Bill | None
    directory: str
    head: str
    warnings: tuple[str, ...]

    @property
    def succeeded(self) -> bool:
        return self.status == "passed"


def read_task(stream: BinaryIO) -> str:
    problems: list[str] = []
    task = source_text(Source("Task", "standard input", stream.read(4 * MAX_TASK + 4)), problems)
    if task is None:
        raise InputError(*problems)
    return task


def _role(root: Path, step: Step, agent: Agent) -> start.Role:
    request = Request(prompt="", cwd=root, system=step.system or None, tools=step.tools, exact=True)
    role = start.Role(step.role, agent, request, "the project")
    try:
        start.check([role])
    except SwarmError as error:
        raise SwarmError(f'{error} (For the chain\'s agent "{step.role}".)') from None
    return role


def _preview(run: Chain, exists: bool, roles: list[start.Role], orders: Orders) -> Preview:
    left = [] if run.ended else [r for r, stage in zip(roles, run.stages.values(), strict=True) if not stage.attempt]
    gates = (step.gate for step in run.opening.steps if step.gate)
    return preview(run, exists, left, (len(left), len(left)), gates, orders)


def chain(name: str, task: str, file: PathLike | None, agent: Agent, orders: Orders) -> Chained | Preview:
    """The same command goes on with its unfinished run."""
    root = project_root(orders.directory)
    source, recipes = read_chains(root, file)
    if name not in recipes:
        raise SwarmError(f'Unknown chain "{name}" in {source.path}. {suggest(name, recipes)}')
    if not task.strip() or len(task) > MAX_TASK:
        raise SwarmError("A chain needs a task of at most 1 MiB. Give it in quotes, or as - to read standard input.")
    steps = recipes[name].steps
    roles = [_role(root, step, agent) for step in steps]
    opening = ev.ChainCreated(
        run=new_id(slug(name, 50) or "chain"),
        n=len(steps),
        settings=read_settings(root),
        product=__version__,
        name=name,
        task=as_typed(task),
        file=frozen(source),
        steps=steps,
    )
    with start.alone(root, opening, roles, orders):
        run = start.unfinished(root, opening, lambda found: isinstance(found, Chain) and not found.ended, orders)
        if run is None and orders.dry_run and isinstance(unborn := start.unborn(opening, orders), Chain):
            return _preview(unborn, False, roles, orders)
        return run_chain(run or start.create(root, opening, [source.data], roles, "chain", orders), agent, orders)


def run_chain(run: str, agent: Agent, orders: Orders) -> Chained | Preview:
    with open_book(orders.directory, run) as opened:
        root, state = opened.root, opened.of_kind(Chain, "chain").run
    roles = [_role(root, step, agent) for step in state.opening.steps]
    if orders.dry_run:
        return _preview(state, True, roles, orders)
    with start.driving(root, state.id, Chain, roles, orders) as driver:
        state = driver.run

        def standing() -> tuple[int, int, int]:
            ran = sum(stage.attempt is not None for stage in state.stages.values())
            return ran - (state.status == "failed"), int(state.status == "failed"), state.n

        if not state.ended:
            driver.drive([_steps(driver, dict(zip(state.stages, roles, strict=True)))], standing)
        steps = tuple(envelopes(state, driver.book.blob).values())
    return Chained(
        status=state.ended.outcome if state.ended else "stopped",
        run=state.id,
        disclosure=state.disclosure,
        reason=state.ended.reason if state.ended else driver.why_stopped,
        output=steps[-1]["output"] if steps else "",
        steps=steps,
        progress=step_states(state),
        bill=bill(state.attempts.values()),
        directory=str(root / layout.RUNS / state.id),
        head=state.head,
        warnings=tuple(driver.warnings),
    )


def _steps(driver: Driver[Chain], roles: dict[str, start.Role]) -> Job:
    run = driver.run
    while move := next_in_chain(run, driver.blob):
        if isinstance(move, AskStep):
            if not (yield from driver.turn()):
                return
            role = roles[move.stage.id]
            request = msgspec.structs.replace(role.request, prompt=move.prompt, env={"SWARM_ROLE": role.name})
            yield from driver.ask(role.agent, request, move.stage.id, role=role.name)
        elif isinstance(move, RunGate):
            output = envelopes(run, driver.blob)[move.unit]["output"].encode("utf-8")
            if not (ran := (yield from driver.gate(move.unit, move.command, driver.book.root, output))):
                return
            driver.page.add(*ran)
        else:
            driver.page.add(move)
