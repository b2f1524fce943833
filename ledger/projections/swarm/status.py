"""Where a swarm stands, and what a reader of its results should be told beside them."""

from collections.abc import Iterator
from typing import Any

import msgspec

from ledger import events as ev
from ledger.core.swarm.follow_up import origin_sentence
from ledger.core.swarm.state import Swarm
from ledger.projections.status import Status
from ledger.text.escaping import count, first_few


def record(run: Swarm) -> dict[str, Any]:
    inputs = msgspec.to_builtins(run.opening.inputs)
    follows = {"from": {"run": o.run, "head": o.head, "where": o.where}} if (o := run.origin) else {}
    if table := run.people or run.items:
        told = {name: value for name, value in msgspec.to_builtins(table).items() if name != "rows"}
        follows |= {"people" if run.people else "items": told}
    return {"pack": run.definition.pack, "title": run.title, **inputs, "n": run.n, "seed": run.seed, **follows}


def edit_notice(run: Swarm, unit: str) -> str:
    return (
        f"The answer file of {unit} was edited after its answer was filed; the first answer counts. "
        f"To reopen the unit: swarm void {run.id} {unit} --reason TEXT"
    )


def void_notices(run: Swarm, unit: str | None = None) -> list[str]:
    return [f"An answer of {v.unit} was voided by {v.by}: {v.reason}" for v in run.voidings if unit in (None, v.unit)]


def notices(run: Swarm, *, alone: bool = True) -> tuple[str, ...]:
    """`alone` is false for a cell that is shown as part of its study."""
    found = [edit_notice(run, unit.id) for unit in run.units.values() if unit.edited] + void_notices(run)
    if run.strays:
        files = count(len(run.strays), "file")
        found.append(f"{files} outside every scope changed while agents worked: {first_few(run.strays, 20)}")
    if run.kind == "fanout":
        from ledger.projections.swarm.worked import work_notices  # Other runs start faster without it.

        found += work_notices(run)
    if isinstance(run.opening, ev.RunImported):
        found.append("This run was imported from bmad-plus swarm: who did what before the import is not on record.")
    if run.origin:
        found.append(origin_sentence(run.origin, run.n))
    if (people := run.people) and run.n < people.among and not run.origin:
        found.append(
            f"The cards are {run.n} of the {people.among} rows of {people.file.path}, drawn with seed {run.seed}."
        )
    if (items := run.items) and (empty := items.among - len(items.keys)):
        found.append(
            f"{empty} of the {items.among} items of {items.file.path} had nothing to judge, and were left out."
        )
    if run.cell and alone:
        from ledger.projections.log import cell_phrase

        found.append(f"This run is {cell_phrase(run.cell)}. To read it beside the others: swarm show {run.cell.study}")
    return tuple(found)


def staleness(run: Swarm) -> Iterator[str]:
    """Answer files that a reader has laid over the log count too."""
    later = run.changes_since_tally + sum(run.units[id].answer is not None for id in run.waiting)
    if run.tallied and later:
        yield f"{count(later, 'answer')} came or went after the last tally. To count again: swarm tally {run.id}"


def left_out(run: Swarm) -> Iterator[str]:
    again = "Its agents are at work." if run.has_driver else f"Run: swarm tally {run.id}"
    if run.tallied is None:
        yield f"Run {run.id} has no tally yet: these are the answers in its log so far. {again}"
    elif run.changes_since_tally:
        yield (
            f"Run {run.id} had {count(run.changes_since_tally, 'answer')} filed or voided after its last tally, "
            f"which these results do not reflect. {again}"
        )
    if run.waiting:
        files = count(len(run.waiting), "answer file")
        yield f"Run {run.id} has {files} not yet taken in, which these results omit. {again}"


def proof_notes(run: Swarm) -> Iterator[str]:
    if run.tallied is None:
        yield "No tally is on record yet."
    elif later := run.changes_since_tally:
        yield f"{count(later, 'answer')} came or went after the last tally; run swarm tally to count again."
    if isinstance(run.opening, ev.RunImported):
        yield "The cards were imported as they were: without the profile they cannot be dealt again."


STATUS = Status(record=record, notices=notices, left_out=left_out, staleness=staleness, proof_notes=proof_notes)
