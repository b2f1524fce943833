"""The agents that we know, and what can be said of one before it starts."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from ledger.agents.programs import claude, codex, command, llm, pi
from ledger.agents.protocol import TOOLS, Adapter, Agent, Request
from ledger.agents.redaction import scrub_arguments
from ledger.errors import SwarmError
from ledger.text.spelling import suggest

ADAPTERS: dict[str, Adapter] = {"claude": claude, "pi": pi, "codex": codex, "llm": llm, "command": command}
NAMES: tuple[str, ...] = tuple(ADAPTERS)


def check(agent: Agent, tools: Sequence[str], exact: bool = False) -> None:
    """Refuse an agent that is ill described, or that cannot be held to the allowlist. Looks at no file.

    With `exact` the list must be enforced as it stands; without, the agent's nearest sandbox will do.
    """
    if agent.name not in NAMES:
        raise SwarmError(f'Unknown agent "{agent.name}". {suggest(agent.name, NAMES)}')
    if agent.name == "command":
        command.words(agent)
    elif agent.command is not None:
        raise SwarmError(f"The agent {agent.name} takes no --command. Drop it, or use --agent command.")
    if agent.model is not None and (not agent.model.strip() or agent.model.startswith("-")):
        raise SwarmError(f'"{agent.model}" is not the name of a model. Mend --model, or drop it for the default.')
    for tool in tools:
        if tool not in TOOLS:
            raise SwarmError(f'Unknown tool "{tool}". {suggest(tool, TOOLS)}')
    if refusal := ADAPTERS[agent.name].refusal(agent, tuple(tools), exact):
        raise SwarmError(refusal)


def require(agent: Agent) -> None:
    """Refuse an agent whose program is not installed, saying how to install it."""
    locate(agent)


def locate(agent: Agent, path: str | None = None) -> str:
    """The program's absolute path, since an agent starts in another folder than the one where the user typed."""
    adapter = ADAPTERS[agent.name]
    program = adapter.program(agent)
    if found := shutil.which(os.path.expanduser(program), path=path):
        return os.path.abspath(found)
    raise SwarmError(f'The program "{scrub_arguments([program], os.environ)[0]}" was not found. {adapter.INSTALL}')


def reports_cost(agent: Agent) -> bool:
    """Whether the program can state a cost. It may still not know the price of a given model."""
    return ADAPTERS[agent.name].REPORTS_COST


def arguments(agent: Agent, request: Request) -> tuple[str, ...]:
    """The command line, fit for the log: no prompt, no environment, no key. A system prompt shows as a file."""
    launch = ADAPTERS[agent.name].launch(agent, request, Path("<scratch>"))
    return scrub_arguments(launch.argv, {**os.environ, **request.env})
