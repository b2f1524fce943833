"""Commits that put work on other work: an issue on what it depends on, and all accepted issues on the base."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from ledger.errors import SwarmError
from ledger.workspace import git

_FIXED = git.NOBODY | dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "2000-01-01T00:00:00Z")


def _commit(root: Path, tree: str, parents: Sequence[str], message: str) -> str:
    signed = ["-S"] if git.signs(root) else []
    argv = ["git", "commit-tree", *signed, *(word for one in parents for word in ("-p", one)), "-m", message, tree]
    return git.output(argv, root, b"", bool(signed), **git.identity(root)).decode().strip()


def _merge_all(
    root: Path, start: str, commits: Iterable[tuple[str, str]], message: Callable[[str], str]
) -> tuple[str, tuple[str, tuple[str, ...]] | None]:
    """Merge each issue's commit in turn. Gives the last commit, and the issue and files of a conflict that ended it."""
    for id, commit in commits:
        if git.contains(root, commit, start):
            start = commit
        elif not git.contains(root, start, commit):
            tree, files = git.merge_of(root, start, commit)
            if files is not None:
                return start, (id, files)
            start = _commit(root, tree, (start, commit), message(id))
    return start, None


def joined(root: Path, commits: dict[str, str]) -> str:
    """A commit that holds those of all these issues. No branch moves."""
    (_, first), *others = commits.items()
    start, conflict = _merge_all(
        root, first, others, lambda _: f"Join the approved work on issues {', '.join(commits)}"
    )
    if conflict:
        id, files = conflict
        raise SwarmError(
            f"it has no commit to start from, since the issues that it depends on ({', '.join(commits)}) "
            f"conflict in {', '.join(files)}. Resolve that on the branch of {id}, then: swarm retry RUN {id}"
        )
    return start


def together(root: Path, base: str, commits: dict[str, str]) -> tuple[str | None, tuple[str, ...]]:
    """A commit that holds the base and these issues, or else the files that conflict. No branch moves."""
    commit, conflict = _merge_all(root, base, commits.items(), "Merge the approved work on issue {}".format)
    return (None, conflict[1]) if conflict else (commit, ())


def restack(
    root: Path, run: str, unit: str, branch: str, tip: str, old: str, new: str, beneath: Iterable[str]
) -> tuple[str, tuple[str, ...]]:
    """Move an issue's branch from the start `old` onto `new`. Gives its commit, and the files with conflict markers.

    It is a merge, so the branch only moves forward. But if the commits `beneath` it were rewritten, as to take a secret
    out, they must not come back: the work then becomes one commit on `new`, and a ref keeps the old tip.
    """
    files: tuple[str, ...] | None = None
    now, commit = git.tip(root, branch), new if tip == old else tip
    if not git.contains(root, commit, new):
        # The new start's files on the old start, so that the old start is the base of the merge.
        shim = git.git(root, "commit-tree", "--no-gpg-sign", "-p", old, "-m", "Start", f"{new}^{{tree}}", **_FIXED)
        tree, files = git.merge_of(root, tip, shim)
        parents = (tip, new) if all(git.contains(root, new, one) for one in beneath) else (new,)
        if now and git.git(root, "rev-parse", f"{now}^{{tree}}", f"{now}^@").split() == [tree, *parents]:
            return now, files or ()  # A pass that was killed had got this far.
        commit = _commit(root, tree, parents, f"Put issue {unit} on the new work that it depends on")
    if now not in (None, tip, commit):
        raise SwarmError(f"{branch} has moved since it was reviewed. To take that up: swarm retry {run} {unit}")
    if now != commit or files:
        if git.is_checked_out(root, branch):
            raise SwarmError(f"{branch} is checked out, so it was not moved. Switch away, then: swarm run {run}")
        if not git.contains(root, commit, tip):
            git.git(root, "update-ref", f"refs/swarm/{run}/{unit}/{tip[:12]}", tip)
        git.git(root, "update-ref", f"refs/heads/{branch}", commit, now or "")
    return commit, files or ()
