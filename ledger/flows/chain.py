"""Drive a chain: one fresh agent for each step, each given only the output of the one before."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from ledger.agents import agent_for
from ledger.agents.endpoints.prices import FREE_REPLY_TOKENS, total
from ledger.agents.protocol import Agent, AgentChoice, Request
from ledger.contracts.recorded import ENDPOINTS, Step
from ledger.core import approval, chain
from ledger.core.approval import Proposal
from ledger.core.chain import Chain
from ledger.core.gates import RunGate
from ledger.core.resume import is_over_budget
from ledger.core.state import TOLD_BY_ARGUMENTS
from ledger.errors import NeedsApproval, SwarmError
from ledger.flows.driver import Driver, delivered
from ledger.flows.jobs import Job
from ledger.flows.options import DriveOptions
from ledger.flows.remembered import as_given, remember
from ledger.flows.start import (
    DryRun,
    PassResult,
    Role,
    driving,
    dry_run,
    estimate_of,
    pass_result,
    record_retry,
    with_model_as_before,
)
from ledger.identity.actor import actor, refuse_inside_agent
from ledger.projections.chain import envelopes, progress
from ledger.projections.status import printed
from ledger.storage.files.paths import PathLike, project_root
from ledger.storage.ledger.catalog import delivering, is_undelivered
from ledger.storage.ledger.open_run import WritableRun, of_kind, open_run, to_write
from ledger.storage.ledger.signatures import read_signers, require_key, sign_approval
from ledger.storage.ledger.store import Batch, new_blobs
from ledger.text.encoding import as_printed
from ledger.usage import CostEstimate

# Which agent does each step of a chain: the one that the chain file names, or else the command line's.


def _choices(steps: Sequence[Step], typed: AgentChoice) -> list[AgentChoice]:
    """Each step's agent. --model is that of --agent; --command and a server's options go to steps that take them."""
    choices = []
    for step in steps:
        name = step.program or typed.name
        takes_options = name == typed.name if typed.name in ENDPOINTS else name in ENDPOINTS
        model = step.model or (typed.model if name == typed.name else None)
        command = typed.command if name == "command" else None
        choices.append(AgentChoice(name, model, command, typed.endpoint if takes_options else None, step.thinking))
    if typed.endpoint is None:
        return choices
    served = [choice for choice in choices if choice.endpoint]
    if typed.endpoint.base_url and len({choice.name for choice in served}) > 1:
        raise SwarmError(
            "--base-url is one server's, and this chain has steps for openai and for anthropic. "
            "Set OPENAI_BASE_URL and ANTHROPIC_BASE_URL in its place."
        )
    if typed.endpoint.price is None or len(models := {choice.model for choice in served}) < 2:
        return choices
    if typed.model not in models:
        raise SwarmError("--price is one model's, and this chain asks several. Name that one with --agent and --model.")
    listed = replace(typed.endpoint, price=None)
    return [replace(c, endpoint=listed) if c.endpoint and c.model != typed.model else c for c in choices]


def roles_of(root: Path, run: Chain, typed: AgentChoice) -> dict[str, Role]:
    """Each step's role. Steps that choose alike share one agent."""
    choices, roles, agents = _choices(run.opening.steps, typed), {}, dict[AgentChoice, Agent]()
    spare_command = typed.command is not None and not any(choice.command is not None for choice in choices)
    spare_options = typed.endpoint is not None and not any(choice.endpoint for choice in choices)
    if spare_command or spare_options or all(choice.name != typed.name for choice in choices):
        # What no step uses is checked all the same, so that a slip is not passed over.
        unused = replace(typed, command=typed.command if spare_command or typed.name == "command" else None)
        agent_for(unused if spare_options or typed.name in ENDPOINTS else replace(unused, endpoint=None))
    for (id, done), choice in zip(run.steps.items(), choices, strict=True):
        request = Request(prompt="", cwd=root, system=done.step.system or None, tools=done.step.tools, exact=True)
        try:
            agent = agents.get(choice) or agents.setdefault(choice, agent_for(choice))
            roles[id] = Role(done.step.role, agent, request, "the project")
        except SwarmError as error:
            way = ' Or give it "tools": "" in a chain file.' if "has no tools" in str(error) else ""
            raise SwarmError(f'{error} (For the chain\'s agent "{done.step.role}".){way}') from None
    return roles


# The pass.


_First = Callable[[Driver[Chain]], None]
"""What goes on record before a pass, once nobody else can drive the run."""


class FailedGate(msgspec.Struct, frozen=True, rename="camel"):
    """The gate that ended a chain."""

    step: str
    command: str
    exit_code: int | None
    """None when it timed out."""
    output: str


class Chained(PassResult, frozen=True, kw_only=True):
    """The status is `passed`, `failed`, `paused` for approval, or `stopped` where the same command would go on."""

    reason: str
    goes_on: bool
    """The same command would take it up: it was stopped or paused, or the agent of a step failed."""
    output: str
    """The output of the last step that ran."""
    steps: tuple[dict[str, Any], ...]
    """Each step's output with its facts, as in `steps/ID.json`."""
    progress: dict[str, str]
    failed_gate: FailedGate | None = None

    @property
    def succeeded(self) -> bool:
        return self.status == "passed"


def dry_run_of(run: Chain, roles: dict[str, Role], options: DriveOptions, *, exists: bool) -> DryRun:
    left = [done for done in run.steps.values() if chain.goes_on(run) and (not done.finish or done.finish.failure)]
    most, asked = sum(1 + done.step.retries - done.sent_back for done in left), {d.id: roles[d.id] for d in left}
    one_by_one, cost = replace(options, wave=1), estimate_chain(run, asked)
    return dry_run(run, [*asked.values()], (len(left), most), one_by_one, exists=exists, estimate=cost)


def estimate_chain(run: Chain, roles: dict[str, Role]) -> CostEstimate | None:
    """The expected cost. A step's input is not known yet, so it is taken to be a reply of the usual length."""

    def request_for(id: str) -> Request:
        handed = run.opening.task if id == next(iter(run.steps)) else "word" * FREE_REPLY_TOKENS
        prompt = run.steps[id].step.prompt.replace("$INPUT", handed).replace("$ORIGINAL", run.opening.task)
        return replace(roles[id].request, prompt=prompt)

    known = [found for id, role in roles.items() if (found := estimate_of(role.agent, [id], request_for))]
    return total(known) if known and len(known) == len(roles) else None  # A part would pass for the whole.


def go_on(id: str, choice: AgentChoice, options: DriveOptions, *, by_name: bool = True) -> Chained | DryRun:
    with open_run(options.directory, id) as readable:
        run = of_kind(readable, Chain, "chain").run
        if by_name and choice.model is None:
            chain.require_known_model(run, choice.name)
        choice = with_model_as_before(choice, run, chain.typed_starts(run), options)
        if options.dry_run:
            return dry_run_of(run, roles_of(readable.root, run, choice), options, exists=True)
    return drive(id, choice, options)


@delivering()
def drive(id: str, choice: AgentChoice, options: DriveOptions, first: _First = lambda _: None) -> Chained:
    """Pass after pass, for as long as a person is there to approve each pause."""
    chained = _pass(id, choice, options, first)
    while chained.status == "paused" and not chained.stopped and _is_approved(id, options):
        later = _pass(id, choice, options, lambda _: None)
        chained = replace(later, warnings=tuple(dict.fromkeys(chained.warnings + later.warnings)))
    return chained


def _is_approved(id: str, options: DriveOptions) -> bool:
    """Ask whoever is there. Where approvals must be signed, only `swarm approve` can take the key."""
    if options.confirm is None or read_signers(project_root(options.directory)) is not None:
        return False
    refuse_inside_agent("approve a run")
    with open_run(options.directory, id) as readable:
        opened = to_write(of_kind(readable, Chain, "approve"), "approve", options.by)
        try:
            if paused := opened.run.paused_at:
                approve_pause(opened, paused, confirm=options.confirm)
        except NeedsApproval:
            return False
    return True


def approve_pause(
    opened: WritableRun[Chain],
    paused: chain.StepState,
    *,
    yes: bool = False,
    confirm: Callable[[Proposal], bool] | None = None,
    sign: PathLike | None = None,
) -> None:
    """Record that a person lets the chain go on past its paused step. Raises NeedsApproval if nobody agrees."""
    run = opened.run
    require_key(opened.root, sign, run.id)
    shown = chain.approve_step(run, "yes" if yes else "prompt")
    output = as_printed(run.blob(paused.finish.text)) if paused.finish else ""
    asked = replace(approval.proposal(run), step=paused.id, output=output)
    if not (yes or (confirm and approval.require_plain_answer("what confirm returns", confirm(asked)))):
        raise approval.step_not_approved(run, paused.id, asked=confirm is not None)
    with opened.writing() as batch:
        if shown is None or chain.approve_step(run, shown.how) != shown:
            raise SwarmError(f"Run {run.id} has moved on meanwhile, so nothing was approved. See: swarm show {run.id}")
        batch.add(shown)
        sign_approval(opened.root, batch, sign)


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
            remember(opened.root, id, choice)
            if chain.goes_on(run) and not run.paused_at:
                driver.drive([_steps(driver, roles)], chain.standing)
        steps = tuple(envelopes(run).values())
        chained = Chained(
            **pass_result(driver, run.ended.outcome if run.ended else "paused" if run.paused_at else "stopped"),
            reason=_reason(run, driver),
            goes_on=chain.goes_on(run),
            output=steps[-1]["output"] if steps else "",
            steps=steps,
            progress=progress(run),
            failed_gate=_failed_gate(run),
        )
    return delivered(chained, driver.interrupted)


def _steps(driver: Driver[Chain], roles: dict[str, Role]) -> Job:
    run = driver.run
    if reopened := chain.reopening(run):
        driver.batch.add(reopened)
    while move := chain.next_in_chain(run):
        if isinstance(move, chain.AskStep):
            role, prompt = roles[move.unit], move.prompt
            if not role.request.tools and role.agent.choice.name != "command":  # An earlier step may have named them.
                from ledger.workspace.secrets import without_folders  # Other chains start faster without git.

                prompt = without_folders(prompt, driver.opened.root)
            request = replace(role.request, prompt=prompt, env={"SWARM_ROLE": role.name})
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


# `retry` for a chain: run it again from a step, keeping the steps before.


def _choice(run: Chain, options: DriveOptions) -> AgentChoice:
    """The agent for a retry: that of --agent, or else the last one used for a step that names none."""
    if options.agent is not None:
        return options.choice(options.agent)
    attempts = sorted(((a, done.step) for done in run.steps.values() for a in done.attempts), key=lambda p: -p[0].seq)
    name = next((attempt.start.agent for attempt, step in attempts if step.program is None), None)
    unknown = name is None and any(step.program is None for step in run.opening.steps)
    if name == "command" and options.command is None:
        raise SwarmError(f"A command is never taken from the log. Give that of run {run.id} again, with --command CMD.")
    if unknown or (name in TOLD_BY_ARGUMENTS and name != "command"):
        raise SwarmError(f"The log of run {run.id} does not say enough to start its agent again. Give --agent NAME.")
    return options.choice(name or run.opening.steps[0].program or "")


def retry(id: str, unit: str | None, options: DriveOptions) -> Chained | DryRun:
    if options.reviewer or options.reviewer_model or options.reviewer_command:
        raise SwarmError(f"Run {id} is a chain, and has no reviewer. Name its agent with --agent.")
    decided = partial(
        chain.retry,
        named=unit,
        feedback=options.feedback or "",
        gate=options.gate,
        approved=options.approved,
        undelivered=is_undelivered(project_root(options.directory), id),
    )
    with open_run(options.directory, id) as readable:
        opened = of_kind(readable, Chain, "retry")
        run, event = opened.run, decided(opened.run)
        choice = with_model_as_before(
            _choice(run, as_given(opened.root, id, options)), run, chain.typed_starts(run), options
        )
        roles = roles_of(opened.root, run, choice)
        if event and (options.agent or options.model):
            used = roles[event.unit].agent.choice
            if (options.agent or used.name, options.model or used.model) != (used.name, used.model):
                options.tell(f"Warning: Step {event.unit} keeps the program or the model that its chain file names.")
        if options.dry_run:
            if event:  # In memory only.
                over = is_over_budget(run, event)
                Batch(run, actor(options.by), new_blobs(), run.blob).add(event)
                run.approval = "pending" if over else run.approval
            return dry_run_of(run, roles, options, exists=True)
    return drive(id, choice, options, lambda driver: record_retry(driver, decided))
