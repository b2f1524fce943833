"""When the next agent may start, in any kind of run: pauses, the cost cap, and stopping a run that cannot work."""

from typing import NamedTuple

from msgspec import Struct

from ledger import events as ev
from ledger.core.state import Spending
from ledger.errors import SwarmError
from ledger.text.figures import dollars

PAUSES = (1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 60.0, 60.0)
"""Seconds to hold all starts back after each rate limit in a row. After the last, we stop."""
FEWEST_ON_TRIAL = 5
"""The fewest units whose failures are taken to show that the agent cannot work."""
MAX_WAVE = 1000


class Standing(NamedTuple):
    done: int
    failed: int
    total: int


class Pace(Struct):
    """Of one pass. Times are seconds on any steady clock."""

    wave: int
    max_cost: float | None = None
    stop: ev.PassEnded | None = None
    on_trial: dict[str, bool] = {}
    """The first wave's units, and whether each has met an error."""
    proven: bool = False
    pauses: int = 0
    paused_at: float = 0
    paused_until: float = 0


def wave_size(wave: int | None, default: int) -> int:
    if wave is not None and not (type(wave) is int and 1 <= wave <= MAX_WAVE):
        raise SwarmError(f"--wave must be an integer from 1 to {MAX_WAVE}.")
    return wave or default


def next_start(pace: Pace, spent: Spending, now: float) -> float | ev.PassEnded:
    """How many seconds the next agent must wait, or why none may start."""
    if pace.stop:
        return pace.stop
    if now < pace.paused_until:
        return pace.paused_until - now
    cost = spent.cost_usd or 0
    if pace.max_cost is not None and round(cost, 8) >= pace.max_cost:
        message = f"the run has cost {dollars(cost)} and --max-cost is {dollars(pace.max_cost)}"
        return ev.PassEnded(cause="max-cost", message=message)
    return 0


def note_start(pace: Pace, unit: str) -> None:
    if len(pace.on_trial) < max(pace.wave, FEWEST_ON_TRIAL):
        pace.on_trial.setdefault(unit, False)


def note_finish(pace: Pace, finish: ev.AgentFinished, began: float, now: float) -> float | ev.PassEnded:
    """The seconds of a new pause, if it calls for one, or why the pass must stop."""
    match finish.failure:
        case None:
            pace.proven, pace.pauses = True, 0
        case "missing" | "auth":
            return _cannot_go_on(finish, "cannot work")
        case "rate-limit" if began > pace.paused_at:  # Earlier starts met the same limit.
            if pace.pauses == len(PAUSES):
                return _cannot_go_on(finish, "is still rate-limited")
            pause = PAUSES[pace.pauses]
            pace.pauses, pace.paused_at, pace.paused_until = pace.pauses + 1, now, now + pause
            return pause
        case "error" if finish.unit in pace.on_trial:
            # When the whole first wave fails, as it does for an unknown model, so would the rest.
            pace.on_trial[finish.unit] = True
            if not pace.proven and len(pace.on_trial) >= FEWEST_ON_TRIAL and all(pace.on_trial.values()):
                return _cannot_go_on(finish, f"failed for each of the first {len(pace.on_trial)} units")
    return 0


def _cannot_go_on(finish: ev.AgentFinished, why: str) -> ev.PassEnded:
    return ev.PassEnded(cause="error", message=f"{finish.agent} {why}: {finish.message}")


def unpriced(agent: str) -> str:
    return f"The agent {agent} reports no cost, so --max-cost cannot count its work."


def uncounted_cost(pace: Pace, finish: ev.AgentFinished) -> str | None:
    """A warning where this agent's work escapes the cost cap."""
    if pace.max_cost is None or finish.cost_usd is not None:
        return None
    if finish.failure == "timeout":
        return "An agent that timed out reported no cost, so --max-cost did not count its work."
    return unpriced(finish.agent) if finish.failure is None else None
