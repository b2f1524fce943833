"""What a fanout's units did to files."""

from collections.abc import Iterator

from msgspec import Struct

from ledger import events as ev
from ledger.core.steps import gate_result
from ledger.core.swarm.state import Swarm
from ledger.projections.parts import printed
from ledger.text.escaping import count, first_few


class Worked(Struct, frozen=True):
    """An isolated unit's last agent, in its copy of the project."""

    fate: str
    """`brought back`, `dropped`, `undone`, or `open` while its gates have yet to pass."""
    files: dict[str, str]
    """By path in its scope: `added`, `changed` or `removed`."""
    strays: tuple[str, ...]
    gates: tuple[str, ...]
    """How each went."""
    output: str | None
    """Of a gate that failed."""


def _how(change: ev.FileChange) -> str:
    return "added" if change.before is None else "removed" if change.after is None else "changed"


def worked(run: Swarm, unit: str) -> Worked | None:
    if (work := run.works.latest.get(unit)) is None or work.collected is None:
        return None
    files = {path: _how(change) for path, change in work.changes()}
    gates = tuple(f"{gate_result(gate)}: {gate.command}" for gate in work.gates)
    output = next((printed(run, gate.output) for gate in work.gates if gate.exit_code != 0), None)
    return Worked(work.fate, files, tuple(run.works.strays.get(unit, ())), gates, output)


def worked_lines(work: Worked) -> Iterator[str]:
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
