"""A worktree's submodules, which git leaves empty."""

from collections.abc import Iterator
from pathlib import Path

from ledger.flows.review import git, hooks

_START = "refs/remotes/swarm/start"


def _listed(repository: Path) -> Iterator[tuple[str, str]]:
    """Each one's path and commit."""
    for entry in git.git(repository, "ls-files", "--stage", "-z").split("\0"):
        if entry.startswith("160000 "):
            yield entry.partition("\t")[2], entry.split()[1]


def fill(worktree: Path, checkout: Path) -> Iterator[str]:
    """From the user's own copies where they have the commit, which needs no network. Yields those left empty."""
    for path, commit in _listed(worktree):
        source, target = checkout / path, worktree / path
        if (source / ".git").exists() and git.commit_of(source, commit):
            git.git(worktree, "clone", "--quiet", "--shared", "--no-checkout", "--", str(source), str(target))
            if url := git.answer(source, "config", "remote.origin.url"):
                git.git(target, "config", "remote.origin.url", url)
            git.git(target, *hooks.NONE, "checkout", "--quiet", "--detach", commit)
        else:  # Not --init, which would write to the configuration that the user's checkout shares.
            git.answer(
                worktree, *hooks.NONE, "-c", "submodule.active=.", "submodule", "update", "--checkout", "--", path
            )
        if (target / ".git").exists() and git.commit_of(target, "HEAD") == commit:
            git.git(target, "update-ref", _START, commit)
            yield from (f"{path}/{inner}" for inner in fill(target, source))
        else:
            yield path


def hold_no_work(repository: Path) -> bool:
    """Whether every file in it and in its submodules is committed, and each submodule's commits are elsewhere too."""
    if git.answer(repository, "status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=none") != "":
        return False
    filled = (repository / path for path, _ in _listed(repository) if (repository / path / ".git").exists())
    unsent = ("rev-list", "-1", "--all", "--not", "--remotes", "--tags")
    return all(git.answer(module, *unsent) == "" and hold_no_work(module) for module in filled)
