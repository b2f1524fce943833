"""The budget: a run that needs more sub-agents than it allows does nothing until a person approves."""

from ledger import events as ev
from ledger.core.state import AnyRun, Swarm
from ledger.errors import NeedsApproval


def refuse(run: AnyRun, verb: str) -> ev.ApprovalRefused:
    return ev.ApprovalRefused(verb=verb, n=run.n, budget=run.budget)


def needs_approval(run: AnyRun) -> NeedsApproval:
    seed = run.opening.seed if isinstance(run, Swarm) else None
    verb = "init" if isinstance(run, Swarm) else run.kind
    flags = "--approved" if seed is None else f"--approved --seed {seed}"
    needs = f"The run needs {run.n} sub-agents and the budget is {run.budget}"
    return NeedsApproval(run.id, run.n, run.budget, seed, f"{needs}: ask the user, then re-run {verb} with {flags}.")


def decision(run: AnyRun) -> str:
    if run.approval == "pending":
        return f"needs approval: {run.n} units exceed the budget of {run.budget}"
    return "approved by the user" if run.approval == "user" else "within budget"


def follows(run: AnyRun) -> str | None:
    """The refused run that this one was approved in place of."""
    return run.granted.event.follows if run.granted and isinstance(run.granted.event, ev.ApprovalGranted) else None


def work_of(opening: ev.FirstEvent, *, with_seed: bool = True) -> object:
    """What a run would do, whatever its id, its time and its files' names: equal for the same work."""
    match opening:
        case ev.RunCreated() | ev.RunImported():
            inputs = {label: given.sha256 for label, given in opening.inputs.labelled().items()}
            return inputs, opening.n, opening.seed if with_seed else None
        case ev.ChainCreated():
            return opening.name, opening.task, opening.steps
        case ev.ReviewCreated():
            return opening.issues, opening.blobs(), opening.base, opening.gates, opening.rounds, opening.max_diff
