"""What a swarm does next: which unit gets an agent, and what that agent is told besides its brief."""

from collections.abc import Iterable

from msgspec import Struct

from ledger import events as ev
from ledger import layout
from ledger.contracts.scopes import lineage
from ledger.contracts.units import scope_of
from ledger.core.approval import follows
from ledger.core.pacing import Standing
from ledger.core.resume import is_same_agent
from ledger.core.steps import told_of_gate
from ledger.core.swarm.state import CHANCES, Swarm
from ledger.methods import asking, pick
from ledger.methods.feedback import unit_note


class AskUnit(Struct, frozen=True):
    note: str
    """It follows the unit's brief."""


def works_in_project(run: Swarm) -> bool:
    """A fanout's agents edit the project's files. The others get no tools, and print their answer."""
    return run.kind == "fanout"


def chances_left(run: Swarm, unit: str) -> int:
    if run.units[unit].answer is not None or unit in run.erased_cards:
        return 0
    return max(0, CHANCES - run.chances_used.get(unit, 0))


def next_for_unit(run: Swarm, unit: str, method: int = asking.LATEST) -> AskUnit | None:
    if not chances_left(run, unit):
        return None
    form = "" if works_in_project(run) else asking.print_note(run.contract_for(unit), unit)
    if gate := run.works.failed_gates.get(unit):
        form += unit_note(told_of_gate(run.blob, gate))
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


def asking_order(run: Swarm) -> list[str]:
    """A unit that stopped an earlier pass goes last, so that it cannot hold up the others for ever."""
    return sorted(open_units(run), key=lambda id: run.units[id].tries)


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
    return run.answered < run.n or run.tallied is None or run.tallied.seq < last.seq or run.activity == "interrupted"


def scope_breach(run: Swarm, changed: Iterable[str], since_seq: int) -> ev.ScopeBreached | None:
    """`changed` is what changed in the project since that event. Agents work side by side, so none can be blamed."""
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
    """Of the units whose agents all worked in the project, since that event."""
    touched = {above for path in changed for above in lineage(path)}
    asked = (id for id, unit in run.units.items() if unit.answer is not None and unit.first_start_seq > since_seq)
    idle = tuple(id for id in asked if touched.isdisjoint(lineage(path)[0] for path in scope_of(run.cards[id])))
    return ev.ScopesUntouched(units=idle) if idle and not run.works.isolation else None
