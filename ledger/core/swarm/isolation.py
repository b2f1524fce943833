"""An isolated unit's files reach the project only from its scope, with a valid answer, and past every gate."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from ledger import events as ev
from ledger.blobs import Digest, Keep, is_erased
from ledger.contracts import limits
from ledger.contracts.scopes import lineage
from ledger.contracts.units import scope_of
from ledger.core.failures import may_hold_work
from ledger.core.steps import RunGate, gate_result
from ledger.core.swarm.answers import Ruling, take_agents_reply, take_reply
from ledger.core.swarm.state import Swarm
from ledger.core.swarm.works import Work
from ledger.errors import SwarmError
from ledger.methods import reading
from ledger.text.escaping import first_few


def chosen(kind: str, now: ev.Isolation | None, isolate: bool | None, gates: Sequence[str]) -> ev.Isolation | None:
    """A fanout is isolated unless this very command says otherwise. With no gates given, those of `now` stay."""
    if (isolate or gates) and kind != "fanout":
        raise SwarmError(f"--isolate and --gate go with a fanout. The agents of a {kind} change no files.")
    if kind != "fanout" or isolate is False:
        if gates:
            raise SwarmError("--gate runs in a unit's own copy of the project. Add --isolate, or leave out --gate.")
        return None
    if len(gates) > limits.MOST_UNIT_GATES or not all(gate.strip() and "\0" not in gate for gate in gates):
        raise SwarmError(f"--gate takes a shell command, and may be given {limits.MOST_UNIT_GATES} times.")
    return ev.Isolation(tuple(gates) or (now.gates if now else ()))


def outside_scope(
    run: Swarm, unit: str, paths: Iterable[str], are_distinct: Callable[[str, str], bool] = lambda *_: False
) -> list[str]:
    """Another spelling of a scope is that scope, unless the file system has both and they `are_distinct`."""
    scope: dict[str, list[str]] = {}
    for written in scope_of(run.cards[unit]):
        scope.setdefault(lineage(written)[0], []).append(written)

    def is_inside(path: str) -> bool:
        pairs = (
            (written, path.rsplit("/", up)[0])
            for up, folded in enumerate(lineage(path))
            for written in scope.get(folded, ())
        )
        return any(written == found or not are_distinct(written, found) for written, found in pairs)

    return [path for path in paths if not is_inside(path)]


def is_plain(path: str) -> bool:
    """Whether it can lead nowhere but to a file of the project. A ledger's paths are not taken on trust."""
    parts = path.replace("\\", "/").split("/")
    return "\0" not in path and not any(part.rstrip(". ").lower() in ("", ".git") for part in parts)


def _keeping(run: Swarm, known: Digest, keep: Keep, content: bytes) -> Digest:
    """A blob that an earlier commit stored would get another salt, and so another name."""
    return known if content == run.blob(known) else keep(content)


def ruling(run: Swarm, work: Work, keep: Keep, method: int = reading.LATEST) -> Ruling | None:
    """On the answer file in its copy; or on its agent's reply, if there is no such file or only the reply is valid."""
    finish, file = work.attempt.finish, work.collected and work.collected.answer
    if finish is None or not may_hold_work(finish.failure):
        return None
    written = None
    if file:
        unit = run.units[finish.unit]
        written = take_reply(run, unit, run.blob(file), partial(_keeping, run, file, keep), "agent", method)
        if written.answer is not None:
            return written
    said = take_agents_reply(run, finish, partial(_keeping, run, finish.text, keep), method)
    return said if written is None or (said and said.answer is not None) else written


def next_for_work(run: Swarm, work: Work) -> RunGate | ev.WorkDropped | None:
    """For work with a valid answer. None when it is to be brought back."""
    unit = work.attempt.start.unit
    if work.collected and work.collected.too_large:
        most = f"{limits.MOST_UNIT_FILES} files or {limits.UNIT_FILES_BYTES >> 20} MiB"
        reason = f"it changed more than {most} in its scope, which needs --no-isolate"
        return ev.WorkDropped(unit=unit, cause="size", reason=reason)
    if work.gates and (last := work.gates[-1]).exit_code != 0:
        return ev.WorkDropped(unit=unit, cause="gate", reason=f"its gate {gate_result(last)}")
    left = run.works.gates[len(work.gates) :]
    return RunGate(unit, left[0]) if left else None


def without_answer(unit: str) -> ev.WorkDropped:
    return ev.WorkDropped(unit=unit, cause="answer", reason="it has no valid answer")


def in_conflict(unit: str, paths: Sequence[str]) -> ev.WorkDropped:
    reason = f"{first_few(paths, 5)} changed in the project while it worked"
    return ev.WorkDropped(unit=unit, cause="conflict", reason=reason)


def was_erased(run: Swarm, work: Work) -> bool:
    collected = work.collected
    if collected is None or len(collected.paths) != len(collected.files):
        return True
    return any(name and is_erased(run.blob(name)) for name in collected.blobs())


def to_undo(run: Swarm, unit: str) -> list[tuple[str, ev.FileChange]]:
    """The changes that take the unit's files back."""
    work = run.works.brought(unit)
    if work is None or work.collected is None or not work.collected.files:
        return []
    if run.foreign or was_erased(run, work):
        why = "the run was imported" if run.foreign else "the ledger's copies of them were erased"
        raise SwarmError(f"The files of {unit} cannot be undone: {why}. Nothing was voided. Add --keep-files.")
    return [(path, ev.FileChange(change.after, change.before)) for path, change in work.changes()]
