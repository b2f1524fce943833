"""An issue's own worktree. Whatever is found in it uncommitted goes into git before anything is reset or removed."""

import os
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from ledger import events as ev
from ledger.errors import SwarmError
from ledger.flows import git

_OURS = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "swarm"), ("EMAIL", "swarm@localhost"))
}


class Worktree(Struct, frozen=True):
    root: Path
    """The project, which may be a folder within its repository."""
    path: Path
    run: str
    unit: str
    branch: str

    def _git(self, *words: str) -> str:
        # Were the worktree's .git file gone, git would climb to whatever repository lies above.
        return git.git(self.path, *words, GIT_CEILING_DIRECTORIES=str(self.path.parent), **_OURS)

    def open(self, commit: str) -> tuple[Path, Path]:
        """Check the branch out, creating it at `commit` if need be. Gives the project's folder and git's common one."""
        git.answer(self.root, "worktree", "remove", str(self.path))  # Git may remember one whose folder is gone.
        self.path.parent.mkdir(parents=True, exist_ok=True)
        new = () if git.tip(self.root, self.branch) else ("--no-track", "-b", self.branch)
        git.git(self.root, "worktree", "add", "--quiet", *new, str(self.path), commit if new else self.branch)
        folder = self.path / git.git(self.root, "rev-parse", "--show-prefix")
        folder.mkdir(parents=True, exist_ok=True)
        return folder, (self.path / self._git("rev-parse", "--git-common-dir")).resolve()

    def _snapshot(self, message: str) -> tuple[str, bool]:
        """A commit of all that the folder holds, and whether that is more than was committed."""
        # Its agent is gone, and may have been ended in the middle of a git command.
        (Path(self._git("rev-parse", "--absolute-git-dir")) / "index.lock").unlink(missing_ok=True)
        self._git("add", "--all")
        head, tree = self._git("rev-parse", "HEAD"), self._git("write-tree")
        if tree == self._git("rev-parse", "HEAD^{tree}"):
            return head, False
        return self._git("commit-tree", "--no-gpg-sign", "-p", head, "-m", message, tree), True

    def _check_out(self, commit: str) -> None:
        self._git("update-ref", f"refs/heads/{self.branch}", commit)
        self._git("symbolic-ref", "HEAD", f"refs/heads/{self.branch}")
        self._git("reset", "--quiet", "--hard")

    def _keep(self, commit: str, instead: str) -> ev.WorkSetAside:
        ref = f"refs/swarm/{self.run}/{self.unit}/{commit[:12]}"
        self._git("update-ref", ref, commit)
        paths = self._git("diff", "--name-only", "--no-renames", "-z", instead, commit, "--").split("\0")[:-1]
        return ev.WorkSetAside(unit=self.unit, ref=ref, paths=tuple(paths[:1000]) or ("HEAD",))

    def collect(self) -> tuple[str, bool, list[ev.WorkSetAside]]:
        """Put a writer's work on the branch, even if it switched to another. Gives the commit, and if any was loose."""
        commit, leftovers = self._snapshot(f"Keep the changes left uncommitted on issue {self.unit}")
        tip = git.tip(self.root, self.branch)
        behind = tip is None or git.answer(self.root, "merge-base", "--is-ancestor", tip, commit) is not None
        aside = [] if behind or tip is None else [self._keep(tip, commit)]
        self._check_out(commit)
        return commit, leftovers, aside

    def restore(self, commit: str) -> list[ev.WorkSetAside]:
        """Bring the folder and the branch back to `commit`, keeping whatever differs under a ref of its own."""
        found = self._snapshot(f"Keep the stray changes found on issue {self.unit}")[0], git.tip(self.root, self.branch)
        aside = [self._keep(other, commit) for other in dict.fromkeys(found) if other not in (None, commit) and other]
        self._check_out(commit)
        return aside

    def remove(self) -> None:
        """Never by force: git refuses if anything in it is not safe elsewhere."""
        try:
            git.git(self.root, "worktree", "remove", str(self.path))
        except SwarmError as error:
            raise SwarmError(f"The worktree {self.path} was kept, so that nothing in it is lost. {error}") from None
        with suppress(OSError):
            os.rmdir(self.path.parent)
