"""What earlier runs mean for a new one: the run that a follow-up comes from, and the rows that were erased."""

import os
from collections.abc import Collection
from pathlib import Path

from ledger import layout
from ledger.contracts.definitions.options import Options
from ledger.contracts.recorded import Card
from ledger.core.caveats import redactions
from ledger.core.erasure.matching import same_in, still_has
from ledger.core.state import Run
from ledger.core.swarm.cards import FollowedUnits, card_source, cards_meeting, own_cards
from ledger.core.swarm.cuts import Cut, lacking
from ledger.core.swarm.state import Swarm
from ledger.errors import Mismatch, SwarmError
from ledger.events import Input, Origin
from ledger.seal import encode
from ledger.storage.files.paths import input_path
from ledger.storage.ledger.catalog import ledger_ids
from ledger.storage.ledger.open_run import open_run, readable
from ledger.storage.ledger.register import read_register
from ledger.storage.proof.view import open_view
from ledger.text.escaping import count, first_few


def _which_cell(study: Run) -> str:
    from ledger.core.study import Study
    from ledger.projections.study.findings import findings  # Only this refusal needs the statistics.

    assert isinstance(study, Study)
    found = findings(study)
    leader = f" Its leader was asked in {first_few(found.rivals[0].runs, 4)}." if found.leader else ""
    return f"{leader} Name one of its cells, which this lists: swarm inspect {study.id}"


def _taken(run: Run, where: tuple[str, ...], erased_since: Collection[str] = ()) -> FollowedUnits:
    if not isinstance(run, Swarm):
        cell = _which_cell(run) if run.kind == "study" else ""
        raise SwarmError(f"--from takes a panel, a jury or a fanout, and run {run.id} is a {run.kind}.{cell}")
    if run.items:
        raise SwarmError(
            f"Run {run.id} is a jury over items. To ask about its answers, export it and give that to --items."
        )
    fields, answers = run.definition.answer.fields, run.answers
    if not answers:
        raise SwarmError(f"Run {run.id} has no counted answer to follow up. Once it has some: swarm tally {run.id}")
    askable = [card for id, card in run.cards.items() if id not in run.erased_cards and id not in erased_since]
    if answers.keys().isdisjoint(card["id"] for card in askable):
        raise SwarmError(f"Every unit that answered in run {run.id} was erased, so there is nobody to ask.")
    try:
        cards = cards_meeting(where, fields, askable, answers)
    except SwarmError as error:
        if not (run.people and lacking(run, Cut(where=where))):
            raise
        raise SwarmError(
            f"{error} A follow-up chooses only by the columns that run {run.id} named. For another, ask them all, "
            "and give --where to show or report."
        ) from None
    if not cards:
        raise SwarmError(
            f"None of the {count(len(answers), 'answer')} of run {run.id} has {' and '.join(where)}, so there is "
            f"nobody to ask. See what they said with: swarm show {run.id}"
        )
    said = {id: answers[id].whole() for id in (str(card["id"]) for card in cards)}
    listed = bool(own_cards(run.opening))
    about = run.id, run.head, run.kind, run.seed, where, len(answers), listed
    return FollowedUnits(*about, fields, cards, said, run.people, dict(run.varied))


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
        erased = opened.run.erased_cards if isinstance(opened.run, Swarm) else set()
    with open_view(root, name) as view:
        left_out = [f"Erased from run {view.run.id}, and so not asked: {first_few(sorted(erased), 5)}."]
        return _taken(view.run, options.where, erased), (*view.warnings, *(left_out if erased else ()))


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


def check_earlier(root: Path, ledger: Path, whole: Run, run: Swarm, origin: Origin) -> list[str]:
    """Compare a follow-up with its earlier run. `run` is `whole`, or its first cell. Gives notes; raises Mismatch."""
    places = (ledger.with_name(f"{origin.run}.db"), root / layout.ledger_file(origin.run))
    if (path := next(filter(os.path.isfile, places), None)) is None:
        return [
            f"The ledger of run {origin.run} is not at hand, so the cards and earlier answers were not held to it. "
            f"To check them, put {origin.run}.db beside this ledger."
        ]
    with open_run(root, path, or_file=True) as opened:
        seq = next((entry.seq for entry in opened.log.entries() if entry.hash == origin.head), None)
        if seq is None:
            raise Mismatch(1, f"it follows run {origin.run} at head {origin.head[:16]}, which that log does not have")
        erased = {
            unit for one in (whole, opened.run) for _, event in redactions(one) for unit in (event.unit, *event.units)
        }
        try:
            again = _taken(opened.run if seq == opened.run.seq else opened.log.fold(most=seq), origin.where)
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
    apart = f", but for {count(run.n - len(ours), 'redacted unit')}" if len(ours) < run.n else ""
    return [f"Its units, their cards and their earlier answers are those of run {origin.run} at event {seq}{apart}."]
