"""What changed in a project's files between two moments."""

import json
import os
from contextlib import suppress
from pathlib import Path

import msgspec

from ledger import layout
from ledger.storage.reading import read_if_regular
from ledger.storage.system import is_link
from ledger.storage.writing import Folder

Survey = dict[str, tuple[int, int, int]]


def _our_output() -> set[tuple[int, int]]:
    """`swarm run > log.txt` changes log.txt, and no agent is to blame."""
    found = set()
    for descriptor in (1, 2):
        with suppress(OSError):
            status = os.fstat(descriptor)
            found.add((status.st_dev, status.st_ino))
    return found


def survey(root: Path, run: str) -> Survey:
    """Each file's size, time and mode. Of `.git`, only what can run a command; of our state, this run's tree."""
    found: Survey = {}
    ours = _our_output()
    for top, folders, names in os.walk(root):
        here = _relative(root, top)
        if os.path.basename(top) == ".git":
            folders[:], names[:] = {"hooks"} & {*folders}, {"config"} & {*names}
        elif here == f"{layout.RUNS}/":
            folders[:] = {run} & {*folders}
        else:
            folders[:] = [name for name in folders if here + name not in (layout.LEDGERS, layout.REPORTS, layout.NOTES)]
        links = {name for name in folders if is_link(os.path.join(top, name))}
        folders[:] = [name for name in folders if name not in links]  # `walk` would enter a junction.
        for name in (*names, *links):
            with suppress(OSError):
                status = os.lstat(os.path.join(top, name))
                if (status.st_dev, status.st_ino) not in ours:
                    found[here + name] = (status.st_size, status.st_mtime_ns, status.st_mode)
    return found


def _relative(root: Path, folder: str) -> str:
    """With a final `/`, and empty for the root."""
    return "".join(f"{part}/" for part in Path(folder).relative_to(root).parts)


def changes(before: Survey, after: Survey) -> list[str]:
    return sorted(path for path in before.keys() | after.keys() if before.get(path) != after.get(path))


def baseline(folder: Folder, path: str, run: str) -> Survey:
    """The survey kept at `path` by a pass that was killed before it could report; else a new one, kept there."""
    with suppress(ValueError, msgspec.MsgspecError):
        return msgspec.convert(json.loads(read_if_regular(folder.root / path, 1 << 30) or b""), Survey)
    found = survey(folder.root, run)
    folder.put(path, json.dumps(found).encode("ascii"))
    return found
