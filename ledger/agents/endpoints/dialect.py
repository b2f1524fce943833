"""What differs from one protocol to the next. Each is a module of this package."""

from collections.abc import Mapping
from typing import Annotated, Any, Protocol

from msgspec import Meta, Struct

from ledger.agents.protocol import Request
from ledger.usage import Usage

Body = dict[str, Any]
Tokens = Annotated[int, Meta(ge=0, le=10**10)]


class Reply(Struct, frozen=True, kw_only=True):
    text: str
    stop_reason: str | None
    model: str | None
    usage: Usage | None
    cost_usd: float | None = None
    """Where the server states it."""


class Dialect(Protocol):
    URL_VARIABLE: str
    DEFAULT_URL: str
    PATH: str
    SCHEMA_FIELD: str
    CACHE_WRITE_FACTOR: float
    """What a token that is written to the prompt cache costs, over a plain one."""

    def key_variables(self, host: str) -> tuple[str, ...]:
        """Those that may hold the key for this host. The first that is set wins."""

    def headers(self, variable: str, key: str) -> dict[str, str]:
        """`key` is empty if no variable holds one."""

    def parameters(self, host: str, given: Mapping[str, Any]) -> Body:
        """The user's, by the names that this server knows, and those that it requires."""

    def thinking(self, level: str) -> Body:
        """The parameters that ask for a thinking level. Raises SwarmError for one that the protocol lacks."""

    def messages(self, request: Request) -> Body: ...

    def schema_value(self, schema: Body) -> Body:
        """For SCHEMA_FIELD."""

    def writes_cache(self, request: Request) -> bool:
        """Whether the request asks for its shared start to be cached, at a price."""

    def read(self, body: object) -> Reply:
        """Raises ValueError if it is no reply."""
