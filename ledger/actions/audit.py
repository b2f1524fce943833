"""`audit`: answer for the whole project."""

import re
from collections import defaultdict
from contextlib import closing
from datetime import date
from pathlib import Path

from msgspec import Struct

from ledger import layout
from ledger.contracts.signers import names_by_key
from ledger.core.register import RunNoted, note_of
from ledger.errors import SwarmError
from ledger.identity.actor import actor
from ledger.projections.audit import AuditedDecision, Gap, ReviewShare, Spend, decisions, gap, review_share, spend
from ledger.result import Result
from ledger.storage import catalog
from ledger.storage.open_run import Log, open_run
from ledger.storage.paths import PathLike, project_root
from ledger.storage.register import Register, add_notes, first_lost, read_register
from ledger.storage.replaying import has_stamp, put_stamp
from ledger.storage.signatures import read_signers
from ledger.storage.store import Store


class Audited(Result, frozen=True, kw_only=True):
    """The status is `clean`; `qualified` with missing or altered runs or unsigned decisions; or `failed`."""

    since: str | None
    runs: int
    decisions: tuple[AuditedDecision, ...]
    unsigned: int
    """How many of them no key in the list of signers signed; 0 where there is no list."""
    spend: tuple[Spend, ...]
    reviews: ReviewShare
    missing: tuple[Gap, ...]
    altered: tuple[Gap, ...]
    """Ledgers that do not replay, or that lack an event which the register knows."""
    head: str | None
    """The register's. Kept elsewhere, it shows that no run was taken out of it."""
    problem: str | None
    warnings: tuple[str, ...]


def _day(since: str | date | None) -> str:
    try:
        return date.fromisoformat(since).isoformat() if isinstance(since, str) else f"{since:%Y-%m-%d}" if since else ""
    except ValueError:
        raise SwarmError(f'--since takes a day in UTC, such as 2026-03-01, not "{since}".') from None


def _reasons(store: Store, note: RunNoted) -> dict[tuple[str, int], str]:
    """The register holds no free text, so they are read from the ledger."""
    places = ((store.hash_at(made.seq - 1) or "", made.seq - 1) for made in note.decided if made.what != "approval")
    entries = (entry for place in places for entry in Log(store).entries(place, 1))
    return {(note.run, entry.seq): getattr(entry.event, "reason", "") for entry in entries}


def _current(root: Path, id: str, note: RunNoted | None) -> RunNoted:
    """Only a ledger that has changed since its last note is replayed."""
    whole = note is not None and len(note.decided) == note.decisions
    if note and whole and has_stamp(root, id, note.head):
        return note
    with open_run(root, id) as opened:
        if opened.log.proved == opened.run.head:
            put_stamp(root, id, opened.run.head)
        return note if note and whole and note.head == opened.run.head else note_of(opened.run)


class _Found(Struct):
    new: list[RunNoted] = []
    altered: list[Gap] = []
    reasons: dict[tuple[str, int], str] = {}


def _look_at(root: Path, register: Register, present: list[str]) -> _Found:
    latest, found, by_run = register.latest(), _Found(), defaultdict[str, list[RunNoted]](list)
    for note in register.notes:
        by_run[note.run].append(note)
    for id in present:
        try:
            with closing(Store(root / layout.ledger_file(id))) as store:
                if lost := first_lost(by_run[id], store):
                    raise SwarmError(f"The register knows an event {lost} that it lacks: it was cut or rewritten.")
                if (note := _current(root, id, latest.get(id))) is not latest.get(id):
                    found.new.append(note)
                found.reasons |= _reasons(store, note)
        except (SwarmError, OSError) as error:
            found.altered.append(gap(id, latest.get(id), str(error)))
    return found


def _signers(root: Path, file: PathLike | None, warnings: list[str]) -> dict[str, str] | None:
    """None where there is no list. The project's own, if it cannot be read, allows nobody."""
    try:
        text = read_signers(root, file)
    except SwarmError as error:
        if file is not None:
            raise
        warnings.append(str(error))
        return {}
    return None if text is None else names_by_key(text)


def audit(
    *,
    since: str | date | None = None,
    head: str | None = None,
    signers: PathLike | None = None,
    directory: PathLike = ".",
    by: str | None = None,
) -> Audited:
    """Who decided what, the spend, the reviews blocked, and the runs that are gone. It updates the register.

    `signers` is your own allowed_signers file, in place of the project's.
    """
    root, day, warnings = project_root(directory), _day(since), list[str]()
    head, names = head and head.strip(), _signers(root, signers, warnings)
    if head is not None and not re.fullmatch("[0-9a-fA-F]{16,64}", head):
        raise SwarmError("--head takes the hash that audit printed, or at least its first 16 characters.")
    register, present = read_register(root), catalog.ledger_ids(root)
    found = _look_at(root, register, present)
    new, altered = sorted(found.new, key=lambda note: note.created_at), found.altered
    if new and register.problem is None and add_notes(root, new, actor(by)):
        register = read_register(root)
    elif new:
        register.notes += new
        warnings.append("The register could not be brought up to date, so its head does not vouch for all of this.")
    problem = register.problem
    if head and not any(known.startswith(head.lower()) for known in register.hashes):
        problem = problem or f"The register has no event with the hash {head}: it was cut, replaced or deleted."
    notes, kept = register.latest(), set(present)
    recent = [note for note in notes.values() if note.created_at >= day]
    missing = tuple(gap(note.run, note, "Its ledger is gone.") for note in recent if note.run not in kept)
    made = tuple(decisions(notes.values(), day, found.reasons, names or {}))
    unsigned = 0 if names is None else sum(one.signer is None for one in made)
    if not (notes or present):
        warnings.append(f"There is no run in {root}, and no register of any. Name a project with -d.")
    return Audited(
        status="failed" if problem else "qualified" if missing or altered or unsigned else "clean",
        since=day or None,
        runs=len(layout.without_cells([note.run for note in recent])),
        decisions=made,
        unsigned=unsigned,
        spend=tuple(spend(notes.values(), day)),
        reviews=review_share(recent),
        missing=missing,
        altered=tuple(altered),
        head=register.hashes[-1] if register.hashes else None,
        problem=problem,
        warnings=tuple(warnings),
    )
