"""Find the ledgers that a redaction concerns, and carry it out in each, with its files."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from ledger import events as ev
from ledger import layout
from ledger.blobs import ERASED, StandIn, is_erased
from ledger.core.erasure.decide import Erasure, erasure, recounted, stock_passages
from ledger.core.erasure.holdings import swarm_opening
from ledger.core.erasure.people import erased_people, sheets_rated
from ledger.core.erasure.same import Opening, Rows, Same, same_in
from ledger.core.erasure.told import redactions
from ledger.core.fold import evolve
from ledger.core.state import Run
from ledger.core.swarm.cards import item_rows, own_cards, read_cards
from ledger.errors import SwarmError
from ledger.storage import catalog
from ledger.storage.answer_files import take_in
from ledger.storage.batch import Batch, new_blobs
from ledger.storage.checking import replayed
from ledger.storage.clearing import keep_drafts, remove_files, run_files
from ledger.storage.namesakes import readable
from ledger.storage.open_run import Log, OpenRun, WritableRun, open_run
from ledger.storage.paths import PathLike
from ledger.storage.register import note_run
from ledger.storage.replaying import has_stamp, put_stamp
from ledger.storage.signatures import sign_decision
from ledger.storage.store import Store
from ledger.text.encoding import digest
from ledger.text.traces import Traces

Note = Callable[[Erasure], None]


def _plan(opened: OpenRun[Run], asked: ev.Redacted, rater: str | None) -> Erasure:
    """A rater's name is no part of `asked`, which goes on record."""
    named = asked.unit, asked.context, asked.item
    name = [rater] if rater else []  # One with a number, as "Reviewer 1", says nothing of who it is.
    plan = Erasure((), {}, Traces((one for one in name if not any(map(str.isdigit, one))), words_of=name))
    plan = plan if named == (None, None, None) else erasure(opened.run, opened.log.entries, *named)
    plan.traces.forget(words_of=[str(opened.root)])
    files, rows = erased_people(opened.run, asked, rater, plan.traces)
    if gone := dict.fromkeys((*files, *rows), StandIn(ERASED.encode())):
        plan = replace(plan, stand_ins=plan.stand_ins | gone, human=len(rows))
    if plan.traces.found_in(asked.reason.encode("utf-8", "replace")):
        raise SwarmError("--reason repeats some of what is to be erased, and would stay for good. Reword it.")
    return plan


class Done(NamedTuple):
    plan: Erasure
    drafts: list[str]
    """The user's files that are saved first, by their path in the project."""


def plan_only(root: Path, run: str, asked: ev.Redacted, rater: str | None) -> Done:
    """What `erase` would do."""
    with open_run(root, run) as opened:
        plan = _plan(opened, asked, rater)
        return Done(plan, keep_drafts(root, opened.log, run, plan.stand_ins.__contains__, dry_run=True))


def erase(
    root: Path, run: str, asked: ev.Redacted, rater: str | None, actor: ev.Actor, sign: PathLike | None, note: Note
) -> Done:
    """One commit. `note` is given the plan just before it. `tidy` must follow, also where nothing was left to erase."""
    with open_run(root, run) as found:
        opened = WritableRun(found, actor)
        del found.run
        with opened.writing(sync=False) as batch:  # First, so that an answer file not yet on record goes too.
            take_in(root, opened.run, batch)
        del batch
        return _commit(opened, asked, rater, sign, note)


def tidy(root: Path, run: str, actor: ev.Actor) -> None:
    """Write the ledger's file anew, and the run's files from it."""
    with open_run(root, run, proved=False) as afresh:
        last = [entry.seq for entry, _ in redactions(afresh.run)][-1:]
        if last and not has_stamp(root, run, afresh.run.head):
            note_run(root, afresh.run, actor, last[0] - 1)
        afresh.store.compact()
        put_stamp(root, run, afresh.run.head)
        afresh.sync_files()


def _commit(opened: WritableRun[Run], asked: ev.Redacted, rater: str | None, sign: PathLike | None, note: Note) -> Done:
    """It is made only if the ledger then replays."""
    store, log, id = opened.store, opened.log, opened.run.id
    with store.transaction(writing=True):
        opened.catch_up()
        plan, files = _plan(opened, asked, rater), run_files(opened.root, opened.run)
        del opened.run  # It has what is to be erased, and two states of a large run would not fit.
        drafts = keep_drafts(opened.root, log, id, plan.stand_ins.__contains__) if plan.stand_ins else []
        if plan.stand_ins:
            erased = [name for name in plan.stand_ins if not is_erased(log.blob(name))]
            store.erase(plan.stand_ins.items())
            run = None
            for entry in log.entries():
                for name, tally in recounted(run, entry):
                    erased += [] if is_erased(log.blob(name)) else [name]
                    store.erase([(name, tally)])
                run = evolve(run, entry, log.blob)
            batch = Batch(run, opened.actor, new_blobs(), log.blob)
            batch.add(replace(asked, units=plan.units, erased=tuple(erased), human=plan.human))
            sign_decision(opened.root, batch, sign)
            store.append(batch.rows, ())
            del run, batch
            replayed(store, f"Nothing was erased, since run {id} would not replay", "Restore its ledger from a copy.")
            note(plan)
        remove_files(opened.root, id, files)
    return Done(plan, drafts)


def holders(root: Path, run: str, id: str, *, of_items: bool) -> Same:
    """The project's runs that hold the same person or item. A ledger that cannot be read is told of by the search."""
    openings = {one: opening for one in catalog.ledger_ids(root) if (opening := _opening_of(root, one))}
    if run not in openings:
        return Same({run: id}, [])
    return same_in(openings, lambda one: _rows(root, one, openings[one], of_items), run, id, of_items=of_items)


def _rows(root: Path, run: str, opening: Opening, of_items: bool) -> Rows:
    names = item_rows(opening) if of_items else own_cards(opening)
    with suppress(SwarmError), _log_of(root, run) as log:
        left = {key: name for key, name in names.items() if not is_erased(log.blob(name))}
        return dict(zip(left, read_cards(tuple(left.values()), log.blob), strict=True))
    return {}


def has_row(root: Path, run: str, id: str, *, of_items: bool) -> bool:
    opening = _opening_of(root, run)
    return opening is not None and id in _rows(root, run, opening, of_items)


def _opening_of(root: Path, run: str) -> Opening | None:
    return swarm_opening(first) if (first := readable(root, run, 1)) else None


@contextmanager
def _log_of(root: Path, run: str) -> Iterator[Log]:
    with closing(Store(root / layout.ledger_file(run))) as store:
        yield Log(store)


def head_of(root: Path, run: str) -> str:
    with _log_of(root, run) as log:
        return log.store.last()[1]


def rated_by(root: Path, own: Collection[str], rater: str) -> Same:
    """The runs in which that name has rows. It is certainly one person only in the very same sheet."""
    sheets: dict[str, set[str]] = {}
    for one in catalog.ledger_ids(root):
        with suppress(SwarmError), _log_of(root, one) as log:
            is_calibrated = any(row.type == b"Calibrated" for row in log.store.rows())
            if is_calibrated and (files := sheets_rated(log.fold(), rater)):
                sheets[one] = {digest(file) for file in files if not is_erased(file)}
    ours = {file for one in own for file in sheets.get(one, ())}
    certain = {one: rater for one, files in sheets.items() if files & ours}
    return Same(certain, [one for one in sheets if one not in certain])


def forget_stock(root: Path, runs: Iterable[str], erased: Collection[str], traces: Traces, issue: str | None) -> bool:
    """Whether those runs showed some of the passages to be no one person's."""
    stock: set[str] = set()
    for run in runs:
        with suppress(SwarmError), _log_of(root, run) as log:
            stock |= stock_passages(log.entries(), log.blob, traces, is_erased_run=run in erased, issue=issue)
    traces.forget(stock)
    return bool(stock)
