"""What a swarm does next: which unit gets an agent, and what that agent is told besides its brief."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from msgspec import Struct

from ledger import events as ev
from ledger import layout
from ledger.blobs import Digest, Keep
from ledger.contracts import limits
from ledger.contracts.definitions.units import lineage
from ledger.contracts.recorded import scope_of
from ledger.core.approval import follows
from ledger.core.gates import RunGate, gate_feedback, gate_result
from ledger.core.resume import is_same_agent
from ledger.core.state import Standing, may_hold_work
from ledger.core.swarm.answers import Ruling, take_agents_reply, take_reply
from ledger.core.swarm.state import CHANCES, Swarm
from ledger.core.swarm.units import Work
from ledger.errors import SwarmError
from ledger.methods import asking, pick, reading
from ledger.methods.asking import unit_note
from ledger.text.escaping import first_few


class AskUnit(Struct, frozen=True):
    note: str
    """What the agent is told after the unit's brief."""


def works_in_project(run: Swarm) -> bool:
    """Whether its agents edit files, as a fanout's do. Other agents get no tools, and print their answer."""
    return run.kind == "fanout"


def chances_left(run: Swarm, unit: str) -> int:
    if run.units[unit].answer is not None or unit in run.withdrawn or unit in run.batched:
        return 0
    return max(0, CHANCES - run.chances_used.get(unit, 0))


def next_for_unit(run: Swarm, unit: str, method: int = asking.LATEST) -> AskUnit | None:
    if not (run.is_due(unit) and chances_left(run, unit)):
        return None
    form = "" if works_in_project(run) else asking.print_note(run.contract_for(unit), unit)
    if gate := run.works.failed_gates.get(unit):
        form += unit_note(gate_feedback(run.blob, gate))
    return AskUnit(form + pick(asking.METHODS, method, "asking agents").second_chance(run.units[unit].faults))


def trial_result(run: Swarm, id: str) -> bool | None:
    """Whether the unit shows that its agent can work. A reply in the wrong form may yet be right the second time."""
    unit = run.units[id]
    if unit.answer is not None:
        return True
    if run.works.open(id):
        return None
    broke = isinstance(unit.setback, ev.AgentFinished) and unit.setback.failure in ("error", "timeout")
    return False if broke or id in run.out_of_chances else None


def open_units(run: Swarm) -> list[str]:
    return [id for id, unit in run.units.items() if unit.answer is None]


def drawn_order(run: Swarm) -> list[str]:
    """All units, in an order of which every start is a fair sample. An item's jurors stay together.

    A run with no seed draws by 0. A fanout is work and no sample, so it keeps the order of its file.
    """
    if works_in_project(run):
        return list(run.units)
    return sorted(run.units, key=run.turn)


def asking_order(run: Swarm) -> list[str]:
    """The open units, with those that were tried most often last, so that one cannot hold up the others for ever."""
    due = (id for id in drawn_order(run) if run.units[id].answer is None and run.is_due(id))
    return sorted(due, key=lambda id: run.units[id].tries)


def standing(run: Swarm) -> Standing:
    return Standing(
        run.answered,
        sum(not run.works.open(id) for id in run.out_of_chances) if run.works.isolation else len(run.out_of_chances),
        run.n,
    )


def goes_on(run: Swarm, agent: str, model: str | None, arguments: tuple[str, ...]) -> bool | None:
    """Whether a command with this agent takes up the run, which has the same work. None if it is another's run."""
    if (last := run.last_start) is None:
        awaits_agents = run.last_stop is not None or (follows(run) is not None and run.status == "ready")
        return True if awaits_agents and not run.last_pass_seq else None
    if not is_same_agent(last.start, agent, model, arguments):
        return None
    # A stop may come just as the last answers do. Whoever is told to give the command again must not pay again.
    is_cut_short = run.activity in ("interrupted", "waiting")
    return run.answered < run.n or run.tallied is None or run.tallied.seq < last.seq or is_cut_short


def scope_breach(run: Swarm, changed: Iterable[str], since_seq: int) -> ev.ScopeBreached | None:
    """The event for files outside every scope among those `changed` since that event. No one agent can be blamed."""
    ours = [layout.in_tree(run.id, name) for name in ("run.json", "tally.json", "tally.md")]
    ours += [layout.answer_file(run.id, id) for id in run.units]
    scopes = {lineage(path)[0] for path in (*ours, *(p for card in run.cards.values() for p in scope_of(card)))}
    strays = [path for path in changed if scopes.isdisjoint(lineage(path))]
    for id, unit in run.units.items():
        answer = unit.answer
        unasked = not 0 < unit.first_start_seq < unit.changed_seq  # No agent of its own had started.
        if answer and answer.source.via == "file" and answer.seq > since_seq and unasked:
            strays.append(layout.answer_file(run.id, id))
    return ev.ScopeBreached(paths=tuple(strays)) if strays else None


def untouched(run: Swarm, changed: Iterable[str], since_seq: int) -> ev.ScopesUntouched | None:
    """The event for units that answered since that event, and changed nothing in their scope.

    Not for isolated units.
    """
    touched = {above for path in changed for above in lineage(path)}
    asked = (id for id, unit in run.units.items() if unit.answer is not None and unit.first_start_seq > since_seq)
    idle = tuple(id for id in asked if touched.isdisjoint(lineage(path)[0] for path in scope_of(run.cards[id])))
    return ev.ScopesUntouched(units=idle) if idle and not run.works.isolation else None


# An isolated unit's files reach the project only from its scope, with a valid answer, and past every gate.


def chosen(kind: str, now: ev.Isolation | None, isolate: bool | None, gates: Sequence[str]) -> ev.Isolation | None:
    """The isolation that the options give. A fanout is isolated by default, and keeps its gates if none is given."""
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
    """The paths outside the unit's scope. Another spelling of a scope is inside, unless the two `are_distinct`."""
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
    """Whether a path can only name a file of the project. A ledger's paths are not taken on trust."""
    parts = path.replace("\\", "/").split("/")
    return "\0" not in path and not any(part.rstrip(". ").lower() in ("", ".git") for part in parts)


def _keeping(run: Swarm, known: Digest, keep: Keep, content: bytes) -> Digest:
    """Keep bytes, but reuse the name of a `known` blob that has them: storing them again would give another salt."""
    return known if content == run.blob(known) else keep(content)


def ruling(run: Swarm, work: Work, keep: Keep, method: int = reading.LATEST) -> Ruling | None:
    """Rule on an isolated unit's answer file; or on its reply, if there is no such file or only the reply is valid."""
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
    """The next move for work that has a valid answer. None when it is to be brought back."""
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
    return collected is None or len(collected.paths) != len(collected.files) or run.any_erased(*collected.blobs())


def to_undo(run: Swarm, unit: str) -> list[tuple[str, ev.FileChange]]:
    """The changes that take the unit's files back."""
    work = run.works.brought(unit)
    if work is None or work.collected is None or not work.collected.files:
        return []
    if run.foreign or was_erased(run, work):
        why = "the run was imported" if run.foreign else "the ledger's copies of them were erased"
        raise SwarmError(f"The files of {unit} cannot be undone: {why}. Nothing was voided. Add --keep-files.")
    return [(path, ev.FileChange(change.after, change.before)) for path, change in work.changes()]
