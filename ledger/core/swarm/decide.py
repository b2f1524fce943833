"""Which units get an agent, and what an agent with no tools is told."""

from collections import Counter

from ledger import events as ev
from ledger.contracts.answer import Contract, Field
from ledger.core.state import Swarm
from ledger.text import js

CHANCES = 2
"""For each unit, in one pass: a first attempt and a second chance."""


def chances_used(run: Swarm) -> Counter[str]:
    """A pass that was cut short is resumed, so its attempts count; one that ran to its end is over."""
    used: Counter[str] = Counter()
    for entry in run.entries[run.passed :]:
        if isinstance(event := entry.event, ev.AgentFinished):
            used[event.unit] += run.attempts[event.start].counts
        elif isinstance(event, ev.AnswerVoided):
            del used[event.unit]
    return used


def unasked(run: Swarm, after: int) -> list[str]:
    """Units whose answer file appeared, after event `after`, before any agent of theirs had started."""
    first = {attempt.start.unit: attempt.seq for attempt in reversed(run.attempts.values())}
    return [
        id
        for id, unit in run.units.items()
        if unit.filed and isinstance(unit.filed.event, ev.AnswerFiled) and unit.filed.event.via == "file"
        if after < unit.filed.seq < first.get(id, unit.filed.seq + 1)
    ]


def _kind_of(field: Field) -> str:
    bounds = [
        f"{word} {js.number_text(v)}" for word, v in (("at least", field.min), ("at most", field.max)) if v is not None
    ]
    match field.type:
        case "boolean":
            return "true or false"
        case "enum":
            return f"one of {', '.join(map(js.compact, field.values))}"
        case "list":
            return f"a list of at most {field.max_items} texts"
        case "string":
            return f"a text of {field.min or 0} to {field.max} characters"
        case _:
            return ", ".join(["an integer" if field.type == "integer" else "a number", *bounds])


def print_note(contract: Contract, unit: str) -> str:
    """It follows the unchanged brief, and speaks of form only."""
    fields = [
        f'- "{name}"{"" if name in contract.required else " (optional)"}: {_kind_of(field)}'
        for name, field in contract.fields.items()
    ]
    told = "You have no tools and cannot write files. Print your answer instead, as one JSON object with these fields:"
    return "\n".join(["", "", "---", told, f'- "id": "{unit}"', *fields, ""])
