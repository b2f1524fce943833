"""Where an endpoint is, the key that may go there, and the options that only an endpoint takes."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any
from urllib.parse import SplitResult, unquote, urlsplit

from msgspec import Struct

from ledger.agents.endpoints.dialect import Dialect
from ledger.agents.protocol import EndpointOptions
from ledger.errors import SwarmError
from ledger.text.credentials import private_parts, without_private_parts

# Where an endpoint is, and the key that may go there. The key comes from the environment alone.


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


# The options that only an endpoint takes, checked before anything is recorded.


MOST_TOKENS = 10_000_000
MOST_PARAMS_BYTES = 16 << 10
"""They are recorded with every request."""
_VARIABLE = r"[A-Z_][A-Z0-9_]{0,63}|[a-z_]{1,64}"
"""Messages name the variable, so this must not take a key that was given in its place."""
_OURS = {
    "model": "Use --model.",
    "messages": "The brief is the message.",
    "system": "The brief is the message.",
    "stream": "A reply is read whole.",
    "n": "Each unit gives one answer; --n sets how many units there are.",
    "tools": "An endpoint is given no tools.",
}


def endpoint_options(
    base_url: str | None,
    key_env: str | None,
    temperature: float | None,
    max_tokens: int | None,
    params: Mapping[str, Any] | None,
    price: str | Sequence[float] | None,
) -> EndpointOptions | None:
    """None if none is given."""
    if key_env is not None and not (isinstance(key_env, str) and re.fullmatch(_VARIABLE, key_env)):
        raise SwarmError("--key-env takes the name of a variable, such as GATEWAY_KEY, and not the key itself.")
    if temperature is not None and not _is_amount(temperature):
        raise SwarmError("--temperature takes a number from 0 up, such as 0.7.")
    if max_tokens is not None and not (type(max_tokens) is int and 1 <= max_tokens <= MOST_TOKENS):
        raise SwarmError(f"--max-tokens must be an integer from 1 to {MOST_TOKENS}.")
    named = {"temperature": None if temperature is None else float(temperature), "max_tokens": max_tokens}
    given = {name: value for name, value in named.items() if value is not None}
    for name in params or ():
        if name in _OURS:
            raise SwarmError(f'--param cannot set "{name}". {_OURS[name]}')
        if name in given:
            raise SwarmError(f'"{name}" is given twice. Keep --{name.replace("_", "-")}, and drop its --param.')
    given |= dict(params or {})
    if "max_tokens" in given and "max_completion_tokens" in given:
        raise SwarmError("The longest reply is given twice. Keep --max-tokens or --param max_completion_tokens.")
    for name in ("max_tokens", "max_completion_tokens"):
        if given.get(name) is not None and type(given[name]) is not int:
            raise SwarmError(f"--param {name} must be an integer, with no point or quotes, such as {name}=500.")
    found = EndpointOptions(base_url, key_env, _as_json(given), None if price is None else _price(price))
    return None if found == EndpointOptions() else found


def _is_amount(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < math.inf


def _as_json(params: Mapping[str, Any]) -> tuple[tuple[str, str], ...]:
    try:
        pairs = [(name, json.dumps(params[name], allow_nan=False, separators=(",", ":"))) for name in sorted(params)]
    except (TypeError, ValueError, RecursionError) as error:
        raise SwarmError(f"A --param must be a JSON value: {error}.") from None
    if sum(len(name) + len(value) for name, value in pairs) > MOST_PARAMS_BYTES:
        raise SwarmError(f"The --param values exceed {MOST_PARAMS_BYTES} bytes. Put long text in a context.")
    return tuple(pairs)


def _price(given: str | Sequence[float]) -> tuple[float, ...]:
    if isinstance(given, str) and re.fullmatch(r"0,0*[1-9][0-9]*", given.strip()):
        raise SwarmError(
            "--price takes two prices with decimal points, such as 0.15,0.60, and this looks like one with a decimal "
            "comma. If input is free, write its price as 0.0."
        )
    try:
        rates = tuple(map(float, given.split(",") if isinstance(given, str) else given))
    except (TypeError, ValueError):
        rates = ()
    if len(rates) != 2 or not all(map(_is_amount, rates)):
        raise SwarmError("--price takes IN,OUT: US dollars per million tokens, such as 0.15,0.60.")
    return rates
