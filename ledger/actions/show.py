"""`show`: a run's last tally, or all that is known of one unit."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from ledger import events as ev
from ledger.contracts.answer import Answer
from ledger.contracts.units import Card
from ledger.core.state import AnyRun, Swarm, require_unit
from ledger.methods import briefs
from ledger.methods.counting import tally
from ledger.projections.bill import Bill, bill
from ledger.projections.log import concerns, sentence, who
from ledger.projections.parts import Part, outcome_lines, parts
from ledger.projections.swarm.notices import notices
from ledger.projections.swarm.standings import standings
from ledger.projections.swarm.uncertainty import Uncertainty, uncertainty
from ledger.result import Result
from ledger.storage.paths import PathLike
from ledger.storage.tallied_view import Snapshot, open_snapshot
from ledger.text.encoding import text_of


class Shown(Result, frozen=True, kw_only=True):
    status: str = "shown"
    disclosure: str
    run: str
    kind: str
    title: str
    head: str
    """It vouches for all that is shown, but for the warnings."""
    warnings: tuple[str, ...]


class ShownTally(Shown, frozen=True, kw_only=True):
    tally: dict[str, Any]
    reasons: dict[str, str]
    """Why each skipped unit has no answer: more than the tally, which never changes, can say."""
    tallied_at: str | None
    uncertainty: Uncertainty
    bill: Bill | None


class ShownFlow(Shown, frozen=True, kw_only=True):
    outcome: list[str]
    parts: tuple[Part, ...]
    bill: Bill | None


class Happening(Struct, frozen=True):
    seq: int
    time: str
    by: str
    summary: str
    refused: str | None
    """The reply or the file that was refused."""


class ShownUnit(Shown, frozen=True, kw_only=True):
    unit: str
    state: str
    reason: str | None
    card: Card
    brief: str
    briefed: bool
    attempts: tuple[Happening, ...]
    answer: Answer | None


class ShownPart(Shown, frozen=True, kw_only=True):
    part: Part
    attempts: tuple[Happening, ...]


def _common(run: AnyRun, warnings: tuple[str, ...]) -> dict[str, Any]:
    named = {"disclosure": run.disclosure, "run": run.id, "kind": run.kind, "title": run.title}
    return named | {"head": run.head, "warnings": warnings}


def _attempts(run: AnyRun, unit: str, blob: briefs.Blobs) -> Iterator[Happening]:
    for entry in run.entries:
        if concerns(event := entry.event, unit):
            refused = text_of(blob(event.raw)) if isinstance(event, ev.AnswerRefused) and event.raw else None
            yield Happening(entry.seq, entry.time, who(entry.actor), sentence(event), refused)


def _unit_warnings(snapshot: Snapshot, id: str) -> Iterator[str]:
    counted, logged, laid_over = snapshot.run, snapshot.logged, snapshot.book.run
    assert isinstance(counted, Swarm) and isinstance(logged, Swarm) and isinstance(laid_over, Swarm)
    unit, seen, again = logged.units[id], laid_over.units[id], f"Run: swarm tally {logged.id}"
    if (unit.file, unit.problems) != (seen.file, seen.problems):
        yield f"The answer file of {id} has not been taken in yet, and is not shown. {again}"
    if logged.tallied is None and unit.answer is not None:
        yield f"Run {logged.id} has no tally yet. {again}"
    elif unit.filed != counted.units[id].filed:
        yield f"The answer of {id} was filed or voided after the last tally. {again}"
    yield from (notice for notice in notices(laid_over) if f" of {id} " in notice)


def _one(snapshot: Snapshot, id: str) -> ShownUnit | ShownPart:
    run, blob = snapshot.logged, snapshot.book.blob
    require_unit(run, id)
    attempts = tuple(_attempts(run, id, blob))
    if not isinstance(run, Swarm):
        part = next(part for part in parts(run, blob) if part.id == id)
        return ShownPart(**_common(run, snapshot.warnings), part=part, attempts=attempts)
    unit = run.units[id]
    # As its digest was taken: where the project lay when the brief was written is not on record.
    brief = briefs.renderer(run, blob)(id, "{{answer.path}}")
    return ShownUnit(
        **_common(run, tuple(_unit_warnings(snapshot, id))),
        unit=id,
        state=unit.state,
        reason=standings(run)[id][1],
        card=unit.card,
        brief=text_of(brief),
        briefed=unit.briefed,
        attempts=attempts,
        answer=unit.answer,
    )


def show(
    run: PathLike, unit: str | None = None, *, directory: PathLike = "."
) -> ShownTally | ShownFlow | ShownUnit | ShownPart:
    """A run as of its last tally, or one unit, step or issue as of now. Records nothing and writes nothing."""
    with open_snapshot(directory, run) as snapshot:
        if unit is not None:
            return _one(snapshot, unit)
        state = snapshot.run
        common: dict[str, Any] = _common(state, snapshot.warnings) | {"bill": bill(state.attempts.values())}
        if not isinstance(state, Swarm):
            return ShownFlow(**common, outcome=outcome_lines(state), parts=parts(state, snapshot.book.blob))
        at = state.tallied.time if state.tallied else None
        reasons = {id: reason for id, (_, reason) in standings(state).items() if reason}
        return ShownTally(**common, tally=tally(state), reasons=reasons, tallied_at=at, uncertainty=uncertainty(state))
