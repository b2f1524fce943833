"""`redact`: erase a unit's texts, an item or a context from the ledger, and from every file that was made from it."""

from contextlib import nullcontext
from pathlib import Path

from ledger import events as ev
from ledger.core.erasure.people import require_people
from ledger.core.reasons import stated
from ledger.errors import SwarmError
from ledger.identity.actor import actor, as_typed, refuse_inside_agent
from ledger.result import Result
from ledger.storage.clearing import reports_of
from ledger.storage.erasing import erase, plan_only
from ledger.storage.lock import exclusive
from ledger.storage.open_run import open_run
from ledger.storage.paths import PathLike, project_root
from ledger.storage.remains import Remnant, remains
from ledger.text.traces import Traces


class Erased(Result, frozen=True, kw_only=True):
    """The status is `redacted`; `unchanged` if the ledger had nothing left to erase; or `dry-run`."""

    run: str
    unit: str | None
    context: str | None
    item: str | None
    reason: str
    units: tuple[str, ...]
    """Those whose texts were erased: the one that was named, and any that repeat what was."""
    human: int | None
    """Where it erased a file or rows of real people's answers: how many rows."""
    removed: tuple[str, ...]
    """The reports and exports that showed the run, by path in the project."""
    remains: tuple[Remnant, ...]
    """Where some of the same text can still be read."""
    head: str


def _remains(root: Path, run: str, traces: Traces) -> tuple[Remnant, ...]:
    """Addresses and keys come first, or a phrase that many units say would bury them."""
    found = remains(root, traces.found_in, "some of the same text", run)
    if not (found and traces.has_words):
        return found
    worst = remains(root, traces.word_in, "an address or a key from it", run)
    told = {(remnant.path, remnant.commands) for remnant in worst}
    return *worst, *(remnant for remnant in found if (remnant.path, remnant.commands) not in told)


def redact(
    run: str,
    *,
    unit: str | None = None,
    context: str | None = None,
    item: str | None = None,
    rater: str | None = None,
    human_file: bool = False,
    reason: str,
    sign: PathLike | None = None,
    dry_run: bool = False,
    directory: PathLike = ".",
    by: str | None = None,
) -> Erased:
    """Erase for good what `unit` said and its row, the text of `context`, or an `item` and what was said of it.

    Of a calibration it erases the answers of a `rater` or a `unit`, or with `human_file` only the files that held them.
    Who and why go on record. Earlier heads still hold, and the counts still replay.
    `dry_run` tells which units and reports would go. A study is redacted with all its cells.
    """
    refuse_inside_agent("erase from a ledger")
    if [unit, context, item, rater, human_file or None].count(None) != 4:
        raise SwarmError(
            "redact takes one of --unit UNIT and --context NAME. A jury over items also takes --item ID, "
            "and a calibrated run --rater NAME or --human-file."
        )
    reason = stated(as_typed(reason))
    asked = ev.Redacted(unit=unit, context=context, item=item, reason=reason)
    root, who = project_root(directory), actor(by)
    with open_run(root, run) as opened:
        id, ledgers = opened.run.id, [*opened.run.parts(), opened.run.id]
        if human_file or rater is not None:
            require_people(opened.run, rater)
    del opened
    units: dict[str, None] = {}
    traces, changed, human = Traces(()), False, None
    removed = tuple(dict.fromkeys(path for one in ledgers for path in reports_of(root, one)))
    with nullcontext() if dry_run else exclusive(root, id, f"Agents are at work on run {id}. Stop them or wait."):
        for one in ledgers:
            plan, head = plan_only(root, one, asked, rater) if dry_run else erase(root, one, asked, rater, who, sign)
            units |= dict.fromkeys(plan.units)
            traces.update(plan.traces)
            changed = changed or bool(plan.stand_ins)
            human = human if plan.human is None else (human or 0) + plan.human
    return Erased(
        status="dry-run" if dry_run else "redacted" if changed else "unchanged",
        run=id,
        unit=unit,
        context=context,
        item=item,
        reason=reason,
        units=tuple(units),
        human=human,
        removed=removed,
        remains=() if dry_run else _remains(root, id, traces),
        head=head,
    )
