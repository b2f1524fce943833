"""Carry files to and from a git remote, under `refs/swarm/`.

Each ref is a commit of a few files. No ref is written in the clone, nor its index or FETCH_HEAD, and no hook of the
clone runs. So a killed command leaves nothing to clear up.
"""

import os
import re
import time
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from ledger.errors import SwarmError
from ledger.text.credentials import scrub, secrets_in
from ledger.text.encoding import as_printed, digest
from ledger.text.escaping import clipped
from ledger.workspace import git

REFS = "refs/swarm/"
MOST_BYTES = 100 << 20
"""Of the files under one ref. Hosts refuse a larger file."""
_MOST_FILES = 1000
_MOST_REFS = 100_000
_NAME = r"[a-z0-9][a-z0-9.-]{0,120}"
_UNHOOKED = ("git", "-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=false")


class RemoteError(SwarmError):
    """The remote did not answer, or refused."""


class Remote:
    """All that is asked of it must end within `seconds`. Unless it `may_ask`, a wanted password is a failure."""

    def __init__(self, root: Path, name: str | None, seconds: float = 600, *, may_ask: bool = False) -> None:
        """With no `name`, it is `origin`, or the only remote."""
        if (listed := git.answer(root, "remote")) is None:
            raise RemoteError(f"{root} is not in a git repository that git will read. Work in a clone of the team's.")
        names = listed.split()
        self.name = name or (names[0] if len(names) == 1 else "origin")
        if self.name not in names or self.name.startswith("-"):
            raise RemoteError(f'This clone has no remote "{self.name}". Add it with: git remote add {self.name} URL')
        self.root, self._may_ask, self._deadline = root, may_ask, time.monotonic() + seconds

    @cached_property
    def place(self) -> str:
        """A digest of its address. A password in it may change, so that is left out."""
        url = re.sub(r"://[^/]*@", "://", git.git(self.root, "remote", "get-url", self.name))
        return digest(os.fsencode(url.rstrip("/").removesuffix(".git")))[:12]

    def seconds_left(self) -> float:
        return max(0, self._deadline - time.monotonic())

    def _reach(self, verb: str, *words: str, stdin: str = "") -> str:
        argv = [*_UNHOOKED, "-c", f"remote.{self.name}.mirror=false", verb, *words]
        done = git.call_within(self.seconds_left(), argv, self.root, stdin.encode(), self._may_ask)
        if done is None:
            raise RemoteError(f'The remote "{self.name}" did not answer in time.')
        if done.returncode:
            said = re.sub(r"://[^/\s]*@", "://", " ".join(as_printed(done.stderr).split()))
            raise RemoteError(
                f'git {verb} failed at "{self.name}": {clipped(scrub(said, secrets_in(os.environ)), 400)}'
            )
        return as_printed(done.stdout)

    def tips(self) -> dict[str, str]:
        """The commit of each ref there, by a name such as `ledgers/RUN`. Names of another form are passed over."""
        listed = self._reach("ls-remote", "--refs", self.name, f"{REFS}*")
        found = re.findall(rf"(?m)^([0-9a-f]{{40,64}})\t{REFS}([a-z]+/{_NAME})$", listed)
        if len(found) > _MOST_REFS:
            raise RemoteError(f'The remote "{self.name}" has over {_MOST_REFS:,} refs under {REFS}. Delete some.')
        return {name: commit for commit, name in found}

    def fetch(self, tips: Mapping[str, str]) -> None:
        """Bring these of `tips`, so that `files` can read them."""
        if tips:
            plain = "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc", "--no-prune"
            wanted = "".join(f"{REFS}{name}\n" for name in tips)
            self._reach("fetch", "--quiet", *plain, "--no-filter", "--refmap=", "--stdin", self.name, stdin=wanted)

    def has(self, commit: str) -> bool:
        """Whether the clone has it. Git clears away in time what no ref names."""
        return git.answer(self.root, "cat-file", "-e", commit) is not None

    def files(self, commit: str) -> dict[str, bytes]:
        """Of a fetched commit, in the order of their names, which are safe as file names. Raises SwarmError."""
        lines = git.git(self.root, "ls-tree", "--full-tree", "--long", commit).splitlines()
        found = [match for line in lines if (match := re.fullmatch(rf"100644 blob (\w+) +(\d+)\t({_NAME})", line))]
        if len(found) < len(lines):
            raise SwarmError("It holds something that swarm did not write.")
        if len(found) > _MOST_FILES or sum(int(one[2]) for one in found) > MOST_BYTES:
            raise SwarmError(f"It holds over {_MOST_FILES} files, or over {MOST_BYTES >> 20} MB.")
        whole = git.output(["git", "cat-file", "--batch"], self.root, "".join(f"{one[1]}\n" for one in found).encode())
        return git.contents(whole, ((one[3], int(one[2])) for one in found))

    def commit(self, files: Mapping[str, bytes], parent: str | None = None) -> str:
        """A commit of just these files. It names nobody, so git need not know who the user is."""
        store = ["git", "hash-object", "-w", "--no-filters", "--stdin"]
        blobs = {name: git.output(store, self.root, data).decode().strip() for name, data in files.items()}
        listed = "".join(f"100644 blob {blob}\t{name}\n" for name, blob in blobs.items())
        tree = git.output(["git", "mktree"], self.root, listed.encode()).decode().strip()
        parents = ("-p", parent) if parent else ()
        return git.git(self.root, "commit-tree", "--no-gpg-sign", *parents, "-m", "swarm sync", tree, **git.NOBODY)

    def push(self, name: str, commit: str, was: str | None) -> None:
        """Move a ref, only if it is still where it `was`. Raises RemoteError."""
        plain = "--no-verify", "--no-follow-tags", "--no-signed", "--recurse-submodules=no"
        lease = f"--force-with-lease={REFS}{name}:{was or ''}"
        self._reach("push", "--quiet", *plain, lease, self.name, f"{commit}:{REFS}{name}")
