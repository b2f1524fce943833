"""Who gives a command, as far as its surroundings tell."""

import os
import time
from typing import Literal

from ledger.errors import SwarmError
from ledger.events import Actor

INSIDE = "SWARM_INSIDE"
"""Set, to the run's id, for every agent and command that we start."""

_ASSISTANTS = {
    "CLAUDECODE": "claude-code",
    "CODEX_THREAD_ID": "codex",
    "CODEX_SANDBOX": "codex",
    "PI_CODING_AGENT": "pi",
    "CURSOR_AGENT": "cursor",
    "GEMINI_CLI": "gemini-cli",
}


def actor(by: str | None) -> Actor:
    source: Literal["flag", "env", "login"]
    if by is not None:
        name, source = by.strip(), "flag"
    elif name := os.environ.get("SWARM_ACTOR", "").strip():
        source = "env"
    else:
        name, source = _login(), "login"
    if not 1 <= len(name) <= 200:
        raise SwarmError("--by and SWARM_ACTOR take a name of 1 to 200 characters.")
    assistant = next((assistant for key, assistant in _ASSISTANTS.items() if os.environ.get(key)), None)
    return Actor(as_typed(name), source, os.isatty(0), assistant)


def as_typed(text: str) -> str:
    """Under an ASCII locale Python hands UTF-8 arguments over as escaped bytes, which must not go on record so."""
    try:
        return text.encode("utf-8", "surrogateescape").decode("utf-8")
    except UnicodeError:
        return text


def _login() -> str:
    import getpass

    try:
        return getpass.getuser()
    except (KeyError, OSError, ImportError):  # A container's user may have no name.
        return "unknown"


def refuse_inside_agent(what: str) -> None:
    """Agents that start agents, or approve them, would make the budget meaningless."""
    if run := os.environ.get(INSIDE):
        raise SwarmError(f"An agent started by run {run} cannot {what}. Do the work of your own brief, and report.")


# When a command is given.


def now() -> str:
    seconds, nanoseconds = divmod(time.time_ns(), 10**9)
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds)) + f".{nanoseconds // 10**6:03}Z"
