"""`import`: adopt a tree written by `bmad-plus swarm`, or take in a ledger from elsewhere."""

import os
from contextlib import closing
from pathlib import Path

from ledger import __version__, layout
from ledger import events as ev
from ledger.contracts.shape import Source
from ledger.core.state import Swarm
from ledger.core.swarm.adopt import adopt, altered_inputs
from ledger.core.verify import verify
from ledger.errors import Mismatch, SwarmError
from ledger.identity.actor import actor
from ledger.result import Result
from ledger.storage import catalog
from ledger.storage.answer_files import take_in
from ledger.storage.create_run import write_ledger
from ledger.storage.open_run import Page, open_book
from ledger.storage.paths import PathLike, inside, project_root
from ledger.storage.reading import files_under, read_source
from ledger.storage.store import Store
from ledger.text.encoding import digest


class Imported(Result, frozen=True, kw_only=True):
    run: str
    source: str
    """`tree` or `ledger`."""
    already: bool
    """The project had it, and nothing was added."""
    events: int
    head: str
    directory: str
    warnings: tuple[str, ...]


def import_run(name: PathLike, *, directory: PathLike = ".", by: str | None = None) -> Imported:
    root, who = project_root(directory), actor(by)
    if file := catalog.ledger_file(root, os.fspath(name)):
        source, (run, added) = "ledger", _take_ledger(root, file, who)
    else:
        run = _tree_named(root, os.fspath(name))
        source, added = "tree", run not in catalog.ledger_ids(root) and _adopt_tree(root, run, who)
    with open_book(root, run) as book:
        book.project()
        opening = book.run.opening
        altered = altered_inputs(opening, book.blob) if isinstance(opening, ev.RunImported) else []
    return Imported(
        status="imported",
        run=run,
        source=source,
        already=not added,
        events=len(book.run.entries),
        head=book.run.head,
        directory=book.path(f"{layout.RUNS}/{run}"),
        warnings=tuple(
            f"{name} does not have the digest that run.json gives: it may have been edited since the run was created."
            for name in altered
        ),
    )


def _tree_named(root: Path, name: str) -> str:
    """Trees that await their import come first. The path of a tree will do too, if it is this project's."""
    given, unimported = Path(name).name, catalog.unimported_ids(root)
    ours = os.path.realpath(root / layout.RUNS / given)
    places = [os.path.realpath(path) for path in (root / name, name) if os.path.isfile(Path(path, "run.json"))]
    if places and ours not in places:
        raise SwarmError(
            f"{name} is not in this project's {layout.RUNS}/. Copy the folder there, or name its project with -d."
        )
    if given == "latest" and unimported:
        return catalog.by_age(root, unimported)[0]
    return catalog.only_match(given, unimported) or catalog.resolve(root, given)


def _adopt_tree(root: Path, run: str, who: ev.Actor) -> bool:
    def read(label: str, name: str) -> Source:
        return read_source(root, label, inside(root, label, layout.in_tree(run, name)))

    names = [n for n in files_under(root / layout.RUNS / run) if not n.startswith("answers/")]
    contents: dict[ev.Digest, bytes] = {}
    files = {}
    for name in names:
        if layout.belongs_to(run, layout.in_tree(run, name)):
            data = read("Run file", name).data
            files[name] = digest(data)
            contents[files[name]] = data
    page = Page(None, who)
    state = page.add(adopt(run, read, files, __version__), *contents.values())
    if isinstance(state, Swarm):
        take_in(root, state, page, via="import")
    return write_ledger(root, run, page.rows, page.blobs.items())


def _take_ledger(root: Path, file: Path, who: ev.Actor) -> tuple[str, bool]:
    """Its rows are copied into a file of our own making, so nothing else in the foreign one comes along."""
    with closing(Store(file)) as store, store.transaction(writing=False):
        rows, digests = store.rows(), store.digests()
        try:
            state, _ = verify(rows, store.blob, digests)
        except Mismatch as mismatch:
            where = f"at event {mismatch.seq}, " if mismatch.seq else ""
            raise SwarmError(
                f"{file} was not imported, since it does not replay: {where}{mismatch.problem}. Ask for a fresh copy."
            ) from None
        head = state.head
        if not os.path.lexists(root / layout.ledger_file(state.id)):
            page = Page(state, who)
            page.add(ev.LedgerImported(head=head))
            if write_ledger(root, state.id, rows + page.rows, ((name, store.blob(name) or b"") for name in digests)):
                return state.id, True
    with open_book(root, state.id) as book:
        if all(entry.hash != head for entry in book.run.entries):
            raise SwarmError(
                f"This project has run {state.id} already, and {file} has events that it lacks. Logs are never merged: "
                "read the file where it is with swarm log and swarm replay, or import it into another folder with -d."
            )
    return state.id, False
