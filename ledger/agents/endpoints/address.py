"""Where an endpoint is, and the key that goes there. The key comes from the environment alone."""

import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from msgspec import Struct

from ledger.agents.endpoints.dialect import Dialect
from ledger.errors import SwarmError


class Address(Struct, frozen=True):
    url: str
    """With the protocol's path."""
    host: str
    key_variable: str
    key: str
    needs_key: bool
    """It is the maker's own server. Another may take requests without one."""

    @property
    def shown(self) -> str:
        """Without its query, which some servers take a key in."""
        return self.url.partition("?")[0]

    def __repr__(self) -> str:
        return f"Address({self.shown})"


def address_of(dialect: Dialect, base_url: str | None, env: Mapping[str, str]) -> Address:
    source = dialect.URL_VARIABLE if base_url is None else "--base-url"
    base = (env.get(dialect.URL_VARIABLE) or dialect.DEFAULT_URL if base_url is None else base_url).strip()
    try:
        parts = urlsplit(base)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or not re.fullmatch(r"[!-~]+", base):
        raise SwarmError(f"{source} must be an http:// or https:// address, such as {dialect.DEFAULT_URL}.")
    host = parts.hostname or ""
    variables = dialect.key_variables(host)
    if "@" in parts.netloc:
        raise SwarmError(f"{source} may not hold a user or a password. Put the key in {variables[0]}.")
    variable = next((name for name in variables if env.get(name, "").strip()), variables[0])
    key = env.get(variable, "").strip()
    if not re.fullmatch(r"[ -~]*", key):
        raise SwarmError(f"{variable} holds a line break or a character that no key has. Set it again.")
    url = parts._replace(path=_joined(parts.path.rstrip("/"), dialect.PATH), fragment="").geturl()
    return Address(url, host, variable, key, host == urlsplit(dialect.DEFAULT_URL).hostname)


def _joined(base: str, path: str) -> str:
    """People also paste the whole address, or the part of it up to the version."""
    return base.removesuffix(path).removesuffix(path.rpartition("/")[0]) + path
