"""Keep keys out of what goes on record: the ledger cannot forget."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import pairwise

from msgspec.structs import replace

from ledger.agents.protocol import Outcome
from ledger.text.secrets import KEY_STARTS

MARK = "[redacted]"

_NAME = r"(?:api[_-]?key|(?<![a-z])key|token|secret|passw(?:or)?d|passphrase|credentials?|authorization)(?![a-z])"
_SECRET_VARIABLE = re.compile(rf"{_NAME}|(?:pass|_pat|_auth)$", re.IGNORECASE)
_SECRET_OPTION = re.compile(rf"--?[\w-]*{_NAME}", re.IGNORECASE)
SHORTEST = 8
"""A shorter value, such as `1` or `true`, is a setting, and removing it would garble the text."""

# In each pattern, the first group is kept and what follows it is the secret.
# A key is taken more readily than for a warning, since a miss is for good; but npm_config_x is a variable's name.
_KEY_SHAPES = re.compile(rf"()\b(?!npm_[a-z]+_)(?:{'|'.join(map(re.escape, KEY_STARTS))})[\w-]{{16,}}")
_BEARER = re.compile(r"(\bBearer\s+)[\w.~+/=-]{16,}")
_URL_PASSWORD = re.compile(r"(://[^\s/:@]{1,256}:)[^\s/@]{1,256}(?=@)")
_LABELLED = re.compile(
    rf"""((?:{_NAME}["']?\s*[=:]\s*|(?<![\w-])--[\w-]*{_NAME}\s+)["']?(?:(?:Bearer|Basic)\s+)?)([^\s"'&]+)""",
    re.IGNORECASE,
)


def secrets_in(env: Mapping[str, str], argv: Sequence[str] = ()) -> list[str]:
    """The values that an environment or a command line labels as secret, longest first."""
    found = {value for name, value in env.items() if _SECRET_VARIABLE.search(name)}
    found |= {value for option, value in pairwise(argv) if _is_secret(option, value)}
    found |= {value for word in argv for _, value in _LABELLED.findall(word)}
    return longest_first(value for value in found if len(value) >= SHORTEST)


def longest_first(secrets: Iterable[str]) -> list[str]:
    """The order in which to remove them, since one may hold another."""
    return sorted(secrets, key=len, reverse=True)


def scrub(text: str, secrets: Collection[str]) -> str:
    """Remove these secrets, and anything shaped like a key."""
    for secret in secrets:
        text = text.replace(secret, MARK)
    for pattern in (_KEY_SHAPES, _BEARER, _URL_PASSWORD):
        text = pattern.sub(rf"\1{MARK}", text)
    return text


def scrub_bytes(data: bytes, secrets: Collection[str]) -> bytes:
    """As `scrub`, leaving every other byte as it was."""
    return scrub(data.decode("utf-8", "surrogateescape"), secrets).encode("utf-8", "surrogateescape")


def hide(data: bytes, values: Iterable[str]) -> bytes:
    """Remove these values, and nothing that only looks like a secret."""
    for value in values:
        data = data.replace(value.encode("utf-8", "surrogateescape"), MARK.encode())
    return data


def hidden_in(outcome: Outcome, values: Iterable[str]) -> Outcome:
    for value in values:
        text, message = outcome.text.replace(value, MARK), outcome.message.replace(value, MARK)
        outcome = replace(outcome, raw=hide(outcome.raw, [value]), text=text, message=message)
    return outcome


def scrub_arguments(argv: Sequence[str], secrets: Collection[str]) -> tuple[str, ...]:
    """A command line without these secrets, or its own, however short: `--api-key X`, `TOKEN=X`."""
    return tuple(
        MARK if _is_secret(before, word) else _LABELLED.sub(rf"\1{MARK}", scrub(word, secrets))
        for before, word in pairwise(["", *argv])
    )


def _is_secret(option: str, value: str) -> bool:
    return bool(_SECRET_OPTION.fullmatch(option)) and not value.startswith("--")
