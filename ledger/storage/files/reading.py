"""Read regular files of a bounded size. A link, a pipe or a folder is never opened."""

import os
import stat
from contextlib import suppress
from pathlib import Path

from ledger.contracts import limits
from ledger.contracts.questions import answer
from ledger.contracts.shape import Source
from ledger.errors import SwarmError
from ledger.storage.files.paths import Outside, PathLike, input_path, named_by, recorded, typed

MAX_FILE = limits.FILE_BYTES

# Should a link or a pipe take the file's place after we looked, opening it neither follows nor blocks.
_FLAGS = os.O_RDONLY | getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)


class NotRegular(OSError):
    pass


class TooLarge(OSError):
    pass


def read_regular(path: PathLike, most: int = MAX_FILE) -> bytes:
    """The bytes of a regular file of at most `most` bytes. Raises OSError."""
    status = os.lstat(path)
    if not stat.S_ISREG(status.st_mode):
        raise NotRegular
    if status.st_size > most:
        raise TooLarge
    descriptor = os.open(path, _FLAGS)
    try:
        data = os.read(descriptor, status.st_size + 1)
        while len(data) != status.st_size and len(data) <= most and (more := os.read(descriptor, 1 << 20)):
            data += more  # It changed size while we read.
    finally:
        os.close(descriptor)
    if len(data) > most:
        raise TooLarge
    return data


def read_if_regular(path: PathLike, most: int = MAX_FILE) -> bytes | None:
    try:
        return read_regular(path, most)
    except OSError:
        return None


def read_source(root: Path, label: str, path: str, most: int = MAX_FILE) -> Source:
    """A file whose path is known to be safe."""
    try:
        return Source(label, recorded(path), read_regular(root / path, most))
    except (FileNotFoundError, NotADirectoryError):
        raise SwarmError(f"{label} does not exist: {path}. Paths start at the project's folder, {root}.") from None
    except NotRegular:
        raise SwarmError(
            f"{label} is not a regular file: {path or '.'}. Name a file, not a folder or a pipe."
        ) from None
    except TooLarge:
        raise SwarmError(f"{label} exceeds {most} bytes: {path}. Give a smaller file.") from None
    except OSError as error:
        raise SwarmError(f"{label} cannot be read: {path}: {error.strerror}.") from None


def read_input(root: Path, label: str, given: PathLike, most: int = MAX_FILE) -> Source:
    """A file of the project, or one whose path `typed` has let through."""
    return read_source(root, label, input_path(root, label, given), most)


def read_typed(root: Path, label: str, given: PathLike, most: int = MAX_FILE) -> Source:
    """A file whose path the user typed, wherever it lies."""
    return read_input(root, label, typed(root, given), most)


def read_named(root: Path, label: str, by: str, path: str) -> Source:
    """The text that the file `by` names. `path` starts with the folder that is recorded for `by`."""
    from ledger.storage.inputs.documents import as_text  # Only a new run needs it.

    if not isinstance(by, Outside):
        return as_text(read_input(root, label, path))[0]
    name = path.removeprefix(f"{recorded(by).rpartition('/')[0]}/")
    return as_text(Source(label, path, read_input(root, label, named_by(by, name)).data))[0]


def start_of(path: Path, most: int) -> bytes:
    """The first `most` bytes of a file. Empty for what is not a regular file that we can read."""
    with suppress(OSError):
        if stat.S_ISREG(os.lstat(path).st_mode):
            with open(os.open(path, _FLAGS), "rb") as file:
                return file.read(most)
    return b""


def read_start(root: Path, label: str, given: PathLike, most: int) -> bytes:
    """As `read_input`, but a larger file is cut at `most` bytes and not refused."""
    path = root / input_path(root, label, given)
    if os.path.isfile(path) and os.path.getsize(path) > most and os.access(path, os.R_OK):
        return start_of(path, most)
    return read_input(root, label, given, most).data


def read_answer(path: PathLike) -> bytes | str | None:
    """An answer file's bytes; or the reason why it was not read; or None where there is no file."""
    try:
        return read_regular(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except NotRegular:
        return answer.NOT_A_FILE
    except TooLarge:
        return answer.TOO_LARGE
    except OSError:
        return answer.UNREADABLE


def names_in(folder: PathLike) -> list[str]:
    try:
        return os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        return []


def files_under(folder: Path) -> list[str]:
    """Relative paths with `/`, sorted. Links to folders are not entered."""
    found = ((Path(top).relative_to(folder).as_posix(), names) for top, _, names in os.walk(folder))
    return sorted(f"{here}/{name}".removeprefix("./") for here, names in found for name in names)


def packaged(name: str) -> bytes:
    """A file that ships inside the `ledger` package."""
    return (Path(__file__).parents[2] / name).read_bytes()


def packaged_folder(name: str) -> dict[str, bytes]:
    paths = files_under(Path(__file__).parents[2] / name)
    return {path: packaged(f"{name}/{path}") for path in paths if "__pycache__" not in path}
