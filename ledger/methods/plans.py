"""A fanout as plans for Nexus, the task runner of BMAD+."""

from collections.abc import Iterable
from typing import Any

from ledger import layout
from ledger.contracts.recorded import Card, scope_of

MOST_TASKS = 200
CHECKS = ("answer.cjs", "swarm-validate.cjs")
PROSE = ("objective", "acceptance", "authorizations")
_LONGEST_ID = 64


def max_parallel(wave: int) -> int:
    return min(wave, 32)


def _task(run: str, card: Card) -> dict[str, Any]:
    unit = str(card["id"])
    brief, answer = layout.brief_file(run, unit), layout.answer_file(run, unit)
    checks = [layout.in_tree(run, f"checks/{name}") for name in CHECKS]
    check = {
        "id": "answer",
        "command": "node",
        "args": [checks[0], f"--unit={unit}"],
        "cwd": ".",
        "timeoutMs": 30000,
    }
    return {
        "id": unit,
        "objective": f"Read the brief {brief} and follow it exactly; it is your whole instruction.",
        "acceptance": [f"{answer} holds a valid answer for unit {unit}."],
        "dependsOn": [],
        "scope": [*scope_of(card), answer],
        "artifacts": [answer],
        "resources": [brief, layout.in_tree(run, "cards.json"), layout.in_tree(run, "definition.json"), *checks],
        "checks": [check],
        "maxAttempts": 2,
        "deadlineMs": 3600000,
        "idempotent": True,
        "authorizations": ["Write only inside this task's scope."],
    }


def _plan_id(run: str, name: str, number: int) -> str:
    """The first plan has the run's id. The others add their number, at the cost of the name's end if need be."""
    end = run.removeprefix(name) + (f"-{number}" if number > 1 else "")
    return name[: _LONGEST_ID - len(end)] + end


def plans(run: str, definition: str, wave: int, cards: Iterable[Card]) -> list[dict[str, Any]]:
    tasks = [_task(run, card) for card in cards]
    return [
        {
            "id": _plan_id(run, definition, number),
            "maxParallel": max_parallel(wave),
            "config": {"swarm": run, "definition": definition},
            "tasks": tasks[start : start + MOST_TASKS],
        }
        for number, start in enumerate(range(0, len(tasks), MOST_TASKS), 1)
    ]
