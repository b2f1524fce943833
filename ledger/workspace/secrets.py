"""Keep secrets out of a review's ledger, prompts and pull requests: values of copied files, .env and variables."""

import json
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

from msgspec.structs import replace

from ledger.core.review.approvals import work_beneath
from ledger.core.review.state import IssueState, Review, is_protected
from ledger.errors import SwarmError
from ledger.methods.changes import changed_files, sections
from ledger.storage.files.paths import own_folder
from ledger.storage.files.reading import names_in, read_if_regular
from ledger.text.credentials import SHORTEST, hide, is_secret_name, longest_first, secrets_in
from ledger.text.encoding import as_printed, encode, text_of
from ledger.text.escaping import markdown
from ledger.text.secrets import findings, without_secrets
from ledger.workspace import git

MOST_BYTES = 256 << 10
MOST_FILES = 100
"""A file or a folder above these two limits is taken to hold data or packages, and is not read."""
MOST_VALUES = 2000

_DOTENV = re.compile(r"\.env(?!.*\.(?:example|sample|template|dist)$)(?:\..+)?")
_SETTING = re.compile(r"""(?:export\s+)?["']?([\w./:@-]{1,200}?)["']?\s*(?:=|:\s|(?<=["']):)\s*([^=].*)?""")
_QUOTED = re.compile(r"""(["'])((?:\\.|(?!\1)[^\\])*)\1?(\s*:)?""")
_BASE64_END = re.compile("(?=.*[a-z])[A-Za-z0-9+/]+=")
_PLAIN_WORD = re.compile("[A-Za-z][a-z]{0,14}|[A-Z]{1,15}")
_NAMING_LINE = re.compile(rb"(?m)^(diff --git |--- |\+\+\+ |rename from |rename to )(.*)")
_IN_A_COMMIT = re.compile(r"([0-9a-f]{40}|[0-9a-f]{64}):(.*)", re.DOTALL)
_SHORTEST_SECRET = 4


def values_in(text: str) -> Iterator[tuple[str, str]]:
    """The names and values in a file of NAME=value, YAML or JSON. Any other line, as of a key, is a value itself.

    A plain word, such as `development`, is left out unless its name is a secret's.
    """
    for line in map(str.strip, text.splitlines()):
        setting = None if _BASE64_END.fullmatch(line) else _SETTING.fullmatch(line.lstrip("# "))
        if line.startswith("#") and not setting:
            continue
        name, rest = (setting[1], setting[2] or "") if setting else ("", line)
        bare = re.split(r"\s#", rest)[0].strip("\"' \t,")
        if name and not is_secret_name(name) and _PLAIN_WORD.fullmatch(bare):
            continue
        quoted = [found[2] for found in _QUOTED.finditer(rest) if not found[3]]
        passwords = re.findall(r"://[^\s/:@]*:([^\s/@]+)@", rest)
        last_word = re.split(r"[\W_]|(?<=[a-z])(?=[A-Z])", name)[-1]  # TOKEN_TTL=3600 is a setting.
        may_be_short = is_secret_name(f"_{last_word}") and bare.lower() not in ("true", "false")
        least = _SHORTEST_SECRET if may_be_short else SHORTEST
        for value in (bare, *quoted, *passwords):
            yield from ((name, part) for part in (value, *value.split("\\n")) if len(part) >= least)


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


def _read(root: Path, path: str) -> str:
    text = text_of(read_if_regular((root / path).resolve(), MOST_BYTES) or b"")
    return "" if "\0" in text else text


def _in_base(root: Path, run: Review, values: Iterable[str], *but: str) -> str:
    """The names of the base's files, and those of its lines that hold one of the values."""
    base, lines = run.opening.base_commit, sorted(line for value in values for line in value.splitlines() if line)
    names = git.output(["git", "ls-tree", "-r", "-z", "--full-tree", "--name-only", base], root) if lines else b""
    return as_printed(names + _grep(root, lines, "-h", base, "--", ":/", *(f":(exclude,literal){p}" for p in but)))


def hidden_values(root: Path, run: Review) -> list[str]:
    """The values to hide, longest first. One that the base or an input holds, such as "localhost", is no secret."""
    files, values = _files(root, run.opening.copies), set[str]()
    for path in files:
        values.update(value for _, value in values_in(_read(root, path)))
        if len(values) > MOST_VALUES:
            raise SwarmError(
                f"With {path}, there are over {MOST_VALUES} values to keep out of the ledger. "
                "Give --copy the files with settings, and have --setup fetch or build the rest."
            )
    if not values:
        return []
    public = _in_base(root, run, values, *files)
    public += "".join(text_of(run.blob(name)) for name in run.opening.blobs() if name)
    return _spellings(value for value in values if value not in public)


def _in_address(text: str) -> str:
    return re.sub(rb"[^\w.~-]", lambda found: b"%%%02X" % found[0][0], encode(text)).decode()


def _spellings(values: Iterable[str]) -> list[str]:
    """Each value as it is, as JSON spells it and as an address does, longest first."""
    return longest_first({s for value in values for s in (value, json.dumps(value)[1:-1], _in_address(value))})


def files_holding(root: Path, commit: str, values: Sequence[str]) -> set[str]:
    names = _grep(root, values, "-l", "-z", commit, "--", ":/").split(b"\0")[:-1]
    return {as_printed(name).removeprefix(f"{commit}:") for name in names}


def masked(text: str, values: Iterable[str]) -> str:
    """A text, such as a file's name, with these values hidden."""
    return hide(text.encode("utf-8", "surrogateescape"), values).decode("utf-8", "surrogateescape")


def with_masked_names(run: Review, diff: bytes, values: Iterable[str]) -> bytes:
    """A diff without these values in its files' names, but for a value without which --protect would miss a file."""
    guarded = [file for file in changed_files(diff) if is_protected(run.opening, file)]
    chosen: list[str] = []
    for value in values:
        after = [
            replace(file, path=masked(file.path, [value]), was=file.was and masked(file.was, [value]))
            for file in guarded
        ]
        if all(new == old or is_protected(run.opening, new) for old, new in zip(guarded, after, strict=True)):
            as_git_quotes = re.sub(rb'["\\]', rb"\\\g<0>", encode(value))
            chosen += value, re.sub(rb"[\x80-\xff]", lambda byte: b"\\%o" % byte[0][0], as_git_quotes).decode()
            guarded = after
    return b"".join(
        _NAMING_LINE.sub(lambda line: line[1] + hide(line[2], chosen), header) + mark + body
        for header, mark, body in sections(diff)
    )


def without_folders(brief: str, root: Path, worktrees: Path | None = None) -> str:
    """A brief for a model server, with the paths of the user's folders replaced by words such as [project].

    A short path such as /app stays: it tells nothing of the user, and code has the same text in its routes.
    """
    top = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), root)
    named = {"project": root, "repository": top, "state": own_folder(), "home": Path.home()}
    if worktrees:
        named["worktree"] = worktrees
    if environment := os.environ.get("VIRTUAL_ENV"):
        named["environment"] = Path(environment)
    spelled: dict[str, str] = {}
    for word, folder in named.items():
        for path in (path for path in (folder, folder.resolve()) if path.is_absolute() and len(path.parts) > 2):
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


def values_never_sent(root: Path, run: Review, hidden: Sequence[str]) -> dict[str, str]:
    """The hidden values, the environment's secrets, and passwords from the files even if an issue quotes them.

    Longest first, each with words for what it is. What the base holds is left out: it tells nobody anything.
    """
    found, held = dict.fromkeys(hidden, "a value from a copied or .env file"), set(hidden)
    for name, value in os.environ.items():
        found |= dict.fromkeys(secrets_in({name: value}), f"the value of the environment's {name}")
    for path in _files(root, run.opening.copies):
        for name, value in values_in(_read(root, path)):
            if value in held or secrets_in({name: value}):
                found[value] = f"the value of {name} in {path}" if name.isidentifier() else f"a value from {path}"
    public = _in_base(root, run, found)
    spelled = {
        spelling: what for value, what in found.items() if value not in public for spelling in _spellings([value])
    }
    return {spelling: spelled[spelling] for spelling in longest_first(spelled)}


def fit_to_send(values: Collection[str], text: bytes) -> bytes:
    """A text that is to be sent on, without these values, even as Markdown spells them, or what looks like a secret."""
    bare = hide(text, longest_first({*values, *filter(None, map(markdown, values))}))
    lines = as_printed(bare).split("\n")
    unescaped = [re.sub(r"\\(?=[^A-Za-z0-9])", "", line) for line in lines]
    for number in findings("\n".join(unescaped)):
        lines[number - 1] = unescaped[number - 1]
    return encode(without_secrets("\n".join(lines)))


def _additions(root: Path, base: str, tip: str) -> Iterator[tuple[str, str, str]]:
    """For each commit and each file that it changes, the name and the added lines. A message has no file's name."""
    log = ["git", "--no-replace-objects", "-c", "core.quotePath=false", "log", "--reverse", "--no-show-signature"]
    log += ["--encoding=UTF-8", "--no-color", f"{base}..{tip}"]
    patch = ["--patch", "--cc", "--root", "--text", "--unified=0", "--find-renames", "--no-relative", "--no-ext-diff"]
    patch += ["--no-textconv", "--src-prefix=a/", "--dst-prefix=b/", "--format=commit %H"]
    for text in filter(None, as_printed(git.output([*log, "-z", "--format=%H%n%B", "--"], root)).split("\0")):
        commit, _, message = text.partition("\n")
        yield commit, "", message
    for changes in re.split(rb"(?m)^commit ", git.output([*log, *patch, "--"], root))[1:]:
        hashed, *files = re.split(rb"(?m)^(?=diff --)", changes)
        for file in files:
            header, _, body = file.partition(b"\n@@")
            merged = re.match(rb"diff --cc (.*)", header)
            path = as_printed(merged[1]) if merged else changed_files(header)[0].path
            added = re.findall(rb"(?m)^ *\+(.*)", body)
            yield hashed.decode().strip(), path, as_printed(b"\n".join(added))


def exposures(root: Path, base: str, tip: str, values: Collection[str]) -> list[str]:
    """Where a commit adds one of the values, as COMMIT:PATH. It goes on record, since the values may change."""
    return [
        f"{commit}:{masked(path, values)}"
        for commit, path, text in (_additions(root, base, tip) if values else ())
        if any(value in text or value in path for value in values)
    ]


def _holds(commit: str, path: str, what: str) -> str:
    return f"commit {commit[:10]} {what}, in {path or 'its message'}"


def committed_secret(root: Path, run: Review, case: IssueState, values: Mapping[str, str]) -> str | None:
    """Which commit holds one, in words. A push publishes every commit, also one whose secret a later one removed."""
    base, tip = run.opening.base_commit, case.commit or ""
    for commit, path, text in _additions(root, base, tip):
        if what := next((what for value, what in values.items() if value in text or value in path), None):
            return _holds(commit, masked(path, values), f"holds {what}")
        if found := findings(f"{text}\n{path}"):
            return _holds(commit, masked(path, values), f"looks as if it holds {next(iter(found.values()))}")
    rounds = (done for one in (case, *(other for other, _ in work_beneath(run, case))) for done in one.rounds)
    for work in filter(None, (done.work for done in rounds)):
        for place in work.exposing:
            named = _IN_A_COMMIT.fullmatch(place)
            commit, path = named.groups() if named else (work.commit, place)
            if (named or not _is_tracked_dotenv(root, base, path)) and git.contains(root, tip, commit):
                return _holds(commit, path, "holds a value that was a secret when the work was reviewed")
    return None


def _is_tracked_dotenv(root: Path, base: str, path: str) -> bool:
    is_dotenv = _DOTENV.fullmatch(path.rpartition("/")[2]) is not None
    return is_dotenv and git.answer(root, "cat-file", "-e", f"{base}:{path}") is not None
