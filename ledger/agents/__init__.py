"""Agents: whatever answers a brief, be it a program or a server.

This file makes one from its name. The command's help imports it, so it loads none of them until asked.
"""

from importlib import import_module
from typing import TYPE_CHECKING, cast

from ledger.contracts.recorded import AGENTS, ENDPOINTS
from ledger.errors import SwarmError
from ledger.text.escaping import suggest

if TYPE_CHECKING:
    from ledger.agents.endpoints import Dialect
    from ledger.agents.programs import Adapter
    from ledger.agents.protocol import Agent, AgentChoice


def agent_for(choice: "AgentChoice") -> "Agent":
    """A new agent, which has started nothing yet. Refuses a choice that is ill described."""
    if choice.name not in AGENTS:
        raise SwarmError(f'Unknown agent "{choice.name}". {suggest(choice.name, AGENTS)}')
    if choice.command is not None and choice.name != "command":
        raise SwarmError(f"The agent {choice.name} takes no --command. Drop it, or use --agent command.")
    if not isinstance(choice.command, str | None):
        raise SwarmError(
            f"command takes a command line as one text, not a {type(choice.command).__name__}. "
            'Write "python agent.py", or shlex.join(words).'
        )
    if choice.endpoint is not None and choice.name not in ENDPOINTS:
        raise SwarmError(
            f"The agent {choice.name} takes no --base-url, --key-env, --temperature, --max-tokens, --param or "
            f"--price. Drop them, or use --agent {' or '.join(ENDPOINTS)}."
        )
    if choice.batch and choice.name not in ENDPOINTS:
        raise SwarmError(
            f"The agent {choice.name} has no batches. Drop --batch, or use --agent {' or '.join(ENDPOINTS)}."
        )
    if choice.model is not None and (not choice.model.strip() or choice.model.startswith("-")):
        raise SwarmError(f'"{choice.model}" is not the name of a model. Mend --model, or drop it for the default.')
    if choice.name in ENDPOINTS:
        from ledger.agents.endpoints.agent import EndpointAgent

        return EndpointAgent(choice, cast("Dialect", import_module(f"ledger.agents.endpoints.{choice.name}")))
    from ledger.agents.programs.agent import ProgramAgent

    return ProgramAgent(choice, cast("Adapter", import_module(f"ledger.agents.programs.{choice.name}")))
