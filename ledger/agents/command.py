"""Any program: the brief on stdin, the reply on stdout. This is also the way to `ssh`, `srun` and `ollama run`."""

import codecs
import os
import re
from pathlib import Path

from ledger.agents import system
from ledger.agents.protocol import Agent, Launch, Reading, Request
from ledger.errors import SwarmError

INSTALL = "Check the first word of --command; it is run directly, not by a shell."
REPORTS_COST = False

_PLACEHOLDER = re.compile(r"\{(model|tools)\}")


def words(agent: Agent) -> list[str]:
    """The command, split as a shell would split it. Refuses one that cannot be run."""
    try:
        split = system.split(agent.command or "")
    except ValueError as error:
        raise SwarmError(f"--command cannot be split into words: {str(error).lower()}. Mend its quoting.") from None
    if not split:
        raise SwarmError('The agent "command" needs a command. Give one, such as --command "ollama run llama3.2".')
    if agent.model is None and any("{model}" in word for word in split):
        raise SwarmError("--command holds {model}, but no model is named. Give one with --model.")
    return split


def program(agent: Agent) -> str:
    return words(agent)[0]


def refusal(agent: Agent, tools: tuple[str, ...], exact: bool) -> str | None:
    if exact and tools and "{tools}" not in (agent.command or ""):
        return (
            f"A command cannot be held to the tools {','.join(tools)}. "
            "Put {tools} in --command where your program takes its allowlist, or use claude or pi."
        )
    return None


def _anchored(word: str) -> str:
    """In `python agent.py`, the file is where the user typed it, and the agent starts elsewhere."""
    return os.path.abspath(word) if re.search(r"[./\\]", word) and os.path.isfile(word) else word


def launch(agent: Agent, request: Request, scratch: Path) -> Launch:
    values = {"model": agent.model or "", "tools": ",".join(request.tools)}
    return Launch(
        # Filled after splitting, so that a value stays one word whatever it holds.
        argv=tuple(_PLACEHOLDER.sub(lambda found: values[found[1]], _anchored(word)) for word in words(agent)),
        stdin=f"{request.system}\n\n{request.prompt}" if request.system else request.prompt,
        env={"SWARM_MODEL": values["model"], "SWARM_TOOLS": values["tools"]},
    )


def read(stdout: bytes, stderr: str) -> Reading:
    # Windows PowerShell prints UTF-16.
    wide = stdout.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return Reading(text=stdout.decode("utf-16" if wide else "utf-8-sig", "replace"))
