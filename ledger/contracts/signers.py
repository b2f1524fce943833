"""A list of those who may sign, in OpenSSH's allowed_signers format. ssh-keygen reads it; here its slips are named."""

import hashlib
import re
from contextlib import suppress

from ledger.contracts.shape import Source, source_text
from ledger.errors import InputError

_KEY = r"(?:ssh|ecdsa|sk)-[\w@.-]+[ \t]+(AAAA[A-Za-z0-9+/]+=*)(?:[ \t]|$)"
_FORM = "A line is a name, then the text of a .pub file: ana@example.com ssh-ed25519 AAAA..."


def parse_signers(source: Source) -> str:
    """Its text, as ssh-keygen needs it. ssh-keygen passes over a bad line, and its key would seem not to be listed."""
    problems: list[str] = []
    lines = [line.strip() for line in (source_text(source, problems) or "").splitlines()]
    for number, line in enumerate(lines, 1):
        if not line or line.startswith("#"):
            continue
        if re.match(_KEY, line):
            problems.append(f"{source.path}, line {number}: the key has no name before it. {_FORM}")
        elif not re.search(rf"[ \t]{_KEY}", line):
            problems.append(f"{source.path}, line {number}: it holds no public key. {_FORM}")
    if problems:
        raise InputError(*problems)
    return "".join(f"{line}\n" for line in lines)


def names_by_key(signers: str) -> dict[str, str]:
    """By fingerprint, the name beside each key in what `parse_signers` gave. It checks no signature and no option."""
    import base64  # Every tally loads this module, and few projects list signers.

    names: dict[str, str] = {}
    for name, key in re.findall(rf'(?m)^("[^"\n]*"|[^#\s]\S*)(?:[ \t].*?)?[ \t]{_KEY}', signers):
        with suppress(ValueError):
            fingerprint = base64.b64encode(hashlib.sha256(base64.b64decode(key)).digest()).decode().rstrip("=")
            names.setdefault(f"SHA256:{fingerprint}", name.strip('"'))
    return names
