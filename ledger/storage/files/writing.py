"""Write whole files or none, private to the user and never through a link; and the locks that keep writers apart."""

import errno
import os
import stat
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ledger import layout
from ledger.contracts.shape import Source, document
from ledger.errors import InputError, SwarmError
from ledger.storage.files.paths import flush, inside, is_link, replace
from ledger.storage.files.reading import read_source
from ledger.text import js
from ledger.text.encoding import decode, digest

_NEW = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
_DRAFT = ".new-"
_IGNORE_ALL = b"# Ledgers hold prompts and raw replies. To have git track them, empty this file.\n*\n"


class Folder:
    """Files under `root`, by relative path with `/`. They are not synced: all of them can be made again.

    `scratch` is the temporary file or folder. A run's writers hold its lock, so they share one name, and a killed
    writer leaves nothing that the next one does not clear.
    """

    def __init__(self, root: Path, scratch: str, *, private: bool = True) -> None:
        self.root, self._prefix, self._scratch = root, os.path.join(root, ""), scratch
        self._private = private
        self._known: set[str] = {""}

    def ensure(self, folder: str, *, create: bool = True) -> None:
        if folder in self._known:
            return
        self.ensure(folder.rpartition("/")[0], create=create)
        path = self._prefix + folder
        if not (is_there := os.path.isdir(path)) and create:
            with suppress(FileExistsError):
                os.mkdir(path, 0o700 if self._private else 0o777)
        if is_link(path) or (not is_there and os.path.exists(path) and not os.path.isdir(path)):
            raise SwarmError(f"{path} must be a real folder, not a link or a file. Move it away and try again.")
        if create:
            self._known.add(folder)

    def stage(self, data: bytes | Iterable[bytes]) -> str:
        """Write the temporary file."""
        self.ensure(self._scratch.rpartition("/")[0])
        scratch, mode = self._prefix + self._scratch, 0o600 if self._private else 0o666
        try:
            descriptor = os.open(scratch, _NEW, mode)
        except (FileExistsError, PermissionError):  # Windows gives the second for a folder.
            self.clear_scratch()  # Never truncated: it may be a second name of a finished file.
            descriptor = os.open(scratch, _NEW, mode)
        try:
            _write_and_close(descriptor, data)
        except BaseException:
            os.unlink(scratch)
            raise
        return scratch

    def clear_scratch(self) -> None:
        scratch = self._prefix + self._scratch
        if os.path.isdir(scratch) and not is_link(scratch):
            for name in os.listdir(scratch):
                os.unlink(f"{scratch}/{name}")
            os.rmdir(scratch)
        elif os.path.lexists(scratch):
            os.unlink(scratch)

    def add_folder(self, folder: str, files: Iterable[tuple[str, Callable[[], bytes]]]) -> bool:
        """Make a new, private folder appear whole, which spares a rename for each file.

        False if that failed, as when an agent has just made the folder. It is then there, to be filled file by file.
        """
        scratch = self._prefix + self._scratch
        self.ensure(folder.rpartition("/")[0])
        self.ensure(self._scratch.rpartition("/")[0])
        self.clear_scratch()
        try:
            os.mkdir(scratch, 0o700)
            inner = os.open(scratch, os.O_RDONLY)  # Windows cannot.
            try:
                for path, content in files:
                    data = content()
                    _write_and_close(os.open(path[len(folder) + 1 :], _NEW, 0o600, dir_fd=inner), data)
            finally:
                os.close(inner)
            os.rename(scratch, self._prefix + folder)
            return True
        except OSError:
            self.ensure(folder)
            return False
        finally:
            self.clear_scratch()

    def place(self, path: str) -> None:
        """Give the temporary file its name. An absolute one must lie in a folder that exists."""
        if not os.path.isabs(path):
            self.ensure(path.rpartition("/")[0])
        scratch, target = self._prefix + self._scratch, os.path.join(self._prefix, path)
        try:
            replace(scratch, target)
        except OSError as error:
            if error.errno != errno.EXDEV:  # A folder of the project may be on another disk.
                raise
            import shutil  # It loads three compression libraries, which every verb would pay for.

            near = self.root / beside(path)
            try:
                near.unlink(missing_ok=True)
                shutil.move(scratch, near)
                replace(str(near), target)
            finally:
                near.unlink(missing_ok=True)

    def put(self, path: str, data: bytes | Iterable[bytes], *, durable: bool = False) -> None:
        self.ensure(path.rpartition("/")[0])
        scratch = self.stage(data)
        if durable:
            _sync(Path(scratch), os.O_RDWR)
        self.place(path)
        if durable:
            _sync_folder((self.root / path).parent)

    def add(self, path: str, data: bytes) -> None:
        """Write it unless something is there, even something that appeared this instant."""
        self.ensure(path.rpartition("/")[0])
        _name_once(self.stage(data), self._prefix + path)

    def remove(self, path: str) -> None:
        """Delete a file durably: a voided answer's file that came back after a power cut would be taken in again."""
        with suppress(FileNotFoundError):
            os.unlink(self.root / path)
            _sync_folder((self.root / path).parent)


def _write_and_close(descriptor: int, data: bytes | Iterable[bytes]) -> None:
    try:
        for piece in [data] if isinstance(data, bytes) else data:
            rest = memoryview(piece)
            while rest:
                rest = rest[os.write(descriptor, rest) :]
    finally:
        os.close(descriptor)


def beside(path: str) -> str:
    """The name of a draft that must lie next to its file. It is always the same, so the next writer clears it."""
    folder, slash, name = path.rpartition("/")
    return f"{folder}{slash}.swarm-draft-{digest(os.fsencode(name))[:8]}"


def _name_once(draft: str, path: str) -> bool:
    try:
        os.link(draft, path)
    except FileExistsError:
        return False
    except OSError:  # A file system with no hard links.
        if os.path.lexists(path):
            return False
        os.rename(draft, path)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(draft)
    return True


def _sync(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        flush(descriptor)
    finally:
        os.close(descriptor)


def _sync_folder(folder: Path) -> None:
    with suppress(OSError):  # Windows cannot.
        _sync(folder, os.O_RDONLY)


def publish(root: Path, path: str, fill: Callable[[Path], object]) -> bool:
    """Have `fill` write a new file, put it on disk, and only then give it its name. False if the name is taken."""
    folder = path.rpartition("/")[0]
    Folder(root, "").ensure(folder)
    _clear_drafts(root / folder)
    draft = root / folder / f"{_DRAFT}{os.urandom(8).hex()}"
    os.close(os.open(draft, _NEW, 0o600))
    try:
        fill(draft)
        _sync(draft, os.O_RDWR)
        named = _name_once(str(draft), str(root / path))
    finally:
        draft.unlink(missing_ok=True)
    for above in Path(path).parents:
        _sync_folder(root / above)
    return named


def ensure_ignored(root: Path) -> None:
    """Keep our state out of the project's commits."""
    if not os.path.lexists(root / layout.IGNORE):
        publish(root, layout.IGNORE, lambda draft: draft.write_bytes(_IGNORE_ALL))


def _clear_drafts(folder: Path) -> None:
    """Delete the temporary files of killed commands. One that is younger than an hour may still be in use."""
    for name in os.listdir(folder):
        with suppress(OSError):
            if name.startswith(_DRAFT) and time.time() - (folder / name).stat().st_mtime > 3600:
                (folder / name).unlink()


def existing(root: Path, label: str, path: str) -> Source | None:
    """A file of the user's that we are about to edit, or None. Anything but a regular file is an error."""
    return read_source(root, label, path) if os.path.lexists(root / inside(root, label, path)) else None


def editable_json(source: Source) -> Any:
    """The value of a JSON file that is to be written again. Refuses a repeated key, which that would drop."""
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
    """Write files of the user's, if every one has a place. One that is replaced keeps its permissions."""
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


_PATIENCE = 0.5
"""Seconds. A reader takes the lock for an instant, to see whether it is free."""


@contextmanager
def exclusive(root: Path, name: str, refusal: str, patience: float = _PATIENCE) -> Iterator[None]:
    """Hold a lock that dies with this process. If another holds it, raise SwarmError with `refusal`."""
    from filelock import FileLock, Timeout  # Most commands take no lock, and start faster without it.

    Folder(root, "").ensure(layout.LEDGERS)
    lock = FileLock(root / layout.LEDGERS / f"{name}.lock", mode=0o600)
    try:
        lock.acquire(timeout=patience)
    except Timeout:
        raise SwarmError(refusal) from None
    try:
        yield
    finally:
        lock.release()


def is_held(root: Path, name: str) -> bool:
    """Whether some process holds the lock. False where it cannot be tried, as in a folder that is read-only."""
    path = root / layout.LEDGERS / f"{name}.lock"
    if not path.is_file():
        return False
    from filelock import FileLock, Timeout

    try:
        with FileLock(path, mode=0o600, timeout=0.05):  # Another reader may be looking too.
            return False
    except Timeout:
        return True
    except OSError:
        return False
