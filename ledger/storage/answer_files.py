"""Answers are the one thing that flows from files into the log."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from ledger import layout
from ledger.core.fold import settle
from ledger.core.state import Swarm
from ledger.core.swarm.answers import Ruling, take_file
from ledger.events import Via
from ledger.storage import sync_files as mirror
from ledger.storage.open_run import Book, Page, is_own
from ledger.storage.reading import names_in, read_answer


def _rulings(root: Path, run: Swarm, only: Iterable[str] | None, via: Via) -> Iterator[Ruling]:
    if run.approval == "pending":
        return
    answers = layout.in_tree(run.id, "answers")
    mirror.folder_of(root, run.id).ensure(answers, create=False)
    folder = os.path.join(root, answers, "")
    if only is None:
        present = {name.lower() for name in names_in(folder)}  # Some file systems fold case.
        only = [id for id in run.units if f"{id.lower()}.json" in present]
    for id in only:
        found = read_answer(f"{folder}{id}.json")
        if found is not None and (ruling := take_file(run, run.units[id], found, via)):
            yield ruling


def take_in(root: Path, run: Swarm, page: Page, only: Iterable[str] | None = None, via: Via = "file") -> None:
    """Record the answer files that are new or changed."""
    for ruling in _rulings(root, run, only, via):
        page.add(ruling.event, *ruling.contents)


def lay_over(book: Book[Swarm]) -> None:
    """The same, in memory only. The book may not be written to afterwards."""
    if is_own(book):
        # While we read, no command can commit: its files are never newer than the state that we compare them to.
        with book.store.transaction(writing=False):
            book.catch_up()
            for ruling in _rulings(book.root, book.run, None, "file"):
                settle(book.run.units[ruling.event.unit], ruling.event)
