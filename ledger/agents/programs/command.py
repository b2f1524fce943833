"""Any program: the brief on stdin, the reply on stdout. This is also the way to `ssh`, `srun` and `ollama run`."""

import os
import re
from importlib import import_module
from pathlib import Path

from msgspec.structs import replace

from ledger.agents.programs import outcomes, system
from ledger.agents.programs.adapter import Launch, ProgramOutput
from ledger.agents.protocol import AgentChoice, Request
from ledger.contracts.transcripts import as_transcript
from ledger.errors import SwarmError
from ledger.text.encoding import text_of

INSTALL = "Check the first word of --command; it is run directly, not by a shell."
REPORTS_COST = True

_REMOTE = ("ssh", "docker", "podman", "kubectl")
_OPERATORS = ("|", "||", "&&", ">", ">>", "<", "2>&1")
_PLACEHOLDER = re.compile(r"\{(model|tools)\}")


def words(choice: AgentChoice) -> list[str]:
    """The command, split as a shell would split it. Refuses one that cannot be run."""
    try:
        split = system.split(choice.command or "")
    except ValueError as error:
        raise SwarmError(f"--command cannot be split into words: {str(error).lower()}. Mend its quoting.") from None
    if not split:
        example = '--command "ollama run --nowordwrap llama3.2"'
        raise SwarmError(f'The agent "command" needs a command. Give one, such as {example}.')
    if operator := next((word for word in split[: _own_words(split)] if word in _OPERATORS), None):
        raise SwarmError(f"--command is run directly, so {operator} would be an argument. Write: sh -c '...'")
    if choice.model is None and any("{model}" in word for word in split):
        raise SwarmError("--command holds {model}, but no model is named. Give one with --model.")
    return split


def program(choice: AgentChoice) -> str:
    return words(choice)[0]


def refusal(choice: AgentChoice, tools: tuple[str, ...], exact: bool) -> str | None:
    if exact and tools and "{tools}" not in (choice.command or ""):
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


def first_words(choice: AgentChoice) -> tuple[str, ...]:
    split = words(choice)
    own = _own_words(split)
    return (*map(_anchored, split[:own]), *split[own:])


def launch(choice: AgentChoice, first: tuple[str, ...], request: Request, scratch: Path) -> Launch:
    values = {"model": choice.model or "", "tools": ",".join(request.tools)}
    return Launch(
        # Filled after splitting, so that a value stays one word whatever it holds.
        argv=tuple(_PLACEHOLDER.sub(lambda found: values[found[1]], word) for word in first),
        stdin=f"{request.system}\n\n{request.prompt}" if request.system else request.prompt,
        env={"SWARM_MODEL": values["model"], "SWARM_TOOLS": values["tools"], "SWARM_THINKING": choice.thinking or ""},
    )


def read(stdout: bytes, stderr: bytes = b"") -> ProgramOutput:
    try:
        # Line ends stay as printed: a reply may be a patch, and `text_of` would change them.
        text = stdout.decode("utf-8-sig")
    except UnicodeDecodeError:
        # Windows PowerShell prints UTF-16.
        text = text_of(stdout).removeprefix("\ufeff")
    if not (transcript := as_transcript(text)):
        return outcomes.read(text, stderr)
    stated = import_module(f"ledger.agents.programs.{transcript.program}").read(text.encode("utf-8", "replace"))
    reported = outcomes.read(stated.text, stderr)
    billed = stated if reported.tokens is None and reported.cost_usd is None else reported
    model, error = reported.model or stated.model, reported.error or stated.error
    return replace(reported, tokens=billed.tokens, cost_usd=billed.cost_usd, model=model, error=error)
