"""Where each unit stands, and why it is not counted."""

from ledger import events as ev
from ledger.core.state import Swarm

Setback = ev.AnswerRefused | ev.AgentFinished


def _setbacks(run: Swarm) -> dict[str, Setback]:
    """The last of each unit since it was last reopened. An answer file's problems say more than a reply about it."""
    found: dict[str, Setback] = {}
    for entry in run.entries:
        match event := entry.event:
            case ev.AnswerVoided():
                found.pop(event.unit, None)
            case ev.AgentFinished() if event.failure:
                found[event.unit] = event
            case ev.AnswerRefused(cause="invalid") if not (event.via == "agent" and run.units[event.unit].problems):
                found[event.unit] = event
    return found


def _in_full(setback: Setback) -> str:
    return setback.message if isinstance(setback, ev.AgentFinished) else "; ".join(setback.problems)


def _fit_to_send(setback: Setback) -> str:
    """A failure's message is left out: it names hosts and paths, and results are sent on."""
    if isinstance(setback, ev.AgentFinished):
        return f"its last agent failed ({setback.failure})"
    return f"its last reply was refused: {_in_full(setback)}"


def last_words(run: Swarm) -> dict[str, str]:
    """For each unit with no valid answer, the latest reason why, for the person who drives the run."""
    setbacks = _setbacks(run)
    return {
        id: _in_full(setbacks[id]) if id in setbacks else "; ".join(unit.problems) or "no agent has answered"
        for id, unit in run.units.items()
        if unit.answer is None
    }


def standings(run: Swarm) -> dict[str, tuple[str, str | None]]:
    """By unit: valid, invalid, missing or voided, and the reason.

    The tally says "no answer file" of a unit whose reply was refused, as of one that was never asked.
    """
    voided = {voiding.unit: f"voided by {voiding.by}: {voiding.reason}" for voiding in run.voidings}
    setbacks, found = _setbacks(run), dict[str, tuple[str, str | None]]()
    for id, unit in run.units.items():
        if unit.state != "missing":
            found[id] = unit.state, unit.reason if unit.answer is None else None
        elif unit.voided:
            found[id] = "voided", voided[id]
        else:
            found[id] = "missing", _fit_to_send(setbacks[id]) if id in setbacks else unit.reason
    return found


def skipped(run: Swarm) -> dict[str, list[str]]:
    """By reason, the units with no answer, but for the voided ones."""
    found: dict[str, list[str]] = {}
    for id, (state, reason) in standings(run).items():
        if reason and state != "voided":
            found.setdefault(reason, []).append(id)
    return found
