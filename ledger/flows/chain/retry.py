"""`retry` for a chain: run it again from a step, keeping the steps before."""

from functools import partial

from ledger.agents.protocol import AgentChoice
from ledger.core.chain import decide
from ledger.core.chain.state import Chain
from ledger.core.retry import is_over_budget
from ledger.core.state import TOLD_BY_ARGUMENTS
from ledger.errors import SwarmError
from ledger.flows.chain.casting import roles_of
from ledger.flows.chain.drive import Chained, drive, dry_run_of
from ledger.flows.dry_run import DryRun
from ledger.flows.options import DriveOptions
from ledger.flows.retrying import Retry, record_retry
from ledger.flows.start import with_model_as_before
from ledger.identity.actor import actor
from ledger.storage.batch import Batch, new_blobs
from ledger.storage.open_run import of_kind, open_run
from ledger.storage.paths import project_root
from ledger.storage.undelivered import is_undelivered


def _choice(run: Chain, asked: Retry) -> AgentChoice:
    """With no `--agent`, the one that last did a step for which the chain file names none."""
    if asked.agent is not None:
        return AgentChoice(asked.agent, asked.model, asked.command, asked.endpoint)
    attempts = sorted(((a, done.step) for done in run.steps.values() for a in done.attempts), key=lambda p: -p[0].seq)
    name = next((attempt.start.agent for attempt, step in attempts if step.program is None), None)
    unknown = name is None and any(step.program is None for step in run.opening.steps)
    if name == "command" and asked.command is None:
        raise SwarmError(f"A command is never taken from the log. Give that of run {run.id} again, with --command CMD.")
    if unknown or (name in TOLD_BY_ARGUMENTS and name != "command"):
        raise SwarmError(f"The log of run {run.id} does not say enough to start its agent again. Give --agent NAME.")
    name = name or run.opening.steps[0].program or ""
    return AgentChoice(name, asked.model, asked.command, asked.endpoint)


def retry(id: str, asked: Retry, options: DriveOptions) -> Chained | DryRun:
    decided = partial(
        decide.retry,
        named=asked.unit,
        feedback=asked.feedback,
        gate=asked.gate,
        approved=options.approved,
        undelivered=is_undelivered(project_root(options.directory), id),
    )
    with open_run(options.directory, id) as readable:
        opened = of_kind(readable, Chain, "retry")
        run, event = opened.run, decided(opened.run)
        choice = with_model_as_before(_choice(run, asked), run, decide.typed_starts(run), options)
        roles = roles_of(opened.root, run, choice)
        if event and (asked.agent or asked.model):
            used = roles[event.unit].agent.choice
            if (asked.agent or used.name, asked.model or used.model) != (used.name, used.model):
                options.tell(f"Warning: Step {event.unit} keeps the program or the model that its chain file names.")
        if options.dry_run:
            if event:  # In memory only.
                over = is_over_budget(run, event)
                Batch(run, actor(options.by), new_blobs(), run.blob).add(event)
                run.approval = "pending" if over else run.approval
            return dry_run_of(run, roles, options, exists=True)
    return drive(id, choice, options, lambda driver: record_retry(driver, decided, asked.sign))
