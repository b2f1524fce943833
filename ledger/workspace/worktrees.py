"""The worktrees of a review: one for each writer, one for the gates and one for each reviewer.

What an agent left uncommitted goes into git before its worktree goes, and a branch only ever moves forward.
"""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct

from ledger import events as ev
from ledger.errors import SwarmError
from ledger.storage.files.paths import own_folder
from ledger.text.credentials import scrub, secrets_in
from ledger.text.encoding import as_printed
from ledger.text.escaping import both_ends, without_colours
from ledger.workspace import git

# The project's git hooks, in a worktree.


_NO_HOOKS = ("-c", f"core.hooksPath={os.devnull}")
"""Options of git under which no hook runs."""


class GitRefusal(NamedTuple):
    hook: str | None
    """The hook that failed. None where git itself refused, as when it cannot sign."""
    said: str


def run_with_hooks(cwd: Path, *words: str, **added: str) -> GitRefusal | None:
    """Run a git command that runs hooks. Git's message does not say which one failed, and its trace does."""
    with tempfile.TemporaryDirectory(prefix="swarm-git-") as folder:
        trace = Path(folder, "trace")
        may_ask = words[0] == "commit" and git.signs(cwd)
        done = git.call(["git", *words], cwd, b"", may_ask, GIT_TRACE2_EVENT=str(trace), **added)
        if not done.returncode:
            return None
        said = " ".join(without_colours(as_printed(done.stdout + done.stderr)).split())
        said = both_ends(scrub(said, secrets_in(os.environ)), 2000) or f"it printed nothing (exit {done.returncode})"
        return GitRefusal(_failed_hook(trace.read_bytes() if trace.exists() else b""), said)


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


def copy_hooks(top: Path, worktree: Path) -> str | None:
    """Copy a relative core.hooksPath that is in no commit, such as husky's, into a worktree. Warns if it cannot."""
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


# A worktree's submodules, which git leaves empty.


_START = "refs/remotes/swarm/start"


def _listed(repository: Path) -> Iterator[tuple[str, str]]:
    """The path and the commit of each submodule."""
    for entry in git.git(repository, "ls-files", "--stage", "-z").split("\0"):
        if entry.startswith("160000 "):
            yield entry.partition("\t")[2], entry.split()[1]


def fill_submodules(worktree: Path, checkout: Path) -> Iterator[str]:
    """Check submodules out, from the user's own copies if they have the commit. Yields those that stay empty."""
    for path, commit in _listed(worktree):
        source, target = checkout / path, worktree / path
        if (source / ".git").exists() and git.commit_of(source, commit):
            git.git(worktree, "clone", "--quiet", "--shared", "--no-checkout", "--", str(source), str(target))
            if url := git.answer(source, "config", "remote.origin.url"):
                git.git(target, "config", "remote.origin.url", url)
            git.git(target, *_NO_HOOKS, "checkout", "--quiet", "--detach", commit)
        else:  # Not --init, which would write to the configuration that the user's checkout shares.
            git.answer(
                worktree, *_NO_HOOKS, "-c", "submodule.active=.", "submodule", "update", "--checkout", "--", path
            )
        if (target / ".git").exists() and git.commit_of(target, "HEAD") == commit:
            git.git(target, "update-ref", _START, commit)
            yield from (f"{path}/{inner}" for inner in fill_submodules(target, source))
        else:
            yield path


def hold_no_work(repository: Path) -> bool:
    """Whether every file in it and in its submodules is committed, and each submodule's commits are elsewhere too."""
    if git.answer(repository, "status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=none") != "":
        return False
    filled = (repository / path for path, _ in _listed(repository) if (repository / path / ".git").exists())
    unsent = ("rev-list", "-1", "--all", "--not", "--remotes", "--tags")
    return all(git.answer(module, *unsent) == "" and hold_no_work(module) for module in filled)


# The worktrees.


Use = Literal["write", "gate", "review"]
USES: tuple[Use, ...] = ("write", "gate", "review")


def folder_of(run: str) -> Path:
    return own_folder() / "worktrees" / run


class Worktree(Struct, frozen=True):
    root: Path
    """The project, which may be a folder within its repository."""
    path: Path
    use: Use
    run: str
    unit: str
    branch: str

    @property
    def _bounds(self) -> dict[str, str]:
        """Variables that keep git from using a repository above the worktree, should its .git file be gone."""
        return {"GIT_CEILING_DIRECTORIES": str(self.path.parent)}

    def _git(self, *words: str) -> str:
        return git.git(self.path, *_NO_HOOKS, *words, **self._bounds, **git.NOBODY)

    def open(self, commit: str) -> tuple[Path, Path, list[str]]:
        """Check all of `commit` out, on the branch for a writer.

        Gives the project's folder in it, git's common one, and warnings of what it lacks.
        """
        target: tuple[str, ...] = ("--detach", str(self.path), commit)
        if self.use == "write":
            if (tip := git.tip(self.root, self.branch)) not in (None, commit):
                raise SwarmError(
                    f"{self.branch} is at {tip}, and this run left it at {commit}, so no agent writes on it. "
                    f"To keep it and go on, rename it: git branch -m {self.branch} NAME"
                )
            target = (str(self.path), self.branch) if tip else ("--no-track", "-b", self.branch, str(self.path), commit)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._forget_the_deleted()
        # What a post-checkout hook wrote would be taken for the reviewer's doing.
        options = ("-c", "core.sparseCheckout=false", *(_NO_HOOKS if self.use == "review" else ()))
        if refused := run_with_hooks(self.root, *options, "worktree", "add", "--quiet", *target):
            self.discard()
            who = f"your {refused.hook} hook" if refused.hook else "git worktree"
            raise SwarmError(f"{who} failed in a fresh checkout: {refused.said}")
        top = Path(git.git(self.root, "rev-parse", "--show-toplevel"))
        warnings = [
            f"The submodule {path} is empty in the worktrees: your checkout lacks its commit, and git could not fetch "
            "it. Run: git submodule update --init --recursive"
            for path in fill_submodules(self.path, top)
        ]
        warnings += filter(None, [copy_hooks(top, self.path)] if self.use == "write" else [])
        folder = self.path / git.git(self.root, "rev-parse", "--show-prefix")
        folder.mkdir(parents=True, exist_ok=True)
        return folder, (self.path / self._git("rev-parse", "--git-common-dir")).resolve(), warnings

    def discard(self) -> None:
        """Remove the worktree with all that is in it. It is only for one in which no agent has worked."""
        if self.path.exists():
            git.answer(self.root, "worktree", "remove", "--force", "--force", str(self.path))
        with suppress(OSError):
            os.rmdir(self.path.parent)

    def untracked(self) -> set[str]:
        """What `git add -A` would add."""
        return set(self._git("ls-files", "--others", "--exclude-standard", "-z").split("\0")[:-1])

    def _forget_the_deleted(self) -> None:
        """Have git forget this run's worktrees whose folders are gone, since it would keep their branches locked."""
        for line in git.git(self.root, "worktree", "list", "--porcelain").split("\n"):
            path = Path(line.removeprefix("worktree "))
            if line.startswith("worktree ") and path.parent == self.path.parent and not path.exists():
                git.answer(self.root, "worktree", "remove", str(path))

    def _snapshot(self, message: str) -> tuple[str, bool]:
        """A commit of all that the folder holds, and whether that is more than was committed."""
        # Its agent is gone, and may have been ended in the middle of a git command.
        (Path(self._git("rev-parse", "--absolute-git-dir")) / "index.lock").unlink(missing_ok=True)
        with suppress(SwarmError):  # What git cannot add, such as an empty repository, keeps the worktree from going.
            self._git("add", "--all", "--ignore-errors")
        head, tree = self._git("rev-parse", "HEAD"), self._git("write-tree")
        loose = tree != self._git("rev-parse", "HEAD^{tree}")
        commit = self._git("commit-tree", "--no-gpg-sign", "-p", head, "-m", message, tree) if loose else head
        return commit, loose

    def _detach(self, commit: str) -> None:
        """Point HEAD at a commit, without touching a file or a branch."""
        self._git("update-ref", "--no-deref", "HEAD", commit)

    def _keep(self, commit: str, instead: str) -> ev.WorkSetAside:
        ref = f"refs/swarm/{self.run}/{self.unit}/{commit[:12]}"
        self._git("update-ref", ref, commit)
        paths = self._git("diff", "--name-only", "--no-renames", "-z", instead, commit, "--").split("\0")[:-1]
        return ev.WorkSetAside(unit=self.unit, ref=ref, paths=tuple(paths[:1000]) or (".",))

    def collect(self) -> tuple[str, bool, list[ev.WorkSetAside | ev.CommitRefused]]:
        """Put a writer's work on the branch. Gives the branch's commit, and whether any of the work was loose."""
        message, head = f"chore: keep the changes left uncommitted on issue {self.unit}", self._git("rev-parse", "HEAD")
        commit, loose = self._snapshot(message)
        aside: list[ev.WorkSetAside | ev.CommitRefused] = []
        if loose and (refused := self._commit(head, message)):
            commit, _ = self._snapshot(message)  # The hook may have rewritten files.
            aside += [
                self._keep(commit, head),
                ev.CommitRefused(unit=self.unit, hook=refused.hook, message=refused.said),
            ]
            self._detach(commit)
            commit, loose = head, False
        else:
            self._detach(commit := self._git("rev-parse", "HEAD"))
        tip, in_use = git.tip(self.root, self.branch), git.is_checked_out(self.root, self.branch)
        if tip and tip != commit and (in_use or not git.contains(self.root, commit, tip)):
            return tip, False, [*aside, self._keep(commit, tip)]
        self._git("update-ref", f"refs/heads/{self.branch}", commit, tip or "")
        return commit, loose, aside

    def _commit(self, head: str, message: str) -> GitRefusal | None:
        """Commit what is staged as the user would: in their name, signed if they sign, and through their hooks."""
        self._detach(head)
        return run_with_hooks(self.path, "commit", "--quiet", "-m", message, **self._bounds, **git.identity(self.path))

    def changes_from(self, commit: str) -> list[ev.WorkSetAside]:
        """Set aside whatever differs from `commit`, under a ref of its own."""
        found, _ = self._snapshot(f"Keep the stray changes found on issue {self.unit}")
        self._detach(found)
        unchanged = found == commit and not self._git("status", "--porcelain", "--untracked-files=normal")
        return [] if unchanged else [self._keep(found, commit)]

    def undo_edits(self, commit: str) -> None:
        """Restore the commit's files after a gate or a set-up. New files, such as a build, stay."""
        self._detach(commit)  # It may have switched to one of the user's branches, which a reset would move.
        self._git("reset", "--quiet", "--hard", "--no-recurse-submodules")

    def attach(self) -> None:
        """Put a writer's worktree back on its branch."""
        self._git("symbolic-ref", "HEAD", f"refs/heads/{self.branch}")

    def is_kept(self) -> bool:
        """Whether an earlier pass gave it up to the user. Git also locks a worktree that is only half made."""
        try:
            return (Path(self._git("rev-parse", "--absolute-git-dir")) / "locked").exists()
        except SwarmError as error:
            raise SwarmError(f"{error} If the project has moved, run: git worktree repair {self.path}") from None

    @property
    def _going(self) -> Path:
        return self.path.with_name(f".{self.path.name}.going")

    def was_going(self) -> bool:
        """Whether its removal was cut short. If so the files that are gone are no agent's work, and are put back."""
        if not self._going.exists():
            return False
        if (self.path / ".git").exists():
            self.undo_edits("HEAD")
        else:
            shutil.rmtree(self.path)
        return True

    def remove(self) -> str | None:
        """Remove the worktree. If it may hold work that is nowhere else, lock it and return a warning."""
        safe = self.use == "gate" or not self.path.exists() or hold_no_work(self.path)
        force = ["--force"] if safe else []
        self._going.touch()
        try:
            git.git(self.root, "worktree", "remove", *force, str(self.path))
        except SwarmError as error:
            git.answer(self.root, "worktree", "lock", str(self.path))
            return f"{self.kept_warning} ({error})"
        finally:
            self._going.unlink()
        with suppress(OSError):
            os.rmdir(self.path.parent)
        return None

    @property
    def kept_warning(self) -> str:
        return (
            f"The worktree {self.path} was kept, since it may hold work that is in no commit, as in a submodule. "
            f"Look, then run: git worktree remove -f -f {self.path}"
        )


def pin_stashes(root: Path, run: str, unit: str) -> dict[str, str]:
    """Give each stash entry a ref, since an agent may pop the stash that worktrees share. Returns refs by commit."""
    pins = {commit: f"refs/swarm/{run}/{unit}/stash-{commit[:12]}" for commit in git.stashes(root)}
    for commit, ref in pins.items():
        git.git(root, "update-ref", ref, commit)
    return pins


def unpin_stashes(root: Path, unit: str, pins: dict[str, str]) -> list[ev.WorkSetAside]:
    """Remove those refs again, except for entries that have left the stash."""
    still = set(git.stashes(root)) if pins else set()
    for commit in still & pins.keys():
        git.git(root, "update-ref", "-d", pins[commit])
    gone = (ref for commit, ref in pins.items() if commit not in still)
    return [ev.WorkSetAside(unit=unit, ref=ref, paths=("an entry that left your stash",)) for ref in gone]
