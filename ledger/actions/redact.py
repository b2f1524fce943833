"""`redact`: erase a unit's texts or a context from the ledger, and from every file that was made from it."""

from functools import partial

from msgspec.structs import replace

from ledger import events as ev
from ledger.blobs import is_erased
from ledger.core.erasure.decide import Erasure, erasure, recounted
from ledger.core.reasons import stated
from ledger.core.state import Run
from ledger.errors import SwarmError
from ledger.identity.actor import as_typed, refuse_inside_agent
from ledger.result import Result
from ledger.storage.answer_files import take_in
from ledger.storage.batch import Batch, new_blobs
from ledger.storage.checking import replayed
from ledger.storage.clearing import clear_reports, remove_files, reports_of, run_files
from ledger.storage.lock import exclusive
from ledger.storage.open_run import WritableRun, open_run, to_write
from ledger.storage.paths import PathLike
from ledger.storage.register import note_run
from ledger.storage.remains import Remnant, remains
from ledger.storage.signatures import sign_decision


class Erased(Result, frozen=True, kw_only=True):
    """The status is `redacted`; `unchanged` if the ledger had nothing left to erase; or `dry-run`."""

    run: str
    unit: str | None
    context: str | None
    reason: str
    units: tuple[str, ...]
    """Those whose texts were erased: the one that was named, and any that repeat what was."""
    removed: tuple[str, ...]
    """The reports and exports that showed the run, by path in the project."""
    remains: tuple[Remnant, ...]
    """Where some of the same text can still be read."""
    head: str


def redact(
    run: str,
    *,
    unit: str | None = None,
    context: str | None = None,
    reason: str,
    sign: PathLike | None = None,
    dry_run: bool = False,
    directory: PathLike = ".",
    by: str | None = None,
) -> Erased:
    """Erase for good what `unit` said and its row, or the text of `context`. Who and why go on record.

    Earlier heads still hold, and the counts still replay. `dry_run` tells which units and reports would go.
    """
    refuse_inside_agent("erase from a ledger")
    if (unit is None) == (context is None):
        raise SwarmError("redact takes one of --unit UNIT and --context NAME.")
    reason = stated(as_typed(reason))
    result = partial(Erased, unit=unit, context=context, reason=reason)
    with open_run(directory, run) as readable:
        root, id = readable.root, readable.run.id
        if dry_run:
            plan, reports = erasure(readable.run, readable.log.entries, unit, context), tuple(reports_of(root, id))
            return result(
                status="dry-run", run=id, units=plan.units, removed=reports, remains=(), head=readable.run.head
            )
        opened = to_write(readable, "redact", by)
        del readable.run
        with exclusive(root, id, f"Agents are at work on run {id}. Stop them or wait, then redact."):
            with opened.writing(sync=False) as batch:  # First, so that an answer file not yet on record goes too.
                take_in(root, opened.run, batch)
            before = opened.run.seq
            plan, changed = _erase(opened, ev.Redacted(unit=unit, context=context, reason=reason), sign)
            removed = clear_reports(root, id)
            opened.store.compact()
    who = opened.actor
    del opened, readable
    with open_run(root, id, proved=False) as afresh:  # It has just been replayed.
        if changed:
            note_run(root, afresh.run, who, before)
        afresh.sync_files()
        head = afresh.run.head
    status, left = "redacted" if changed else "unchanged", remains(root, id, plan.traces)
    return result(status=status, run=id, units=plan.units, removed=removed, remains=left, head=head)


def _erase(opened: WritableRun[Run], asked: ev.Redacted, sign: PathLike | None) -> tuple[Erasure, bool]:
    """All in one commit, which is made only if the ledger then replays."""
    store, log = opened.store, opened.log
    with store.transaction(writing=True):
        opened.catch_up()
        plan = erasure(opened.run, log.entries, asked.unit, asked.context)
        if plan.traces.found_in(asked.reason.encode("utf-8", "replace")):
            raise SwarmError("--reason repeats some of what is to be erased, and would stay for good. Reword it.")
        if not plan.stand_ins:
            return plan, False
        files = run_files(opened.root, opened.run)
        erased = [name for name in plan.stand_ins if not is_erased(log.blob(name))]
        store.erase(plan.stand_ins.items())
        for name, tally in recounted(log.entries(), log.blob):
            erased += [] if is_erased(log.blob(name)) else [name]
            store.erase([(name, tally)])
        batch = Batch(opened.run, opened.actor, new_blobs(), log.blob)
        id = batch.add(replace(asked, units=plan.units, erased=tuple(erased))).id
        sign_decision(opened.root, batch, sign)
        store.append(batch.rows, ())
        del batch, opened.run  # It has what was erased, and two states of a large run would not fit.
        replayed(store, f"Nothing was erased, since run {id} would not replay", "Restore its ledger from a copy.")
        remove_files(opened.root, id, files)
    return plan, True
