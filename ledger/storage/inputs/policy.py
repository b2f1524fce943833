"""Find the policy that a project is under."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from ledger import layout
from ledger.storage.files.reading import read_source

if TYPE_CHECKING:
    from ledger.contracts.definitions.policy import Policy


def read_policy(root: Path) -> "Policy | None":
    """The project's own, or else the nearest above it in its repository. Raises InputError."""
    folders = [root, *root.parents]
    top = next((at for at, folder in enumerate(folders) if os.path.lexists(folder / ".git")), 0)
    for folder in folders[: top + 1]:
        if os.path.lexists(folder / layout.POLICY):
            from ledger.contracts.definitions import policy  # A project with none starts faster without it.

            return policy.parse_policy(read_source(folder, policy.LABEL, layout.POLICY, policy.MOST_BYTES))
    return None
