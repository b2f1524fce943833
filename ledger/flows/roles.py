"""Who answers for each unit of a swarm: the command's agent, or that of the unit's juror."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from ledger import events as ev
from ledger.agents import agent_for
from ledger.agents.protocol import EDIT_TOOLS, Agent, AgentChoice, EndpointOptions, Request
from ledger.contracts.recorded import ENDPOINTS
from ledger.core.swarm import decide
from ledger.core.swarm.models import ONE_PRICE
from ledger.core.swarm.outputs import images_of
from ledger.core.swarm.state import Swarm
from ledger.errors import SwarmError
from ledger.flows.start import Role
from ledger.methods.reading import answer_schema
from ledger.methods.replies import MAX_REPLY
from ledger.storage.files.paths import own_folder
from ledger.text.escaping import first_few


def role_of(root: Path, run: Swarm, agent: Agent) -> Role:
    request = Request(prompt="", longest_reply=MAX_REPLY, images=images_of(run))
    if decide.works_in_project(run):
        return Role("unit", agent, replace(request, cwd=root, tools=EDIT_TOOLS), "the project")
    scratch = own_folder() if Path(tempfile.gettempdir()).resolve().is_relative_to(root) else None
    request = replace(request, scratch=scratch, schema=answer_schema(run.definition.answer))
    return Role("unit", agent, request, "an empty folder outside the project")


def _choice(own: ev.JurorModel, typed: AgentChoice) -> AgentChoice:
    """The address and the key of a server are only for --agent, and --price is only for --model, if there is one."""
    name = own.agent or typed.name
    model, given = own.model or (typed.model if name == typed.name else None), typed.endpoint or EndpointOptions()
    if name != typed.name:
        given = EndpointOptions(params=given.params if name in ENDPOINTS else ())
    given = replace(given, price=own.price or (given.price if typed.model in (None, model) else None))
    command = typed.command if name in ("command", typed.name) else None
    return AgentChoice(name, model, command, None if given == EndpointOptions() else given, batch=typed.batch)


def _choices(models: Mapping[str, ev.JurorModel], typed: AgentChoice) -> dict[str, AgentChoice]:
    choices = {name: _choice(one, typed) for name, one in models.items()}
    is_several = len({(one.name, one.model) for one in choices.values()}) > 1
    if is_several and typed.endpoint and typed.endpoint.price and not typed.model:
        raise SwarmError(ONE_PRICE)
    return choices


class Roles:
    """One agent for each model that the run asks."""

    def __init__(self, root: Path, run: Swarm, typed: AgentChoice) -> None:
        choices = _choices(run.models, typed) or {"": typed}
        roles: dict[AgentChoice, Role] = {}
        for agent in map(agent_for, choices.values()):
            if agent.choice not in roles:
                roles[agent.choice] = role_of(root, run, agent)
        self._jurors: dict[AgentChoice, list[str]] = {}
        for name, choice in choices.items():
            self._jurors.setdefault(choice, []).append(name)
        for choice, names in self._jurors.items() if run.models else ():
            who = f"juror of {choice.model or choice.name} ({first_few(names, 5)})"
            roles[choice] = replace(roles[choice], name=who)
        self._by_juror = {name: roles[choice] for name, choice in choices.items()}
        self.all = list(roles.values())

    def of(self, run: Swarm, unit: str) -> Role:
        return self._by_juror[run.juror(unit)]

    def is_alone(self, run: Swarm, unit: str) -> bool:
        """Whether no other unit has its model, so that a cache would serve nobody."""
        return bool(run.models) and not run.items and self._jurors[self.of(run, unit).agent.choice] == [unit]

    def goes_on(self, run: Swarm) -> bool | None:
        """Whether they take up a run that has the same work. None if it is another's run."""
        role = self.of(run, run.last_start.start.unit) if run.last_start else self.all[0]
        return decide.goes_on(run, role.agent.choice.name, role.agent.choice.model, role.agent.arguments(role.request))
