"""Going on with a run: the same command resumes its unfinished run, and a retry stays within the budget.

No command drops paid answers unasked.
"""

from collections.abc import Iterable

from msgspec import Struct

from ledger import events as ev
from ledger.core.register import question_digest
from ledger.core.state import TOLD_BY_ARGUMENTS, Run, server_of
from ledger.core.swarm.state import Swarm
from ledger.errors import NeedsApproval, RetryNeedsApproval, SwarmError


class EarlierRun(Struct, frozen=True):
    """An earlier run of the same work, and what only the project's folder can tell of it."""

    run: Run
    goes_on: bool | None
    """Whether its kind's rule says that it is unfinished. None if it is another command's run."""
    undelivered: bool = False
    """A command was cut short before it had handed over the result."""
    busy: bool = False
    """Another command is at work on it."""


class LeftBehind(Struct, frozen=True):
    """Another command's unfinished run, whose answers a new run would buy again."""

    run: Run
    answered: int
    differing: str = "the same inputs, from another agent, model, command or parameter"

    def __str__(self) -> str:
        waiting = self.run.waiting_in_batches
        return (
            f"Run {self.run.id} is unfinished, and has {self.answered} of {self.run.n} answers to {self.differing}. "
            + (f"{waiting} more wait in a batch. " if waiting else "")
            + "A new run would buy them again."
            + (" Collect that run, or end its batch with --cancel, and then give this command again." * bool(waiting))
        )


def is_same_work(new: Run, earlier: Run, *, any_seed: bool) -> bool:
    """Whether both runs do the same work. The first two events of `earlier` are enough to tell."""
    usable = earlier.approval != "pending" and earlier.kind == new.kind
    return usable and earlier.work() == new.work() and (any_seed or earlier.seed == new.seed)


def is_same_agent(start: ev.AgentStarted, agent: str, model: str | None, arguments: tuple[str, ...]) -> bool:
    same_command = agent not in TOLD_BY_ARGUMENTS or start.arguments == arguments
    return (start.agent, start.model) == (agent, model) and same_command


def model_as_before(run: Run, agent: str, starts: Iterable[ev.AgentStarted]) -> str | None:
    """The model that this agent last had, for a command that names none. `starts` are oldest first."""
    models = [start.model for start in starts if start.agent == agent]
    return models[-1] if models and not run.foreign else None


def require_same_server(run: Run, agent: str, arguments: tuple[str, ...]) -> None:
    """Refuse to go on without --base-url where the prompts would go to another server than before."""
    replied = (request for member in run.members() for name, _, _, request in member.repliers if name == agent)
    started = (
        m.last_start.start.arguments for m in run.members() if m.last_start and m.last_start.start.agent == agent
    )
    asked = set(filter(None, map(server_of, (*replied, *started))))
    if asked and (host := server_of(arguments)) not in asked:
        raise SwarmError(
            f"Run {run.id} asked the server at {', '.join(sorted(asked))}, and this command would send its prompts "
            f"to {host}. Say which you mean with --base-url URL."
        )


def require_cap_again(run: Run) -> None:
    """Refuse to go on without --max-cost where the run had a cap. The log does not always have its amount."""
    stopped = run.last_stop if run.last_stop and run.last_stop.cause == "max-cost" else None
    bounded = any(one.last_start and one.last_start.start.most_usd is not None for one in run.members())
    if (stopped or bounded) and has_open_units(run):
        was = f"stopped at its cap: {stopped.message}" if stopped else "had a cap"
        raise SwarmError(f"Run {run.id} {was}. To go on, give --max-cost USD: the most that the whole run may cost.")


def has_open_units(run: Run) -> bool:
    """Whether any unit can still be asked. One that was erased before it answered cannot."""
    swarms = (one for one in run.members() if isinstance(one, Swarm))
    erased = sum(one.units[id].answer is None for one in swarms for id in one.withdrawn if id in one.units)
    return run.valid_units() + erased < run.n


def left_by_same_question(new: Run, earlier: Run) -> LeftBehind | None:
    """The paid answers of `earlier` to the same question, if any. A run on another table of people has none."""
    ours, theirs = new.inputs().get("people"), earlier.inputs().get("people")
    other_people = ours and theirs and ours.path != theirs.path and ours.sha256 != theirs.sha256
    if other_people or earlier.foreign or not earlier.has_asked:
        return None
    if not ((answered := earlier.valid_units()) or earlier.waiting_in_batches):
        return None
    if questions_of(new).isdisjoint(questions_of(earlier)):
        return None
    return LeftBehind(earlier, answered, "the same question, with other files or options")


def questions_of(run: Run) -> set[str]:
    return set(filter(None, map(question_digest, run.members())))


def run_to_resume(same_work: Iterable[EarlierRun]) -> Run | LeftBehind | None:
    """The run to go on with, or the one whose answers a new run would buy again. `same_work` is newest first."""
    left = None
    for earlier in same_work:
        run, verdict, unasked = earlier.run, earlier.goes_on, not earlier.run.has_asked
        if run.foreign or (earlier.busy and (verdict is None or unasked)):
            continue
        if verdict or (earlier.undelivered and (verdict is not None or unasked)):
            return run
        if verdict is not None:
            break
        answered = run.valid_units()
        if (answered or run.waiting_in_batches) and not unasked and (answered < run.n or earlier.undelivered):
            left = left or LeftBehind(run, answered)
    return left


# A person asks for more work on a chain or a review that has ended, within the budget.


MOST_FEEDBACK = 100_000


def stated_feedback(feedback: str | None) -> str:
    if feedback is not None and not (feedback.strip() and len(feedback) <= MOST_FEEDBACK):
        raise SwarmError(f"--feedback takes 1 to {MOST_FEEDBACK} characters: what is to be done differently.")
    return (feedback or "").strip()


def agents_allowed(run: Run) -> int:
    """The budget, or the most that a person has approved for this run."""
    retries = (made.entry.event for made in run.decisions if isinstance(made.entry.event, ev.Retried))
    return max(run.budget, run.n, *(retry.n for retry in retries if retry.approved))


def is_over_budget(run: Run, retry: ev.Retried) -> bool:
    return retry.n > agents_allowed(run) and not retry.approved


def refused_retry(run: Run, n: int) -> ev.ApprovalRefused:
    return ev.ApprovalRefused(verb="retry", n=n, budget=agents_allowed(run))


def over_budget(run: Run, retry: ev.Retried) -> NeedsApproval:
    allowed = agents_allowed(run)
    needs = f"With this retry the run needs {retry.n} agents, and it may have {allowed}"
    return RetryNeedsApproval(run.id, retry.n, allowed, None, f"{needs}: ask the user, then retry with --approved.")
