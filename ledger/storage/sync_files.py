"""Make the run's files match its log. The caller holds the run's lock."""

import os
from collections.abc import Collection
from pathlib import Path

from ledger import layout
from ledger.core.state import AnyRun, Swarm
from ledger.methods.briefs import Blobs
from ledger.projections.tree import has_answers_folder, tree
from ledger.storage.reading import names_in, read_if_regular
from ledger.storage.writing import Folder
from ledger.text.encoding import digest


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


def update(root: Path, run: AnyRun, blob: Blobs, rewrite: Collection[str] | None) -> None:
    folder, top, behind = folder_of(root, run.id), os.path.join(root, ""), due(root, run.id)
    compared = {layout.in_tree(run.id, "run.json"), *behind, *(rewrite or ())}
    compare_all = rewrite is None or not isinstance(run, Swarm)
    listings: dict[str, set[str]] = {}
    for path, content in tree(run, str(root), blob).items():
        parent, _, name = path.rpartition("/")
        if parent not in listings:
            listings[parent] = set(names_in(top + parent))
        if name not in listings[parent]:
            folder.put(path, content())
        elif (compare_all or path in compared) and read_if_regular(top + path, len(data := content())) != data:
            folder.put(path, data)
    if isinstance(run, Swarm):
        _update_answers(folder, run, blob)
    if behind:
        folder.remove(_due_list(run.id))


def _update_answers(folder: Folder, run: Swarm, blob: Blobs) -> None:
    """Agents write here too, without the lock: only bytes that the log holds are ever replaced."""
    answers = layout.in_tree(run.id, "answers")
    folder.ensure(answers, create=has_answers_folder(run))
    present = set(names_in(folder.root / answers))
    for unit in run.units.values():
        if unit.file is None:
            continue
        if f"{unit.id}.json" not in present:
            folder.add(layout.answer_file(run.id, unit.id), blob(unit.file))
        elif unit.displaced:
            path = layout.answer_file(run.id, unit.id)
            if (found := read_if_regular(folder.root / path)) is not None and digest(found) == unit.displaced:
                folder.put(path, blob(unit.file))
