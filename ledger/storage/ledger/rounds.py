"""The other rounds of a run, as their own ledgers have them: which have begun, their caveats and their bill."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import cast

from msgspec.structs import replace

from ledger import events as ev
from ledger import layout
from ledger.core.caveats import Caveat, ProjectKnowledge, caveats
from ledger.core.register import gave, try_of
from ledger.core.state import Run, Spending, combined
from ledger.core.swarm.state import Swarm, rounds_behind
from ledger.errors import SwarmError
from ledger.storage.ledger.open_run import open_run
from ledger.storage.ledger.store import Store


def ledger_of(root: Path, run: str, beside: Path | None = None) -> Path | None:
    """Where an earlier round's ledger is, if it is at hand: `beside` another ledger, or in the project."""
    places = (*([beside.with_name(f"{run}.db")] if beside else ()), root / layout.ledger_file(run))
    return next(filter(os.path.isfile, places), None)


def before_in_series(run: Run) -> list[str]:
    """The earlier rounds that its own run file lists."""
    if not (isinstance(run, Swarm) and run.series):
        return []
    before = rounds_behind(run)
    return before[len(before) + 1 - run.series.number :]


def begun(root: Path, run: Swarm) -> list[str]:
    """The ids of all the rounds of its series that exist."""
    ids, of = [*before_in_series(run), run.id], run.series.of if run.series else 1
    while len(ids) < of and os.path.lexists(root / layout.ledger_file(layout.round_id(ids[0], len(ids) + 1))):
        ids.append(layout.round_id(ids[0], len(ids) + 1))
    return ids


def closed_by(root: Path, run: Run) -> str | None:
    """The latest round that has begun after it. Once there is one, its own units are asked no more."""
    return last if isinstance(run, Swarm) and (last := begun(root, run)[-1]) != run.id else None


def kept_rounds(run: Run) -> Iterator[tuple[int, ev.KeptRound]]:
    """Those on which its result rests, each with its number."""
    origin = run.origin if isinstance(run, Swarm) and rounds_behind(run) else None
    return enumerate(origin.rounds or () if origin else (), 1)


def not_at_hand(number: int, kept: ev.KeptRound) -> Caveat:
    lacks = f"Its ledger, {kept.run}.db, is not at hand or cannot be read"
    return Caveat("incomplete", f"Round {number}: {lacks}, so its answers are unchecked and its caveats unknown.")


def round_caveats(number: int, kept: ev.KeptRound, run: Run, store: Store, known: ProjectKnowledge) -> list[Caveat]:
    """`run` is that round after its whole log."""
    found = list(caveats(run, replace(known, of_rounds=())))
    if isinstance(run, Swarm) and run.head != kept.head:
        seq = next((row.seq for row in store.rows() if row.hash == kept.head.encode()), run.seq)
        if any(unit.changed_seq > seq for unit in run.units.values()):
            said = "Its answers changed after the next round had begun, and the figures here are from before that."
            found.append(Caveat("superseded", f"{said} Now: {gave(try_of(run))}."))
    return [Caveat(one.kind, f"Round {number}: {one.message}") for one in found]


def spent_before(root: Path, run: Run, beside: Path | None = None) -> Spending | None:
    """By the earlier rounds of its run file. None if it has none, or one is not at hand."""
    parts, spared = list[Spending](), 0
    for id in before_in_series(run):
        if (path := ledger_of(root, id, beside)) is None:
            return None
        try:
            with open_run(root, path, or_file=True, proved=False) as opened:
                earlier = cast(Swarm, opened.run)
        except SwarmError:
            return None
        spared = _spared(earlier, spared, parts)
        parts.append(earlier.spent)
    _spared(cast(Swarm, run), spared, parts)
    return combined(parts) if parts else None


def _spared(run: Swarm, before: int, parts: list[Spending]) -> int:
    """A unit that a stopping rule spared is spared each later round too, up to one that chooses its units."""
    if before and not (run.origin and run.origin.where):
        spent = run.spent
        parts.append(Spending(unasked=before, unasked_usd=spent.cost_usd and before * spent.cost_usd / spent.priced))
        return before
    return run.spent.unasked


def with_rounds_behind(
    root: Path, run: Run, store: Store, known: ProjectKnowledge, of_one: Callable[[Path, Run, Store], ProjectKnowledge]
) -> ProjectKnowledge:
    """`of_one` gives what the project knows of a round by itself."""
    found = []
    for number, kept in kept_rounds(run):
        try:
            if path := ledger_of(root, kept.run, store.path):
                with open_run(root, path, or_file=True, proved=False) as one:
                    found += round_caveats(number, kept, one.run, one.store, of_one(root, one.run, one.store))
        except SwarmError:
            path = None
        found += [] if path else [not_at_hand(number, kept)]
    return replace(known, of_rounds=tuple(found), spent_before=spent_before(root, run, store.path))
