"""Files that belong to the user, and that we add to: starters, an assistant's skills, its settings."""

import os
import stat
from collections.abc import Mapping
from pathlib import Path

from ledger.contracts.shape import Source
from ledger.files.paths import inside
from ledger.files.reading import read_source
from ledger.files.writing import open_folder


def existing(root: Path, label: str, path: str) -> Source | None:
    """What is there now. A link, or anything but a regular file, is an error."""
    return read_source(root, label, path) if os.path.lexists(root / inside(root, label, path)) else None


def write_all(root: Path, files: Mapping[str, bytes]) -> None:
    """Nothing is written unless every file has a place. One that is replaced keeps its permissions."""
    folder = open_folder(root)
    for path in files:
        folder.ensure(path.rpartition("/")[0], create=False)
    for path, data in files.items():
        mode = stat.S_IMODE(os.stat(root / path).st_mode) if os.path.exists(root / path) else None
        folder.put(path, data)
        if mode is not None:
            os.chmod(root / path, mode)
