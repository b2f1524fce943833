"""The project's files that units change: tell which have changed, and put a recorded change in place or take it back.

Nothing is written through a link, or over someone else's change.
"""

import json
import os
import stat
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from ledger import events as ev
from ledger import layout
from ledger.blobs import Keep, ReadBlob, is_withheld
from ledger.contracts import limits
from ledger.errors import SwarmError
from ledger.storage.files.paths import is_link
from ledger.storage.files.reading import read_if_regular
from ledger.storage.files.run_files import folder_of
from ledger.storage.files.writing import Folder

Changes = Sequence[tuple[str, ev.FileChange]]


class Content(NamedTuple):
    data: bytes
    """Of a link, where it leads."""
    mode: int
    link: bool = False

    def kept(self, keep: Keep) -> ev.FileVersion:
        return ev.FileVersion(keep(self.data), self.mode, self.link)


def link_above(root: Path, path: str) -> str | None:
    """The first folder on the way to `path` that is a link."""
    return next((above.as_posix() for above in Path(path).parents[-2::-1] if is_link(root / above)), None)


def content_at(root: Path, path: str) -> Content | None:
    """What is at a path, if it is a file or a link. A file is read no further than a unit may change."""
    if link_above(root, path):
        return None
    try:
        status = os.lstat(root / path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    if stat.S_ISLNK(status.st_mode):
        return Content(os.fsencode(os.readlink(root / path)), 0, link=True)
    if not stat.S_ISREG(status.st_mode):
        return None
    with open(root / path, "rb") as file:
        return Content(file.read(min(status.st_size, limits.UNIT_FILES_BYTES) + 1), status.st_mode & 0o777)


def _content_of(version: ev.FileVersion | None, blob: ReadBlob) -> Content | None:
    if version is None:
        return None
    if is_withheld(data := blob(version.content)):
        raise SwarmError("This run came from a page, which holds no files of its units. Import its ledger file.")
    return Content(data, version.mode, version.link)


def _same(one: Content | None, other: Content | None) -> bool:
    """Whether the contents are equal. Permissions do not count, since a checkout or an editor may change them."""
    return (one and (one.data, one.link)) == (other and (other.data, other.link))


def _in_the_way(root: Path, path: str) -> Iterable[str]:
    """What keeps a file from being there: a file or a link in place of one of its folders, or a folder's content."""
    for above in Path(path).parents[-2::-1]:
        if is_link(root / above) or (root / above).is_file():
            return [above.as_posix()]
    if is_link(root / path):
        return []
    inside = (found for found in (root / path).rglob("*") if is_link(found) or not found.is_dir())
    return (found.relative_to(root).as_posix() for found in inside)


def conflicts(root: Path, changes: Changes, blob: ReadBlob) -> list[str]:
    """The paths that someone else changed: they hold neither the version before the change nor the one after."""
    going, found = {path for path, change in changes if change.after is None}, []
    for path, change in changes:
        now = content_at(root, path)
        known = any(_same(now, _content_of(version, blob)) for version in (change.before, change.after))
        if not known or (change.after and not going.issuperset(_in_the_way(root, path))):
            found.append(path)
    return found


def _remove(root: Path, path: str) -> None:
    """Delete a file with the folders that it leaves empty, as git does."""
    if content_at(root, path) is not None:
        os.unlink(root / path)
        with suppress(OSError):
            for above in Path(path).parents[:-1]:
                os.rmdir(root / above)


def _put(root: Path, run: str, path: str, content: Content) -> None:
    """Write a file by way of a draft among the run's own files, so that a kill leaves nothing among the user's."""
    target, folder = root / path, folder_of(root, run)
    Folder(root, "", private=False).ensure(path.rpartition("/")[0])
    if target.is_dir() and not is_link(target):
        for inner, _, _ in os.walk(target, topdown=False):
            os.rmdir(inner)
    draft = Path(folder.stage(content.data))
    try:
        if content.link:
            draft.unlink()
            os.symlink(os.fsdecode(content.data), draft)
        else:
            draft.chmod(content.mode)
        folder.place(path)
    finally:
        draft.unlink(missing_ok=True)


def _mode_after(before: ev.FileVersion | None, now: Content | None, after: Content) -> int:
    """The mode to give a file. Only what the change itself alters is applied, so one made private since stays so."""
    if before is None or now is None or before.link or now.link or after.link:
        return after.mode
    moved = before.mode ^ after.mode
    return now.mode & ~moved | after.mode & moved


def put_changes(root: Path, run: str, changes: Changes, blob: ReadBlob) -> None:
    """Removals come first, since a file may take the place of a folder. The caller holds the run's lock."""
    for path, change in changes:
        if change.after is None:
            _remove(root, path)
    for path, change in changes:
        if content := _content_of(change.after, blob):
            now = content_at(root, path)
            if (content := content._replace(mode=_mode_after(change.before, now, content))) != now:
                _put(root, run, path, content)


FileStats = dict[str, tuple[int, int, int]]


def _our_output() -> set[tuple[int, int]]:
    """The files that our own output goes to: `swarm run > log.txt` changes log.txt, and no agent is to blame."""
    found = set()
    for descriptor in (1, 2):
        with suppress(OSError):
            status = os.fstat(descriptor)
            found.add((status.st_dev, status.st_ino))
    return found


def file_stats(root: Path, run: str) -> FileStats:
    """Each file's size, time and mode. Of `.git`, only what can run a command; of our state, this run's tree."""
    found: FileStats = {}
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


def changed_paths(before: FileStats, after: FileStats) -> list[str]:
    return sorted(path for path in before.keys() | after.keys() if before.get(path) != after.get(path))


def stats_at_start(folder: Folder, path: str, run: str) -> FileStats:
    """The stats that a killed pass left at `path`; else those of now, which are kept there."""
    with suppress(ValueError, msgspec.MsgspecError):
        return msgspec.convert(json.loads(read_if_regular(folder.root / path, 1 << 30) or b""), FileStats)
    found = file_stats(folder.root, run)
    folder.put(path, json.dumps(found).encode("ascii"))
    return found
