"""Where Windows and macOS treat files otherwise than Linux does."""

import os
import stat
import sys
import time
from contextlib import suppress
from pathlib import PurePath

_JUNCTION = 0xA0000003  # IO_REPARSE_TAG_MOUNT_POINT. Other reparse points, such as OneDrive's, are ordinary files.
_IN_USE = (5, 32, 33)  # Windows: access denied, a sharing violation, a lock violation.
_PAUSES = (0.01, 0.03, 0.1, 0.3, 0.6, 1.0)


def is_link(path: str | os.PathLike[str]) -> bool:
    """A symbolic link or a junction. Either may lead out of the project."""
    try:
        status = os.lstat(path)
    except (OSError, ValueError):
        return False
    return stat.S_ISLNK(status.st_mode) or getattr(status, "st_reparse_tag", 0) == _JUNCTION


def replace(source: str, target: str) -> None:
    """Windows refuses while another program has either file open. A virus scanner or an indexer soon lets go."""
    for pause in (*_PAUSES, None):
        try:
            os.replace(source, target)
            return
        except PermissionError as error:
            if getattr(error, "winerror", None) not in _IN_USE:
                raise
            if pause is None:
                advice = "it is open in another program, or is read-only. Close it there, and try again"
                raise PermissionError(error.errno, advice, target) from None
            time.sleep(pause)


def flush(descriptor: int) -> None:
    """On macOS, fsync leaves the data in the drive's cache."""
    if sys.platform == "darwin":
        import fcntl

        with suppress(OSError):  # Network file systems lack it.
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def sqlite_uri(path: PurePath) -> str:
    """SQLite refuses a host, as in `file://server/share`, and takes it as part of the path: `file:////server/share`."""
    rest = path.as_uri().removeprefix("file://")
    return f"file://{rest}" if rest.startswith("/") else f"file:////{rest}"
