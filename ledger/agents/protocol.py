"""What we ask of an agent, what comes back, and what an adapter must provide in between."""

from pathlib import Path
from typing import Protocol

from msgspec import Struct

from ledger.events import Failure

READ_TOOLS = ("read", "grep", "find", "ls")
EDIT_TOOLS = (*READ_TOOLS, "edit", "write")
TOOLS = (*EDIT_TOOLS, "bash")
"""Every tool that an allowlist may name. The names are pi's; the other adapters map them."""

PLAIN_SYSTEM = "Follow the instructions in the user's message."
"""Stands in for a program's built-in coding prompt when a request has neither tools nor a system prompt."""


class Agent(Struct, frozen=True):
    """The program that answers: `--agent`, `--model` and `--command`."""

    name: str
    model: str | None = None
    command: str | None = None


class Request(Struct, frozen=True, kw_only=True):
    """One piece of work, for one fresh process."""

    prompt: str
    cwd: Path
    system: str | None = None
    tools: tuple[str, ...] = ()
    """The allowlist. Empty also shuts out instruction files, skills, MCP servers and the built-in prompt."""
    exact: bool = False
    """The allowlist is the user's own: refuse an agent that cannot enforce it, rather than take the nearest."""
    writable: tuple[Path, ...] = ()
    """Folders outside `cwd` that a sandbox must let the agent write, such as a worktree's common git folder."""
    env: dict[str, str] = {}
    """Added to the inherited environment."""
    timeout: float = 600


class Outcome(Struct, frozen=True, kw_only=True):
    """How one process ended. What is unknown is None, never 0; a failed attempt may still have a cost."""

    exit_code: int | None
    elapsed_ms: int
    stdout: bytes = b""
    """As printed, up to a cap. Secrets are removed, unless it is itself a good reply."""
    text: str = ""
    """The reply, unwrapped from the program's envelope."""
    tokens: int | None = None
    cost_usd: float | None = None
    model: str | None = None
    """The model that really answered, where the program says."""
    failure: Failure | None = None
    message: str = ""
    """The agent's own words about the failure: short, with secrets removed."""


class Launch(Struct, frozen=True, kw_only=True):
    """An adapter's plan for one process."""

    argv: tuple[str, ...]
    stdin: str
    env: dict[str, str] = {}
    files: dict[Path, str] = {}
    """Written before the start and removed after the end: text too long, or too free, for an argument."""


class Reading(Struct, frozen=True, kw_only=True):
    """What an adapter makes of a program's output."""

    text: str = ""
    tokens: int | None = None
    cost_usd: float | None = None
    model: str | None = None
    error: str | None = None
    """Set when the program reports a failure in its output, whatever its exit code."""


class Adapter(Protocol):
    """The shape of an adapter's module. Adapters start nothing and write nothing."""

    INSTALL: str
    REPORTS_COST: bool

    def program(self, agent: Agent) -> str:
        """The name or path of the program to start."""

    def refusal(self, agent: Agent, tools: tuple[str, ...], exact: bool) -> str | None:
        """Why this agent cannot be held to this allowlist, if it cannot."""

    def launch(self, agent: Agent, request: Request, scratch: Path) -> Launch:
        """Plan the process. Any file that it needs goes in `scratch`."""

    def read(self, stdout: bytes) -> Reading:
        """Find the reply and the bill. Output of any shape is read without raising."""
