"""What a redaction erases of real people's answers. Unlike a model's, nothing of them is kept for counting."""

from collections.abc import Iterator

from ledger import events as ev
from ledger.blobs import Digest, is_erased
from ledger.core.erasure.told import redactions
from ledger.core.state import Run
from ledger.core.swarm.calibration import ratings_of
from ledger.core.swarm.cards import own_cards
from ledger.core.swarm.state import Swarm
from ledger.errors import SwarmError
from ledger.methods.human import Sheet, rater_named
from ledger.text.escaping import first_few
from ledger.text.traces import Traces


def _attached(run: Run) -> list[ev.Calibrated]:
    entries = run.calibrations if isinstance(run, Swarm) else []
    return [entry.event for entry in entries if isinstance(entry.event, ev.Calibrated)]


def files_kept(run: Run) -> list[str]:
    """The paths of the attached files that are still on record."""
    return list(dict.fromkeys(event.path for event in _attached(run) if not is_erased(run.blob(event.file))))


def _rows(run: Run, unit: str | None, rater: str | None) -> Iterator[Digest]:
    """A row on an item is its rater's, and not that of a unit which judged it."""
    key = unit if isinstance(run, Swarm) and not run.items else None
    name = rater and rater_named(rater)
    for event in _attached(run) if key or name else ():
        yield from (row for row, one in ratings_of(event, run.blob) if one.key == key or (name and one.rater == name))


def sheets_rated(run: Run, rater: str) -> list[bytes]:
    """The attached files in which that person has a row, or the mark of each that is erased."""
    name = rater_named(rater)
    return [run.blob(e.file) for e in _attached(run) if any(one.rater == name for _, one in ratings_of(e, run.blob))]


def require_people(run: Run, rater: str | None) -> None:
    """A rater who was erased leaves no name, so only before the first such erasure is a wrong name certain."""
    members = [member for member in run.members() if _attached(member)]
    if not members:
        raise SwarmError(f"Run {run.id} has no answers of people: it was never calibrated.")
    erased_before = any(event.human for member in members for _, event in redactions(member))
    if rater is not None and not erased_before and not any(any(_rows(member, None, rater)) for member in members):
        raise SwarmError(
            f"No answer in run {run.id} is by that rater. Spell the name as the table does; if it named none, give "
            "the person's id with --unit."
        )


def erased_people(run: Run, asked: ev.Redacted, rater: str | None, traces: Traces) -> tuple[list[Digest], list[Digest]]:
    """The files that go, and the rows. A file goes with any row, and with any card or item that it may show."""
    rows = list(dict.fromkeys(_rows(run, asked.unit, rater)))
    only_files = (asked.unit, asked.context, asked.item, rater) == (None,) * 4
    shown = asked.item is not None or (isinstance(run, Swarm) and asked.unit in own_cards(run.opening))
    files = (event.file for event in _attached(run) if not is_erased(run.blob(event.file)))
    return [name for name in files if rows or only_files or shown or traces.found_in(run.blob(name))], rows


def require_none_erased(run: Swarm, sheet: Sheet, path: str) -> None:
    """A sheet from before an erasure would put the row or the item on record again. An item's ratings may stay."""
    held = {*sheet.shown, *(() if run.items else (rating.key for rating in sheet.ratings))}
    if back := [key for key, ids in run.keyed().items() if key in held and not run.erased_cards.isdisjoint(ids)]:
        fix = "Empty their item_ cells" if run.items else "Remove their rows"
        raise SwarmError(
            f"{path} would bring back what a redaction erased: {first_few(back, 20)}. {fix}, and attach it again. "
            "Nothing was recorded."
        )


def may_be_back(run: Swarm) -> Iterator[str]:
    """An erased rater leaves no name, so the ledger cannot tell whether a new sheet has them."""
    if any(event.human and event.unit not in run.erased_cards for _, event in redactions(run)):
        yield (
            "An earlier redaction erased someone's answers. If this file still has them, they are on record again: "
            "erase them once more with swarm redact."
        )
