"""The record of each report, export and sheet that we wrote: its path, its digest and the runs that it shows.

It tells a file that may be replaced from one that somebody changed, and tells an erasure where to look.
It holds no text of a run.
"""

import hashlib
import os
import posixpath
import stat
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from ledger import layout
from ledger.core.state import Run
from ledger.core.swarm.state import rounds_behind
from ledger.errors import SwarmError
from ledger.projections.rows import plain
from ledger.projections.views import Row
from ledger.storage.files.paths import Outside, PathLike, inside, is_link, typed
from ledger.storage.files.run_files import kept_aside, kept_since, set_aside
from ledger.storage.files.writing import Folder, beside, ensure_ignored
from ledger.storage.ledger.catalog import locate
from ledger.text import js

RECORD = f"{layout.NOTES}/outputs.json"
_DRAFT = f"{layout.NOTES}/output.tmp"


class Output(Struct, frozen=True):
    path: str
    """In the project, or absolute for a file outside it."""
    digest: str
    runs: tuple[str, ...]
    """A study is listed with its cells."""
    project: str = ""
    """For a file outside it, the folder of the project that wrote it."""


def _digest_at(root: Path, path: str) -> str | None:
    """A file's digest. None unless it is a regular file that can be read, and is reached through no link."""
    with suppress(OSError):
        if stat.S_ISREG(os.lstat(root / path).st_mode) and not any(is_link(root / up) for up in Path(path).parents):
            with open(root / path, "rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return None


def is_unchanged(root: Path, output: Output) -> bool:
    return _digest_at(root, output.path) == output.digest


def _is_anothers(root: Path, output: Output) -> bool:
    """Whether this project is a copy of one that still has the file on record. One that was moved keeps its files."""
    with suppress(OSError, SwarmError):
        there = Path(output.project)
        return bool(output.project) and not there.samefile(root) and output in _record(there)
    return False


def _noted(root: Path) -> list[Output]:
    return [one for one in _record(root) if not _is_anothers(root, one)]


def _record(root: Path) -> list[Output]:
    """The record's entries. A killed writer may have left two for one path: the old file's and the new one's."""
    try:
        noted = msgspec.json.decode((root / RECORD).read_bytes(), type=list[Output])
    except (FileNotFoundError, NotADirectoryError):
        return []
    except (OSError, msgspec.MsgspecError):
        raise SwarmError(
            f"{root / RECORD}, the list of the reports and exports that were written, cannot be read. "
            "Restore it from a copy, or delete it: an erasure will then not know of those files."
        ) from None
    return [one for one in noted if ".." not in Path(one.path).parts]


def outputs(root: Path) -> list[Output]:
    """One for each recorded file that is still there, changed or not."""
    found: dict[str, Output] = {}
    for one in _noted(root):
        if os.path.lexists(root / one.path) and (one.path not in found or is_unchanged(root, one)):
            found[one.path] = one
    return list(found.values())


@contextmanager
def holding_outputs(root: Path, *runs: object) -> Iterator[None]:
    """Wait for the project's one turn at its outputs, and clear the drafts of a writer that was killed.

    A writer holds it from before it reads a ledger until its file is in place, and an erasure holds it until it has
    committed. So no output is made from text that is being erased. Take it before any ledger's lock, and only once.
    A name in `runs` that is no run's is refused first, so that a command in the wrong folder creates nothing.
    """
    from filelock import FileLock  # Most commands start faster without it.

    for name in runs:
        if isinstance(name, str | os.PathLike):
            locate(root, os.fspath(name))
    lock = FileLock(root / layout.NOTES / "outputs.lock", mode=0o600)
    try:
        Folder(root, "").ensure(layout.NOTES)
        ensure_ignored(root)
        lock.acquire()
    except OSError as error:
        raise SwarmError(
            f"{root / layout.NOTES} cannot be written: {error.strerror}. Mend that and try again."
        ) from None
    try:
        for draft in (_DRAFT, *(beside(one.path) for one in _noted(root))):
            with suppress(OSError):
                os.unlink(root / draft)
        yield
    finally:
        lock.release()


def _note(root: Path, noted: list[Output]) -> None:
    Folder(root, f"{RECORD}.tmp").put(RECORD, msgspec.json.encode(noted), durable=True)


def make_room(root: Path, run: str, path: str) -> tuple[str, ...]:
    """Move aside a file with no record, as 0.2.0 left them, from a place that we chose. Gives a warning if it did."""
    if not os.path.isfile(root / path) or any(one.path == path for one in _noted(root)):
        return ()
    before = kept_aside(root, run)
    set_aside(root, run, path)
    return kept_since(root, run, before)


def write_output(root: Path, path: str, pieces: Iterable[bytes], what: str, runs: Iterable[Run]) -> str:
    """Write it, over nothing that somebody made or changed, and give the absolute path. Needs `holding_outputs`."""
    folder = Folder(root, _DRAFT, private=layout.folded(path.partition("/")[0]) == layout.STATE)
    shown = tuple(id for run in runs for id in (run.id, *run.parts(), *rounds_behind(run)))
    try:
        folder.stage(pieces)
        project = str(root) if os.path.isabs(path) else ""
        new, known = Output(path, _digest_at(root, _DRAFT) or "", shown, project), outputs(root)
        earlier = [one.digest for one in known if one.path == path]
        if os.path.lexists(root / path) and _digest_at(root, path) not in (new.digest, *earlier):
            why = "was changed since swarm wrote it" if earlier else f"exists, and is no {what} on swarm's record"
            why += ", and may be filled in" if what == "sheet" else ""
            raise SwarmError(f"{path} {why}; it is kept. Move it, or give another --out.")
        _note(root, [*known, new])
        folder.place(path)
        _note(root, [*(one for one in known if one.path != path), new])
    except OSError as error:
        raise SwarmError(
            f"The {what} could not be written to {root / path}: {error.strerror}. "
            "Close it if it is open elsewhere, or give another --out."
        ) from None
    finally:
        (root / _DRAFT).unlink(missing_ok=True)
    return str(root / path)


SUFFIXES = {
    "html": (".html", ".htm"),
    "csv": (".csv",),
    "jsonl": (".jsonl", ".ndjson"),
    "sqlite": (".sqlite", ".sqlite3", ".db"),
}


def format_of(path: PathLike) -> str | None:
    """The format that a path's suffix promises."""
    suffix = os.path.splitext(path)[1].lower()
    return next((format for format, suffixes in SUFFIXES.items() if suffix in suffixes), None)


def destination(root: Path, out: PathLike | None, run: str, name: str) -> str:
    if out is None:
        return f"{layout.REPORTS}/{run}/{name}"
    path = typed(root, out)
    if not isinstance(path, Outside):
        path = inside(root, "--out", path)
    elif {".git", layout.STATE} & set(map(layout.folded, path.split("/"))):
        raise SwarmError(f"--out may not write in another project's .git or BMAD+ state tree: {out}.")
    elif not os.path.isdir(folder := os.path.dirname(path)):
        raise SwarmError(f"--out names a folder that does not exist: {folder}. Outside the project, none is made.")
    if not path or os.fspath(out).endswith(("/", "\\")) or os.path.isdir(root / path):
        raise SwarmError(f"--out is a folder: {out}. Name a file, such as {posixpath.join(path, name)}.")
    if os.fspath(out) == "-":
        raise SwarmError("--out takes a file, not -. Without --out, an export as CSV or JSON lines goes to stdout.")
    if _in_state(path) and not path.startswith(f"{layout.REPORTS}/"):
        raise SwarmError(f"--out may not write in the BMAD+ state tree, except under {layout.REPORTS}/: {out}.")
    if (format := format_of(name)) != format_of(path) and os.path.splitext(path)[1]:
        raise SwarmError(
            f"--out {out} would hold {format}, which a program that goes by the suffix cannot open. "
            f"Name it {os.path.splitext(out)[0]}.{format}."
        )
    return str(path)


def _in_state(path: str) -> bool:
    return layout.folded(path.partition("/")[0]) == layout.STATE


APPLICATION_ID = b"SWEX"
"""Not the ledger's: neither file is ever taken for the other."""


def is_dataset(data: bytes) -> bool:
    return data.startswith(b"SQLite format 3\0") and data[68:72] == APPLICATION_ID


def _cell(value: object) -> object:
    if isinstance(value, str):
        return plain(value)
    return js.compact(value) if isinstance(value, list | tuple) else value


def _stored(row: Row) -> dict[str, Any]:
    return {name: _cell(value) for name, value in row.items()}


def dataset(runs: Sequence[Row], units: Callable[[], Iterable[Row]]) -> Iterator[bytes]:
    """An export as a SQLite file, in pieces. `units` is read twice: once for the columns' types."""
    from sqlite_utils import Database  # It takes as long to import as all the rest.

    with tempfile.TemporaryDirectory(prefix="swarm-ledger-") as folder:
        path = Path(folder, "export.sqlite")
        with closing(Database(path, execute_plugins=False)) as database:
            database.execute("PRAGMA synchronous = OFF")
            database.execute(f"PRAGMA application_id = {int.from_bytes(APPLICATION_ID)}")
            database.table("runs").insert_all(map(_stored, runs), pk="run")
            table = database.table("units")
            types = _types(map(_stored, units())) or {"run": str, "unit": str}
            table.create(
                types,
                pk=[name for name in ("run", "cell", "unit") if name in types],
                foreign_keys=[("run", "runs", "run")],
            )
            table.insert_all(map(_stored, units()))
        with path.open("rb") as file:
            yield from iter(partial(file.read, 1 << 20), b"")


def _types(rows: Iterable[Row]) -> dict[str, Any]:
    """Each column's type, from all rows. sqlite-utils would go by the first hundred, which may be unanswered."""
    seen: dict[str, set[type]] = defaultdict(set)
    for row in rows:
        for name, value in row.items():
            seen[name].add(type(value))
    return {
        name: str if str in types or types == {type(None)} else float if float in types else int
        for name, types in seen.items()
    }
