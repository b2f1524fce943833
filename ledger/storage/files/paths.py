"""Check the paths that a user names, and hide where Windows and macOS treat files otherwise than Linux does."""

import os
import posixpath
import re
import stat
import sys
import time
from contextlib import suppress
from pathlib import Path, PurePath

from ledger import layout
from ledger.errors import SwarmError
from ledger.text.encoding import digest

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
    """Rename over a file. Windows refuses while a virus scanner or an indexer has it open, so try for a while."""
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
    """Put a file's data on the disk. On macOS, fsync alone leaves it in the drive's cache."""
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


PathLike = str | os.PathLike[str]


def project_root(directory: PathLike) -> Path:
    try:
        root = Path(directory).resolve()
        if root.is_dir():
            return root
    except (OSError, ValueError, RuntimeError):
        pass
    raise SwarmError(f"The project folder does not exist: {directory}. Check -d/--directory.")


def inside(root: Path, label: str, given: PathLike) -> str:
    """The path relative to the project, with `/`. Refuses one that leaves it, passes a link or reaches `.git`."""
    text = os.fspath(given).replace("\\", "/")
    if re.search("[\0\ud800-\udfff]", text):  # Bytes that are not UTF-8 reach us as surrogates.
        raise SwarmError(f"{label} is not a valid path: {given}. Give the file a name in UTF-8, with no NUL.")
    relative = _below(root, text) if os.path.isabs(text) else text
    parts: list[str] = []
    for part in [".."] if relative is None else relative.split("/"):
        if part == ".." and parts:
            parts.pop()
        elif part == ".." or (os.name == "nt" and ":" in part):
            raise SwarmError(f"{label} must be inside the project: {given}. Use a path under {root}.")
        elif part not in ("", "."):
            parts.append(part)
            if is_link(os.path.join(root, *parts)):
                raise SwarmError(f"{label} may not pass through a symbolic link: {given}. Name the real file.")
    if any(layout.folded(part) == ".git" for part in parts):
        raise SwarmError(f"{label} may not reach .git: {given}. Name a file of the project.")
    return "/".join(parts)


def _below(root: Path, absolute: str) -> str | None:
    """The project itself may be reached through a link, as /tmp is on macOS."""
    path = Path(absolute)
    above = next((p for p in [*reversed(path.parents), path] if os.path.realpath(p) == str(root)), None)
    return None if above is None else path.relative_to(above).as_posix()


class Outside(str):
    """The absolute path of a file outside the project, which the user has chosen. Only such a one is read there."""

    __slots__ = ()


def typed(root: Path, given: PathLike) -> str:
    """A path that the user typed. Unlike one that a file names, it may lie outside the project."""
    text = os.fspath(given)
    if not text or re.search("[\0\ud800-\udfff]", text):
        return text
    if text.startswith(("~/", "~\\")) and not os.path.lexists(root / "~"):  # No shell expands `pitch=~/pitch.md`.
        text = os.path.expanduser(text)
    whole = Path(os.path.abspath(root / text.replace("\\", "/")))
    if whole.is_relative_to(root):
        return whole.relative_to(root).as_posix() if os.path.isabs(text) or ".." in text else text
    whole = Path(os.path.realpath(whole))
    return whole.relative_to(root).as_posix() if whole.is_relative_to(root) else Outside(whole.as_posix())


def named_by(file: str, name: str) -> str:
    """A path that `file` names, from its folder. A file outside the project may name only what lies in that folder."""
    folder = posixpath.dirname(file)
    if not isinstance(file, Outside):
        return posixpath.join(folder, name)
    try:
        return Outside(posixpath.join(folder, inside(Path(folder), name, name)))
    except SwarmError:
        raise SwarmError(
            f"{file} names {name}. A file outside the project may name only files in its own folder, through no "
            "link and not in .git. Move it there, or give it on the command line."
        ) from None


def recorded(path: str) -> str:
    """What a ledger, a page and a server may know of a path. Outside the project, a digest stands for its folder."""
    if not isinstance(path, Outside):
        return path
    folder, name = posixpath.split(path)
    return f"(outside {digest(os.fsencode(folder))[:6]})/{name}"


def input_path(root: Path, label: str, given: PathLike) -> str:
    if isinstance(given, Outside):
        return given
    path = inside(root, label, given)
    if layout.folded(path.split("/")[0]) == layout.STATE:
        raise SwarmError(f"{label} may not come from the BMAD+ state tree: {given}. Keep it elsewhere in the project.")
    return path


def out_path(root: Path, run: str, given: PathLike, default: str) -> str:
    """Where `--out` may put the file that is otherwise called `default`."""
    path, tree = inside(root, "--out", given), layout.in_tree(run, "")
    if not layout.belongs_to(run, path):
        raise SwarmError(f"--out must stay under {layout.REPORTS}/{run}/ or {tree}: {given}. Name a file there.")
    first, _, below = path.removeprefix(tree).partition("/")
    if path.startswith(tree) and path != tree + default:
        if layout.folded(first) in layout.OWN_FOLDERS:
            raise SwarmError(f"--out may not write inside {first}/: {given}. Choose another folder.")
        if layout.is_reserved(run, path):
            how = " with a folder" if below else ""
            raise SwarmError(f"--out may not replace the run file {first}{how}. Rename it.")
    if os.fspath(given).endswith(("/", "\\")):
        raise SwarmError(f"--out names a folder: {given}. Name a file, such as {path}/{default}.")
    return path


def own_folder() -> Path:
    """Our folder outside every project. Unlike the temporary folder, it is not emptied at a restart."""
    state = os.environ.get("LOCALAPPDATA" if os.name == "nt" else "XDG_STATE_HOME")
    folder = (Path(state) if state and os.path.isabs(state) else Path.home() / ".local/state") / "swarm-ledger"
    folder.mkdir(0o700, parents=True, exist_ok=True)
    return folder.resolve()
