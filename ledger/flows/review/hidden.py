"""The values in copied files and in .env reach neither the ledger nor a prompt, and no secret is sent on."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from ledger.agents.redaction import SHORTEST, hide, longest_first, secrets_in
from ledger.core.review.approvals import beneath
from ledger.core.review.state import IssueState, Review
from ledger.errors import SwarmError
from ledger.flows.review import git
from ledger.storage.paths import own_folder
from ledger.storage.reading import names_in, read_if_regular
from ledger.text.encoding import as_printed, encode, text_of
from ledger.text.escaping import markdown
from ledger.text.secrets import findings, without_secrets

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
    ignored = git.git(root, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory", "--", ":/")
    found = [path for path in (*names_in(root), *ignored.split("\0")) if _DOTENV.fullmatch(path.rpartition("/")[2])]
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
    return _spellings(value for value in values if value not in public)


def _in_address(text: str) -> str:
    return re.sub(rb"[^\w.~-]", lambda found: b"%%%02X" % found[0][0], encode(text)).decode()


def _spellings(values: Iterable[str]) -> list[str]:
    """Each as it is, in JSON and in an address, longest first."""
    return longest_first({s for value in values for s in (value, json.dumps(value)[1:-1], _in_address(value))})


def files_holding(root: Path, commit: str, values: Sequence[str]) -> set[str]:
    names = _grep(root, values, "-l", "-z", commit, "--", ":/").split(b"\0")[:-1]
    return {as_printed(name).removeprefix(f"{commit}:") for name in names}


def without_folders(brief: str, root: Path, worktrees: Path | None = None) -> str:
    """For a model server, which can open no file: each of the user's folders gives way to a word for it."""
    top = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), root)
    named = {"project": root, "repository": top, "state": own_folder(), "home": Path.home()}
    if worktrees:
        named["worktree"] = worktrees
    if environment := os.environ.get("VIRTUAL_ENV"):
        named["environment"] = Path(environment)
    spelled: dict[str, str] = {}
    for word, folder in named.items():
        for path in (path for path in (folder, folder.resolve()) if path.is_absolute() and path != path.parent):
            for spelling in _spellings([str(path), path.as_posix(), _in_address(path.as_posix()).replace("%2F", "/")]):
                spelled.setdefault(spelling, word)
    for spelling in longest_first(spelled):
        own = r"(?:[/\\]+[\w.-]+)?" if spelled[spelling] == "worktree" else ""
        # Not the end of a relative path, though it may follow a colour code, an option such as -I, or \n.
        brief = re.sub(
            rf"(?:(?<![\w.])|(?<=[0-9]m)|(?<=-[A-Z])|(?<=\\n)){re.escape(spelling)}(?![\w-]){own}",
            f"[{spelled[spelling]}]",
            brief,
        )
    return brief


def never_sent(root: Path, run: Review, hidden: Sequence[str]) -> list[str]:
    """The hidden values, the environment's secrets, and passwords from the files even if an issue quotes them.

    What the base holds is left out, since sending it again tells nobody anything.
    """
    values = {*hidden, *secrets_in(os.environ)}
    for path in _files(root, run.opening.copies):
        for line in text_of(read_if_regular((root / path).resolve(), MOST_BYTES) or b"").splitlines():
            if (setting := _SETTING.fullmatch(line.strip())) and _SECRET_NAME.search(setting[1]):
                values.update(value for value in values_in(line) if len(value) >= SHORTEST)
    lines = sorted(line for value in values for line in value.splitlines() if line)
    public = as_printed(_grep(root, lines, "-h", run.opening.base_commit, "--", ":/"))
    return _spellings(value for value in values if value not in public)


def without(values: Sequence[str], text: bytes) -> bytes:
    """A text that is to be sent on, without these values, even as Markdown spells them, or what looks like a secret."""
    bare = hide(text, longest_first({*values, *filter(None, map(markdown, values))}))
    lines = as_printed(bare).split("\n")
    unescaped = [re.sub(r"\\(?=[^A-Za-z0-9])", "", line) for line in lines]
    for number in findings("\n".join(unescaped)):
        lines[number - 1] = unescaped[number - 1]
    return encode(without_secrets("\n".join(lines)))


def committed_secret(root: Path, run: Review, case: IssueState, values: Sequence[str]) -> str | None:
    """Which commit holds one, in words. A push publishes every commit, also one whose secret a later one removed."""
    base, tip = run.opening.base_commit, case.commit or ""
    log = ["git", "--no-replace-objects", "-c", "core.quotePath=false", "log", "--reverse", "--no-show-signature"]
    log += ["--encoding=UTF-8", "--no-color", f"{base}..{tip}"]
    patch = ["--patch", "--cc", "--root", "--text", "--unified=0", "--find-renames", "--no-relative", "--no-ext-diff"]
    messages = as_printed(git.output([*log, "-z", "--format=%H%n%B", "--"], root)).split("\0")
    patches = as_printed(git.output([*log, *patch, "--no-textconv", "--format=commit %H", "--"], root))
    told = [(f"the message of commit {text[:10]}", text[text.find("\n") :], "") for text in messages if text]
    for text in re.split("(?m)^commit ", patches)[1:]:
        added = "\n".join(re.findall(r"(?m)^ *\++(.*)", text))
        told.append((f"commit {text[:10]}", added, "\n".join(re.findall("(?m)^diff --.*", text))))
    for where, text, names in told:
        if any(value in text or value in names for value in values):
            return f"{where} holds a value from a copied file, a .env file or the environment"
        if found := findings(text):
            return f"{where} looks as if it holds {next(iter(found.values()))}"
    rounds = (done for one in (case, *(other for other, _ in beneath(run, case))) for done in one.rounds)
    for work in filter(None, (done.work for done in rounds)):  # The file with the value may have changed since.
        for path in work.exposing:
            if not _is_tracked_dotenv(root, base, path) and git.contains(root, tip, work.commit):
                return f"commit {work.commit[:10]} holds a value from a copied or .env file, in {path}"
    return None


def _is_tracked_dotenv(root: Path, base: str, path: str) -> bool:
    is_dotenv = _DOTENV.fullmatch(path.rpartition("/")[2]) is not None
    return is_dotenv and git.answer(root, "cat-file", "-e", f"{base}:{path}") is not None
