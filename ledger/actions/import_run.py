"""`import`: adopt a tree written by `bmad-plus swarm`, or take in a ledger from elsewhere."""

import os
import shlex
from collections.abc import Iterator, Mapping
from contextlib import closing, nullcontext
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from ledger import events as ev
from ledger import layout
from ledger.blobs import Blob, StandIn, is_erased
from ledger.contracts.shape import Source
from ledger.core.caveats import Caveat, ProjectKnowledge, caveat_lines, caveats, redactions
from ledger.core.state import Run
from ledger.core.swarm.draft import adopt, altered_inputs
from ledger.core.swarm.state import Swarm, rounds_behind
from ledger.errors import InputError, Mismatch, SwarmError
from ledger.identity.actor import actor
from ledger.projections.log import sentence, when, who
from ledger.result import Result
from ledger.seal import GENESIS, EventRow
from ledger.storage.erasure.erase import (
    clear_reports,
    has_row,
    holders,
    keep_drafts,
    project_outputs,
    remove_files,
    run_files,
)
from ledger.storage.erasure.remnants import changed_outputs, is_made_since, kept_drafts
from ledger.storage.files.outputs import holding_outputs
from ledger.storage.files.paths import PathLike, inside, project_root
from ledger.storage.files.reading import files_under, read_source
from ledger.storage.files.writing import exclusive
from ledger.storage.ledger import catalog
from ledger.storage.ledger.answers import take_in
from ledger.storage.ledger.catalog import put_stamp
from ledger.storage.ledger.create import write_ledger
from ledger.storage.ledger.open_run import OpenRun, open_run, replayed
from ledger.storage.ledger.project_knowledge import project_knowledge
from ledger.storage.ledger.register import note_run
from ledger.storage.ledger.store import Batch, Log, Store, new_blobs
from ledger.storage.proof.embedded import is_page, open_page
from ledger.text.escaping import clipped, first_few
from ledger.version import VERSION


class Imported(Result, frozen=True, kw_only=True):
    run: str
    source: str
    """`tree` or `ledger`."""
    already: bool
    """The project had it, and nothing was added."""
    gained: int = 0
    """The events by which the file was ahead of the project's own copy, and which that now has."""
    events: int
    head: str
    directory: str
    warnings: tuple[str, ...]


class IncomingLedger(NamedTuple):
    """A ledger from elsewhere, which has been replayed."""

    log: Log
    seq: int
    imported: EventRow
    """The event that is to follow its last."""
    redactions: tuple[ev.Entry, ...]


class Gained(NamedTuple):
    events: int = 0
    warnings: tuple[str, ...] = ()
    whole: bool = False
    """The project had none of it."""


def import_run(run: PathLike, *, directory: PathLike = ".", by: str | None = None) -> Imported:
    """`swarm import`: adopt a tree by its run's id, or take in a ledger file or a report's proof if it replays.

    A longer copy of a ledger that the project has brings that one up to date, its redactions included.
    """
    root, who, name = project_root(directory), actor(by), os.fspath(run)
    if (file := catalog.ledger_file(root, name)) and is_page(file):
        return _take_page(root, file, by)
    if file:
        source, (run, gained) = "ledger", _take_ledger(root, file, who, by)
        added = gained.events > 0
    else:
        run, gained = _tree_named(root, name), Gained()
        source, added = "tree", run not in catalog.ledger_ids(root) and _adopt_tree(root, run, who)
    with open_run(root, run) as opened:
        opened.sync_files()
        if added and opened.log.proved == opened.run.head:
            put_stamp(root, run, opened.run.head)
            note_run(root, opened.run, who)
        if source == "ledger" and not gained.whole and not (isinstance(opened.run, Swarm) and opened.run.cell):
            _require_erased(root, opened.run)
        opening = opened.run.opening
        altered = altered_inputs(opening, opened.run.blob) if isinstance(opening, ev.RunImported) else []
    edited = (
        f"{name} does not have the digest that run.json gives: it may have been edited since the run was created."
        for name in altered
    )
    return Imported(
        status="imported",
        run=run,
        source=source,
        already=not added,
        gained=0 if gained.whole else gained.events,
        events=opened.run.seq,
        head=opened.run.head,
        directory=opened.path(f"{layout.RUNS}/{run}"),
        warnings=(*gained.warnings, *_still_held(root, opened.run), *edited),
    )


def _take_page(root: Path, file: Path, by: str | None) -> Imported:
    """The ledgers that it carries, and only from a page that says what they do."""
    from ledger.storage.proof.pages import hold_page  # Only a page pays for the renderer.
    from ledger.storage.proof.verification import VerifyRequest

    try:
        with open_page(file) as page:
            if not page.ledgers:
                raise SwarmError(f"{file} carries no ledger. Ask for a page made with: swarm report RUN --proof")
            shown = {held.claim.run: held.caveats for held in hold_page(VerifyRequest(root=root), file)}
            runs = dict.fromkeys([*shown, *(id for run in shown for id in _rounds_in(root, page.ledgers, run))])
            first, *others = (import_run(page.ledgers[run], directory=root, by=by) for run in runs)
            bases = page.manifest.shown if page.manifest else ()
    except Mismatch as mismatch:
        raise SwarmError(f"{file} was not imported: {mismatch}. Ask for a fresh copy.") from None
    more = (text for other in others for text in (f"The page's run {other.run} was imported too.", *other.warnings))
    left = (text for basis in bases for text in _left_on_page(root, basis.run, basis.known, shown[basis.run]))
    return replace(first, warnings=(*first.warnings, *more, *left))


def _rounds_in(root: Path, ledgers: Mapping[str, Path], run: str) -> list[str]:
    with open_run(root, ledgers[run], or_file=True, most=1) as opened:
        return [id for id in rounds_behind(opened.run) if id in ledgers]


def _left_on_page(root: Path, run: str, told: ProjectKnowledge, shown: tuple[Caveat, ...]) -> list[str]:
    """The caveats that came from what the page's project knew, which does not travel with a ledger."""
    kinds = {"other-tries": told.tries or told.blocks, "superseded": told.later_seq}
    if not (theirs := [caveat for caveat in shown if kinds.get(caveat.kind)]):
        return []
    with open_run(root, run) as opened:
        here = caveats(opened.run, project_knowledge(root, opened.run, opened.store))
    lines = caveat_lines(caveat for caveat in theirs if caveat not in here)
    return [f"Keep the page: it tells more of {run} than its ledger can. {line}" for line in lines]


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
    return catalog.only_match(root, given, unimported) or catalog.resolve(root, given)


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


def _take_ledger(root: Path, file: Path, who: ev.Actor, by: str | None) -> tuple[str, Gained]:
    """Its rows are copied into a file of our own making, so nothing else in the foreign one comes along."""
    with closing(Store(file)) as store, store.transaction(writing=False):
        state = replayed(
            log := Log(store), f"{file} was not imported, since it does not replay", "Ask for a fresh copy."
        )
        id, head, seq = state.id, state.head, state.seq
        later, parts = tuple(entry for entry, _ in redactions(state)), list(state.parts())
        batch = Batch(state, who, new_blobs())
        batch.add(ev.LedgerImported(head=head))
        copy = IncomingLedger(log, seq, batch.rows[0], later)
        del state, batch  # Two states of a large run would not fit.
        for part in parts:  # First, so that the project never has a study without its cells.
            import_run(file.with_name(f"{part}.db"), directory=root, by=by)
        is_new = not os.path.lexists(root / layout.ledger_file(id))
        if is_new and write_ledger(root, id, chain(store.rows(), [copy.imported]), log.all_stored()):
            put_stamp(root, id, copy.imported.hash.decode())  # The very rows and blobs that just replayed.
            return id, Gained(seq, whole=True)
        if os.path.samefile(file, root / layout.ledger_file(id)):
            return id, Gained()
        with holding_outputs(root) if later else nullcontext(), open_run(root, id) as opened:
            gained = fast_forward(opened, copy, who)
            if later and not gained.events:  # The import that brought them may have been killed before it could.
                opened.store.compact()
            return id, gained


def _require_erased(root: Path, run: Run) -> None:
    """A redaction that came from elsewhere is no more whole than one of our own, while a file still shows the text."""
    if not (events := [event for member in run.members() for _, event in redactions(member)]):
        return
    runs, names = [run.id, *run.parts()], {name for event in events for name in (event.item, *event.units) if name}
    last = {member.id: entry.hash for member in (run, *run.members()) for entry, _ in redactions(member)}
    shown = [one for one in project_outputs(root) if one.shows(runs) and not is_made_since(root, one.path, last)]
    theirs = changed_outputs(root, shown, names if all(event.unit or event.item for event in events) else ())
    if left := [*theirs, *kept_drafts(root, runs)]:
        raise InputError(f"Run {run.id} is up to date, but its redaction is not whole.", *(one.message for one in left))


def _still_held(root: Path, run: Run) -> Iterator[str]:
    """An import erases from no other run, so it names those here that have a row which was erased from this one."""
    events = (event for member in run.members()[:1] for _, event in redactions(member))
    for option, id in dict.fromkeys(("item", e.item) if e.item else ("unit", e.unit) for e in events):
        same = holders(root, run.id, id, of_items=option == "item").certain if id else {}
        if left := [one for one, there in same.items() if has_row(root, one, there, of_items=option == "item")]:
            yield (
                f"{id} was erased from {run.id}, and is still in {first_few(left, 5)}. Import a newer copy of each, "
                f"or run: swarm redact {left[0]} --{option} {shlex.quote(same[left[0]])} --reason TEXT"
            )


def _last_shared(ours: Store, theirs: Store) -> tuple[str, int]:
    last = GENESIS, 0
    for own, other in zip(ours.rows(), theirs.rows(), strict=False):
        if own.hash != other.hash:
            break
        last = own.hash.decode(), own.seq
    return last


def _first_news(log: Log, shared: tuple[str, int]) -> ev.Entry | None:
    """An import's own event tells nothing of the run. Two copies that differ only in those have not parted."""
    return next((entry for entry in log.entries(shared) if not isinstance(entry.event, ev.LedgerImported)), None)


def _told(entry: ev.Entry) -> str:
    return f'"{clipped(sentence(entry.event), 120)}" ({who(entry.actor)}, {when(entry.time)})'


def fast_forward(opened: OpenRun[Run], copy: IncomingLedger, actor: ev.Actor) -> Gained:
    """Raises SwarmError where each has events of its own."""
    root, id, ours = opened.root, opened.run.id, opened.store
    _fill_in(ours, copy.log.store)
    if _first_news(copy.log, _last_shared(ours, copy.log.store)) is None:
        return Gained()
    with exclusive(root, id, f"Agents are at work on run {id}. Stop them or wait, then import."):
        with ours.transaction(writing=True):
            opened.catch_up()
            _, seq = shared = _last_shared(ours, copy.log.store)
            if (theirs := _first_news(copy.log, shared)) is None:
                return Gained()
            if own := _first_news(opened.log, shared):
                raise SwarmError(_parted(id, copy, seq + 1, own, theirs))
            erasures = [f"It brought a redaction: {_told(entry)}." for entry in copy.redactions if entry.seq > seq]
            if erasures:  # Before the commit, so that a kill leaves no report that nothing would remove.
                keep_drafts(root, opened.log, id, lambda name: is_erased(copy.log.blob(name)))
                erasures += (f"Removed {path}, which showed the run before that." for path in clear_reports(root, id))
            remove_files(root, id, run_files(root, opened.run))
            _take_over(ours, copy, seq, erasing=bool(erasures))
        if erasures:
            ours.compact()
    del opened.run  # Two states of a large run would not fit.
    note_run(root, opened.log.fold(), actor, seq)
    return Gained(copy.seq - seq, tuple(erasures))


def _fill_in(ours: Store, theirs: Store) -> None:
    """What a page's proof left out, and this copy has. A blob's name proves its content, whatever log it came with."""

    def gained() -> Iterator[tuple[str, Blob]]:
        for name in ours.withheld():
            if (blob := theirs.blob(name)) and blob.name == name:
                yield name, blob

    if any(gained()):
        with ours.transaction(writing=True):
            ours.replace(gained())


def _parted(run: str, copy: IncomingLedger, seq: int, own: ev.Entry, theirs: ev.Entry) -> str:
    unmet = "".join(
        f" Its redaction {_told(entry)} has erased nothing here: repeat it with swarm redact."
        for entry in copy.redactions
        if entry.seq >= seq
    )
    return (
        f"This project has run {run} already, and {copy.log.store.path} has events that it lacks. The two part at "
        f"event {seq}: ours goes on with {_told(own)}, and theirs with {_told(theirs)}. Logs are never merged: read "
        f"the file where it is with swarm log and swarm replay, or import it into another folder with -d.{unmet}"
    )


def _take_over(ours: Store, copy: IncomingLedger, shared: int, *, erasing: bool) -> None:
    theirs = copy.log
    ours.cut(shared)
    if theirs.store.takes_salt and not ours.takes_salt:
        ours.add_salt()
    ours.append(chain(theirs.store.rows(shared), [copy.imported]), theirs.all_stored())
    if erasing:
        ours.erase((name, blob.content) for name, blob in theirs.all_stored() if isinstance(blob.content, StandIn))
