"""Copies of the project for isolated units. One is made for each place in the wave, and put right for each unit."""

import filecmp
import os
import queue
import re
import shutil
import stat
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

from msgspec import Struct

from ledger import layout
from ledger.contracts import limits
from ledger.errors import SwarmError
from ledger.storage.files.paths import own_folder
from ledger.storage.files.reading import read_if_regular
from ledger.text.encoding import digest

# A repository for a copy of the project: its own refs and index, and the original's objects, which it only reads.


_SHARED = ("config", "info", "hooks", "refs", "packed-refs", "reftable", "shallow")
_OF_A_WORKTREE = ("HEAD", "index", "sharedindex.*", "config.worktree", "info/sparse-checkout")
_POINTS_AWAY = re.compile(rb"(?im)^[ \t]*(worktree|bare)[ \t]*=.*$")
"""Settings by which git would work in the original's files, or in none."""


def _followed(pointer: Path, start: bytes = b"") -> Path:
    return (pointer.parent / os.fsdecode(pointer.read_bytes().removeprefix(start).strip())).resolve()


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, target, ignore_dangling_symlinks=True)
    elif source.is_file():
        shutil.copy2(source, target)


def copy_repository(dot_git: Path, target: Path) -> None:
    """Give a copy its own repository. `dot_git` may be a pointer file; if it leads nowhere, nothing is made."""
    own = _followed(dot_git, b"gitdir:") if dot_git.is_file() else dot_git.resolve()
    if not (own / "HEAD").is_file():
        return
    common = _followed(own / "commondir") if (own / "commondir").is_file() else own
    (target / "objects/info").mkdir(parents=True)
    (target / "objects/info/alternates").write_bytes(os.fsencode((common / "objects").as_posix()) + b"\n")
    for name in _SHARED:
        _copy(common / name, target / name)
    for source in (source for pattern in _OF_A_WORKTREE for source in own.glob(pattern)):
        _copy(source, target / source.relative_to(own))
    for config in target.glob("config*"):
        config.write_bytes(_POINTS_AWAY.sub(b"", config.read_bytes()))


# The copies.


_OURS = layout.RUNS.rpartition("/")[0]
_MUCH = 1 << 30
"""Copies that take more bytes than this are announced. They leave this much of the disk free, or else half."""
_LINKED_BYTES, _LINKED_FILES = 64 << 20, 10_000
"""The most that is copied of what one link leads to outside the project."""
_IN_PLACE = "With --no-isolate the agents work in the project itself, where they can overwrite your files."
_EDITABLE = re.compile(r"site-packages/([^/]+\.pth|__editable__[^/]*\.py)$")
_Mark = tuple[int, int, int, int]
"""Mode, size, and the times of the last write and of the last change of any kind."""


class _Scan(Struct):
    files: dict[str, _Mark] = {}
    """Files, links, and whatever else is no folder."""
    folders: dict[str, None] = {}
    """Each folder comes after the one that holds it."""
    repositories: list[str] = []
    """The path of each `.git`."""
    unreadable: list[str] = []


def _mark(status: os.stat_result) -> _Mark:
    return status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _is_file_or_link(mark: _Mark) -> bool:
    return stat.S_ISREG(mark[0]) or stat.S_ISLNK(mark[0])


def _scan(root: Path, without: str = "") -> _Scan:
    found, waiting = _Scan(), [""]
    while waiting:
        try:
            entries = list(os.scandir(root / (here := waiting.pop())))
        except OSError:
            found.unreadable.append(here)
            continue
        for entry in entries:
            if entry.name.lower() == ".git":
                found.repositories.append(here + entry.name)
            elif (path := here + entry.name) == _OURS or entry.path == without:
                continue
            elif entry.is_dir(follow_symlinks=False):
                found.folders[path] = None
                waiting.append(f"{path}/")
            else:
                try:
                    found.files[path] = _mark(entry.stat(follow_symlinks=False))
                except FileNotFoundError:
                    continue
                except PermissionError:
                    found.unreadable.append(path)
        if len(found.files) > limits.MOST_COPIED_FILES:
            raise SwarmError(
                f"{root} has more than {limits.MOST_COPIED_FILES} files, too many to copy for each unit. {_IN_PLACE}"
            )
    return found


def _behind(project: Path, link: str) -> Iterator[tuple[str, _Mark]]:
    """All that a link leads to, by its path through the link. The project and its copies are passed over."""
    target, passed_over = os.path.realpath(project / link), (str(project), str(own_folder()))
    with suppress(OSError):
        yield link, _mark(os.stat(target))
    for top, folders, names in os.walk(target):
        folders[:] = [name for name in folders if name != ".git" and os.path.join(top, name) not in passed_over]
        for path in (os.path.join(top, name) for name in (*folders, *names) if name != ".git"):
            with suppress(OSError):
                yield f"{link}/{Path(path).relative_to(target).as_posix()}", _mark(os.lstat(path))


def _take_in_linked(project: Path, found: _Scan) -> dict[str, bool]:
    """List small targets in place of the links that lead out. Returns each such link, and whether it was replaced.

    A program stays a link, since it may look for its libraries beside itself.
    """
    outward, seen = {}, set[Path]()
    waiting = [(path, False) for path, mark in found.files.items() if stat.S_ISLNK(mark[0])]
    for link, is_nested in waiting:
        if (target := Path(os.path.realpath(project / link))).is_relative_to(project):
            continue
        behind = dict(islice(_behind(project, link), _LINKED_FILES + 1))
        mode = behind[link][0] if behind else 0
        is_data = stat.S_ISDIR(mode) or (stat.S_ISREG(mode) and not mode & stat.S_IXUSR)
        is_small = len(behind) <= _LINKED_FILES and sum(mark[1] for mark in behind.values()) <= _LINKED_BYTES
        is_loop = project.is_relative_to(target) or (is_nested and target in seen)
        outward[link] = is_data and is_small and not is_loop
        if outward[link]:
            seen.add(target)
            del found.files[link]
            found.folders |= {path: None for path, mark in behind.items() if stat.S_ISDIR(mark[0])}
            found.files |= {path: mark for path, mark in behind.items() if _is_file_or_link(mark)}
            waiting += [(path, True) for path, mark in behind.items() if stat.S_ISLNK(mark[0])]
    return outward


def _largest(files: dict[str, _Mark]) -> str:
    sizes = Counter[str]()
    for path, (_, size, _, _) in files.items():
        sizes[path.partition("/")[0]] += size
    return ", ".join(f"{name} ({size >> 20} MiB)" for name, size in sizes.most_common(3))


def _import_paths(project: Path, files: dict[str, _Mark]) -> list[Path]:
    """Where Python is told to find the project's code by an absolute path: editable installs, and PYTHONPATH."""
    installs = [project / path for path in files if _EDITABLE.search(path)]
    for prefix in filter(None, map(os.environ.get, ("VIRTUAL_ENV", "CONDA_PREFIX"))):
        found = (path for place in ("lib/*", "Lib") for path in Path(prefix).glob(f"{place}/site-packages/*"))
        installs += (path for path in found if _EDITABLE.search(path.as_posix()))
    named = [Path(entry) for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    for file in installs:
        text = os.fsdecode(read_if_regular(file) or b"")
        if file.suffix == ".pth":
            named += map(Path, text.splitlines())
        elif mapping := re.search(r"(?m)^MAPPING\b.*", text):  # Setuptools lists each package's own folder.
            named += (Path(package).parent for package in re.findall(r": '([^']+)'", mapping[0]))
    return list(dict.fromkeys(path.relative_to(project) for path in named if path.is_relative_to(project)))


def _clear(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


class ProjectCopy(Struct):
    root: Path
    marks: dict[str, _Mark] = {}
    """The state of each file when the copy was last the same as the project."""


class Copies:
    """A pool of copies of the project as it was when the pool was made. Any thread may take one."""

    def __init__(self, project: Path, folder: Path, places: int, tell: Callable[[str], object]) -> None:
        self.project, self.base, self._folder = project, folder / "base", folder
        self._free: queue.SimpleQueue[ProjectCopy] = queue.SimpleQueue()
        self._listed = found = _scan(project, str(own_folder()))
        self._outward = _take_in_linked(project, found)
        self._outside = self._look_outside()
        needed = (places + 1) * sum(size for _, size, _, _ in found.files.values())
        free, need = shutil.disk_usage(folder).free, f"{places + 1} copies of the project need {needed >> 20} MiB"
        if needed > free - min(_MUCH, free // 2):
            raise SwarmError(
                f"{need}, and {folder} has {free >> 20} MiB free. The largest parts are {_largest(found.files)}. "
                f"Give a lower --wave, or set XDG_STATE_HOME to a larger disk. {_IN_PLACE}"
            )
        if needed > _MUCH:
            tell(f"{need} in {folder} until the command ends. The largest parts are {_largest(found.files)}.")
        self._imported = _import_paths(project, found.files)
        for path in ("", *found.folders):
            (self.base / path).mkdir()
        found.files = {
            path: mark for path, mark in found.files.items() if _is_file_or_link(mark) and self._take_in(path)
        }
        for path in found.repositories:
            copy_repository(project / path, self.base / path)

    @property
    def unreadable(self) -> list[str]:
        """The paths that no copy has, since we may not read them."""
        return self._listed.unreadable

    def _look_outside(self) -> dict[str, _Mark]:
        behind = (islice(_behind(self.project, link), limits.MOST_COPIED_FILES) for link in self._outward)
        return {path: mark for each in behind for path, mark in each if _is_file_or_link(mark)}

    def changed_outside(self) -> list[str]:
        """What has changed, since this was made, behind the links that lead out of the project."""
        before, now = self._outside, self._look_outside()
        return sorted(path for path in before.keys() | now.keys() if before.get(path) != now.get(path))

    def _take_in(self, path: str) -> bool:
        try:
            shutil.copy2(self.project / path, self.base / path, follow_symlinks=self._outward.get(path, False))
        except FileNotFoundError:
            return False
        except PermissionError:
            self._listed.unreadable.append(path)
            return False
        return True

    def take(self) -> ProjectCopy:
        with suppress(queue.Empty):
            return self._free.get_nowait()
        (root := Path(tempfile.mkdtemp(prefix="", dir=self._folder), self.project.name or "project")).mkdir()
        return ProjectCopy(root)

    def environment(self, copy: ProjectCopy) -> dict[str, str]:
        """What keeps git out of a repository above the copy, and has Python import the copy's code."""
        found = {"GIT_CEILING_DIRECTORIES": str(copy.root.parent)}
        if self._imported:
            paths = (*(str(copy.root / path) for path in self._imported), os.environ.get("PYTHONPATH"))
            found["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
        return found

    def give_back(self, copy: ProjectCopy) -> None:
        self._free.put(copy)

    def reset(self, copy: ProjectCopy) -> None:
        """Make the copy the same as the project again. Only what differs is copied."""
        copy.root.mkdir(exist_ok=True)
        now, listed = _scan(copy.root), self._listed
        copy.marks = {path: mark for path, mark in now.files.items() if copy.marks.get(path) == mark}
        extra = (*(now.files.keys() - copy.marks.keys()), *(now.folders.keys() - listed.folders.keys()))
        for path in (*now.repositories, *extra, _OURS):
            _clear(copy.root / path)
        for path in listed.folders:
            if path not in now.folders:
                (copy.root / path).mkdir()
        for path in listed.files.keys() - copy.marks.keys():
            source, target = os.path.join(self.base, path), os.path.join(copy.root, path)
            if stat.S_ISLNK(listed.files[path][0]):
                os.symlink(self._leads_from(copy, path), target)
            else:
                shutil.copy2(source, target)
            copy.marks[path] = _mark(os.lstat(target))
        for path in listed.repositories:
            if (self.base / path).is_dir():
                shutil.copytree(self.base / path, copy.root / path)

    def _leads_from(self, copy: ProjectCopy, link: str) -> str:
        """The target of a link in the copy. One into the project leads into the copy; any other leads where it did."""
        written = os.readlink(self.base / link)
        target = Path(os.path.normpath((self.project / link).parent.resolve() / written))
        if not target.is_relative_to(self.project) and not (target := Path(os.path.realpath(target))).is_relative_to(
            self.project
        ):
            return written if os.path.isabs(written) else str(target)
        inside = copy.root / target.relative_to(self.project)
        return written if Path(os.path.normpath((copy.root / link).parent / written)) == inside else str(inside)

    def is_new(self, path: str) -> bool:
        return path not in self._listed.files

    def are_distinct(self, copy: ProjectCopy, one: str, other: str) -> bool:
        """Whether both exist side by side, as `docs` and `Docs` can where the file system tells them apart."""
        for root in (self.base, copy.root):
            with suppress(OSError):
                if not os.path.samestat(os.lstat(root / one), os.lstat(root / other)):
                    return True
        return False

    def changed(self, copy: ProjectCopy) -> list[str]:
        """The files and links that differ from the project's. What cannot be seen must not pass for removed."""
        found = _scan(copy.root)
        if hiding := [place for place in found.unreadable if any(path.startswith(place) for path in copy.marks)]:
            raise SwarmError(
                f"{copy.root / hiding[0]}, in a unit's copy of the project, is gone or cannot be read, "
                "so none of that unit's work was brought back"
            )
        now = {path: mark for path, mark in found.files.items() if _is_file_or_link(mark)}
        touched = (path for path in now.keys() | copy.marks.keys() if now.get(path) != copy.marks.get(path))
        return sorted(path for path in touched if not self._is_as_before(copy, path, now.get(path)))

    def _is_as_before(self, copy: ProjectCopy, path: str, mark: _Mark | None) -> bool:
        if mark is None or path not in copy.marks or mark[:2] != copy.marks[path][:2]:
            return False
        if stat.S_ISLNK(mark[0]):
            return os.readlink(copy.root / path) == self._leads_from(copy, path)
        filecmp.clear_cache()
        return filecmp.cmp(self.base / path, copy.root / path, shallow=False)


@contextmanager
def copies_of(project: Path, run: str, places: int, tell: Callable[[str], object]) -> Iterator[Copies]:
    """The pool of copies for a run's driver, removed afterwards. What a killed driver left is cleared away first."""
    folder = own_folder() / "copies" / f"{run}-{digest(os.fsencode(project))[:8]}"
    _clear(folder)
    folder.mkdir(0o700, parents=True)
    try:
        yield Copies(project, folder, places, tell)
    finally:
        _clear(folder)
