"""A fanout unit's write scope: a path that means the same on every system, and that no other unit shares."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

from ledger.contracts import limits
from ledger.text import js

_DEVICE = r"(?i)(con|prn|aux|nul|com[0-9¹²³]|lpt[0-9¹²³]) *(\..*)?"
_FORBIDDEN = r'[\\:<>"|?*\x00-\x1f\x7f]'
_HALF_EMOJI = r"[\ud800-\udfff]"  # Apart, since it is slow to compile.


def portability_problem(path: str) -> str | None:
    if js.length(path) > limits.PATH_LENGTH:
        return f"may have at most {limits.PATH_LENGTH} characters"
    if re.search(_FORBIDDEN, path) or (not path.isascii() and re.search(_HALF_EMOJI, path)):
        return 'may hold no control character and none of \\:<>"|?* (write / between folders)'
    for part in path.split("/"):
        if part in ("", ".", ".."):
            return 'must be relative, with no empty, "." or ".." part'
        if part[-1] in ". ":
            return "may have no part that ends in a dot or a space"
        if re.fullmatch(_DEVICE, part):
            return "may not use a Windows device name"
    return None


def scope_problem(path: str) -> str | None:
    if path.split("/", maxsplit=1)[0].lower() in (".git", ".bmad-plus"):
        return "may not start with .git or .bmad-plus"
    return portability_problem(path)


def lineage(path: str) -> list[str]:
    """The path and each folder above it, in one spelling: some file systems fold case, and é with e + accent."""
    found = [unicodedata.normalize("NFC", path).lower()]
    while above := found[-1].rpartition("/")[0]:
        found.append(above)
    return found


def overlaps(scopes: Iterable[tuple[str, str]]) -> Iterator[tuple[str, str, str]]:
    """For (unit, path) pairs, each (earlier unit, later unit, its path) that clashes. Linear in the paths' parts."""
    owner: dict[str, str] = {}
    below: dict[str, dict[str, None]] = {}
    for unit, path in scopes:
        paths = lineage(path)
        others = [*(owner[p] for p in paths if p in owner), *below.get(paths[0], ())]
        if other := next((name for name in others if name != unit), None):
            yield other, unit, path
            continue
        owner[paths[0]] = unit
        for folder in paths[1:]:
            if len(units := below.setdefault(folder, {})) < 2:  # Of two units, one is always another.
                units[unit] = None
