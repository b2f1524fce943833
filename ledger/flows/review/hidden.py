"""The values in copied files and in .env, which must reach neither the ledger nor a prompt."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from ledger.agents.redaction import SHORTEST, longest_first
from ledger.core.review.state import Review
from ledger.errors import SwarmError
from ledger.flows.review import git
from ledger.storage.reading import names_in, read_if_regular
from ledger.text.encoding import as_printed, text_of

MOST_BYTES = 256 << 10
MOST_FILES = 100
"""A larger file or a fuller folder holds data or packages, and is not read."""
MOST_VALUES = 2000

_DOTENV = re.compile(r"\.env(?!.*\.(?:example|sample|template|dist)$)(?:\..+)?")
_SETTING = re.compile(r"""(?:export\s+)?["']?([\w./:@-]{1,200}?)["']?\s*(?:=|:\s|(?<=["']):)\s*([^=].*)?""")
_QUOTED = re.compile(r"""(["'])((?:\\.|(?!\1)[^\\])*)\1?(\s*:)?""")
_BASE64_END = re.compile("(?=.*[a-z])[A-Za-z0-9+/]+=")
_SECRET_NAME = re.compile("(?:key|token|secret|pass(?:word|wd|phrase)?|pwd|pin)$", re.IGNORECASE)
_SHORTEST_SECRET = 4


def values_in(text: str) -> Iterator[str]:
    """Of NAME=value, of YAML and of JSON; any other line, such as one of a key, is a value itself."""
    for line in map(str.strip, text.splitlines()):
        setting = None if _BASE64_END.fullmatch(line) else _SETTING.fullmatch(line.lstrip("# "))
        if line.startswith("#") and not setting:
            continue
        name, rest = (setting[1], setting[2] or "") if setting else ("", line)
        bare = re.split(r"\s#", rest)[0].strip("\"' \t,")
        quoted = [found[2] for found in _QUOTED.finditer(rest) if not found[3]]
        passwords = re.findall(r"://[^\s/:@]*:([^\s/@]+)@", rest)
        least = _SHORTEST_SECRET if _SECRET_NAME.search(name) and bare.lower() not in ("true", "false") else SHORTEST
        for value in (bare, *quoted, *passwords):
            yield from (part for part in (value, *value.split("\\n")) if len(part) >= least)


def _files(root: Path, copies: Sequence[str]) -> list[str]:
    found = [name for name in names_in(root) if _DOTENV.fullmatch(name)]
    for copy in copies:
        below = (
            Path(top, name).relative_to(root).as_posix() for top, _, names in os.walk(root / copy) for name in names
        )
        inside = list(islice(below, MOST_FILES + 1))
        found += [copy, *inside] if len(inside) <= MOST_FILES else []
    return list(dict.fromkeys(found))


def _grep(root: Path, values: Sequence[str], *words: str) -> bytes:
    plain = ("--no-color", "--no-line-number", "--no-column", "--full-name", "-I", "-F", "-f", "-")
    listed = "\n".join(values).encode("utf-8", "replace")
    return git.call(["git", "grep", *plain, *words], root, listed).stdout if values else b""


def hidden_values(root: Path, run: Review) -> list[str]:
    """Longest first. What the base or the review's own inputs hold, such as "localhost", is no secret, and stays."""
    files, values = _files(root, run.opening.copies), set[str]()
    for path in files:
        if "\0" not in (text := text_of(read_if_regular((root / path).resolve(), MOST_BYTES) or b"")):
            values.update(values_in(text))
        if len(values) > MOST_VALUES:
            raise SwarmError(
                f"With {path}, there are over {MOST_VALUES} values to keep out of the ledger. "
                "Give --copy the files with settings, and have --setup fetch or build the rest."
            )
    if not values:
        return []
    others = (f":(exclude,literal){path}" for path in files)
    public = as_printed(_grep(root, sorted(values), "-h", run.opening.base_commit, "--", ":/", *others))
    public += "".join(text_of(run.blob(name)) for name in run.opening.blobs() if name)
    secret = [value for value in values if value not in public]
    return longest_first({*secret, *(json.dumps(value)[1:-1] for value in secret)})


def files_holding(root: Path, commit: str, values: Sequence[str]) -> set[str]:
    names = _grep(root, values, "-l", "-z", commit, "--", ":/").split(b"\0")[:-1]
    return {as_printed(name).removeprefix(f"{commit}:") for name in names}


def was_ever_committed(root: Path, base: str, commit: str, values: Sequence[str]) -> bool:
    """A push publishes every commit, also one whose secret a later one removed."""
    patches = ("--patch", "--text", "--unified=0", "--no-color", "--no-ext-diff", "--no-textconv", "--format=%B")
    history = as_printed(git.output(["git", "log", *patches, f"{base}..{commit}", "--"], root))
    return any(value in history for value in values)
