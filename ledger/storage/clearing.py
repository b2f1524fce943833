"""Remove the files that were made from a ledger, before that changes other than by growing."""

import os
import re
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ledger import layout
from ledger.blobs import Digest, is_erased
from ledger.core.erasure.decide import replaced_files
from ledger.core.state import Run
from ledger.projections.status import tree
from ledger.storage.answer_files import answer_units
from ledger.storage.catalog import ledger_ids
from ledger.storage.open_run import Log
from ledger.storage.outputs import is_unchanged, outputs
from ledger.storage.paths import own_folder
from ledger.storage.reading import names_in, read_answer, start_of
from ledger.storage.sync_files import folder_of, is_changed, set_aside
from ledger.storage.unit_files import content_at
from ledger.text.encoding import digest

DRAFTS = f"{layout.STATE}/swarm/drafts"
_DRAFT = re.compile(r"\.new-[0-9a-f]{16}")
_SET_ASIDE = re.compile(rf"{re.escape(layout.REPORTS)}/([^/]+)/kept/")
_SHEET = re.compile(rb"(?:\xef\xbb\xbf)?id[,;](?:rater[,;])?(?:card|item)_")
_COLUMNS = re.compile(rb"\b(?:run|unit)\b.*[,;\t] ?\"?(?:answer|card|item)_")
"""In the first line of an export, whichever other columns were deleted."""
_RUN_RECORD = re.compile(rb'\{\s*"schemaVersion": 1,\s*"id": "[^"]*(-[0-9]{8}-[a-z0-9]{4})"')
_RUN_ENDING = re.compile(rb"-[0-9]{8}-[a-z0-9]{4}")
_NOT_ENTERED = (".git", ".venv", "node_modules")


def run_files(root: Path, run: Run) -> dict[str, bool]:
    """All that a sync can write again, each with whether somebody changed it. An answer file must be on record."""
    there = ((path, ours) for path, ours in tree(run, str(root), every_unit=True) if os.path.isfile(f"{root}/{path}"))
    paths = {path: is_changed(root, run, path, ours()) for path, ours in there}
    for unit in answer_units(run):
        path, known = layout.answer_file(run.id, unit.id), [name for name in (unit.file, unit.displaced) if name]
        if known and isinstance(found := read_answer(root / path), bytes) and found in map(run.blob, known):
            paths[path] = False
    return paths


def remove_files(root: Path, run: str, paths: dict[str, bool]) -> None:
    """Before the commit, under its lock: an old answer file that a crash left would be taken in again."""
    folder, top = folder_of(root, run), os.path.join(root, "")
    by_parent: dict[str, list[str]] = {}
    for path in (*paths, f"{layout.LEDGERS}/{run}.tmp"):
        if paths.get(path):
            set_aside(root, run, path)
        elif os.path.isfile(top + path):
            by_parent.setdefault(path.rpartition("/")[0], []).append(path)
    for parent, (*most, last) in by_parent.items():
        folder.ensure(parent, create=False)
        for path in most:
            os.unlink(top + path)
        folder.remove(last)  # Which also puts the folder on disk.


def keep_drafts(root: Path, log: Log, run: str, goes: Callable[[Digest], bool], *, dry_run: bool = False) -> list[str]:
    """Save the user's files that a unit replaced, before the ledger loses what may be their only copy.

    Gives their paths in the project. `goes` tells which blobs are about to be erased.
    """
    kept = []
    for seq, path, version in replaced_files(log.entries()):
        if not goes(version.content) or not (data := log.blob(version.content)) or is_erased(data):
            continue
        if (now := content_at(root, path)) is None or now.data != data:
            kept.append(path)
            if not dry_run:
                folder_of(root, run).put(f"{DRAFTS}/{run}/event-{seq}/{path}", data, durable=True)
    return kept


def _is_output(path: Path, start: bytes) -> bool:
    """Whether it starts as one of our pages, exports or sheets does."""
    from ledger.projections.pages.report import is_report
    from ledger.projections.rows import is_export
    from ledger.storage.dataset import is_dataset

    is_whole = b"disclosure" in start[:20] and is_export(start_of(path, 16 << 20))
    has_rows = is_whole or _COLUMNS.search(start.replace(b"\0", b"").partition(b"\n")[0])  # UTF-16 has zeros.
    return bool(has_rows or _SHEET.match(start)) or is_report(start) or is_dataset(start)


def _runs_named(path: Path) -> frozenset[str]:
    found, before = set[bytes](), b""
    with path.open("rb") as file:
        while piece := file.read(1 << 20):
            found.update(_RUN_ENDING.findall(before + piece))
            before = piece[-20:]
    return frozenset(ending.decode() for ending in found)


class Shown(NamedTuple):
    """A report, an export, a sheet or a copy of a run's file in the project."""

    path: str
    endings: frozenset[str]
    """Of the ids of the runs that it shows: the day and the four characters, which a study shares with its cells."""
    is_ours: bool
    """Nobody has changed it, so removing it loses nothing."""

    def shows(self, runs: Iterable[str]) -> bool:
        return not self.endings.isdisjoint(map(_ending, runs))


def _ending(run: str) -> str:
    return run[-len("-yyyymmdd-xxxx") :]


def _candidates(root: Path) -> Iterator[tuple[str, str | None]]:
    """The project's files. One in a folder that `rebuild --to` wrote comes with the ending of that run's id."""
    copies: dict[str, str | None] = {}
    for top, folders, names in os.walk(root):
        here = Path(top).relative_to(root).as_posix()
        passed = (*_NOT_ENTERED, *(("runs", "ledger", "drafts") if here == layout.RUNS.rpartition("/")[0] else ()))
        is_other = here != "." and os.path.isdir(Path(top, layout.LEDGERS))
        folders[:] = [] if is_other else sorted(name for name in folders if name not in passed)
        record = _RUN_RECORD.match(start_of(Path(top, "run.json"), 400)) if here != "." else None
        copies[top] = record[1].decode() if record else copies.get(os.path.dirname(top))
        for name in () if is_other else sorted(names):
            yield f"{here}/{name}".removeprefix("./"), copies[top]


def shown_in(root: Path) -> list[Shown]:
    """Those on record; and those that are known by their start, whatever their name. Only the first can be ours.

    Any other file that names a run near its start may be a command's saved output. It counts as showing no run, and so
    is only searched.
    """
    noted, endings = outputs(root), {_ending(run).encode() for run in ledger_ids(root)}
    found = {one.path: Shown(one.path, frozenset(map(_ending, one.runs)), is_unchanged(root, one)) for one in noted}
    for path, copied in _candidates(root):
        if aside := _SET_ASIDE.match(path):
            found[path] = Shown(path, frozenset([_ending(aside[1])]), is_ours=False)
        elif path in found or path.startswith(f"{layout.NOTES}/"):
            continue
        elif copied:
            found[path] = Shown(path, frozenset([copied]), is_ours=False)
        elif _is_output(root / path, start := start_of(root / path, 4096)):
            is_draft = bool(_DRAFT.fullmatch(path.rpartition("/")[2]))
            found[path] = Shown(path, _runs_named(root / path), is_ours=is_draft)
        elif not endings.isdisjoint(_RUN_ENDING.findall(start)):
            found[path] = Shown(path, frozenset(), is_ours=False)
    return sorted(found.values())


def clear_reports(root: Path, run: str) -> tuple[str, ...]:
    """Remove those that show the run, and that nobody has changed."""
    found = tuple(one.path for one in shown_in(root) if one.is_ours and one.shows([run]))
    for path in found:
        folder_of(root, run).remove(path)
    return found


def clear_scratch(root: Path, runs: Collection[str]) -> None:
    """What killed commands left of these runs: a ledger in the making, unpacked ledgers, and copies of the project."""
    endings = set(map(_ending, runs))
    drafts = (root / layout.LEDGERS / name for name in names_in(root / layout.LEDGERS) if _DRAFT.fullmatch(name))
    for path in (*drafts, *Path(tempfile.gettempdir()).glob("swarm-ledger-*/*")):
        with suppress(OSError):  # It is another user's, or its command has just ended.
            if start_of(path, 6) == b"SQLite" and not endings.isdisjoint(_runs_named(path)):
                path.unlink()
    with suppress(OSError):
        copies, project = own_folder() / "copies", digest(os.fsencode(root))[:8]
        for name in {f"{run}-{project}" for run in runs}.intersection(names_in(copies)):
            shutil.rmtree(copies / name)
