"""When the next agent may start, in any kind of run: pauses after a passing failure, and the cost cap."""

from collections import Counter
from typing import NamedTuple

from msgspec import Struct, field

from ledger import events as ev
from ledger.core.failures import FATAL, PASSING
from ledger.core.state import ENDPOINTS, MOST_NAMED, Run
from ledger.errors import SwarmError
from ledger.text.escaping import count, first_few
from ledger.text.figures import dollars

PAUSES = (1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 60.0, 60.0)
"""Seconds to hold all starts back after each passing failure in a row. After the last, we stop."""
OUTAGE_PAUSES = 5
"""An outage gets only the first few: a limit lifts by the minute, and a server that is down may stay so."""
LONGEST_PAUSE = 600.0
"""Told to wait longer, we stop and say so."""
MAX_WAVE = 1000
WIDENING = 2
"""A narrowed wave gains about so many places each time that all of its agents have answered."""
MARGIN = 2
"""Side by side, each request reserves so many times the dearest so far: the next replies may all be longer."""


class Standing(NamedTuple):
    done: int
    failed: int
    total: int


class Pace(Struct):
    """Of one pass. Times are seconds on any steady clock."""

    wave: int
    max_cost: float | None = None
    first_seq: int = 0
    """Where the pass began. An earlier agent that has not finished never will."""
    stop: ev.PassEnded | None = None
    pauses: int = 0
    paused_at: float = 0
    paused_until: float = 0
    outages: Counter[str] = field(default_factory=Counter)
    """By unit."""
    troubled: str = ""
    in_a_row: int = 0
    """The last unit to meet a passing failure, and how many it has met since any other unit did."""
    put_off: set[str] = set()
    doubt: ev.PassEnded | None = None
    """One unit used up the pauses. This is why the pass stopped, unless another shows that the agent works."""
    running: int = 0
    narrowed: float | None = None
    """How many may work at once since a rate limit. None once that is the whole wave again."""
    reserved: float = 0
    """Dollars set aside for the agents at work."""
    dearest: float | None = None
    """The most that one has cost. None until the first has had its chance."""
    quoted: float = 0
    """The most that a request to a server with a known price was expected to cost."""


def wave_size(wave: int | None, default: int) -> int:
    if wave is not None and not (type(wave) is int and 1 <= wave <= MAX_WAVE):
        raise SwarmError(f"--wave must be an integer from 1 to {MAX_WAVE}.")
    return wave or default


def unknown_cost(pace: Pace, run: Run) -> tuple[int, list[str]]:
    """How many agents have ended at a cost that nobody stated, and the units of the first few."""
    abandoned = [attempt.start.unit for seq, attempt in run.unfinished.items() if seq <= pace.first_seq]
    return run.spent.unknown + len(abandoned), list(dict.fromkeys([*run.spent.unknown_units, *abandoned]))


def counted_cost(pace: Pace, run: Run) -> float:
    """What is known, and for each agent whose cost is not, the run's average or else what a request may cost."""
    known, priced = run.spent.cost_usd or 0, run.spent.priced
    return round(known + unknown_cost(pace, run)[0] * (known / priced if priced else pace.quoted), 8)


def about_unknown_cost(pace: Pace, run: Run) -> str | None:
    """What the cap made of them."""
    agents, units = unknown_cost(pace, run)
    if pace.max_cost is None or not agents:
        return None
    named = f"{count(agents, 'agent')} of unknown cost ({first_few(units, MOST_NAMED - 1)})"
    if not run.spent.priced and pace.quoted:
        return f"--max-cost counted {named} at {dollars(pace.quoted)} each, since the server stated no token counts"
    if not run.spent.priced:
        return f"--max-cost could not count {named}, since no cost is known to take an average of"
    return f"--max-cost counted {named} at the run's average, {dollars((run.spent.cost_usd or 0) / run.spent.priced)}"


def reservation(pace: Pace, quoted: float) -> float:
    return max(quoted, MARGIN * (pace.dearest or 0))


def is_full(pace: Pace, run: Run, quoted: float | None = None) -> bool:
    """Whether the next agent must wait for another to end. `quoted` is the most that it is expected to cost."""
    if pace.stop or not pace.running:
        return False
    if pace.narrowed is not None and pace.running >= int(pace.narrowed):
        return True
    if pace.max_cost is None or quoted is None:
        return False
    # The first goes alone, since only a reply shows how much the model thinks.
    return pace.dearest is None or counted_cost(pace, run) + pace.reserved + reservation(pace, quoted) > pace.max_cost


def next_start(pace: Pace, run: Run, now: float, quoted: float | None = None) -> float | ev.PassEnded:
    """How many seconds the next agent must wait, or why none may start."""
    if pace.stop:
        return pace.stop
    if now < pace.paused_until:
        return pace.paused_until - now
    if pace.max_cost is None:
        return 0
    cost, needed = counted_cost(pace, run), 0 if quoted is None else max(quoted, pace.dearest or 0)
    if cost < pace.max_cost and cost + needed <= pace.max_cost:
        return 0
    more = f", the next request may cost {dollars(needed)}," if needed else ""
    verb = "may have" if cost and not run.spent.priced else "has"
    reached = f"the run {verb} cost {dollars(cost)}{more} and --max-cost is {dollars(pace.max_cost)}"
    return ev.PassEnded(cause="max-cost", message="; ".join(filter(None, (reached, about_unknown_cost(pace, run)))))


def is_put_off(pace: Pace, unit: str) -> bool:
    """A unit that keeps meeting what others do not stays open for the next pass, and holds nobody up."""
    return unit in pace.put_off


def note_finish(
    pace: Pace, finish: ev.AgentFinished, retry_after: float | None, began: float, now: float
) -> float | ev.PassEnded:
    """The seconds of a new pause, if it calls for one, or why the pass must stop."""
    if finish.failure in FATAL:
        return _cannot_go_on(finish, "cannot work")
    if finish.failure not in PASSING:
        pace.dearest = max(pace.dearest or 0, finish.cost_usd or 0)
        if finish.unit == pace.troubled:
            pace.in_a_row = 0
        if finish.failure is None:
            pace.pauses, pace.doubt = 0, None
            _widen(pace)
        return 0
    limited, asked = finish.failure == "rate-limit", retry_after or 0
    _note_trouble(pace, finish)
    if asked > LONGEST_PAUSE:
        return _cannot_go_on(finish, f"is told to wait {asked / 60:.0f} minutes")
    if began < pace.paused_at:  # It started before the pause, so it met the same trouble.
        pace.paused_until = max(pace.paused_until, now + asked)
        return 0
    if pace.pauses >= (len(PAUSES) if limited else min(OUTAGE_PAUSES, len(PAUSES))):
        stop = _cannot_go_on(finish, "is still rate-limited" if limited else "still meets an outage")
        if pace.doubt or pace.in_a_row <= pace.pauses:
            return stop
        pace.doubt = stop  # It may be a word in this unit's own error, so the next one gets a try.
        pace.put_off.add(finish.unit)
        return 0
    if limited:
        pace.narrowed = max((pace.narrowed or pace.wave) / 2, 1)
    pause = max(PAUSES[pace.pauses], asked)
    pace.pauses, pace.paused_at, pace.paused_until = pace.pauses + 1, now, now + pause
    return pause


def _note_trouble(pace: Pace, finish: ev.AgentFinished) -> None:
    unit = finish.unit
    pace.troubled, pace.in_a_row = unit, pace.in_a_row + 1 if unit == pace.troubled else 1
    if finish.failure == "outage":
        pace.outages[unit] += 1
    if pace.outages[unit] > OUTAGE_PAUSES + 1 or pace.in_a_row > len(PAUSES):
        pace.put_off.add(unit)


def _widen(pace: Pace) -> None:
    if pace.narrowed is not None:
        wider = pace.narrowed + min(WIDENING / pace.narrowed, 1)
        pace.narrowed = wider if wider < pace.wave else None


def _cannot_go_on(finish: ev.AgentFinished, why: str) -> ev.PassEnded:
    return ev.PassEnded(cause="error", message=f"{finish.agent} {why}: {finish.message}")


def unpriced(agent: str) -> str:
    if agent in ENDPOINTS:
        return (
            f"No price is known for this model of {agent}, so --max-cost may not count its work. Give --price IN,OUT."
        )
    return f"The agent {agent} reports no cost, so --max-cost cannot count its work."
