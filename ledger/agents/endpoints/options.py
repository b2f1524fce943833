"""The options that only an endpoint takes, checked before anything is recorded."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from ledger.agents.protocol import EndpointOptions
from ledger.errors import SwarmError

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
