"""An open ledger: its state, and the one way to add to it."""

import os
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Generic, TypeVar, cast

from ledger import layout
from ledger.core import approval
from ledger.core.fold import evolve, kept_files
from ledger.core.state import AnyRun, Chain, Review, Swarm
from ledger.errors import Mismatch, SwarmError
from ledger.events import Actor, BriefsWritten, Digest, Event, RunImported
from ledger.identity.actor import now
from ledger.seal import GENESIS, Row, seal, unseal
from ledger.storage import catalog
from ledger.storage import sync_files as mirror
from ledger.storage.paths import PathLike, project_root
from ledger.storage.store import Store
from ledger.text.encoding import digest

R = TypeVar("R", bound=AnyRun, covariant=True)
K = TypeVar("K", Swarm, Chain, Review)


def _cause(error: Exception) -> str:
    if not isinstance(error, OSError):
        return str(error)
    place = error.filename2 or error.filename
    return f"{place}: {error.strerror}." if place else f"{error.strerror or error}."


class Page:
    """The events of one command. Each is folded into the state at once, so that the next decision sees it."""

    def __init__(self, run: AnyRun | None, actor: Actor) -> None:
        self.run, self._actor, self._time = run, actor, now()
        self.rows: list[Row] = []
        self.blobs: dict[Digest, bytes] = {}
        self.kept: list[str] = []

    def add(self, event: Event, *contents: bytes) -> AnyRun:
        """`contents` are the bytes of the blobs that the event names, unless the ledger has them already."""
        previous, seq = (self.run.head, len(self.run.entries) + 1) if self.run else (GENESIS, 1)
        row, entry = seal(previous, seq, self._time, self._actor, event)
        self.run = evolve(self.run, entry)
        self.rows.append(row)
        named = set(event.blobs())
        self.blobs |= {name: content for content in contents if (name := digest(content)) in named}
        self.kept += kept_files(self.run.id, event)
        if isinstance(event, BriefsWritten) and isinstance(self.run.opening, RunImported):
            self.kept += (layout.brief_file(self.run.id, unit) for unit in event.briefs)  # They replace the tree's.
        return self.run


class Book(Generic[R]):
    """After an error inside `writing`, the state is ahead of the ledger: close the book and open another."""

    def __init__(self, root: Path, store: Store, most: int = -1) -> None:
        self.root, self.store = root, store
        run = self._fold(None, store.rows(most=most))
        if run is None:
            raise self._damaged("it has no event")
        self.run = cast(R, run)

    def _damaged(self, problem: str) -> SwarmError:
        return SwarmError(f"The ledger {self.store.path} is damaged: {problem}. Restore it from a copy.")

    def _fold(self, run: AnyRun | None, rows: list[Row]) -> AnyRun | None:
        try:
            for row in rows:
                previous, seq = (run.head, len(run.entries) + 1) if run else (GENESIS, 1)
                run = evolve(run, unseal(previous, seq, row))
        except Mismatch as mismatch:
            raise self._damaged(f"at event {mismatch.seq}, {mismatch.problem}") from None
        return run

    def catch_up(self) -> None:
        self._fold(self.run, self.store.rows(after=len(self.run.entries)))

    def blob(self, name: Digest) -> bytes:
        content = self.store.blob(name)
        if content is None or digest(content) != name:
            raise self._damaged(f"the blob {name[:16]} is {'missing' if content is None else 'changed'}")
        return content

    def path(self, relative: str) -> str:
        """Absolute, as output gives paths."""
        return os.path.join(self.root, relative.replace("/", os.sep))

    def of_kind(self, kind: type[K], verb: str) -> "Book[K]":
        if not isinstance(self.run, kind):
            wanted = "a panel, a jury or a fanout" if issubclass(kind, Swarm) else f"a {kind.__name__.lower()}"
            raise SwarmError(f"{verb} takes {wanted}; run {self.run.id} is a {self.run.kind}.")
        return cast("Book[K]", self)

    @contextmanager
    def writing(self, actor: Actor, *, project: bool = True) -> Iterator[Page]:
        """Read what others added, decide and append, all under the lock; then bring the files up to date."""
        try:
            with self.store.transaction(writing=True):
                self.catch_up()
                page = Page(self.run, actor)
                yield page
                self.store.append(page.rows, page.blobs.items())
                mirror.note_due(self.root, self.run.id, page.kept)
        except OSError as error:
            raise SwarmError(f"{_cause(error)} Nothing was recorded. Mend that and try again.") from None
        if project:
            self.project()

    def project(self, rewrite: Collection[str] | None = ()) -> None:
        """Write the files that are missing or behind, and compare those in `rewrite` too (None: all).

        It takes the lock again and catches up first, so a slower process never puts an older state over a newer one.
        """
        try:
            with self.store.transaction(writing=True):
                self.catch_up()
                mirror.update(self.root, self.run, self.blob, rewrite)
        except (OSError, SwarmError) as error:
            raise SwarmError(
                f"The log of run {self.run.id} is up to date, but its files could not be written: {_cause(error)} "
                f"Once that is mended, run: swarm rebuild {self.run.id}"
            ) from None

    def require_approval(self, actor: Actor, verb: str) -> None:
        """A refused run stays refused, and each attempt on it is recorded."""
        if self.run.approval == "pending":
            with self.writing(actor) as page:
                page.add(approval.refuse(self.run, verb))
            raise approval.needs_approval(self.run)


@contextmanager
def open_book(directory: PathLike, name: PathLike, *, or_file: bool = False, most: int = -1) -> Iterator[Book[AnyRun]]:
    """`name` is as the user gave it. Verbs that only read also take a ledger file; `most` stops at that event."""
    root = project_root(directory)
    path, run = catalog.locate(root, os.fspath(name))
    if run is None and not or_file:
        raise SwarmError(f"{name} is not one of this project's runs. To take a ledger in, run: swarm import {name}")
    with closing(Store(path)) as store:
        book: Book[AnyRun] = Book(root, store, most)
        if run not in (None, book.run.id):
            raise SwarmError(f"The ledger {path} holds run {book.run.id}. Rename it to {book.run.id}.db.")
        yield book


@contextmanager
def open_swarm(directory: PathLike, name: PathLike, verb: str, *, or_file: bool = False) -> Iterator[Book[Swarm]]:
    with open_book(directory, name, or_file=or_file) as book:
        yield book.of_kind(Swarm, verb)


def is_own(book: Book[AnyRun]) -> bool:
    """Whether the ledger is the project's, so that the run's folder goes with it."""
    return book.store.path.resolve() == book.root / layout.ledger_file(book.run.id)
