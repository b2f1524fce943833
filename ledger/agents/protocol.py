"""What an agent is, what we ask of it, and what comes back."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from msgspec import Struct
from msgspec.structs import replace

from ledger.contracts.definitions.brief import Image
from ledger.core.pacing import Ceiling
from ledger.events import Failure
from ledger.text.credentials import MARK, hide
from ledger.usage import Usage

READ_TOOLS = ("read", "grep", "find", "ls")
EDIT_TOOLS = (*READ_TOOLS, "edit", "write")
TOOLS = (*EDIT_TOOLS, "bash")
"""Every tool that an allowlist may name. The names are pi's; the other adapters map them."""


class EndpointOptions(Struct, frozen=True):
    """What only a model behind a server takes."""

    base_url: str | None = None
    key_env: str | None = None
    """The variable that holds the server's key."""
    params: tuple[tuple[str, str], ...] = ()
    """Names and JSON values, `--temperature` and `--max-tokens` among them."""
    price: tuple[float, ...] | None = None


class AgentChoice(Struct, frozen=True):
    """Who is to answer: `--agent`, `--model` and `--command`."""

    name: str
    model: str | None = None
    command: str | None = None
    endpoint: EndpointOptions | None = None
    thinking: str | None = None
    """A chain step's level, by pi's names; the other agents map them."""
    batch: bool = False
    """Its requests go in batches, so its quotes and ceilings are at their price."""


class Request(Struct, frozen=True, kw_only=True):
    """One piece of work, for an agent that remembers no other."""

    prompt: str
    cwd: Path | None = None
    """None if the work needs no folder. A program then runs in an empty temporary one, removed afterwards."""
    scratch: Path | None = None
    """An existing folder where temporary folders go, if not the system's."""
    system: str | None = None
    tools: tuple[str, ...] = ()
    """The allowlist. Empty also shuts out instruction files, skills, MCP servers and the built-in prompt."""
    exact: bool = False
    """The allowlist is the user's own: refuse an agent that cannot enforce it, rather than take the nearest."""
    untrusted: bool = False
    """Another agent wrote what is in `cwd`: none of it may be loaded as settings, hooks, skills or instructions."""
    writable: tuple[Path, ...] = ()
    """Folders outside `cwd` that a sandbox must let the agent write, such as a worktree's common git folder."""
    env: dict[str, str] = {}
    """Added to the inherited environment."""
    unset: tuple[str, ...] = ()
    """Variables that are not inherited. `env` may still set them."""
    timeout: float = 600
    schema: dict[str, Any] | None = None
    """The JSON Schema of the reply, for an agent that takes one: strict, and with no bounds."""
    images: tuple[Image, ...] = ()
    """They go with the prompt. An agent that cannot see refuses the request."""
    shared: tuple[int, ...] = ()
    """Up to four starts of the prompt that other requests have too, with its images. Lengths in characters, rising."""
    reply_tokens: int | None = None
    """How long the reply is expected to be."""
    reply_limit: int | None = None
    """The most tokens that a server may reply with, where the user set no limit. It holds the cost cap."""
    longest_reply: int | None = None
    """In bytes. A longer one is of no use: it is "cut-off", and only its start and its end are kept."""
    on_call: Callable[[str], None] | None = None
    """Gets each tool call of a program as it is made, without the secrets that the program can see."""


class Outcome(Struct, frozen=True, kw_only=True):
    """How one request ended. What is unknown is None, never 0; a failed attempt may still have a cost."""

    exit_code: int | None = None
    elapsed_ms: int
    raw: bytes = b""
    """All that came back, up to a cap. Secrets are removed, unless it is itself a good reply."""
    text: str = ""
    """The reply, unwrapped from the agent's envelope."""
    tokens: int | None = None
    usage: Usage | None = None
    cost_usd: float | None = None
    model: str | None = None
    """The model that really answered, where the agent says."""
    failure: Failure | None = None
    message: str = ""
    """The agent's own words about the failure: short, with secrets removed. Or a warning, with no failure."""
    retry_after: float | None = None
    """The seconds that it was told to wait."""
    used_schema: bool = False
    saved_usd: float | None = None
    """How much more it would have cost outside its batch."""
    files: tuple[str, ...] = ()
    """As in AgentFinished."""


class PriceQuote(Struct, frozen=True):
    """What one request is expected to use and to cost, and at which price."""

    usage: Usage
    cost_usd: float | None
    price: str | None


class Agent(Protocol):
    """Whatever answers requests, be it a program or a server."""

    choice: AgentChoice

    @property
    def reports_cost(self) -> bool:
        """Whether it can state a cost. It may still not know the price of a given model."""

    def check(self, request: Request) -> None:
        """Raise SwarmError if it cannot take such a request. Looks at no file."""

    def require(self) -> None:
        """Raise SwarmError if it is not installed, saying how to install it."""

    def arguments(self, request: Request) -> tuple[str, ...]:
        """How it would be asked, fit for the log: no prompt, no environment, no key."""

    def ask(self, request: Request) -> Outcome:
        """Wait for the reply, from any thread. A failure is an outcome; only what `check` refuses raises."""

    def stop(self) -> None:
        """Release everything. Calls under way, and any later ones, come back "interrupted". May be called twice."""


@runtime_checkable
class ModelServer(Protocol):
    """A model behind a server. It is sent nothing but the request, so what that will cost can be told."""

    def submit(self, request: Request) -> Future[Outcome]:
        """As `ask`, with no thread that waits. Every future is done when `stop` returns."""

    def quote(self, request: Request) -> PriceQuote: ...

    def ceiling(self, request: Request) -> Ceiling | None:
        """None if no price is known."""

    def markup(self, usage: Usage, cost_usd: float) -> float:
        """How many times the price behind its ceilings this bill is."""


def hidden_in(outcome: Outcome, values: Iterable[str]) -> Outcome:
    """The outcome with a mark in place of each of these secrets."""
    for value in values:
        text, message = outcome.text.replace(value, MARK), outcome.message.replace(value, MARK)
        outcome = replace(outcome, raw=hide(outcome.raw, [value]), text=text, message=message)
    return outcome
