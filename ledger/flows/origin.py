"""Whether a run's ledger may be someone else's."""

from pathlib import Path

from ledger import layout
from ledger.core.approval import copies_commands, follows
from ledger.core.state import Run
from ledger.core.trust import Origin
from ledger.errors import SwarmError
from ledger.flows.review import git
from ledger.storage.namesakes import readable


def _is_tracked(root: Path, run: str) -> bool:
    """Where there is a repository that git will not read, it may be."""
    ledger = root / layout.ledger_file(run)
    if not any((folder / ".git").exists() for folder in ledger.parents):
        return False
    try:
        listed = git.call(["git", "ls-files", "--", f":(icase){ledger.name}"], ledger.parent, LC_ALL="C")
    except SwarmError:
        return True
    return bool(listed.stdout) or (listed.returncode != 0 and b"not a git repository" not in listed.stderr)


def origin_of(root: Path, run: Run) -> Origin | None:
    """`approve` copies a refused run's commands into a new ledger, which is no more ours for that."""
    if run.foreign:
        return "was imported"
    if _is_tracked(root, run.id):
        return "is tracked by git"
    if (refused := follows(run)) and copies_commands(run):
        earlier = readable(root, refused)
        if earlier is None or earlier.foreign or _is_tracked(root, refused):
            return "follows a run from elsewhere"
    return None
