"""The budget: a run that needs more agents than it allows does nothing until a person approves."""

import shlex
from collections.abc import Collection, Iterable
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from ledger import events as ev
from ledger.core.state import Run
from ledger.errors import NeedsApproval, SwarmError
from ledger.seal import encode
from ledger.text.encoding import digest
from ledger.text.escaping import count
from ledger.usage import CostEstimate

How = Literal["flag", "prompt", "yes"]

_NEED_NO_APPROVAL = ("approve", "import", "rebuild", "redact")
"""The verbs that may write to a refused run. None of them starts its agents."""


class Proposal(Struct, frozen=True):
    """What a person is asked to approve."""

    run: str
    kind: str
    title: str
    n: int
    budget: int
    seed: int | None
    inputs: dict[str, ev.Input]
    commands: tuple[str, ...]
    """The gates that a chain or a review will run."""
    changed: tuple[str, ...] = ()
    """The inputs whose files now differ from the frozen copies, by path."""
    origin: str | None = None
    """Set where the question is not the budget, but whether to run the commands of a ledger from elsewhere."""
    estimate: CostEstimate | None = None
    step: str | None = None
    """Set where the question is whether a paused chain may go on past this step."""
    output: str | None = None
    """The output of that step."""
    factors: dict[str, tuple[str, ...]] = {}
    repeats: int = 1
    """`factors` and `repeats` are set for a study."""
    leaves: str | None = None
    """Set where the question is whether to start a new run though this one is unfinished. It says what is left."""
    aim: str | None = None
    """Which end of the measure wins, where that is not simply yes."""
    reused: int = 0
    """The earlier answers that it takes, besides the `n` that it buys."""
    reusable: int = 0
    """Those that --reuse would take."""


def aim(run: Run) -> str | None:
    definition = run.swarm_opening.definition if run.swarm_opening else None
    if not (definition and definition.tested) or definition.kind == "fanout":
        return None
    field = definition.answer.fields[name := definition.tested[0]]
    if not (field.is_quantity or field.low_wins):
        return None
    advice = "" if field.best else ' If the lower end should win, give the question best = "low".'
    return f'The measure is "{name}". {field.best_end}.{advice}'


def proposal(run: Run, changed: tuple[str, ...] = (), origin: str | None = None) -> Proposal:
    about = run.id, run.kind, run.title, run.to_buy, run.budget, run.seed, run.inputs(), run.commands()
    factors, repeats = run.design()
    asked = Proposal(*about, changed, origin, run.estimate, factors=factors, repeats=repeats, aim=aim(run))
    return replace(asked, **reuse_counts(run))


def work_digest(run: Run) -> str:
    """Equal for two runs that would do the same work: the same inputs, size and seed."""
    return digest(encode((run.kind, run.work(), run.seed)))


def refuse(run: Run, verb: str, estimate: CostEstimate | None = None) -> ev.ApprovalRefused:
    return ev.ApprovalRefused(verb=verb, n=run.to_buy, budget=run.budget, estimate=estimate)


def refusal_of(run: Run, verb: str) -> ev.ApprovalRefused | None:
    """A refused run stays refused, and each attempt on it is recorded."""
    return refuse(run, verb) if run.approval == "pending" and verb not in _NEED_NO_APPROVAL else None


def at_creation(
    run: Run, verb: str, approved: How | None, refused: str | None, estimate: CostEstimate | None = None
) -> ev.ApprovalGranted | ev.ApprovalRefused | None:
    """The second event of a new run. Over budget and not approved, it is created all the same, as a refused one."""
    if approved:
        return ev.ApprovalGranted(how=approved, n=run.to_buy, budget=run.budget, follows=refused)
    return refuse(run, verb, estimate) if run.approval == "pending" else None


def refused_before(run: Run, others: Iterable[Run]) -> str | None:
    """The id of a refused run that has the same work as this one, if there is any."""
    work = work_digest(run)
    return next((other.id for other in others if other.approval == "pending" and work_digest(other) == work), None)


def follows(run: Run) -> str | None:
    """The refused run that this one was approved in place of."""
    return run.granted.event.follows if run.granted and isinstance(run.granted.event, ev.ApprovalGranted) else None


def copies_commands(run: Run) -> bool:
    """Whether `approve` made it from another run's frozen inputs. With `--approved`, the user gave the files."""
    return run.granted is not None and getattr(run.granted.event, "how", None) != "flag"


def successor(refused: Run, others: Iterable[Run]) -> Run | None:
    return next((other for other in others if follows(other) == refused.id), None)


def require_plain_answer(name: str, value: object) -> bool:
    """Accept only True or False. The string "no" is truthy, and would go on record as a person's approval."""
    if not isinstance(value, bool):
        raise TypeError(f"{name} is True or False, not {value!r}")
    return value


def require_signable(approved: bool, sign: object) -> None:
    if sign is not None and not approved:
        raise SwarmError("--sign goes with --approved here. To sign for a refused run: swarm approve RUN --sign KEY")


def require_approvable(run: Run) -> None:
    if run.approval != "pending":
        raise SwarmError(f"Run {run.id} needs no approval: it is {decision(run)}.")
    if isinstance(run.opening, ev.RunImported):
        raise SwarmError(f"Run {run.id} was imported without its original inputs. Run init again with --approved.")


def _stop(run: Run, advice: str) -> NeedsApproval:
    advice = " ".join([advice, *reuse_lines(**reuse_counts(run))])
    return NeedsApproval(run.id, run.to_buy, run.budget, run.seed, advice, run.estimate)


def _needs(run: Run, agents: str = "agents") -> str:
    most = "at most " if run.swarm_opening and run.swarm_opening.stopping else ""
    series = run.swarm_opening.series if run.swarm_opening else None
    rounds = f" in {series.of} rounds" if series else ""
    return f"The run needs {most}{run.to_buy} {agents}{rounds} and the budget is {run.budget}"


def reuse_counts(run: Run) -> dict[str, int]:
    """How many earlier answers a new run takes, as `reused`, or would take with --reuse, as `reusable`."""
    reusing = run.opening.reusing
    return {"reused" if reusing.on else "reusable": reusing.found - reusing.spared}


def reuse_lines(reused: int = 0, reusable: int = 0) -> list[str]:
    if reusable:
        return [f"With --reuse, and no other --seed, it would save {count(reusable, 'answer')} that the project has."]
    return [f"It reuses {count(reused, 'earlier answer')}, at no cost."] if reused else []


def needs_approval(run: Run, verb: str | None = None, why: str = "") -> NeedsApproval:
    """`verb` is the one that would create the run again. `why` explains a budget that the user did not set."""
    flags = "--approved" if run.seed is None or run.opening.reusing.extends else f"--approved --seed {run.seed}"
    again = "give the same command" if verb == "run" else f"re-run {verb or run.creating_verb}"
    if (verb or run.creating_verb) == "init":  # The words of bmad-plus.
        advice = f"{_needs(run, 'sub-agents')}: ask the user, then {again} with {flags}.{why}"
    else:
        advice = f"{_needs(run)}. A person must agree to that: then {again} with {flags}.{why}"
    if verb == "run" and (wins := aim(run)):
        advice += f" {wins}"
    return _stop(run, advice)


def still_refused(run: Run, verb: str, why: str = "") -> NeedsApproval:
    """For a verb that names a refused run. After `init`, the bookkeeping verbs keep the advice of bmad-plus."""
    if "run" not in (verb, run.creating_verb):
        return needs_approval(run, why=why)
    advice = f"{_needs(run)}. A person must agree to that, with swarm approve {run.id}: then run the approved one.{why}"
    return _stop(run, advice)


def not_approved(run: Run, *, asked: bool) -> NeedsApproval:
    advice = f"{_needs(run)}, and there is no terminal to ask at: ask the user, then run swarm approve {run.id} --yes."
    return _stop(run, "It was not approved." if asked else advice)


def step_not_approved(run: Run, step: str, *, asked: bool) -> NeedsApproval:
    advice = f"There is no terminal to ask at: show the user step {step}, then run swarm approve {run.id} --yes."
    return _stop(run, f"Step {step} was not approved, and the chain stays paused." if asked else advice)


def decision(run: Run) -> str:
    if run.approval == "pending":
        return f"needs approval: {run.to_buy} units exceed the budget of {run.budget}"
    if run.approval == "user" and run.driven_as != run.id:
        return f"approved as part of study {run.driven_as}"
    return "approved by the user" if run.approval == "user" else "within budget"


# Someone else's commands never run unseen.
#
# A ledger that was imported, or that came with a clone, can say anything: even that its commands were agreed to. So the
# agreement is asked for at each pass, and never read from the log.


Origin = Literal["was imported", "is tracked by git", "was once tracked by git", "follows a run from elsewhere"]


def needs_agreement(run: Run, origin: Origin | None) -> bool:
    """Whether a person must agree before it runs.

    An imported chain or review needs that even without gates, since its prompts direct agents that have tools.
    """
    in_git = origin in ("is tracked by git", "was once tracked by git")
    return origin is not None and (bool(run.commands()) or (run.RUNS_COMMANDS and not in_git))


def is_allowed(run: Run, allowed: Collection[str]) -> bool:
    """Whether --allow-gate names every command of the run, which shows that the user has read them."""
    return bool(run.commands()) and set(run.commands()) <= ({allowed} if isinstance(allowed, str) else set(allowed))


def allowing(run: Run) -> str:
    """The options that allow all of its commands."""
    return " ".join(f"--allow-gate {shlex.quote(command)}" for command in dict.fromkeys(run.commands()))


def not_agreed(run: Run, origin: Origin | None) -> SwarmError:
    start = f"Run {run.id} {origin}, and its commands are not yours to run until a person agrees."
    if not run.commands():
        return SwarmError(f"{start} Read it with swarm log, then run it at a terminal; or start a {run.kind} here.")
    options = allowing(run)
    return SwarmError(f"{start} Nothing was started. Run it at a terminal, or read these gates and add: {options}")
