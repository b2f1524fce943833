"""A list of those who may sign, in OpenSSH's allowed_signers format, with the budget that they agree to."""

import hashlib
import re
from datetime import datetime
from fnmatch import fnmatchcase

from msgspec import Struct

from ledger.contracts.shape import Source, source_text
from ledger.errors import InputError

NAMESPACE = "swarm-ledger"
"""A signature made for another purpose, such as a git commit, never passes for one of ours."""
_KEY = r"(?P<key>(?:ssh|ecdsa|sk)-[\w@.-]+[ \t]+(?P<blob>AAAA[A-Za-z0-9+/]+=*))(?:[ \t]|$)"
_LINE = rf'(?P<names>"[^"]*"|\S+)(?:[ \t]+(?P<options>.*?))??[ \t]+{_KEY}'
_OPTION = r'(?i)(cert-authority)(?:,|$)|(namespaces|valid-after|valid-before)="([^"]*)"(?:,|$)'
_FORM = "A line is a name, then the text of a .pub file: ana@example.com ssh-ed25519 AAAA..."


class Listed(Struct, frozen=True):
    """One line."""

    names: tuple[str, ...]
    key: str
    fingerprint: str
    authority: bool
    """It signs the certificates of those who sign."""
    for_us: bool
    after: str
    before: str
    """Both in UTC, as YYYYMMDDHHMMSS."""

    def holds_at(self, time: str) -> bool:
        """`time` is an event's."""
        return self.for_us and self.after <= re.sub(r"\D", "", time)[:14] <= self.before


class SignerList(Struct, frozen=True):
    lines: tuple[Listed, ...] = ()
    budget: int | None = None
    """The most agents that a run may have without a signature, where the list says."""


def _matches(text: str, patterns: list[str]) -> bool:
    refused = any(fnmatchcase(text, pattern[1:]) for pattern in patterns if pattern.startswith("!"))
    return not refused and any(fnmatchcase(text, pattern) for pattern in patterns)


def is_name_of(typed: str, listed: str) -> bool:
    """`ana` and `Ana@example.com` both name `ana@example.com`."""
    return _matches(typed.casefold(), [listed.casefold()]) or typed.casefold() == listed.casefold().partition("@")[0]


def _moment(option: str, given: str) -> str:
    """OpenSSH reads a date without Z in the reader's time zone, so two readers could disagree. We read all in UTC."""
    try:
        if found := re.fullmatch(r"(?i)([0-9]{8}(?:[0-9]{4}(?:[0-9]{2})?)?)(?:Z|UTC)?", given):
            digits = found[1].ljust(14, "0")
            datetime.fromisoformat(f"{digits[:8]}T{digits[8:]}")
            return digits
    except ValueError:
        pass
    raise ValueError(f'{option} is "{given}". Write a day or a time in UTC, as "20260301" or "202603011430Z".')


def _listed(line: str) -> Listed:
    """Raises ValueError, with what is wrong."""
    import base64  # Every tally loads this module, and few projects list signers.

    if re.match(_KEY, line):
        raise ValueError(f"the key has no name before it. {_FORM}")
    if not (found := re.match(_LINE, line)):
        raise ValueError(f"it holds no public key. {_FORM}")
    if rest := re.sub(_OPTION, "", written := found["options"] or ""):
        raise ValueError(
            f'"{rest}" is not understood. The options are cert-authority, namespaces="...", valid-after="20260301" '
            "and valid-before, joined by commas. Put a name that has blanks in quotes."
        )
    options = {(flag or name).lower(): value for flag, name, value in re.findall(_OPTION, written)}
    after = _moment("valid-after", options.get("valid-after", "00010101"))
    before = _moment("valid-before", options.get("valid-before", "99991231"))
    if before <= after:
        raise ValueError("valid-before is not later than valid-after, so the key is never valid.")
    try:
        hashed = base64.b64encode(hashlib.sha256(base64.b64decode(found["blob"])).digest()).decode().rstrip("=")
    except ValueError:
        raise ValueError("the key is cut short. Paste the whole text of the .pub file.") from None
    names = tuple(found["names"].strip('"').split(","))
    for_us = _matches(NAMESPACE, options.get("namespaces", "*").split(","))
    return Listed(names, found["key"], f"SHA256:{hashed}", "cert-authority" in options, for_us, after, before)


def parse_signers(source: Source) -> SignerList:
    """The budget is in a comment, so that git and ssh-keygen can read the same file."""
    problems: list[str] = []
    lines, budgets = list[Listed](), list[int]()
    for number, line in enumerate(map(str.strip, (source_text(source, problems) or "").splitlines()), 1):
        try:
            if budget := re.fullmatch(r"(?i)#\s*budget\s*[:=]?\s*([0-9]{1,9})", line):
                budgets.append(int(budget[1]))
            elif re.match(r"(?i)#\s*budget\s*[:=0-9]", line):
                raise ValueError("a budget is a whole number, alone on its line: # budget: 100")
            elif line and not line.startswith("#"):
                lines.append(_listed(line))
        except ValueError as error:
            problems.append(f"{source.path}, line {number}: {error}")
    if 0 in budgets:
        problems.append(f"{source.path}: the budget must be at least 1.")
    if problems:
        raise InputError(*problems)
    return SignerList(tuple(lines), min(budgets, default=None))
