"""The git commands of a review. None of them changes the user's checkout, index or current branch."""

import os
import re
import subprocess
import threading
from pathlib import Path

from ledger.agents.programs import system
from ledger.agents.redaction import scrub, secrets_in
from ledger.errors import SwarmError
from ledger.text.encoding import as_printed

# Inherited from a hook, these would turn our commands on the user's checkout.
LOCATING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")
_one_at_a_time = threading.RLock()
"""Git's own locks, on refs and on the list of worktrees, fail instead of waiting."""


def call(argv: list[str], cwd: Path, stdin: bytes = b"", **added: str) -> subprocess.CompletedProcess[bytes]:
    """In a group of its own, so that Ctrl-C does not cut it off halfway."""
    environment = {name: value for name, value in os.environ.items() if name not in LOCATING}
    environment |= {"GIT_TERMINAL_PROMPT": "0", **added}
    try:
        with _one_at_a_time:
            return subprocess.run(
                argv,
                cwd=cwd,
                input=stdin,
                env=environment,
                capture_output=True,
                timeout=600,
                check=False,
                **system.OWN_GROUP,
            )
    except FileNotFoundError as error:
        raise SwarmError(f"{error.filename} was not found. A review needs git, and --pr needs gh.") from None
    except subprocess.TimeoutExpired:
        raise SwarmError(f"{' '.join(argv[:2])} did not end within 10 minutes, in {cwd}.") from None


def output(argv: list[str], cwd: Path, stdin: bytes = b"", **added: str) -> bytes:
    done = call(argv, cwd, stdin, **added)
    if done.returncode:
        said = scrub(" ".join(as_printed(done.stderr).split()), secrets_in(os.environ))
        verb = argv[3] if argv[1] == "-c" else argv[1]
        raise SwarmError(f"{Path(argv[0]).stem} {verb} failed in {cwd}: {said or f'exit {done.returncode}'}")
    return done.stdout


def git(cwd: Path, *words: str, **added: str) -> str:
    return os.fsdecode(output(["git", *words], cwd, b"", **added)).removesuffix("\n")


def answer(cwd: Path, *words: str) -> str | None:
    """For a question that git may answer with no."""
    done = call(["git", *words], cwd)
    return None if done.returncode else os.fsdecode(done.stdout).removesuffix("\n")


def commit_of(root: Path, name: str) -> str | None:
    return answer(root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")


def tip(root: Path, branch: str) -> str | None:
    return commit_of(root, f"refs/heads/{branch}")


def base_of(root: Path, given: str | None) -> tuple[str, str]:
    """The name that work starts from, by default the current branch, and its commit."""
    if answer(root, "rev-parse", "--is-inside-work-tree") != "true":
        said = " ".join(as_printed(call(["git", "rev-parse", "--git-dir"], root, LC_ALL="C").stderr).split())
        if said and "not a git repository (or any" not in said:  # Such as another user's, or a broken configuration.
            raise SwarmError(f"git will not read the repository at {root}: {said}")
        raise SwarmError(f"A review needs a git repository, and {root} is not in one. Run git init, and commit.")
    name = given or answer(root, "symbolic-ref", "--quiet", "--short", "HEAD") or commit_of(root, "HEAD") or "HEAD"
    if (commit := commit_of(root, name)) is None:
        raise SwarmError(f'The base "{name}" names no commit in {root}. Commit first, or give --base BRANCH.')
    return name, commit


def contains(root: Path, commit: str, earlier: str) -> bool:
    return answer(root, "merge-base", "--is-ancestor", earlier, commit) is not None


def stashes(root: Path) -> list[str]:
    return (answer(root, "stash", "list", "--format=%H") or "").split()


def delete_if_at(root: Path, branch: str, commit: str) -> None:
    if tip(root, branch) == commit:
        answer(root, "branch", "--quiet", "-D", branch)  # Git refuses if someone has it checked out.


def diff(root: Path, base: str, commit: str) -> bytes:
    """As text, since one NUL or a line in .gitattributes would make git hide a source file as binary."""
    plain = ["--text", "--no-color", "--no-ext-diff", "--no-textconv", "--no-relative", "--ignore-submodules=none"]
    whole = output(["git", "diff", *plain, "--src-prefix=a/", "--dst-prefix=b/", f"{base}...{commit}", "--"], root)
    return b"".join(map(_unless_binary, re.split(rb"(?m)^(?=diff --git )", whole)))


def _unless_binary(file: bytes) -> bytes:
    header, _, body = file.partition(b"\n@@")
    if b"\0" not in body or (body.count(b"\0") + as_printed(body).count("\ufffd")) * 10 < len(body):
        return file
    return header + b"\nBinary content, %d bytes, is not shown.\n" % len(body)


def conflicts(root: Path, first: str, second: str) -> tuple[str, ...] | None:
    """The files in which merging the two would conflict; None if they merge. Needs git 2.38."""
    done = call(["git", "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", first, second], root)
    if done.returncode not in (0, 1) or not done.stdout:
        raise SwarmError("The branches were not checked for conflicts: that needs git 2.38 or later.")
    return tuple(filter(None, os.fsdecode(done.stdout).split("\0")[1:])) if done.returncode else None
