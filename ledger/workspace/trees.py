"""Changes as git's trees: name one, and carry it to another base as a rebase would. Nothing here opens a connection."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from ledger.errors import SwarmError
from ledger.methods.changes import Change, sections
from ledger.text.encoding import digest
from ledger.workspace import git

_LOCAL = {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_REPLACE_OBJECTS": "1", **git.NOBODY}
"""A partial clone would fetch what it lacks."""
_DIFF = "diff-tree", "-r", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none"


def _git(root: Path, *words: str, lines: Iterable[str] = ()) -> bytes:
    return git.output(["git", *words], root, "".join(f"{line}\n" for line in lines).encode(), **_LOCAL)


def trees_of(root: Path, commits: Iterable[str]) -> dict[str, str]:
    """The tree of each of these commits that the clone has."""
    names = list(dict.fromkeys(commits))
    found = _git(root, "cat-file", "--batch-check", lines=(f"{name}^{{tree}}" for name in names)).decode().splitlines()
    return {name: line.split()[0] for name, line in zip(names, found, strict=True) if " tree " in line}


def trees_since(root: Path, base: str, commit: str) -> list[str]:
    """Of the commits that the base lacks."""
    return _git(root, "rev-list", "--no-commit-header", "--format=%T", f"{base}..{commit}").decode().split()


def forks(root: Path, first: str, second: str) -> list[str]:
    """The last commits that both have in their history."""
    return (git.answer(root, "merge-base", "--all", first, second) or "").split()


def change_of(root: Path, start: str, commit: str) -> Change:
    """What a commit changes since it left `start`."""
    fork = git.git(root, "merge-base", start, commit)
    lines, names = list[bytes](), list[bytes]()
    for header, _, body in sections(_git(root, *_DIFF, "--text", "-M", "-U0", fork, commit)):
        modes = re.findall(rb"(?m)^[a-z ]+ mode [0-9]+$", header)
        lines.append(b"\n".join([*modes, *re.findall(rb"(?m)^[-+\\].*", body)]))
        names.append(header.partition(b"\n")[0])
    return Change(fork, trees_of(root, [commit])[commit], digest(b"\0".join(sorted(lines))), digest(b"\0".join(names)))


def merged(root: Path, first: str, second: str) -> str | None:
    """The tree that merging two commits gives. None if they conflict."""
    done = git.call(["git", "merge-tree", "--write-tree", "--no-messages", first, second], root, **_LOCAL)
    if done.returncode not in (0, 1):
        raise SwarmError("git could not merge here. That needs git 2.38 or later, and a clone with all its history.")
    return None if done.returncode else done.stdout.decode().strip()


def carried(root: Path, start: str, commit: str, onto: str) -> str | None:
    """The tree `onto`, with what the commit changes since it left `start`. None if they conflict."""
    beside = _git(root, "commit-tree", "--no-gpg-sign", "-p", start, "-m", "swarm verify", f"{onto}^{{tree}}")
    return merged(root, beside.decode().strip(), commit)


def distance(root: Path, first: str, second: str) -> int:
    """The size of the diff between two trees. It is 0 only for the very same."""
    lines = _git(root, *_DIFF, "--text", "--no-renames", "-U0", first, second).split(b"\n")
    return 0 if first == second else sum(not line.startswith(b"@@") for line in lines)


def paths(root: Path, first: str, second: str) -> list[str]:
    """The files in which two trees differ. A renamed one is given under both names."""
    return os.fsdecode(_git(root, *_DIFF, "--no-renames", "--name-only", "-z", first, second)).split("\0")[:-1]


def paths_of_each(root: Path, spans: Sequence[tuple[str, str]]) -> list[set[str]]:
    """`paths` for each start and commit, in one call."""
    asked = (f"{commit} {start}" for start, commit in spans)
    printed = os.fsdecode(_git(root, *_DIFF, "--no-renames", "--stdin", "--always", "-z", lines=asked))
    found: list[set[str]] = []
    for one in re.finditer(r":[^\0]+\0([^\0]+)\0|[0-9a-f]+\0", printed):
        if one[1] is None:
            found.append(set())
        else:
            found[-1].add(one[1])
    return found


def small_files(root: Path, names: Sequence[str], most: int) -> dict[str, bytes]:
    """The content of each COMMIT:PATH that is a file of at most so many bytes."""
    sizes = (line.split() for line in _git(root, "cat-file", "--batch-check", lines=names).splitlines())
    fit = {n: int(s[2]) for n, s in zip(names, sizes, strict=True) if s[1] == b"blob" and int(s[2]) <= most}
    return git.contents(_git(root, "cat-file", "--batch", lines=fit), fit.items())
