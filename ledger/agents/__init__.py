"""Agents: whatever answers a brief, be it a program or a server.

This file knows them by name. The command's help imports it, so it loads none of them until asked.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from ledger.errors import SwarmError
from ledger.text.escaping import suggest

if TYPE_CHECKING:
    from ledger.agents.protocol import Agent, AgentChoice

_MODULES = {
    "claude": "ledger.agents.programs.agent",
    "pi": "ledger.agents.programs.agent",
    "codex": "ledger.agents.programs.agent",
    "llm": "ledger.agents.programs.agent",
    "command": "ledger.agents.programs.agent",
    "openai": "ledger.agents.endpoints.agent",
    "anthropic": "ledger.agents.endpoints.agent",
}
"""For each name, the module whose `create(choice)` makes the agent."""

NAMES: tuple[str, ...] = tuple(_MODULES)
_ENDPOINTS = tuple(name for name, module in _MODULES.items() if ".endpoints." in module)


def agent_for(choice: "AgentChoice") -> "Agent":
    """A new agent, which has started nothing yet. Refuses a choice that is ill described."""
    if choice.name not in NAMES:
        raise SwarmError(f'Unknown agent "{choice.name}". {suggest(choice.name, NAMES)}')
    if choice.command is not None and choice.name != "command":
        raise SwarmError(f"The agent {choice.name} takes no --command. Drop it, or use --agent command.")
    if not isinstance(choice.command, str | None):
        raise SwarmError(
            f"command takes a command line as one text, not a {type(choice.command).__name__}. "
            'Write "python agent.py", or shlex.join(words).'
        )
    if choice.endpoint is not None and choice.name not in _ENDPOINTS:
        raise SwarmError(
            f"The agent {choice.name} takes no --base-url, --key-env, --temperature, --max-tokens, --param or "
            f"--price. Drop them, or use --agent {' or '.join(_ENDPOINTS)}."
        )
    if choice.model is not None and (not choice.model.strip() or choice.model.startswith("-")):
        raise SwarmError(f'"{choice.model}" is not the name of a model. Mend --model, or drop it for the default.')
    agent: Agent = import_module(_MODULES[choice.name]).create(choice)
    return agent
