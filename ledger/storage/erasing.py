"""Carry out a redaction in one ledger and its files."""

from pathlib import Path

from msgspec.structs import replace

from ledger import events as ev
from ledger.blobs import ERASED, StandIn, is_erased
from ledger.core.erasure.decide import Erasure, erasure, recounted
from ledger.core.erasure.people import erased_people
from ledger.core.fold import evolve
from ledger.core.state import Run
from ledger.errors import SwarmError
from ledger.storage.answer_files import take_in
from ledger.storage.batch import Batch, new_blobs
from ledger.storage.checking import replayed
from ledger.storage.clearing import clear_reports, remove_files, run_files
from ledger.storage.open_run import OpenRun, WritableRun, open_run
from ledger.storage.paths import PathLike
from ledger.storage.register import note_run
from ledger.storage.replaying import put_stamp
from ledger.storage.signatures import sign_decision
from ledger.text.traces import Traces


def _plan(opened: OpenRun[Run], asked: ev.Redacted, rater: str | None) -> Erasure:
    """A rater's name is no part of `asked`, which goes on record."""
    named = asked.unit, asked.context, asked.item
    plan = Erasure((), {}, Traces([rater] if rater else []))
    plan = plan if named == (None, None, None) else erasure(opened.run, opened.log.entries, *named)
    files, rows = erased_people(opened.run, asked, rater, plan.traces)
    if gone := dict.fromkeys((*files, *rows), StandIn(ERASED.encode())):
        plan = replace(plan, stand_ins=plan.stand_ins | gone, human=len(rows))
    if plan.traces.found_in(asked.reason.encode("utf-8", "replace")):
        raise SwarmError("--reason repeats some of what is to be erased, and would stay for good. Reword it.")
    return plan


def plan_only(root: Path, run: str, asked: ev.Redacted, rater: str | None) -> tuple[Erasure, str]:
    """What `erase` would erase, and the head."""
    with open_run(root, run) as opened:
        return _plan(opened, asked, rater), opened.run.head


def erase(
    root: Path, run: str, asked: ev.Redacted, rater: str | None, actor: ev.Actor, sign: PathLike | None
) -> tuple[Erasure, str]:
    """What it erased, and the new head. With nothing to erase it still does the rest, which a crash may have cut."""
    with open_run(root, run) as readable:
        opened = WritableRun(readable, actor)
        del readable.run
        with opened.writing(sync=False) as batch:  # First, so that an answer file not yet on record goes too.
            take_in(root, opened.run, batch)
        del batch
        before, plan = opened.run.seq, _commit(opened, asked, rater, sign)
        clear_reports(root, run)
        opened.store.compact()
    with open_run(root, run, proved=False) as afresh:
        if plan.stand_ins:
            note_run(root, afresh.run, actor, before)
        put_stamp(root, run, afresh.run.head)
        afresh.sync_files()
        return plan, afresh.run.head


def _commit(opened: WritableRun[Run], asked: ev.Redacted, rater: str | None, sign: PathLike | None) -> Erasure:
    """It is made only if the ledger then replays."""
    store, log, id = opened.store, opened.log, opened.run.id
    with store.transaction(writing=True):
        opened.catch_up()
        plan, files = _plan(opened, asked, rater), run_files(opened.root, opened.run)
        del opened.run  # It has what is to be erased, and two states of a large run would not fit.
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
        remove_files(opened.root, id, files)
    return plan
