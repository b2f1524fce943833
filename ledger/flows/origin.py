"""Whether a run's ledger may be someone else's."""

from pathlib import Path

from ledger import layout
from ledger.core.approval import copies_commands, follows
from ledger.core.state import Run
from ledger.core.trust import Origin
from ledger.errors import SwarmError
from ledger.flows.review import git
from ledger.storage.namesakes import readable


def _in_git(root: Path, run: str) -> Origin | None:
    """Where there is a repository that git will not read, it may be. `git rm --cached` makes no ledger ours."""
    ledger = root / layout.ledger_file(run)
    if not any((folder / ".git").exists() for folder in ledger.parents):
        return None
    name = f":(icase){ledger.name}"
    try:
        listed = git.call(["git", "ls-files", "--", name], ledger.parent, LC_ALL="C")
        if listed.stdout or (listed.returncode != 0 and b"not a git repository" not in listed.stderr):
            return "is tracked by git"
        history = "--exclude=refs/stash", "--all", "--full-history"  # `git stash --all` takes our own ledgers too.
        return "was once tracked by git" if git.answer(ledger.parent, "rev-list", "-1", *history, "--", name) else None
    except SwarmError:
        return "is tracked by git"


def origin_of(root: Path, run: Run) -> Origin | None:
    """`approve` copies a refused run's commands into a new ledger, which is no more ours for that."""
    if run.foreign:
        return "was imported"
    if origin := _in_git(root, run.id):
        return origin
    if (refused := follows(run)) and copies_commands(run):
        earlier = readable(root, refused)
        if earlier is None or earlier.foreign or _in_git(root, refused):
            return "follows a run from elsewhere"
    return None
