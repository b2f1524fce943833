"""Keep keys out of what goes on record: the ledger cannot forget."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any

from ledger.text.encoding import digest
from ledger.text.secrets import KEY_STARTS

MARK = "[redacted]"

# The patterns are compiled when first used: together they take longer than most verbs' work.
_NAME = (
    r"(?:(?:api|access|secret|private)[_-]?keys?|(?<![a-z])(?:key|sig|pass|auth|jwt|(?<=[_-])pwd)|(?-i:(?<=[A-Z])KEY)|token"
    r"|secrets?|passw(?:or)?ds?|passphrase|credentials?|authorization|bearer|cookie|signature)(?![a-z])"
)
_SECRET_VARIABLE = rf"(?i){_NAME}|(?:pass|_pat|_pwd|(?<![a-z])pin)$"
_PLACE_VARIABLE = r"(?i)_(?:SOCK|FILE|PATH|DIR)$"
"""Such as SSH_AUTH_SOCK, which says where a secret is and is none."""
SHORTEST = 8
"""A shorter value, such as `1` or `true`, is a setting, and removing it would garble the text."""

# In each pattern, the first group is kept and what follows it is the secret.
# A key is taken more readily than for a warning, since a miss is for good; but npm_config_x is a variable's name.
_KEY_SHAPES = rf"()\b(?!npm_[a-z]+_)(?:{'|'.join(map(re.escape, KEY_STARTS))})[\w-]{{16,}}"
_BEARER = r"(\bBearer\s+)[\w.~+/=-]{16,}"
_URL_PASSWORD = r"(://[^\s/:@]{0,256}:)(?!\[redacted)[^\s/@]{1,256}(?=@)"
_GAP = "\0"
"""Stands between the words of a command, none of which can hold it."""
_UNMASKED = r"(?!--|\$|\[redacted)"
_VALUE = rf"""{_UNMASKED}((?<=\0)[^\0]+|(?<=")[^"\0]+|(?<=')[^'\0]+|[^\s\0"'&]+)"""
_USER_OPTION = r"(?<![\w-])(?-i:-[a-zA-Z]{0,8}[uU]|--(?:proxy-)?user)"
_NO_GROUP = r"(?!\d{1,6}(?!\w)|//)"
"""`docker run -u 1000:1000` names a user and a group."""
_IN_A_COMMAND = tuple(
    rf"(?i)({label}){value}"
    for label, value in (
        (r"(?:authorization|cookie):\s*+(?>[\w-]+ +(?=\S))?+", rf"""{_UNMASKED}([^\0"'$]+)(?![^\0"'])"""),
        (rf"""{_NAME}(?:\s*=|\\?["']\s*:)\s*\\?["']?""", _VALUE),
        (
            rf"""(?<![^\s\0"'])[\w-]{{0,64}}{_NAME}(?<!authorization)(?<!cookie):(?!:)\s*+(?>(?:Bearer|Basic|Token)\s+)?+""",
            _VALUE,
        ),
        (rf"""(?<![\w-])(?!--no-)--?[\w-]{{0,64}}{_NAME}[\s\0]+["']?""", _VALUE),
        (rf"{_USER_OPTION}\0[^\s\0:/]{{0,256}}:", rf"{_NO_GROUP}{_UNMASKED}([^\0]+)"),
        (rf"""{_USER_OPTION}[\s\0=]*["']?[^\s\0:"'/]{{0,256}}:{_NO_GROUP}""", _VALUE),
        (rf"""{_USER_OPTION}[\s\0=]*["']?""", rf"""{_UNMASKED}([^\s\0:"'/]{{8,256}})(?=:(?![^\s\0"']))"""),
        (r"""\bcurl\b.{0,1000}?(?<![\w-])(?-i:-b)[\s\0]+["']?(?=\w+=)""", _VALUE),
        (r"""\bsshpass[\s\0]+-p[\s\0]*["']?|\b(?:mysql|mariadb)\w*[\s\0].{0,256}?(?<![\w-])(?-i:-p)["']?""", _VALUE),
        (r"https?://", rf"{_UNMASKED}([^\s\0/:@]{{8,256}})(?=@)"),
        (r"://[^\s\0/:@]{0,256}:", rf"{_UNMASKED}([^\s\0/@]{{1,256}})(?=@)"),
    )
)
"""After a label, an option, a user's name or the start of an address. `$NAME` only says where a secret is."""

_ADDRESS = r"""(https?://[^\s/?#"']+)((?:/[^\s?#"']*)?)(\?[^\s#"']*)?"""
_PLAIN_PART = (
    r"|\w{1,3}|v\d{1,2}(?:(?:alpha|beta)\d?)?|api|openai|anthropic|chat|completions|messages|responses|generate|inference"
    r"|compat|compatible-mode|engines|gateway|proxy|llm|ai|serving-endpoints|accounts|client|run|\[redacted[^/]*]"
)
_NAMING_PARTS = ("deployments", "models", "projects", "locations", "endpoints")
"""What follows one of these in a path is a name."""


def secrets_in(env: Mapping[str, str], argv: Sequence[str] = ()) -> list[str]:
    """The values that an environment or a command line labels as secret, longest first."""
    found = {value for name, value in env.items() if is_secret_name(name) and not re.search(_PLACE_VARIABLE, name)}
    in_addresses = (
        part for word in argv for address in re.finditer(_ADDRESS, word) for part in private_parts(address[0])
    )
    return longest_first(value for value in {*found, *credentials_in(argv), *in_addresses} if len(value) >= SHORTEST)


def is_secret_name(name: str) -> bool:
    """Whether a variable, a header or a field of this name holds a secret: API_KEY, x-api-key, authToken."""
    return bool(re.search(_SECRET_VARIABLE, re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)))


def credentials_in(argv: Sequence[str]) -> set[str]:
    """The credentials that are written out in a command, however short: `--api-key X`, `TOKEN=X`, `-u me:X`."""
    line = _GAP.join(argv)
    return {found[2] for pattern in _IN_A_COMMAND for found in re.finditer(pattern, line)}


def private_parts(address: str) -> list[str]:
    """What may be a key in an address: each value of its query, and each part of its path that is no usual word."""
    if not (found := re.match(_ADDRESS, address)):
        return []
    values = (pair.partition("=")[2] or pair for pair in (found[3] or "?")[1:].split("&"))
    return [part for part, private in _parts(found[2]) if private] + [value for value in values if value]


def _parts(path: str) -> list[tuple[str, bool]]:
    return [
        (part, not (re.fullmatch(_PLAIN_PART, part) or part in _NAMING_PARTS or before in _NAMING_PARTS))
        for before, part in pairwise(["", *path.split("/")])
    ]


def without_private_parts(text: str) -> str:
    """Each address in it without its `private_parts`."""

    def shown(found: re.Match[str]) -> str:
        path = (_masked(part) if private else part for part, private in _parts(found[2]))
        return found[1] + "/".join(path) + (f"?{_masked(found[3][1:])}" if found[3] else "")

    return re.sub(_ADDRESS, shown, text)


def _masked(value: str, label: str = "key") -> str:
    """A key, a header or a part of an address may be a setting, so four digits of its digest tell two commands apart.

    A password gets none, since they would help to guess it.
    """
    if not re.search("key|header", label, re.IGNORECASE):
        return MARK
    if re.fullmatch(r"\[redacted(?:-\w{4})?]", value):
        return value
    return f"[redacted-{digest(value.encode('utf-8', 'replace'))[:4]}]"


def without_credentials(value: Any, name: str = "", found: list[str] | None = None) -> Any:
    """A JSON value without the texts that lie under a secret's name or among headers. They are added to `found`."""
    secret = is_secret_name(name) or "header" in name.lower()
    if isinstance(value, dict):
        return {key: without_credentials(inner, name if secret else key, found) for key, inner in value.items()}
    if isinstance(value, list):
        return [without_credentials(inner, name, found) for inner in value]
    if not isinstance(value, str):
        return value
    if found is not None:
        found += [value, *value.split()[1:]] if secret else [*credentials_in([value]), *private_parts(value)]
    return _masked(value, name) if secret else scrub_arguments([value], ())[0]


def longest_first(secrets: Iterable[str]) -> list[str]:
    """The order in which to remove them, since one may hold another."""
    return sorted(secrets, key=len, reverse=True)


def scrub(text: str, secrets: Collection[str]) -> str:
    """Remove these secrets, and anything shaped like a key."""
    for secret in secrets:
        text = text.replace(secret, MARK)
    for pattern in (_KEY_SHAPES, _BEARER, _URL_PASSWORD):
        text = re.sub(pattern, rf"\1{MARK}", text)
    return text


def scrub_bytes(data: bytes, secrets: Collection[str]) -> bytes:
    """As `scrub`, leaving every other byte as it was."""
    return scrub(data.decode("utf-8", "surrogateescape"), secrets).encode("utf-8", "surrogateescape")


def hide(data: bytes, values: Iterable[str]) -> bytes:
    """Remove these values, and nothing that only looks like a secret."""
    for value in values:
        data = data.replace(value.encode("utf-8", "surrogateescape"), MARK.encode())
    return data


def scrub_arguments(argv: Sequence[str], secrets: Collection[str]) -> tuple[str, ...]:
    """A command line without these secrets, its own credentials, and what may be a key in its addresses."""
    line = _GAP.join(word.replace(_GAP, " ") for word in argv)
    for pattern in _IN_A_COMMAND:
        line = re.sub(pattern, lambda found: found[1] + _masked(found[2], found[1]), line)
    return tuple(without_private_parts(scrub(word, secrets)) for word in line.split(_GAP)) if argv else ()
