"""What earlier runs mean for a new one: the run that a follow-up comes from, and the rows that were erased."""

from collections.abc import Collection
from pathlib import Path

from ledger.contracts.definitions.options import Options
from ledger.contracts.recorded import Card
from ledger.core.caveats import redactions
from ledger.core.erasure.matching import same_in, still_has
from ledger.core.state import Run
from ledger.core.swarm.cards import FollowedUnits, card_source, recorded_rows
from ledger.core.swarm.following import followed_units, past_round
from ledger.core.swarm.rounds import PastRound, are_same, kept_of
from ledger.core.swarm.state import Swarm
from ledger.errors import Mismatch, SwarmError
from ledger.events import Input, LaterRound, Origin, RunCreated
from ledger.seal import encode
from ledger.storage.files.paths import input_path
from ledger.storage.ledger.catalog import ledger_ids
from ledger.storage.ledger.open_run import OpenRun, open_run, readable
from ledger.storage.ledger.register import read_register
from ledger.storage.ledger.rounds import ledger_of
from ledger.storage.proof.view import open_view
from ledger.text.escaping import count, first_few


def _which_cell(study: Run) -> str:
    from ledger.core.study import Study
    from ledger.projections.study.findings import findings  # Only this refusal needs the statistics.

    assert isinstance(study, Study)
    found = findings(study)
    leader = f" Its leader was asked in {first_few(found.rivals[0].runs, 4)}." if found.leader else ""
    return f"{leader} Name one of its cells, which this lists: swarm inspect {study.id}"


def _as_swarm(run: Run) -> Swarm:
    if not isinstance(run, Swarm):
        cell = _which_cell(run) if run.kind == "study" else ""
        raise SwarmError(f"--from takes a panel, a jury or a fanout, and run {run.id} is a {run.kind}.{cell}")
    return run


def _at_head(opened: OpenRun[Run], origin: Origin) -> Run:
    seq = next((entry.seq for entry in opened.log.entries() if entry.hash == origin.head), None)
    if seq is None:
        raise Mismatch(1, f"it follows run {origin.run} at head {origin.head[:16]}, which that log does not have")
    return opened.run if seq == opened.run.seq else opened.log.fold(most=seq)


def rounds_before(root: Path, run: Swarm, beside: Path | None = None) -> tuple[PastRound, ...]:
    """Each from its own ledger, which has all its texts; or where that is gone, as a later round keeps it."""
    if not (run.origin and (path := ledger_of(root, run.origin.run, beside))):
        return run.past_rounds
    with open_run(root, path, or_file=True) as opened:
        earlier = _as_swarm(_at_head(opened, run.origin))
        return *rounds_before(root, earlier, path), past_round(earlier)


def _taken(
    root: Path, found: Run, where: tuple[str, ...], erased_since: Collection[str] = (), beside: Path | None = None
) -> FollowedUnits:
    run = _as_swarm(found)
    return followed_units(run, where, erased_since, (*rounds_before(root, run, beside), past_round(run)))


def meant_by_latest(root: Path, options: Options) -> str:
    """Given again after an interruption, a command still means the run that it meant then."""
    with open_run(root, "latest", most=1) as opened:
        last = opened.run.members()[0]
    if not (isinstance(last, Swarm) and last.origin and options.definition):
        return "latest"
    same_file = last.opening.inputs.definition.path == input_path(root, "Definition", options.definition)
    return last.origin.run if same_file and last.origin.where == options.where else "latest"


def read_earlier(root: Path, name: str, options: Options) -> tuple[FollowedUnits, tuple[str, ...]]:
    """The run that a follow-up comes from, as of its last tally, with warnings of what that tally leaves out."""
    name = meant_by_latest(root, options) if name == "latest" else name
    with open_run(root, name, or_file=True) as opened:  # An erasure may have come after the tally.
        erased = opened.run.withdrawn if isinstance(opened.run, Swarm) else set()
        path = opened.store.path
    with open_view(root, name) as view:
        left_out = [f"Erased from run {view.run.id}, and so not asked: {first_few(sorted(erased), 5)}."]
        return _taken(root, view.run, options.where, erased, path), (*view.warnings, *(left_out if erased else ()))


def _table_of(run: Run) -> Input | None:
    """The file of its items, or of a panel's own cards."""
    if not isinstance(first := run.members()[0], Swarm) or first.origin:
        return None
    table = first.items or first.people
    return table.file if table else card_source(first.opening) if first.kind == "panel" else None


def _rows_of(run: Swarm, without: Collection[str] = ()) -> dict[str, Card]:
    rows = {key: run.item(key) for key in run.items.keys} if run.items else run.all_cards
    return {id: row for id, row in rows.items() if id not in without}


def require_no_erased_row(root: Path, new: Run) -> None:
    """`redact` leaves the user's own table alone, so a new run would record and send an erased row again."""
    if not (table := _table_of(new)) or not isinstance(ours := new.members()[0], Swarm):
        return
    noted = {note.run for note in read_register(root).notes if any(one.what == "redaction" for one in note.decided)}
    for id in ledger_ids(root):
        theirs = _table_of(begun) if (begun := readable(root, id, 1)) else None
        if not (
            theirs
            and (id in noted or theirs.sha256 == table.sha256 or theirs.path == table.path)
            and readable(root, id)
        ):
            continue
        with open_run(root, id, proved=False) as opened:
            erased = [name for _, e in redactions(opened.run) if (name := e.item if ours.items else e.unit)]
            if not erased or not isinstance(other := opened.run.members()[0], Swarm):
                continue
            rows = {id: _rows_of(other, erased), ours.id: _rows_of(ours)}
        openings = {id: other.opening, ours.id: ours.opening}
        same = {name: same_in(openings, rows.__getitem__, id, name, of_items=bool(ours.items)) for name in erased}
        doubted = [name for name in erased if other.items or other.people if still_has(rows[id], rows[ours.id], name)]
        if found := sorted({*doubted, *(one.certain[ours.id] for one in same.values() if ours.id in one.certain)}):
            raise SwarmError(
                f"{table.path} still has {first_few(found, 20)}, which run {other.driven_as} has on record as erased. "
                f"Take {'that row' if len(found) == 1 else 'those rows'} out of it. Nothing was sent or recorded."
            )


def _check_series(run: Swarm, origin: Origin, earlier: Run) -> None:
    """A later round is the one that was planned, and approved, with the round before it."""
    if not (ours := run.series) or ours.number == 1:
        return
    theirs = earlier.series if isinstance(earlier, Swarm) else None
    planned = theirs and (theirs.number + 1, theirs.later, earlier.approval == "user", earlier.opening.settings)
    later = (LaterRound(run.opening.inputs, origin.where), *ours.later)
    if planned != (ours.number, later, ours.approved, run.opening.settings):
        raise Mismatch(1, f"it is not the round that was planned and approved with run {origin.run}")


def _check_rounds(run: Swarm, again: FollowedUnits, *, is_whole: bool) -> None:
    """`is_whole` says that nothing was erased, so that the items can be compared too."""
    theirs = kept_of(again.rounds, run.placeholders, set(run.opening.units))
    for kept, other in zip(run.past_rounds[::-1], list(theirs)[::-1], strict=False):
        if not are_same(kept, other):
            raise Mismatch(1, f"what it keeps of run {kept.run} is not what was said there")
    if run.past_rounds and len(run.past_rounds) < len(again.rounds):
        raise Mismatch(1, f"it leaves out a round before run {again.run}")
    items = recorded_rows(run.opening, run.blob) if isinstance(run.opening, RunCreated) else None
    if is_whole and items != again.items:
        raise Mismatch(1, f"its items are not those of run {again.run}")


def check_earlier(root: Path, ledger: Path, whole: Run, run: Swarm, origin: Origin) -> list[str]:
    """Compare a follow-up with its earlier run. `run` is `whole`, or its first cell. Gives notes; raises Mismatch."""
    if (path := ledger_of(root, origin.run, ledger)) is None:
        return [
            f"The ledger of run {origin.run} is not at hand, so the cards and earlier answers were not held to it. "
            f"To check them, put {origin.run}.db beside this ledger."
        ]
    with open_run(root, path, or_file=True) as opened:
        then = _at_head(opened, origin)
        erased = {
            unit for one in (whole, opened.run) for _, event in redactions(one) for unit in (event.unit, *event.units)
        }
        _check_series(run, origin, then)
        try:
            again = _taken(root, then, origin.where, beside=path)
        except SwarmError as error:
            if erased:
                return [f"Since a redaction, its units cannot be chosen again from run {origin.run}."]
            raise Mismatch(1, f"its units cannot be chosen again ({error})") from None
    kept = {name: field for name, field in again.fields.items() if name in origin.fields or not field.free_text}
    ours = [(card, sorted(run.earlier[id].items())) for id, card in run.cards.items() if id not in erased]
    taken = zip(again.cards, again.said(kept), strict=True)
    theirs = [(card, sorted(said.items())) for card, (id, said) in taken if id not in erased]
    if encode((origin.run, run.kind, origin.among, origin.fields, run.people, ours)) != encode(
        (again.run, again.kind, again.among, kept, again.people, theirs)
    ):
        raise Mismatch(1, f"its units and their earlier answers are not those of run {origin.run} at that head")
    _check_rounds(run, again, is_whole=not erased)
    seq, apart = then.seq, f", but for {count(run.n - len(ours), 'redacted unit')}" if len(ours) < run.n else ""
    return [f"Its units, their cards and their earlier answers are those of run {origin.run} at event {seq}{apart}."]
