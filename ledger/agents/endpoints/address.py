"""Where an endpoint is, and the key that may go there. The key comes from the environment alone."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from urllib.parse import SplitResult, unquote, urlsplit

from msgspec import Struct

from ledger.agents.endpoints import Dialect
from ledger.errors import SwarmError
from ledger.text.credentials import private_parts, without_private_parts

MAKERS_KEYS = {
    "api.openai.com": ("OPENAI_API_KEY",),
    "*.api.openai.com": ("OPENAI_API_KEY",),
    "api.anthropic.com": ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    "openrouter.ai": ("OPENROUTER_API_KEY",),
    "generativelanguage.googleapis.com": ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    "*.openai.azure.com": ("AZURE_OPENAI_API_KEY",),
    "api.cerebras.ai": ("CEREBRAS_API_KEY",),
    "api.deepseek.com": ("DEEPSEEK_API_KEY",),
    "api.fireworks.ai": ("FIREWORKS_API_KEY",),
    "api.groq.com": ("GROQ_API_KEY",),
    "api.mistral.ai": ("MISTRAL_API_KEY",),
    "api.together.xyz": ("TOGETHER_API_KEY",),
    "api.x.ai": ("XAI_API_KEY",),
}
"""By host, the variables that hold its own key. The first that is set wins, and goes there over HTTPS only."""


class Address(Struct, frozen=True):
    url: str
    """With the protocol's path."""
    host: str
    key_variable: str
    """Empty for a server to which no variable belongs."""
    key: str
    needs_key: bool
    """Its maker is known, or --key-env names a variable. Another server may take requests without one."""

    @property
    def shown(self) -> str:
        """Without what may be a key in its path and its query."""
        return without_private_parts(self.url.partition("?")[0])

    @property
    def private(self) -> set[str]:
        """What `shown` leaves out, as it is sent and as a server may repeat it."""
        return {form for part in private_parts(self.url) for form in (part, unquote(part))}

    @property
    def key_advice(self) -> str:
        """What to do when the server refuses us for want of a good key."""
        if self.key_variable:
            return f"{'Check' if self.key else 'Set'} {self.key_variable}."
        return "No key was sent to this server. Put its key in a variable, and name that with --key-env NAME."

    def __repr__(self) -> str:
        return f"Address({self.shown})"


def address_of(dialect: Dialect, base_url: str | None, key_env: str | None, env: Mapping[str, str]) -> Address:
    source = dialect.URL_VARIABLE if base_url is None else "--base-url"
    usual = _parsed(env.get(dialect.URL_VARIABLE) or dialect.DEFAULT_URL, dialect)
    if (parts := usual if base_url is None else _parsed(base_url, dialect)) is None:
        raise SwarmError(f"{source} must be an http:// or https:// address, such as {dialect.DEFAULT_URL}.")
    if "@" in parts.netloc:
        raise SwarmError(
            f"{source} may not hold a user or a password. Put the key in a variable, and name that with --key-env NAME."
        )
    if "[redacted" in parts.geturl():
        raise SwarmError(f"{source} holds [redacted], in place of a part that could be a key. Give the whole address.")
    own = (key_env,) if key_env else _makers_variables(parts)
    is_usual = usual is not None and parts[:3] == usual[:3] and not key_env
    variables = own + (_makers_variables(urlsplit(dialect.DEFAULT_URL)) if is_usual else ())
    variable = next((name for name in variables if env.get(name, "").strip()), variables[0] if variables else "")
    key = env.get(variable, "").strip()
    if not re.fullmatch(r"[ -~]*", key):
        raise SwarmError(f"{variable} holds a line break or a character that no key has. Set it again.")
    return Address(parts.geturl(), parts.hostname or "", variable, key, bool(own))


def _parsed(base: str, dialect: Dialect) -> SplitResult | None:
    """With the protocol's path. People also paste the whole address, or the part of it up to the version."""
    try:
        parts = urlsplit(base := base.strip())
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        return None
    if not (usable and re.fullmatch(r"[!#-&(-~]+", base)):  # Printable ASCII, with no quotation mark.
        return None
    start = parts.path.rstrip("/").removesuffix(dialect.PATH).removesuffix(dialect.PATH.rpartition("/")[0])
    return parts._replace(path=start + dialect.PATH, fragment="")


def _makers_variables(parts: SplitResult) -> tuple[str, ...]:
    found = (names for host, names in MAKERS_KEYS.items() if fnmatchcase(parts.hostname or "", host))
    return next(found, ()) if parts.scheme == "https" else ()
