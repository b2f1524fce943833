"""Where each unit stands, why it is not counted, and where the answers came from."""

from collections import Counter

from ledger import events as ev
from ledger.core.swarm.state import Swarm
from ledger.core.swarm.units import Unit

WAS_ERASED = "erased before it had answered, so it cannot be asked"


def last_words(run: Swarm, id: str) -> str:
    """The latest reason why it has no valid answer, for the person who drives the run."""
    unit = run.units[id]
    if id in run.erased_cards:
        return WAS_ERASED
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
    """By unit with no valid answer."""
    return {id: reason for id, unit in run.units.items() if (reason := standing(run, unit)[1])}


def skipped(run: Swarm) -> dict[str, list[str]]:
    """By reason, the units with no answer, but for the voided ones."""
    found: dict[str, list[str]] = {}
    for id, unit in run.units.items():
        state, reason = standing(run, unit)
        if reason and state != "voided":
            found.setdefault(reason, []).append(id)
    return found


def sources(run: Swarm) -> dict[str, int]:
    """How many of the answers came from each "agent/model", and by `save`, `file` and `import`."""
    return dict(Counter(answer.source.answered_by or answer.source.via for answer in run.answers.values()))


def source_lines(found: dict[str, int]) -> list[str]:
    return ["Answers from: " + ", ".join(f"{name} ({number})" for name, number in found.items())] if found else []
