"""Remove the files that were made from a ledger, before that changes other than by growing."""

import os
from pathlib import Path

from ledger import layout
from ledger.core.state import Run
from ledger.projections.status import tree
from ledger.storage.answer_files import answer_units
from ledger.storage.reading import files_under, read_answer, start_of
from ledger.storage.sync_files import folder_of
from ledger.storage.system import is_link


def run_files(root: Path, run: Run) -> list[str]:
    """All that a sync can write again, which leaves out an answer file that is not on record."""
    paths = [path for path, _ in tree(run, str(root), every_unit=True)]
    for unit in answer_units(run):
        path, known = layout.answer_file(run.id, unit.id), [name for name in (unit.file, unit.displaced) if name]
        if known and isinstance(found := read_answer(root / path), bytes) and found in map(run.blob, known):
            paths.append(path)
    return paths


def remove_files(root: Path, run: str, paths: list[str]) -> None:
    """Before the commit, under its lock: an old answer file that a crash left would be taken in again."""
    folder, top = folder_of(root, run), os.path.join(root, "")
    by_parent: dict[str, list[str]] = {}
    for path in (*paths, f"{layout.LEDGERS}/{run}.tmp"):
        if os.path.isfile(top + path):
            by_parent.setdefault(path.rpartition("/")[0], []).append(path)
    for parent, (*most, last) in by_parent.items():
        folder.ensure(parent, create=False)
        for path in most:
            os.unlink(top + path)
        folder.remove(last)  # Which also puts the folder on disk.


def reports_of(root: Path, run: str) -> list[str]:
    """Our pages and exports that show the run, in whichever run's folder. A page may hold the whole ledger, packed."""
    from ledger.projections.pages.report import is_report
    from ledger.projections.rows import is_export
    from ledger.storage.dataset import is_dataset

    found = []
    for name in [] if is_link(root / layout.REPORTS) else files_under(root / layout.REPORTS):
        path = f"{layout.REPORTS}/{name}"
        start = start_of(root / path, 16 << 20)
        if (is_report(start) or is_export(start) or is_dataset(start)) and _mentions(root / path, run):
            found.append(path)
    return found


def _mentions(path: Path, run: str) -> bool:
    wanted, before = run.encode(), b""
    with path.open("rb") as file:
        while piece := file.read(1 << 20):
            if wanted in before + piece:
                return True
            before = piece[-len(wanted) :]
    return False


def clear_reports(root: Path, run: str) -> tuple[str, ...]:
    found = reports_of(root, run)
    for path in found:
        folder_of(root, run).remove(path)
    return tuple(found)
