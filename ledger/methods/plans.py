"""A fanout as plans for Nexus, the task runner of BMAD+."""

from typing import Any

from ledger import layout
from ledger.contracts.units import scope_of
from ledger.core.state import Swarm, Unit

MOST_TASKS = 200
CHECKS = ("answer.cjs", "swarm-validate.cjs")
PROSE = ("objective", "acceptance", "authorizations")
_LONGEST_ID = 64


def max_parallel(run: Swarm) -> int:
    return min(run.wave, 32)


def _task(run: Swarm, unit: Unit) -> dict[str, Any]:
    brief, answer = layout.brief_file(run.id, unit.id), layout.answer_file(run.id, unit.id)
    checks = [layout.in_tree(run.id, f"checks/{name}") for name in CHECKS]
    check = {
        "id": "answer",
        "command": "node",
        "args": [checks[0], f"--unit={unit.id}"],
        "cwd": ".",
        "timeoutMs": 30000,
    }
    return {
        "id": unit.id,
        "objective": f"Read the brief {brief} and follow it exactly; it is your whole instruction.",
        "acceptance": [f"{answer} holds a valid answer for unit {unit.id}."],
        "dependsOn": [],
        "scope": [*scope_of(unit.card), answer],
        "artifacts": [answer],
        "resources": [brief, layout.in_tree(run.id, "cards.json"), layout.in_tree(run.id, "definition.json"), *checks],
        "checks": [check],
        "maxAttempts": 2,
        "deadlineMs": 3600000,
        "idempotent": True,
        "authorizations": ["Write only inside this task's scope."],
    }


def _plan_id(run: Swarm, number: int) -> str:
    """The first plan has the run's id. The others add their number, at the cost of the name's end if need be."""
    name = run.definition.id
    end = run.id.removeprefix(name) + (f"-{number}" if number > 1 else "")
    return name[: _LONGEST_ID - len(end)] + end


def plans(run: Swarm) -> list[dict[str, Any]]:
    tasks = [_task(run, unit) for unit in run.units.values()]
    return [
        {
            "id": _plan_id(run, number),
            "maxParallel": max_parallel(run),
            "config": {"swarm": run.id, "definition": run.definition.id},
            "tasks": tasks[start : start + MOST_TASKS],
        }
        for number, start in enumerate(range(0, len(tasks), MOST_TASKS), 1)
    ]
