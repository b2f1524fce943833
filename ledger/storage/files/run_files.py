"""Make the run's files match its log. The caller holds the run's lock."""

import os
import posixpath
import re
from collections.abc import Callable, Collection
from functools import partial
from itertools import groupby
from pathlib import Path

from ledger import layout
from ledger.core.state import Run
from ledger.core.swarm.state import Swarm
from ledger.core.swarm.units import Unit
from ledger.projections.status import Files, has_answers_folder, status_of, tree
from ledger.storage.files.reading import files_under, names_in, read_if_regular
from ledger.storage.files.writing import Folder
from ledger.text.encoding import digest
from ledger.text.escaping import first_few

_ANY_SIZE = 1 << 30


def folder_of(root: Path, run: str) -> Folder:
    return Folder(root, f"{layout.LEDGERS}/{run}.tmp")


def _due_list(run: str) -> str:
    return f"{layout.LEDGERS}/{run}.due"


def due(root: Path, run: str) -> list[str]:
    """Files that a command is about to replace, or would have replaced had it not been killed.

    The list tells a tally that is merely behind from one that someone edited, which is left for replay to name.
    """
    return (read_if_regular(root / _due_list(run)) or b"").decode("utf-8", "surrogateescape").split("\0")[:-1]


def note_due(root: Path, run: str, paths: list[str]) -> None:
    if paths:
        listed = "".join(f"{path}\0" for path in dict.fromkeys(due(root, run) + paths))
        folder_of(root, run).put(_due_list(run), listed.encode("utf-8", "surrogateescape"))


def may_be_behind(run: Run, only: Collection[str] | None) -> bool:
    """False where new events touched only units that have no file, which spares a large run a lock per commit."""
    if only is None or not isinstance(run, Swarm) or run.has_unit_files:
        return True
    return any(run.units[id].displaced for id in only)


def update(root: Path, run: Run, rewrite: Collection[str], *, rebuild: bool, only: Collection[str] | None) -> None:
    """Files that are missing are written, and those in `rewrite` compared too.

    `rebuild` compares all, and writes each unit's files however large the run. `only` names the units that new events
    touched, for a caller that commits often and has synced the whole before.
    """
    folder = folder_of(root, run.id)
    if not isinstance(run, Swarm):
        _update_whole(folder, run)
        return
    every_unit = rebuild or run.has_unit_files
    if only is None:
        _update_tree(folder, run, None if rebuild else rewrite, every_unit=every_unit)
        answers = layout.in_tree(run.id, "answers")
        is_new = every_unit and has_answers_folder(run) and not os.path.lexists(root / answers)
        if is_new and folder.add_folder(answers, answer_files(run)):
            return
    units = run.units.values() if only is None else [run.units[id] for id in only]
    _update_answers(folder, run, units, add_missing=every_unit)


def answer_files(run: Run) -> Files:
    for unit in run.units.values() if isinstance(run, Swarm) else ():
        if unit.file:
            yield layout.answer_file(run.id, unit.id), partial(run.blob, unit.file)


def _update_tree(folder: Folder, run: Swarm, rewrite: Collection[str] | None, *, every_unit: bool) -> None:
    top, behind = os.path.join(folder.root, ""), due(folder.root, run.id)
    compared = {layout.in_tree(run.id, "run.json"), *behind, *(rewrite or ())}
    whole = tree(run, str(folder.root), every_unit=every_unit)
    for parent, files in groupby(whole, lambda file: file[0].rpartition("/")[0]):
        if not os.path.lexists(top + parent):
            if folder.add_folder(parent, files):
                continue
            return _update_tree(folder, run, rewrite, every_unit=every_unit)
        there = set(names_in(top + parent))
        for path, content in files:
            if path.rpartition("/")[2] not in there:
                folder.put(path, content())
            elif (rewrite is None or path in compared) and read_if_regular(top + path, len(data := content())) != data:
                if is_changed(folder.root, run, path, data):
                    set_aside(folder.root, run.id, path)
                folder.put(path, data)
    if behind:
        folder.remove(_due_list(run.id))


def is_changed(root: Path, run: Run, path: str, ours: bytes) -> bool:
    """Whether the file holds something that we never wrote there. `ours` is what it is about to hold."""
    if path == layout.in_tree(run.id, "run.json"):  # It changes with every event, so no edit of it can be told.
        return False
    if (found := read_if_regular(root / path, _ANY_SIZE)) is None:
        return os.path.isfile(root / path) and not os.path.islink(root / path)
    if found in (ours, b""):  # A power cut may leave it empty.
        return False
    if digest(found) in (run.file_versions.get(path, ()) if isinstance(run, Swarm) else _written(root, run.id)):
        return False
    before_a_move = b"[^\n]*".join(map(re.escape, ours.split(os.fsencode(root))))  # A brief names the project's folder.
    return layout.top_name(run.id, path) != "briefs" or not re.fullmatch(before_a_move, found)


def _record(run: str) -> str:
    return f"{layout.NOTES}/{run}.files"


def _written(root: Path, run: str) -> set[str]:
    """The digests of the files that we wrote for a chain, a review or a study."""
    return set((read_if_regular(root / _record(run), _ANY_SIZE) or b"").decode("ascii", "replace").split())


def _aside(run: str) -> str:
    return f"{layout.REPORTS}/{run}/kept"


def set_aside(root: Path, run: str, path: str) -> None:
    """Move a file that may hold somebody's work out of the way of ours."""
    stem, suffix = posixpath.splitext(posixpath.basename(path))
    Folder(root, "").ensure(posixpath.dirname(path), create=False)
    Folder(root, "").ensure(_aside(run))
    os.rename(root / path, root / _aside(run) / f"{stem[:50]}-{os.urandom(4).hex()}{suffix}")


def kept_aside(root: Path, run: str) -> set[str]:
    return {f"{_aside(run)}/{name}" for name in files_under(root / _aside(run))}


def kept_since(root: Path, run: str, before: set[str]) -> tuple[str, ...]:
    """A warning, if anything was set aside since `kept_aside` gave `before`."""
    new = sorted(kept_aside(root, run) - before)
    return (f"What was in the way may hold changes of yours, and is kept as {first_few(new, 5)}.",) if new else ()


def _update_whole(folder: Folder, run: Run) -> None:
    """The files of a chain, a review or a study change as it goes, so only a list of digests tells which are ours."""
    root = folder.root
    ours, stale, digests = set[str](), dict[str, Callable[[], bytes] | None](), set[str]()
    for path, content in tree(run, str(root), every_unit=True):
        ours.add(path)
        digests.add(digest(data := content()))
        if read_if_regular(root / path, len(data)) != data:
            stale[path] = content
    top = root / layout.in_tree(run.id, "")
    revocable = {path.relative_to(root).as_posix() for glob in status_of(run).revocable for path in top.glob(glob)}
    stale |= dict.fromkeys(revocable - ours)
    noted = _written(root, run.id)
    for path in stale:
        if found := read_if_regular(root / path, _ANY_SIZE):
            if digest(found) in noted or path == layout.in_tree(run.id, "run.json"):
                digests.add(digest(found))  # After a kill it may still be there.
            else:
                set_aside(root, run.id, path)
    if not digests <= noted:
        folder.put(_record(run.id), "\n".join(sorted(digests)).encode("ascii"))
    for path, wanted in stale.items():
        if wanted:
            folder.put(path, wanted())
        else:
            folder.ensure(path.rpartition("/")[0], create=False)
            folder.remove(path)


def _update_answers(folder: Folder, run: Swarm, units: Collection[Unit], *, add_missing: bool) -> None:
    """Agents write here too, without the lock: only bytes that the log holds are ever replaced."""
    folder.ensure(answers := layout.in_tree(run.id, "answers"), create=has_answers_folder(run))
    top = os.path.join(folder.root, "")
    listed = set(names_in(top + answers) if add_missing and len(units) == run.n else ())
    for unit in units:
        if unit.file is None or not (add_missing or unit.displaced):
            continue
        path = layout.answer_file(run.id, unit.id)
        if add_missing and path.rpartition("/")[2] not in listed and not os.path.lexists(top + path):
            folder.add(path, run.blob(unit.file))
        elif unit.displaced and read_if_regular(top + path) == run.blob(unit.displaced):
            folder.put(path, run.blob(unit.file))
