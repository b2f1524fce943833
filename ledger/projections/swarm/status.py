"""Where a swarm stands, and what a reader of its results should be told beside them."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import msgspec
from msgspec import Struct

from ledger import events as ev
from ledger import layout
from ledger.contracts.definitions.brief import context_file
from ledger.core.gates import gate_result
from ledger.core.swarm.cards import origin_sentence
from ledger.core.swarm.outputs import brief_renderer
from ledger.core.swarm.state import Swarm
from ledger.core.swarm.units import AnswerSource, Unit
from ledger.projections.status import Files, Status, printed
from ledger.projections.swarm.stopped import stopped
from ledger.text import js
from ledger.text.escaping import count, first_few

_MOST_NAMED = 20


def record(run: Swarm) -> dict[str, Any]:
    inputs = msgspec.to_builtins(run.opening.inputs)
    follows = {"from": {"run": o.run, "head": o.head, "where": o.where}} if (o := run.origin) else {}
    if table := run.people or run.items:
        told = {name: value for name, value in msgspec.to_builtins(table).items() if name != "rows"}
        follows |= {"people" if run.people else "items": told}
    return {"pack": run.definition.pack, "title": run.title, **inputs, "n": run.opening.n, "seed": run.seed, **follows}


def edit_notice(run: Swarm, *units: str) -> str:
    if units[1:]:
        return (
            f"The answer files of {len(units)} units ({first_few(units, _MOST_NAMED)}) were edited after their answers "
            f"were filed; the first answers count. To reopen a unit: swarm void {run.id} UNIT --reason TEXT"
        )
    return (
        f"The answer file of {units[0]} was edited after its answer was filed; the first answer counts. "
        f"To reopen the unit: swarm void {run.id} {units[0]} --reason TEXT"
    )


def void_notices(run: Swarm, unit: str | None = None) -> list[str]:
    """One at most, which gives the first few persons and reasons."""
    alike: dict[tuple[str, str], list[str]] = {}
    for one in run.voidings:
        if unit in (None, one.unit):
            alike.setdefault((one.by, one.reason), []).append(one.unit)
    told = [
        f"{len(ids)} answers ({first_few(ids, _MOST_NAMED)}) were voided by {by}: {reason}"
        if ids[1:]
        else f"An answer of {ids[0]} was voided by {by}: {reason}"
        for (by, reason), ids in alike.items()
    ]
    more = (
        f"; and {count(len(told) - _MOST_NAMED, 'more reason')}, in: swarm log {run.id}" if told[_MOST_NAMED:] else ""
    )
    return ["; ".join([told[0], *(one[0].lower() + one[1:] for one in told[1:_MOST_NAMED])]) + more] if told else []


def notices(run: Swarm, *, alone: bool = True) -> tuple[str, ...]:
    """What stands beside the run's results. `alone` is false for a cell that is shown as part of its study."""
    edited = [unit.id for unit in run.units.values() if unit.edited]
    found = ([edit_notice(run, *edited)] if edited else []) + void_notices(run)
    if run.strays:
        files = count(len(run.strays), "file")
        found.append(f"{files} outside every scope changed while agents worked: {first_few(run.strays, 20)}")
    if run.kind == "fanout":
        found += work_notices(run)
    if isinstance(run.opening, ev.RunImported):
        found.append("This run was imported from bmad-plus swarm: who did what before the import is not on record.")
    if alone and (until := stopped([run])) and until.ended == "ceiling":
        found.append(until.sentence)
    if run.origin and not (run.series and run.series.number > 1):
        found.append(origin_sentence(run.origin, run.opening.n))
    if (people := run.people) and run.opening.n < people.among and not run.origin:
        rows = f"{run.opening.n} of the {people.among} rows of {people.file.path}"
        found.append(f"The cards are {rows}, drawn with seed {run.seed}.")
    if (items := run.items) and run.seed is not None and len(items.keys) < items.among and not run.origin:
        rows = f"{len(items.keys)} of the {items.among} in {items.file.path}"
        found.append(f"The items are {rows}, drawn with seed {run.seed}.")
    elif items and run.origin and len(items.keys) < items.among:
        found.append(f"The items are {len(items.keys)} of the {items.among} in {items.file.path}.")
    elif items and (empty := items.among - len(items.keys)):
        found.append(
            f"{empty} of the {items.among} items of {items.file.path} had nothing to judge, and were left out."
        )
    if run.cell and alone:
        from ledger.projections.log import cell_phrase

        found.append(f"This run is {cell_phrase(run.cell)}. To read it beside the others: swarm show {run.cell.study}")
    return tuple(found)


def staleness(run: Swarm) -> Iterator[str]:
    """What the last tally leaves out. Answer files that are not yet on record count too."""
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


# A swarm's files: its frozen inputs, its briefs, and those that the ledger keeps whole.


def files(run: Swarm, root: str, every_unit: bool) -> Files:
    def brief(unit: str) -> bytes:
        return render(unit, layout.answer_path(root, run.id, unit))

    render = brief_renderer(run)
    inputs: dict[str, Callable[[], bytes]] = {
        "definition.json": lambda: js.dumps(msgspec.to_builtins(run.definition)),
        "cards.json": lambda: js.dumps(list(run.all_cards.values())),
        "template.md": partial(run.blob, run.template),
        **{context_file(name, run.blob(digest)): partial(run.blob, digest) for name, digest in run.contexts.items()},
    }
    for name, content in inputs.items():
        if (path := layout.in_tree(run.id, name)) not in run.files:
            yield path, content
    for id, unit in run.units.items() if every_unit else ():
        if unit.briefed and (path := layout.brief_file(run.id, id)) not in run.files:
            yield path, partial(brief, id)
    yield from ((path, partial(run.blob, digest)) for path, digest in run.files.items())


# Where each unit stands, why it is not counted, and where the answers came from.


WAS_ERASED = "erased before it had answered, so it cannot be asked"


def last_words(run: Swarm, id: str) -> str:
    """The latest reason why it has no valid answer, for the person who drives the run."""
    unit = run.units[id]
    if id in run.withdrawn:
        return WAS_ERASED
    if id in run.batched:
        return "it waits in a batch"
    if run.works.held(id):
        return "its work is kept, and has yet to be checked"
    if isinstance(unit.setback, ev.AgentFinished):
        return unit.setback.message
    if isinstance(unit.setback, ev.WorkDropped):
        return unit.setback.reason
    return "; ".join(unit.setback.problems if unit.setback else unit.problems) or "no agent has answered"


def standing(run: Swarm, unit: Unit) -> tuple[str, str | None]:
    """Valid, invalid, missing or voided, and the reason."""
    if unit.state != "missing":
        return unit.state, unit.reason if unit.answer is None else None
    if unit.voided:
        voiding = next(voiding for voiding in reversed(run.voidings) if voiding.unit == unit.id)
        return "voided", f"voided by {voiding.by}: {voiding.reason}"
    return "missing", unit.setback_reason or unit.reason


def reasons(run: Swarm) -> dict[str, str]:
    """The reason for each unit that has no valid answer."""
    return {id: reason for id, unit in run.units.items() if (reason := standing(run, unit)[1])}


def sources(run: Swarm) -> dict[str, int]:
    """How many of the answers came from each "agent/model", and by `save`, `file` and `import`."""
    found = Counter[str]()
    given = (answer.source for answer in run.answers.values())
    for alike, answers in Counter([(one.via, one.agent, one.model) for one in given]).items():
        found[(source := AnswerSource(*alike)).answered_by or source.via] += answers
    return dict(found)


def source_lines(found: dict[str, int]) -> list[str]:
    return ["Answers from: " + ", ".join(f"{name} ({number})" for name, number in found.items())] if found else []


# What a fanout's units did to files.


class UnitChanges(Struct, frozen=True):
    """An isolated unit's last agent, in its copy of the project."""

    fate: str
    """`brought back`, `dropped`, `undone`, or `open` while its gates have yet to pass."""
    files: dict[str, str]
    """By path in its scope: `added`, `changed` or `removed`."""
    strays: tuple[str, ...]
    gates: tuple[str, ...]
    """How each gate went."""
    output: str | None
    """The output of a gate that failed."""


def _how(change: ev.FileChange) -> str:
    return "added" if change.before is None else "removed" if change.after is None else "changed"


def worked(run: Swarm, unit: str) -> UnitChanges | None:
    if (work := run.works.latest.get(unit)) is None or work.collected is None:
        return None
    files = {path: _how(change) for path, change in work.changes()}
    gates = tuple(f"{gate_result(gate)}: {gate.command}" for gate in work.gates)
    output = next((printed(run, gate.output) for gate in work.gates if gate.exit_code != 0), None)
    return UnitChanges(work.fate, files, tuple(run.works.strays.get(unit, ())), gates, output)


def worked_lines(work: UnitChanges) -> Iterator[str]:
    yield f"Files ({work.fate}): {', '.join(f'{path} ({how})' for path, how in work.files.items()) or 'none changed'}"
    if work.strays:
        yield f"Outside its scope, and dropped: {', '.join(work.strays)}"
    yield from (f"Gate {gate}" for gate in work.gates)


def brought_back(run: Swarm) -> dict[str, tuple[str, ...]]:
    """By unit, its files that are now the project's."""
    return {id: work.collected.paths for id in run.works.latest if (work := run.works.brought(id)) and work.collected}


def _removals(run: Swarm) -> Iterator[str]:
    for id in run.units if run.works.latest else ():
        work = run.works.brought(id)
        if work and (gone := [path for path, change in work.changes() if change.after is None]):
            yield f"{id} ({first_few(gone, 5)})"


def work_notices(run: Swarm) -> Iterator[str]:
    if removals := list(_removals(run)):
        told = f"{count(len(removals), 'unit')} removed files from the project: {first_few(removals, 20)}."
        yield f"{told} swarm void puts a unit's files back."
    if strays := run.works.strays:
        named = [f"{id} ({first_few(strays[id], 5)})" for id in run.units if id in strays]
        yield f"{count(len(named), 'unit')} strayed, and those changes were dropped: {first_few(named, 20)}."
    if run.works.unchanged:
        idle = [id for id in run.units if id in run.works.unchanged]
        scope = "its scope" if len(idle) == 1 else "their scopes"
        yield f"{count(len(idle), 'unit')} answered, but changed nothing in {scope}: {first_few(idle, 20)}."


STATUS = Status(
    record=record, files=files, notices=notices, left_out=left_out, staleness=staleness, proof_notes=proof_notes
)
