"""`import`: adopt a tree written by `bmad-plus swarm`, or take in a ledger from elsewhere."""

import os
from contextlib import closing
from itertools import chain
from pathlib import Path

from ledger import events as ev
from ledger import layout
from ledger.contracts.shape import Source
from ledger.core.swarm.adopt import adopt, altered_inputs
from ledger.core.verify import verify
from ledger.errors import Mismatch, SwarmError
from ledger.identity.actor import actor
from ledger.result import Result
from ledger.storage import catalog
from ledger.storage.answer_files import take_in
from ledger.storage.batch import Batch, new_blobs
from ledger.storage.create_run import write_ledger
from ledger.storage.open_run import Log, open_run
from ledger.storage.paths import PathLike, inside, project_root
from ledger.storage.reading import files_under, read_source
from ledger.storage.signatures import check_signatures
from ledger.storage.store import Store
from ledger.version import VERSION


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


def import_run(run: PathLike, *, directory: PathLike = ".", by: str | None = None) -> Imported:
    """`swarm import`: adopt a tree by its run's id, or take in a ledger file if it replays."""
    root, who, name = project_root(directory), actor(by), os.fspath(run)
    if file := catalog.ledger_file(root, name):
        source, (run, added) = "ledger", _take_ledger(root, file, who)
    else:
        run = _tree_named(root, name)
        source, added = "tree", run not in catalog.ledger_ids(root) and _adopt_tree(root, run, who)
    with open_run(root, run) as opened:
        opened.sync_files()
        opening = opened.run.opening
        altered = altered_inputs(opening, opened.run.blob) if isinstance(opening, ev.RunImported) else []
    return Imported(
        status="imported",
        run=run,
        source=source,
        already=not added,
        events=opened.run.seq,
        head=opened.run.head,
        directory=opened.path(f"{layout.RUNS}/{run}"),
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
    blobs = new_blobs()
    ours = (name for name in names if layout.belongs_to(run, layout.in_tree(run, name)))
    files = {name: blobs.keep(read("Run file", name).data) for name in ours}
    batch = Batch(None, who, blobs)
    take_in(root, batch.add(adopt(run, read, files, VERSION, blobs)), batch, via="import")
    return write_ledger(root, run, batch.rows, batch.named_blobs())


def _take_ledger(root: Path, file: Path, who: ev.Actor) -> tuple[str, bool]:
    """Its rows are copied into a file of our own making, so nothing else in the foreign one comes along."""
    with closing(Store(file)) as store, store.transaction(writing=False):
        try:
            state = verify(store.rows(), store.blob, store.digests()).run
            check_signatures(state)
        except Mismatch as mismatch:
            where = f"at event {mismatch.seq}, " if mismatch.seq else ""
            raise SwarmError(
                f"{file} was not imported, since it does not replay: {where}{mismatch.problem}. Ask for a fresh copy."
            ) from None
        id, head, seq = state.id, state.head, state.seq
        if not os.path.lexists(root / layout.ledger_file(id)):
            batch, log = Batch(state, who, new_blobs()), Log(store)
            batch.add(ev.LedgerImported(head=head))
            blobs = ((name, log.stored(name)) for name in store.digests())
            if write_ledger(root, id, chain(store.rows(), batch.rows), blobs):
                return id, True
        del state  # Two states of a large run would not fit.
    with open_run(root, id, most=seq) as opened:
        if opened.run.head != head:
            raise SwarmError(
                f"This project has run {id} already, and {file} has events that it lacks. Logs are never merged: "
                "read the file where it is with swarm log and swarm replay, or import it into another folder with -d."
            )
    return id, False
