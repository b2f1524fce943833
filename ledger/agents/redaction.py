"""Keep keys out of what goes on record: the ledger cannot forget."""

import re
from collections.abc import Iterable, Mapping

MARK = "[redacted]"

_NAME = r"(?:api[_-]?key|(?<![a-z])key|token|secret|passw(?:or)?d|passphrase|credentials?|authorization)(?![a-z])"
_SECRET_NAME = re.compile(_NAME, re.IGNORECASE)
_SECRET_OPTION = re.compile(rf"--?[\w-]*{_NAME}", re.IGNORECASE)
_SHORTEST = 8
"""A shorter value, such as `1` or `true`, is a setting, and removing it would garble the text."""

# In each pattern, the first group is kept and the rest is the secret.
_KEY_SHAPES = re.compile(r"()\b(?:sk-|gsk_|hf_|gh[pousr]_|github_pat_|xox[abp]-|xai-|AIza|AKIA)[\w-]{16,}")
_BEARER = re.compile(r"(\bBearer\s+)[\w.~+/=-]{8,}")
_URL_PASSWORD = re.compile(r"(://[^\s/:@]{1,256}:)[^\s/@]{1,256}(?=@)")
_LABELLED = re.compile(
    rf"""((?:{_NAME}["']?\s*[=:]\s*|(?<![\w-])--[\w-]*{_NAME}\s+)["']?(?:(?:Bearer|Basic)\s+)?)[^\s"'&]+""",
    re.IGNORECASE,
)


def scrub(text: str, env: Mapping[str, str]) -> str:
    """Remove the values of secret-looking variables, and anything shaped like a key."""
    secrets = {value for name, value in env.items() if len(value) >= _SHORTEST and _SECRET_NAME.search(name)}
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, MARK)
    for pattern in (_KEY_SHAPES, _BEARER, _URL_PASSWORD):
        text = pattern.sub(rf"\1{MARK}", text)
    return text


def scrub_bytes(data: bytes, env: Mapping[str, str]) -> bytes:
    """As `scrub`, leaving every other byte as it was."""
    return scrub(data.decode("utf-8", "surrogateescape"), env).encode("utf-8", "surrogateescape")


def scrub_arguments(arguments: Iterable[str], env: Mapping[str, str]) -> tuple[str, ...]:
    """As `scrub`, and also remove what a command line labels as secret: `--api-key X`, `TOKEN=X`."""
    shown: list[str] = []
    for word in arguments:
        follows_option = shown and _SECRET_OPTION.fullmatch(shown[-1]) and not word.startswith("--")
        shown.append(MARK if follows_option else _LABELLED.sub(rf"\1{MARK}", scrub(word, env)))
    return tuple(shown)
