"""The project's git hooks, in a worktree."""

import json
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ledger.agents.redaction import scrub, secrets_in
from ledger.flows.review import git
from ledger.text.encoding import as_printed
from ledger.text.escaping import both_ends, without_colours

NONE = ("-c", f"core.hooksPath={os.devnull}")
"""Options of git under which no hook runs."""


class Refusal(NamedTuple):
    hook: str | None
    """None where git itself refused, as when it cannot sign."""
    said: str


def refusal(cwd: Path, *words: str, **added: str) -> Refusal | None:
    """Run a git command that runs hooks. Git's message does not say which one failed, and its trace does."""
    with tempfile.TemporaryDirectory(prefix="swarm-git-") as folder:
        trace = Path(folder, "trace")
        may_ask = words[0] == "commit" and git.signs(cwd)
        done = git.call(["git", *words], cwd, b"", may_ask, GIT_TRACE2_EVENT=str(trace), **added)
        if not done.returncode:
            return None
        said = " ".join(without_colours(as_printed(done.stdout + done.stderr)).split())
        said = both_ends(scrub(said, secrets_in(os.environ)), 2000) or f"it printed nothing (exit {done.returncode})"
        return Refusal(_failed_hook(trace.read_bytes() if trace.exists() else b""), said)


def _failed_hook(trace: bytes) -> str | None:
    names, failed = {}, None
    for row in trace.splitlines():
        with suppress(ValueError, LookupError):
            event = json.loads(row)
            child = event["sid"], event["child_id"]
            if event["event"] == "child_start":
                names[child] = event["hook_name"]
            elif event["code"]:
                failed = names[child]
    return failed


def bring_along(top: Path, worktree: Path) -> str | None:
    """A relative core.hooksPath that is in no commit, as husky's, would be missing. None, or a warning."""
    folder = git.answer(top, "config", "--type=path", "core.hooksPath")
    if not folder or os.path.isabs(folder) or not (top / folder).is_dir() or os.path.lexists(worktree / folder):
        return None
    if (worktree / folder).resolve().is_relative_to(worktree) and git.answer(top, "ls-files", "--", folder) == "":
        shutil.copytree(top / folder, worktree / folder, ignore_dangling_symlinks=True)
        if not git.answer(worktree, "ls-files", "--others", "--exclude-standard", "--", folder):
            return None
        shutil.rmtree(worktree / folder)  # The coder would commit it.
    return (
        f"Your hooks in {folder} (core.hooksPath) do not run for the coder's commits. "
        "Commit that folder, have git ignore it, or give its absolute path."
    )
