"""One fresh agent per step, each given only the output of the one before."""

from collections.abc import Callable
from typing import Any

import msgspec

from ledger import layout
from ledger.actions.approve import approve
from ledger.agents.protocol import AgentChoice, Request
from ledger.core.caveats import Caveat, caveats
from ledger.core.chain import decide
from ledger.core.chain.state import Chain
from ledger.core.estimate import FREE_REPLY_TOKENS, total
from ledger.core.steps import RunGate
from ledger.errors import NeedsApproval
from ledger.flows.chain.casting import roles_of
from ledger.flows.driver import Driver, delivered
from ledger.flows.dry_run import DryRun, dry_run
from ledger.flows.estimating import estimate_of
from ledger.flows.jobs import Job
from ledger.flows.options import DriveOptions
from ledger.flows.start import Role, driving, with_model_as_before
from ledger.projections.bill import Bill, bill
from ledger.projections.chain.files import envelopes
from ledger.projections.chain.status import progress
from ledger.projections.parts import printed
from ledger.result import Result
from ledger.storage.known import known_of
from ledger.storage.open_run import of_kind, open_run
from ledger.storage.paths import project_root
from ledger.storage.signatures import read_signers
from ledger.storage.undelivered import delivering
from ledger.usage import Estimate

_First = Callable[[Driver[Chain]], None]
"""What goes on record before a pass, once nobody else can drive the run."""


class FailedGate(msgspec.Struct, frozen=True, rename="camel"):
    """The gate that ended a chain."""

    step: str
    command: str
    exit_code: int | None
    """None when it timed out."""
    output: str


class Chained(Result, frozen=True, kw_only=True):
    """The status is `passed`, `failed`, `paused` for approval, or `stopped` where the same command would go on."""

    run: str
    disclosure: str
    reason: str
    stopped: str | None
    """Why the pass ended early: `interrupted`, `max-cost` or `error`."""
    goes_on: bool
    """The same command would take it up: it was stopped or paused, or the agent of a step failed."""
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
    failed_gate: FailedGate | None = None

    @property
    def succeeded(self) -> bool:
        return self.status == "passed"


def dry_run_of(run: Chain, roles: dict[str, Role], options: DriveOptions, *, exists: bool) -> DryRun:
    left = [done for done in run.steps.values() if decide.goes_on(run) and (not done.finish or done.finish.failure)]
    most, asked = sum(1 + done.step.retries - done.sent_back for done in left), {d.id: roles[d.id] for d in left}
    one_by_one, cost = msgspec.structs.replace(options, wave=1), estimate_chain(run, asked)
    return dry_run(run, [*asked.values()], (len(left), most), one_by_one, exists=exists, estimate=cost)


def estimate_chain(run: Chain, roles: dict[str, Role]) -> Estimate | None:
    """What a step is handed is not known yet, so it is taken to be a reply of the usual length."""

    def request_for(id: str) -> Request:
        handed = run.opening.task if id == next(iter(run.steps)) else "word" * FREE_REPLY_TOKENS
        prompt = run.steps[id].step.prompt.replace("$INPUT", handed).replace("$ORIGINAL", run.opening.task)
        return msgspec.structs.replace(roles[id].request, prompt=prompt)

    known = [found for id, role in roles.items() if (found := estimate_of(role.agent, [id], request_for))]
    return total(known) if known and len(known) == len(roles) else None  # A part would pass for the whole.


def go_on(id: str, choice: AgentChoice, options: DriveOptions, *, by_name: bool = True) -> Chained | DryRun:
    with open_run(options.directory, id) as readable:
        run = of_kind(readable, Chain, "chain").run
        if by_name and choice.model is None:
            decide.require_known_model(run, choice.name)
        choice = with_model_as_before(choice, run, decide.typed_starts(run), options)
        if options.dry_run:
            return dry_run_of(run, roles_of(readable.root, run, choice), options, exists=True)
    return drive(id, choice, options)


@delivering()
def drive(id: str, choice: AgentChoice, options: DriveOptions, first: _First = lambda _: None) -> Chained:
    """Pass after pass, for as long as a person is there to approve each pause."""
    chained = _pass(id, choice, options, first)
    while chained.status == "paused" and not chained.stopped and _is_approved(id, options):
        later = _pass(id, choice, options, lambda _: None)
        chained = msgspec.structs.replace(later, warnings=tuple(dict.fromkeys(chained.warnings + later.warnings)))
    return chained


def _is_approved(id: str, options: DriveOptions) -> bool:
    """Where approvals are signed, `approve` takes the key."""
    if options.confirm is None or read_signers(project_root(options.directory)) is not None:
        return False
    try:
        approve(id, confirm=options.confirm, directory=options.directory, by=options.by)
    except NeedsApproval:
        return False
    return True


def _reason(run: Chain, driver: Driver[Chain]) -> str:
    if run.ended:
        return run.ended.reason
    if done := run.paused_at:
        return f"step {done.id} waits for a person's approval"
    return driver.why_stopped or "its agent keeps meeting an outage"


def _failed_gate(run: Chain) -> FailedGate | None:
    gate = next((done.gate for done in run.steps.values() if done.gate and done.gate.exit_code != 0), None)
    return FailedGate(gate.unit, gate.command, gate.exit_code, printed(run, gate.output)) if gate else None


def _pass(id: str, choice: AgentChoice, options: DriveOptions, first: _First) -> Chained:
    with open_run(options.directory, id) as readable:
        opened = of_kind(readable, Chain, "chain")
        run, roles = opened.run, roles_of(opened.root, opened.run, choice)
        with driving(opened, [*roles.values()], options) as driver:
            first(driver)
            if decide.goes_on(run) and not run.paused_at:
                driver.drive([_steps(driver, roles)], decide.standing)
            steps = tuple(envelopes(run).values())
            failed_gate = _failed_gate(run)
        known = known_of(opened.root, run, opened.store)
    chained = Chained(
        status=run.ended.outcome if run.ended else "paused" if run.paused_at else "stopped",
        run=run.id,
        disclosure=run.disclosure,
        reason=_reason(run, driver),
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
        failed_gate=failed_gate,
    )
    return delivered(chained, driver.interrupted)


def _steps(driver: Driver[Chain], roles: dict[str, Role]) -> Job:
    run = driver.run
    if reopened := decide.reopening(run):
        driver.batch.add(reopened)
    while move := decide.next_in_chain(run):
        if isinstance(move, decide.AskStep):
            role, prompt = roles[move.unit], move.prompt
            if not role.request.tools and role.agent.choice.name != "command":  # An earlier step may have named them.
                from ledger.flows.review.hidden import without_folders  # Other chains start faster without git.

                prompt = without_folders(prompt, driver.opened.root)
            request = msgspec.structs.replace(role.request, prompt=prompt, env={"SWARM_ROLE": role.name})
            if not (yield from driver.turn(move.unit, driver.quote(role.agent, request))):
                return
            yield from driver.ask(role.agent, request, move.unit, brief=move.prompt, role=role.name)
        elif isinstance(move, RunGate):
            output = envelopes(run)[move.unit]["output"].encode("utf-8")
            if not (record := (yield from driver.gate(move.unit, move.command, driver.opened.root, output))):
                return
            record()
        else:
            driver.batch.add(move)
