"""Files that belong to the user, and that we add to: starters, an assistant's skills, its settings."""

import os
import stat
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ledger.contracts.shape import Source, document
from ledger.errors import InputError
from ledger.storage.paths import inside
from ledger.storage.reading import read_source
from ledger.storage.writing import Folder, beside
from ledger.text import js
from ledger.text.encoding import decode


def existing(root: Path, label: str, path: str) -> Source | None:
    """What is there now. A link, or anything but a regular file, is an error."""
    return read_source(root, label, path) if os.path.lexists(root / inside(root, label, path)) else None


def editable_json(source: Source) -> Any:
    """The value of a file that is to be written again. Of two equal keys, that would silently drop the first."""
    problems: list[str] = []

    def whole(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        for key, times in Counter(key for key, _ in pairs).items():
            if times > 1:
                problems.append(f'{source.label} has the key "{key}" twice: {source.path}. Keep one, and try again.')
        return dict(pairs)

    value = None if document(source, problems).failed else js.reader(whole).decode(decode(source.data))
    if problems:
        raise InputError(*problems)
    return value


def write_all(root: Path, files: Mapping[str, bytes]) -> None:
    """Nothing is written unless every file has a place. One that is replaced keeps its permissions."""
    root.mkdir(parents=True, exist_ok=True)
    folder = Folder(root, "", private=False)
    for path in files:
        folder.ensure(path.rpartition("/")[0], create=False)
    for path, data in files.items():
        folder.ensure(path.rpartition("/")[0])
        replaces = os.path.exists(root / path)
        writer = Folder(root, beside(path), private=replaces)  # Private until its mode is back: settings may hold keys.
        draft = Path(writer.stage(data))
        try:
            if replaces:
                draft.chmod(stat.S_IMODE(os.stat(root / path).st_mode))
            writer.place(path)
        finally:
            draft.unlink(missing_ok=True)
