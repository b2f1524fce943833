"""`demo`: write the example project. The command line then takes it through a run."""

import os
from pathlib import Path

from ledger.errors import SwarmError
from ledger.storage.paths import PathLike
from ledger.storage.reading import files_under, names_in, packaged_folder, read_if_regular
from ledger.storage.writing import open_folder


def write_demo(folder: PathLike) -> Path:
    """Only into an empty folder or an earlier demo: its configuration would lower a real project's budget."""
    root, files = Path(folder).resolve(), packaged_folder("data/demo")
    same = [path for path, data in files.items() if read_if_regular(root / path) == data]
    changed = [path for path in files if path not in same and os.path.lexists(root / path)]
    strangers = set(names_in(root)) - {path.partition("/")[0] for path in files}
    if changed or root.is_file() or (len(same) < len(files) and (strangers or set(files_under(root)) - set(same))):
        raise SwarmError(f"The demo needs a new or empty folder, and {root} holds other files. Run: swarm demo DIR")
    target = open_folder(root)
    for path, data in files.items():
        target.add(path, data)
    return root
