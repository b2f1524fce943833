"""Any program: the brief on stdin, the reply on stdout. This is also the way to `ssh`, `srun` and `ollama run`."""

import codecs
import os
import re
from pathlib import Path

from ledger.agents.programs import system
from ledger.agents.protocol import Agent, Launch, Reading, Request
from ledger.errors import SwarmError

INSTALL = "Check the first word of --command; it is run directly, not by a shell."
REPORTS_COST = False

_REMOTE = ("ssh", "docker", "podman", "kubectl")
_OPERATORS = ("|", "||", "&&", ">", ">>", "<", "2>&1")
_PLACEHOLDER = re.compile(r"\{(model|tools)\}")


def words(agent: Agent) -> list[str]:
    """The command, split as a shell would split it. Refuses one that cannot be run."""
    try:
        split = system.split(agent.command or "")
    except ValueError as error:
        raise SwarmError(f"--command cannot be split into words: {str(error).lower()}. Mend its quoting.") from None
    if not split:
        raise SwarmError('The agent "command" needs a command. Give one, such as --command "ollama run llama3.2".')
    if operator := next((word for word in split[: _own_words(split)] if word in _OPERATORS), None):
        raise SwarmError(f"--command is run directly, so {operator} would be an argument. Write: sh -c '...'")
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
    path = os.path.expanduser(word) if word.startswith("~/") else word
    return os.path.abspath(path) if re.search(r"[./\\]", path) and os.path.isfile(path) else word


def _own_words(split: list[str]) -> int:
    """How many words are for this machine. The rest are another's, with its own files and its own shell."""
    return next((index + 1 for index, word in enumerate(split) if Path(word).stem in _REMOTE), len(split))


def launch(agent: Agent, request: Request, scratch: Path) -> Launch:
    values = {"model": agent.model or "", "tools": ",".join(request.tools)}
    split = words(agent)
    split[: _own_words(split)] = map(_anchored, split[: _own_words(split)])
    return Launch(
        # Filled after splitting, so that a value stays one word whatever it holds.
        argv=tuple(_PLACEHOLDER.sub(lambda found: values[found[1]], word) for word in split),
        stdin=f"{request.system}\n\n{request.prompt}" if request.system else request.prompt,
        env={"SWARM_MODEL": values["model"], "SWARM_TOOLS": values["tools"]},
    )


def read(stdout: bytes) -> Reading:
    # Windows PowerShell prints UTF-16.
    wide = stdout.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return Reading(text=stdout.decode("utf-16" if wide else "utf-8-sig", "replace"))
