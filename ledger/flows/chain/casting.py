"""Which agent does each step of a chain: the one that the chain file names, or else the command line's."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from ledger.agents.protocol import Agent, AgentChoice, Request
from ledger.agents.registry import agent_for
from ledger.contracts.chain import Step
from ledger.core.chain.state import Chain
from ledger.core.state import ENDPOINTS
from ledger.errors import SwarmError
from ledger.flows.start import Role


def _choices(steps: Sequence[Step], typed: AgentChoice) -> list[AgentChoice]:
    """`--model` is the model of `--agent`. `--command` and an endpoint's options go to the steps that take them."""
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
    """By step. Steps that choose alike share one agent."""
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
