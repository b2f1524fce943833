"""Who codes and who reviews, which may differ from one pass to the next."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ledger import events as ev
from ledger.agents.protocol import READ_TOOLS, TOOLS, AgentChoice, EndpointOptions, Request
from ledger.agents.registry import agent_for
from ledger.core.review.state import MAX_REVIEWERS, IssueState, Review
from ledger.core.state import ENDPOINTS, TOLD_BY_ARGUMENTS
from ledger.errors import SwarmError
from ledger.flows.review import git
from ledger.flows.start import Role
from ledger.methods.replies.finder import MAX_REPLY
from ledger.methods.structured import verdict_schema
from ledger.text.escaping import count

_FOLDER = "the issue's worktree"


class Team(Struct, frozen=True):
    writers: dict[str, Role]
    """The coder and the patcher. Empty where no agent writes."""
    reviewers: list[Role]

    @property
    def roles(self) -> list[Role]:
        return [*self.writers.values(), *self.reviewers]


def reading(root: Path, choice: AgentChoice) -> Request:
    tools = () if choice.name in ("llm", *ENDPOINTS) else READ_TOOLS
    request = Request(prompt="", cwd=root, tools=tools, unset=git.LOCATING)
    return replace(request, schema=verdict_schema(), untrusted=True, longest_reply=MAX_REPLY)


def team_of(root: Path, coder: AgentChoice | None, reviewers: Sequence[AgentChoice]) -> Team:
    agents = {choice: agent_for(choice) for choice in (coder, *reviewers) if choice}
    writing = Request(prompt="", cwd=root, tools=TOOLS, unset=git.LOCATING)
    names = [f"reviewer {seat}" if reviewers[1:] else "reviewer" for seat in range(1, len(reviewers) + 1)]
    return Team(
        {name: Role(name, agents[coder], writing, _FOLDER) for name in ("coder", "patcher") if coder},
        [Role(name, agents[who], reading(root, who), _FOLDER) for name, who in zip(names, reviewers, strict=True)],
    )


def last_reviewers(run: Review, case: IssueState) -> list[ev.AgentStarted]:
    for other in (case, *run.issues.values()):
        for done in reversed(other.rounds):
            if len(starts := [look.reviewer.start for look in done.looks if look.reviewer]) == len(done.looks):
                return starts
    return []


def as_before(root: Path, start: ev.AgentStarted, given: AgentChoice | None) -> AgentChoice | None:
    """That reviewer again. A command or an address is never taken from the log, so it has to be the `given` one."""
    if start.agent not in TOLD_BY_ARGUMENTS:
        return AgentChoice(start.agent, start.model)
    is_same = given and given.command and agent_for(given).arguments(reading(root, given)) == start.arguments
    return given if is_same else None


def coder_of(given: AgentChoice, reviewers: Sequence[AgentChoice]) -> AgentChoice:
    """`--command` may have been meant for a reviewer alone."""
    if given.command and given.name != "command" and all(other.command != given.command for other in reviewers):
        raise SwarmError("--command goes with --coder command or --reviewer command.")
    return given if given.name == "command" else AgentChoice(given.name, given.model)


def reviewers_of(
    coder: AgentChoice, names: Sequence[str], models: Sequence[str], commands: Sequence[str]
) -> list[AgentChoice]:
    """Each like the coder, but for what is given. A model's name means nothing to another program."""
    names = list(names or ["command" if commands else coder.name])
    if names.count("command") == 1:
        at = names.index("command")
        names[at:at] = ["command"] * (len(commands) - 1)
    if len(names) == 1:
        names *= max(len(models), 1)
    if len(set(names)) == 1 and len(models) == 1:
        models = [*models] * len(names)
    if models and len(models) != len(names):
        raise SwarmError(
            f"There are {len(names)} reviewers and {count(len(models), 'model')}. "
            "Give one --reviewer-model for each, in order; '' leaves one its own."
        )
    if commands and len(commands) != names.count("command"):
        raise SwarmError("Each --reviewer-command goes with one --reviewer command.")
    if len(names) > MAX_REVIEWERS:
        raise SwarmError(f"A review takes at most {MAX_REVIEWERS} reviewers.")
    left = iter(commands)
    return [
        AgentChoice(
            name,
            model or (coder.model if name == coder.name else None),
            next(left, coder.command) if name == "command" else None,
        )
        for name, model in zip(names, models or [""] * len(names), strict=True)
    ]


def with_endpoint(reviewers: Sequence[AgentChoice], endpoint: EndpointOptions | None) -> list[AgentChoice]:
    """For those that are servers. If none is, the options are refused by the agent that gets them."""
    if any(choice.name in ENDPOINTS and choice.model is None for choice in reviewers):
        raise SwarmError("A reviewer that is a model server needs --reviewer-model.")
    takers = [choice for choice in reviewers if choice.name in ENDPOINTS] or reviewers
    return [replace(choice, endpoint=endpoint) if choice in takers else choice for choice in reviewers]
