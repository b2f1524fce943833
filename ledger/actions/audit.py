"""`audit`: answer for the whole project."""

import re
from calendar import monthrange
from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing
from datetime import date
from pathlib import Path

from msgspec import Struct

from ledger import layout
from ledger.core.caveats import allowed_kinds
from ledger.core.register import RunNoted, note_of
from ledger.core.signatures import Signer, SignerList, is_over_agreed, signer_among
from ledger.core.state import Decision
from ledger.errors import SwarmError
from ledger.events import Actor, DecisionSigned
from ledger.identity.actor import actor
from ledger.projections.audit import (
    AuditedDecision,
    MissingRun,
    MonthSpend,
    Period,
    ReviewShare,
    Spend,
    decisions,
    gap,
    repeated,
    review_share,
    spend,
    spend_by_month,
)
from ledger.result import Result
from ledger.seal import require_head
from ledger.storage.files.paths import PathLike, project_root
from ledger.storage.ledger import catalog
from ledger.storage.ledger.catalog import has_stamp, put_stamp
from ledger.storage.ledger.open_run import open_run, run_in
from ledger.storage.ledger.register import Register, add_notes, first_lost, read_register
from ledger.storage.ledger.signatures import agreed_budgets, held_to, read_signers, signer_of
from ledger.storage.ledger.store import Log, Store
from ledger.storage.ledger.team import doubts, forked, team_register


class Audited(Result, frozen=True, kw_only=True):
    """The status is `clean`; `qualified` with anything missing, altered, unsigned, rewritten or forked; or `failed`."""

    passed: bool
    """It is clean, or all that qualifies it was allowed."""
    since: str | None
    until: str | None
    runs: int
    decisions: tuple[AuditedDecision, ...]
    unsigned: int
    """How many of them no key in the list of signers signed in its owner's name; 0 where there is no list."""
    over_budget: tuple[str, ...]
    """The runs that nobody approved, and that are larger than the budget which the signers agreed to."""
    spend: tuple[Spend, ...]
    spend_by_month: tuple[MonthSpend, ...]
    reviews: ReviewShare
    missing: tuple[MissingRun, ...]
    altered: tuple[MissingRun, ...]
    """Ledgers that do not replay, or that lack an event which the register knows."""
    elsewhere: tuple[MissingRun, ...]
    """The runs that only the team's registers know. They count in every figure."""
    rewritten: tuple[str, ...]
    """A sentence for each register that was rewritten, deleted or damaged at the remote."""
    forked: tuple[str, ...]
    """A sentence for each run that went on in two ways from a copy, with what each gave. The spend counts both."""
    tries: tuple[str, ...]
    """A sentence for each question that several runs asked in the same words. It does not qualify the audit."""
    head: str | None
    """Of this clone's register alone. Kept elsewhere, it shows that no run was taken out of it."""
    problem: str | None
    warnings: tuple[str, ...]


def _day(flag: str, given: str | date | None) -> str:
    """A month stands for its first day, or with --until for its last."""
    try:
        if isinstance(given, str) and re.fullmatch("[0-9]{4}-[0-9]{2}", given):
            first = date.fromisoformat(f"{given}-01")
            given = first.replace(day=monthrange(first.year, first.month)[1]) if flag == "--until" else first
        return date.fromisoformat(given).isoformat() if isinstance(given, str) else f"{given:%Y-%m-%d}" if given else ""
    except ValueError:
        raise SwarmError(f'{flag} takes a day in UTC, such as 2026-03-01, not "{given}".') from None


def _reasons(store: Store, note: RunNoted) -> dict[tuple[str, int], str]:
    """The register holds no free text, so they are read from the ledger."""
    places = ((store.hash_at(made.seq - 1) or "", made.seq - 1) for made in note.decided if made.what != "approval")
    entries = (entry for place in places for entry in Log(store).entries(place, 1))
    return {(note.run, entry.seq): getattr(entry.event, "reason", "") for entry in entries}


def _signed(store: Store, note: RunNoted, signers: SignerList) -> dict[tuple[str, int], Signer | None]:
    """Who signed each signed decision, found as `verify` finds it."""
    found = {}
    for made in (made for made in note.decided if made.key):
        entry, signature = Log(store).entries((store.hash_at(made.seq - 1) or "", made.seq - 1), 2)
        signed = signature.event if isinstance(signature.event, DecisionSigned) else None
        found[note.run, made.seq] = signer_of(signers, note.run, Decision(made.what, entry, signed))
    return found


def _signed_in_register(note: RunNoted, signers: SignerList) -> dict[tuple[str, int], Signer | None]:
    """For a run whose ledger cannot say: by the keys' fingerprints alone."""
    found = {}
    for made in note.decided:
        lines = (line for line in signers.lines if line.fingerprint == made.key and not line.authority)
        names = [name for line in lines if line.holds_at(made.time) for name in line.names]
        found[note.run, made.seq] = signer_among(names, Actor(made.by, "login", False, None), signers)
    return found


def _over_budget(root: Path, notes: list[RunNoted], sound: set[str], signers: SignerList) -> Iterable[str]:
    """Only a large run with no approval is opened."""
    agreed, whole = agreed_budgets(root, signers), set(layout.without_cells([note.run for note in notes]))
    for note in notes:
        approved = any(made.what == "approval" and made.unit is None for made in note.decided)
        if note.n <= (budget := agreed(note.run)) or approved or note.run not in whole:
            continue
        if note.run in sound:
            with open_run(root, note.run) as opened:
                run = opened.run
                if run.approval == "user" or is_over_agreed(run, held_to(signers, run, budget)):
                    yield note.run
        elif note.spent or note.tally_seq or note.gave:  # A refused run has none of these.
            yield note.run


def _current(root: Path, store: Store, id: str, note: RunNoted | None) -> RunNoted:
    """Only a ledger that has changed since its last note is replayed."""
    whole = note is not None and len(note.decided) == note.decisions
    if note and whole and has_stamp(root, id, note.head):
        return note
    opened = run_in(root, store, id)
    if opened.log.proved == opened.run.head:
        put_stamp(root, id, opened.run.head)
    return note if note and whole and note.head == opened.run.head else note_of(opened.run)


class _Found(Struct):
    new: list[RunNoted] = []
    altered: list[MissingRun] = []
    reasons: dict[tuple[str, int], str] = {}
    signed: dict[tuple[str, int], Signer | None] = {}


def _look_at(root: Path, register: Register, present: list[str], signers: SignerList | None) -> _Found:
    latest, found, by_run = register.latest(), _Found(), defaultdict[str, list[RunNoted]](list)
    imported = {note.run for note in register.notes if note.imported}
    everyones = team_register(root, register)
    for note in everyones.notes[: everyones.theirs]:
        by_run[note.run] += [] if note.run in imported else [note]  # A colleague's run may go on after it was sent.
    for note in register.notes:
        by_run[note.run].append(note)
    for id in present:
        try:
            with closing(Store(root / layout.ledger_file(id))) as store:
                if lost := first_lost(by_run[id], store):
                    raise SwarmError(f"The register knows an event {lost} that it lacks: it was cut or rewritten.")
                if (note := _current(root, store, id, latest.get(id))) is not latest.get(id):
                    found.new.append(note)
                found.reasons |= _reasons(store, note)
                found.signed |= _signed(store, note, signers) if signers else {}
        except (SwarmError, OSError) as error:
            found.altered.append(gap(id, latest.get(id), str(error)))
    return found


def _signers(root: Path, file: PathLike | None, warnings: list[str]) -> SignerList | None:
    """None where there is no list. The project's own, if it cannot be read, allows nobody."""
    try:
        return read_signers(root, file)
    except SwarmError as error:
        if file is not None:
            raise
        warnings.append(str(error))
        return SignerList()


def audit(
    *,
    since: str | date | None = None,
    until: str | date | None = None,
    head: str | None = None,
    signers: PathLike | None = None,
    allow: Iterable[str] = (),
    directory: PathLike = ".",
    by: str | None = None,
) -> Audited:
    """Who decided what, the spend, the reviews blocked, and the runs that are gone. It updates the register.

    `signers` is your own allowed_signers file, in place of the project's. `allow` accepts `missing` runs,
    what is `unsigned`, a `rewritten` register or a `forked` run; or just one, as `rewritten:NAME` or `forked:RUN`.
    It covers the team, as far as `sync` has brought its registers.
    """
    root, period, warnings = (
        project_root(directory),
        Period(_day("--since", since), _day("--until", until)),
        list[str](),
    )
    if period.until and period.until < period.since:
        raise SwarmError(f"--until {period.until} is before --since {period.since}. Swap them.")
    head, listed = head and head.strip(), _signers(root, signers, warnings)
    words = [word.strip() for given in ([allow] if isinstance(allow, str) else allow) for word in given.split(",")]
    singly = {word for word in words if word.startswith(("rewritten:", "forked:"))}
    allowed = allowed_kinds(
        (word for word in words if word not in singly), ("missing", "unsigned", "rewritten", "forked")
    )
    require_head(head, "audit")
    register, present = read_register(root), catalog.ledger_ids(root)
    found = _look_at(root, register, present, listed)
    new, altered = sorted(found.new, key=lambda note: note.created_at), found.altered
    if new and register.problem is None and add_notes(root, new, actor(by)):
        register = read_register(root)
    elif new:
        register.notes += new
        warnings.append("The register could not be brought up to date, so its head does not vouch for all of this.")
    problem = register.problem
    if head and not any(known.startswith(head.lower()) for known in register.hashes):
        problem = problem or (
            f"This clone's register has no event with the hash {head}. If the head is from this clone, the register "
            "was cut, replaced or deleted. One from another clone can be checked only there."
        )
    everyones = team_register(root, register)
    notes, kept, theirs = everyones.latest(), set(present), everyones.elsewhere()
    recent = sorted(
        (note for note in notes.values() if period.holds(note.created_at)), key=lambda note: note.created_at
    )
    who = {note.run: name for note, name in reversed(list(zip(everyones.notes, everyones.by, strict=False)))}
    absent = [note for note in recent if note.run not in kept]
    missing = tuple(
        gap(note.run, note, "Its ledger is gone.", who.get(note.run)) for note in absent if note.run not in theirs
    )
    forks = forked(root, register, notes)
    every = *(note.spent for note in notes.values()), *(fork.spent for fork in forks)
    spent = [part for parts in every for part in parts if period.holds(part.day)]
    signed, over, sound = found.signed, tuple[str, ...](), kept.difference(one.run for one in altered)
    if listed is not None:
        over = tuple(_over_budget(root, recent, sound, listed))
        for note in notes.values():
            signed |= {at: one for at, one in _signed_in_register(note, listed).items() if at not in signed}
    made = tuple(decisions(notes.values(), period, found.reasons, signed))
    unsigned = 0 if listed is None else sum(one.signer is None or one.borrowed for one in made)
    if not (notes or present):
        problem = problem or f"There is no run in {root}, nor a register. Name a project with -d, or run: swarm sync"
    rewritten = doubts(root)
    parted = {fork.told: fork.ends[0].run for fork in forks if period.holds(fork.ends[0].created_at)}
    by_kind = {"missing": missing, "altered": altered, "unsigned": unsigned or over}
    kinds = {kind for kind, some in by_kind.items() if some}
    kinds |= {*(f"rewritten:{name}" for name in rewritten.values()), *(f"forked:{run}" for run in parted.values())}
    return Audited(
        status="failed" if problem else "qualified" if kinds else "clean",
        passed=not problem and all(kind.partition(":")[0] in allowed for kind in kinds - singly),
        since=period.since or None,
        until=period.until or None,
        runs=len(layout.without_cells([note.run for note in recent])),
        decisions=made,
        unsigned=unsigned,
        over_budget=over,
        spend=tuple(spend(spent)),
        spend_by_month=tuple(spend_by_month(spent)),
        reviews=review_share(recent),
        missing=missing,
        altered=tuple(altered),
        elsewhere=tuple(
            gap(note.run, note, "Its ledger was not sent.", who.get(note.run)) for note in absent if note.run in theirs
        ),
        rewritten=tuple(rewritten),
        tries=tuple(repeated(recent)),
        forked=tuple(parted),
        head=register.hashes[-1] if register.hashes else None,
        problem=problem,
        warnings=tuple(warnings),
    )
