"""One fresh agent per step, each given only the output of the one before."""

from pathlib import Path
from typing import Any

import msgspec

from ledger import layout
from ledger.agents.protocol import Agent, Request
from ledger.core.caveats import Caveat, caveats
from ledger.core.chain import decide
from ledger.core.chain.state import Chain
from ledger.core.estimate import FREE_REPLY_TOKENS
from ledger.core.steps import RunGate
from ledger.errors import SwarmError
from ledger.flows.driver import Driver, delivered
from ledger.flows.dry_run import DryRun, dry_run
from ledger.flows.estimating import estimate_of
from ledger.flows.jobs import Job
from ledger.flows.options import DriveOptions
from ledger.flows.start import Role, driving
from ledger.projections.bill import Bill, bill
from ledger.projections.chain.files import envelopes
from ledger.projections.chain.status import progress
from ledger.result import Result
from ledger.storage.known import known_of
from ledger.storage.open_run import of_kind, open_run
from ledger.usage import Estimate


class Chained(Result, frozen=True, kw_only=True):
    """The status is `passed`, `failed`, or `stopped` where the same command would go on."""

    run: str
    disclosure: str
    reason: str
    stopped: str | None
    """Why the pass ended early: `interrupted`, `max-cost` or `error`."""
    goes_on: bool
    """The same command would take it up: it was stopped, or the agent of a step failed."""
    output: str
    """Of the last step that ran."""
    steps: tuple[dict[str, Any], ...]
    """The envelopes."""
    progress: dict[str, str]
    bill: Bill | None
    directory: str
    head: str
    warnings: tuple[str, ...]
    caveats: tuple[Caveat, ...] = ()

    @property
    def succeeded(self) -> bool:
        return self.status == "passed"


def roles_of(root: Path, run: Chain, agent: Agent) -> dict[str, Role]:
    """By step."""
    roles = {}
    for id, done in run.steps.items():
        request = Request(prompt="", cwd=root, system=done.step.system or None, tools=done.step.tools, exact=True)
        try:
            roles[id] = Role(done.step.role, agent, request, "the project")
        except SwarmError as error:
            raise SwarmError(f'{error} (For the chain\'s agent "{done.step.role}".)') from None
    return roles


def dry_run_of(run: Chain, roles: dict[str, Role], options: DriveOptions, *, exists: bool) -> DryRun:
    ids = [id for id, done in run.steps.items() if decide.goes_on(run) and (not done.finish or done.finish.failure)]
    one_by_one, cost = msgspec.structs.replace(options, wave=1), estimate_chain(run, {id: roles[id] for id in ids})
    return dry_run(run, [roles[id] for id in ids], (len(ids), len(ids)), one_by_one, exists=exists, estimate=cost)


def estimate_chain(run: Chain, roles: dict[str, Role]) -> Estimate | None:
    """What a step is handed is not known yet, so it is taken to be a reply of the usual length."""

    def request_for(id: str) -> Request:
        handed = run.opening.task if id == next(iter(run.steps)) else "word" * FREE_REPLY_TOKENS
        prompt = run.steps[id].step.prompt.replace("$INPUT", handed).replace("$ORIGINAL", run.opening.task)
        return msgspec.structs.replace(roles[id].request, prompt=prompt)

    return estimate_of(next(iter(roles.values())).agent, list(roles), request_for) if roles else None


def go_on(id: str, agent: Agent, options: DriveOptions) -> Chained | DryRun:
    with open_run(options.directory, id) as readable:
        opened = of_kind(readable, Chain, "chain")
        run, roles = opened.run, roles_of(opened.root, opened.run, agent)
        if options.dry_run:
            return dry_run_of(run, roles, options, exists=True)
        with driving(opened, [*roles.values()], options) as driver:
            if decide.goes_on(run):
                driver.drive([_steps(driver, roles)], decide.standing)
            steps = tuple(envelopes(run).values())
        known = known_of(opened.root, run, opened.store)
    chained = Chained(
        status=run.ended.outcome if run.ended else "stopped",
        run=run.id,
        disclosure=run.disclosure,
        reason=run.ended.reason if run.ended else driver.why_stopped or "its agent keeps meeting an outage",
        stopped=driver.stop_cause,
        goes_on=decide.goes_on(run),
        output=steps[-1]["output"] if steps else "",
        steps=steps,
        progress=progress(run),
        bill=bill(run.spent),
        directory=opened.path(f"{layout.RUNS}/{run.id}"),
        head=run.head,
        warnings=tuple(driver.warnings),
        caveats=caveats(run, known),
    )
    return delivered(chained, driver.interrupted)


def _steps(driver: Driver[Chain], roles: dict[str, Role]) -> Job:
    run = driver.run
    if reopened := decide.reopening(run):
        driver.batch.add(reopened)
    while move := decide.next_in_chain(run):
        if isinstance(move, decide.AskStep):
            role = roles[move.unit]
            request = msgspec.structs.replace(role.request, prompt=move.prompt, env={"SWARM_ROLE": role.name})
            if not (yield from driver.turn(move.unit, driver.quote(role.agent, request))):
                return
            yield from driver.ask(role.agent, request, move.unit, role=role.name)
        elif isinstance(move, RunGate):
            output = envelopes(run)[move.unit]["output"].encode("utf-8")
            if not (record := (yield from driver.gate(move.unit, move.command, driver.opened.root, output))):
                return
            record()
        else:
            driver.batch.add(move)
