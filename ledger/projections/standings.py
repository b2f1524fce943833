"""Where each unit stands, and why it is not counted."""

from ledger import events as ev
from ledger.state import Swarm


def _setbacks(run: Swarm) -> dict[str, str]:
    """The last of each unit. A failure's message is left out: it names hosts and paths, and results are sent on."""
    found = {}
    for entry in run.entries:
        if isinstance(event := entry.event, ev.AnswerRefused) and event.cause == "invalid":
            found[event.unit] = f"its last reply was refused: {'; '.join(event.problems)}"
        elif isinstance(event, ev.AgentFinished) and event.failure:
            found[event.unit] = f"its last agent failed ({event.failure})"
    return found


def standings(run: Swarm) -> dict[str, tuple[str, str | None]]:
    """By unit: valid, invalid, missing or voided, and the reason.

    The tally says "no answer file" of a unit whose reply was refused, as of one that was never asked.
    """
    voided = {voiding.unit: f"voided by {voiding.by}: {voiding.reason}" for voiding in run.voidings}
    setbacks, found = _setbacks(run), dict[str, tuple[str, str | None]]()
    for id, unit in run.units.items():
        if unit.state != "missing":
            found[id] = unit.state, unit.reason if unit.answer is None else None
        else:
            found[id] = ("voided", voided[id]) if unit.voided else ("missing", setbacks.get(id, unit.reason))
    return found


def skipped(run: Swarm) -> dict[str, list[str]]:
    """By reason, the units with no answer, but for the voided ones."""
    found: dict[str, list[str]] = {}
    for id, (state, reason) in standings(run).items():
        if reason and state != "voided":
            found.setdefault(reason, []).append(id)
    return found
