"""The worktrees of a review: one for each writer, one for the gates and one for each reviewer.

What an agent left uncommitted goes into git before its worktree goes, and a branch only ever moves forward.
"""

import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Literal

from msgspec import Struct

from ledger import events as ev
from ledger.errors import SwarmError
from ledger.flows.review import git

Use = Literal["write", "gate", "review"]
USES: tuple[Use, ...] = ("write", "gate", "review")

_OURS = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "swarm"), ("EMAIL", "swarm@localhost"))
}


class Worktree(Struct, frozen=True):
    root: Path
    """The project, which may be a folder within its repository."""
    path: Path
    use: Use
    run: str
    unit: str
    branch: str

    def _git(self, *words: str) -> str:
        # Were the worktree's .git file gone, git would climb to whatever repository lies above.
        return git.git(self.path, *words, GIT_CEILING_DIRECTORIES=str(self.path.parent), **_OURS)

    def open(self, commit: str) -> tuple[Path, Path]:
        """Check `commit` out, on the branch for a writer. Gives the project's folder in it, and git's common one."""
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
        hooks = ("-c", f"core.hooksPath={os.devnull}") if self.use == "review" else ()
        git.git(self.root, *hooks, "worktree", "add", "--quiet", *target)
        folder = self.path / git.git(self.root, "rev-parse", "--show-prefix")
        folder.mkdir(parents=True, exist_ok=True)
        return folder, (self.path / self._git("rev-parse", "--git-common-dir")).resolve()

    def _forget_the_deleted(self) -> None:
        """Git holds a branch for a worktree whose folder is gone. Only this run's are forgotten."""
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
        """Neither a file nor a branch is touched."""
        self._git("update-ref", "--no-deref", "HEAD", commit)

    def _keep(self, commit: str, instead: str) -> ev.WorkSetAside:
        ref = f"refs/swarm/{self.run}/{self.unit}/{commit[:12]}"
        self._git("update-ref", ref, commit)
        paths = self._git("diff", "--name-only", "--no-renames", "-z", instead, commit, "--").split("\0")[:-1]
        return ev.WorkSetAside(unit=self.unit, ref=ref, paths=tuple(paths[:1000]) or (".",))

    def collect(self) -> tuple[str, bool, list[ev.WorkSetAside]]:
        """Put a writer's work on the branch. Gives the branch's commit, and whether any of the work was loose."""
        message, head = f"chore: keep the changes left uncommitted on issue {self.unit}", self._git("rev-parse", "HEAD")
        commit, loose = self._snapshot(message)
        aside = []
        if loose and not self._passes_hooks(head, message):
            aside.append(self._keep(commit, head))
            self._detach(commit)
            commit, loose = head, False
        else:
            self._detach(commit := self._git("rev-parse", "HEAD"))
        tip, ref = git.tip(self.root, self.branch), f"refs/heads/{self.branch}"
        in_use = f"branch {ref}" in self._git("worktree", "list", "--porcelain").split("\n")
        if tip and tip != commit and (in_use or not git.contains(self.root, commit, tip)):
            return tip, False, [*aside, self._keep(commit, tip)]
        self._git("update-ref", ref, commit, tip or "")
        return commit, loose, aside

    def _passes_hooks(self, head: str, message: str) -> bool:
        """Commit what is staged as the agent would have: the project's hooks may refuse it, as for a secret."""
        self._detach(head)
        try:
            self._git("commit", "--quiet", "--no-gpg-sign", "-m", message)
        except SwarmError:
            return False
        return True

    def changes_from(self, commit: str) -> list[ev.WorkSetAside]:
        """Whatever differs from `commit`, kept under a ref of its own."""
        found, _ = self._snapshot(f"Keep the stray changes found on issue {self.unit}")
        self._detach(found)
        unchanged = found == commit and not self._git("status", "--porcelain", "--untracked-files=normal")
        return [] if unchanged else [self._keep(found, commit)]

    def undo_edits(self, commit: str) -> None:
        """Between gates: what one built stays for the next, and what it rewrote is the commit's again."""
        self._detach(commit)  # A gate may have switched to one of the user's branches, which a reset would move.
        self._git("reset", "--quiet", "--hard", "--no-recurse-submodules")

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
        """None, or a warning. Only a gate's goes by force: else git refuses if anything in it is not safe elsewhere."""
        self._going.touch()
        try:
            force = ["--force"] if self.use == "gate" else []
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
    """Worktrees share the user's stash, and an agent may pop it. Gives each entry's commit and its ref."""
    pins = {commit: f"refs/swarm/{run}/{unit}/stash-{commit[:12]}" for commit in git.stashes(root)}
    for commit, ref in pins.items():
        git.git(root, "update-ref", ref, commit)
    return pins


def unpin_stashes(root: Path, unit: str, pins: dict[str, str]) -> list[ev.WorkSetAside]:
    """An entry that has left the stash keeps its ref."""
    still = set(git.stashes(root)) if pins else set()
    for commit in still & pins.keys():
        git.git(root, "update-ref", "-d", pins[commit])
    gone = (ref for commit, ref in pins.items() if commit not in still)
    return [ev.WorkSetAside(unit=unit, ref=ref, paths=("an entry that left your stash",)) for ref in gone]
