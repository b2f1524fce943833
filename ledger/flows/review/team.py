"""Who codes and who reviews, which may differ from one pass to the next."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ledger import events as ev
from ledger.agents.protocol import READ_TOOLS, TOOLS, AgentChoice, EndpointOptions, Request
from ledger.agents.registry import agent_for
from ledger.core.review.state import MAX_REVIEWERS, IssueState
from ledger.core.state import ENDPOINTS
from ledger.errors import SwarmError
from ledger.flows.review import git
from ledger.flows.start import Role
from ledger.methods.changes import named_by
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


def require_own_script(reviewer: AgentChoice, review: ev.ReviewCreated, case: IssueState) -> None:
    """A reviewer starts in the commit's checkout, where `sh review.sh` would run what the coder made of that file."""
    words = named_by(" ".join((reviewer.command or "").split()[1:]))  # The program itself is found from the project.
    for file in case.work.files if case.work else ():
        if (path := file.path.removeprefix(review.prefix)) in words:
            raise SwarmError(
                f"the commit changes {path}, which the reviewer's command names, so that reviewer was not started. "
                "Give the file's absolute path in the command."
            )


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
