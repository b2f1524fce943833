"""When the next agent may start, in any kind of run: pauses, the cost cap, and the trial of the first wave."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from ledger import events as ev
from ledger.contracts.definitions.options import MAX_WAVE
from ledger.contracts.recorded import ENDPOINTS
from ledger.core.state import FATAL, MOST_NAMED, PASSING, USES_A_CHANCE, Run
from ledger.errors import SwarmError
from ledger.text.encoding import as_printed
from ledger.text.escaping import clipped, count, first_few
from ledger.text.figures import dollars

PAUSES = (1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 60.0, 60.0)
"""Seconds to hold all starts back after each passing failure in a row. After the last, we stop."""
OUTAGE_PAUSES = 5
"""An outage gets only the first few: a limit lifts by the minute, and a server that is down may stay so."""
LONGEST_PAUSE = 600.0
"""Told to wait longer, we stop and say so."""
WIDENING = 2
"""A narrowed wave gains about so many places each time that all of its agents have answered."""
REPLY_LIMITS = (8192, 32768)
"""Tokens. Under a cap, a request with no limit of its own gets the first, which leaves room to reason and which most
models take. Once replies come near it, it rises as far as the second."""
GRACE = (2.0, 60.0)
"""The fewest and the most seconds that an interrupted pass waits for the replies that a server is writing."""
UNATTENDED_GRACE = 8.0
"""The most where no person is there to cut the wait short. A container is killed ten seconds after its SIGTERM."""
KEPT_SECONDS = 270.0
"""Anthropic drops a start from its cache when it has not been used for five minutes."""


class Ceiling(Struct, frozen=True):
    """The most that one request can cost, in US dollars."""

    prompt_usd: float
    token_usd: float
    """For each token of its reply."""
    limit: int | None
    """The most tokens that its reply can have, if its own parameters say."""
    expected: int
    """The tokens that its reply is expected to have."""
    longest: int | None = None
    """The highest limit that the server takes, if it has refused a higher one."""

    def at(self, reply_tokens: int) -> float:
        return round(self.prompt_usd + reply_tokens * self.token_usd, 12)


class Need(Struct, frozen=True):
    """What decides when a request to a server may start."""

    model: Hashable
    """Stands for the model together with its server."""
    ceiling: Ceiling | None
    """At our price. None with no cap."""
    starts: frozenset[Hashable]
    """The starts of its prompt that other requests share."""


class Pace(Struct):
    """All that decides the pace of one pass. Times are seconds on any steady clock."""

    wave: int
    max_cost: float | None = None
    abandoned: list[tuple[str, float | None]] = []
    """The agents of earlier passes that never finished: each one's unit, and the most that it can have cost."""
    spent_before: float = 0
    """In the earlier rounds of the run."""
    stop: ev.PassEnded | None = None
    pauses: int = 0
    paused_at: float = 0
    paused_until: float = 0
    outages: Counter[str] = field(default_factory=Counter)
    """How many outages each unit has met."""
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
    """The most that the requests in flight can cost."""
    trying: set[Hashable] = set()
    """The shared starts, and under a cap the models, whose first request is in flight."""
    tried: dict[Hashable, float] = {}
    """When a request with each of those was last served."""
    asking: Counter[Hashable] = field(default_factory=Counter)
    served: Counter[Hashable] = field(default_factory=Counter)
    """By model: the requests in flight, and those that its server has dealt with."""
    markups: dict[Hashable, float] = {}
    """By model: the most times our price that its server has billed."""
    slowest: float = 0
    dearest: float = 0
    """The most that any request of this pass could have cost."""
    priced: set[str] = set()
    """The agents that have stated a cost."""


def wave_size(wave: int | None, default: int) -> int:
    if wave is not None and not (type(wave) is int and 1 <= wave <= MAX_WAVE):
        raise SwarmError(f"--wave must be an integer from 1 to {MAX_WAVE}.")
    return wave or default


def abandoned_in(run: Run, prefix: str = "") -> list[tuple[str, float | None]]:
    """Without those in a batch, which is collected before any other agent starts."""
    return [(prefix + one.start.unit, one.start.most_usd) for one in run.unfinished.values() if not one.start.batch]


def _unknown_cost(pace: Pace, run: Run) -> tuple[int, float]:
    """How many agents ended at a cost that nobody stated, and what the cap counts for them.

    A request counts at the most that it can have cost, and an agent program at the run's average.
    """
    spent, bounds = run.spent, [most for _, most in pace.abandoned if most is not None]
    agents = spent.unknown + len(pace.abandoned)
    guess = max(pace.dearest, (spent.cost_usd or 0) / spent.priced if spent.priced else 0)
    return agents, spent.bounded_usd + sum(bounds) + (agents - spent.bounded - len(bounds)) * guess


def counted_cost(run: Run) -> float:
    """What a cap counts for a run that is not being driven."""
    return (run.spent.cost_usd or 0) + _unknown_cost(Pace(1, None, abandoned_in(run)), run)[1]


def _room(pace: Pace, run: Run, cap: float) -> float:
    return round(cap - pace.spent_before - (run.spent.cost_usd or 0) - _unknown_cost(pace, run)[1] - pace.reserved, 10)


def about_unknown_cost(pace: Pace, run: Run) -> str | None:
    """What the cap made of the agents whose cost nobody stated."""
    agents, counted = _unknown_cost(pace, run)
    if pace.max_cost is None or not agents:
        return None
    units = list(dict.fromkeys([*run.spent.unknown_units, *(unit for unit, _ in pace.abandoned)]))
    named = f"{count(agents, 'agent')} of unknown cost ({first_few(units, MOST_NAMED - 1)})"
    if pace.dearest or run.spent.bounded:
        return f"--max-cost counted {named} at {dollars(counted)} in all, the most that the server can have billed"
    if not run.spent.priced:
        return f"--max-cost could not count {named}, since no cost is known to take an average of"
    return f"--max-cost counted {named} at the run's average, {dollars(counted / agents)}"


def _ceiling(pace: Pace, need: Need | None) -> Ceiling | None:
    """The request's ceiling, raised to the highest price that the server has billed."""
    if need is None or (ours := need.ceiling) is None:
        return None
    markup = pace.markups.get(need.model, 1)
    return replace(ours, prompt_usd=ours.prompt_usd * markup, token_usd=ours.token_usd * markup)


def note_markup(pace: Pace, model: Hashable, markup: float) -> None:
    pace.markups[model] = max(pace.markups.get(model, 1), round(markup, 9))


def _reply_limits(run: Run, ceiling: Ceiling) -> tuple[int, int]:
    """The limit that a reply should have, and the least with which it is worth buying, since a cut one is wasted."""
    if ceiling.limit:
        return ceiling.limit, ceiling.limit
    longest, (usual, most) = run.spent.longest_reply, REPLY_LIMITS
    wanted = min(max(usual, 2 * longest), most, ceiling.longest or most)
    return wanted, min(wanted, max(2 * ceiling.expected, longest * 5 // 4))


class Allowance(NamedTuple):
    """What a request may spend under a cap, once its turn has come."""

    limit: int | None = None
    """The most tokens of its reply, where the user set no limit."""
    most_usd: float | None = None
    is_lowered: bool = False
    """The limit is all that the rest of the cap can pay for."""


def allowance(pace: Pace, run: Run, need: Need | None) -> Allowance:
    if (ceiling := _ceiling(pace, need)) is None or pace.max_cost is None:
        return Allowance()
    if ceiling.limit or not ceiling.token_usd:
        return Allowance(None, ceiling.at(ceiling.limit or 0))
    wanted, least = _reply_limits(run, ceiling)
    afforded = int((_room(pace, run, pace.max_cost) - ceiling.prompt_usd) / ceiling.token_usd)
    limit = max(least, min(wanted, afforded))
    return Allowance(limit, ceiling.at(limit), limit < wanted)


def allowances(pace: Pace, run: Run, needs: Sequence[Need]) -> list[Allowance] | ev.PassEnded:
    """For as many of the first requests as the cap can pay for all at once; or why it can pay for none.

    Once replies have shown their length, a lower limit makes room for more of them.
    """
    ceilings = [ceiling for need in needs if (ceiling := _ceiling(pace, need))]
    if not ceilings or pace.max_cost is None:
        return []
    if isinstance(stop := next_start(pace, run, pace.paused_until, needs[0]), ev.PassEnded):
        return stop
    room, longest, found = _room(pace, run, pace.max_cost), run.spent.longest_reply, []
    spare, each = room - sum(one.prompt_usd for one in ceilings), sum(one.token_usd for one in ceilings)
    for ceiling in ceilings:
        wanted, least = _reply_limits(run, ceiling)
        limit = min(wanted, max(least, 2 * longest, int(spare / each))) if longest and each else wanted
        if (room := round(room - ceiling.at(limit), 12)) < 0:
            break
        found.append(Allowance(None if ceiling.limit or not ceiling.token_usd else limit, ceiling.at(limit)))
    return found or [allowance(pace, run, needs[0])]


def cut_by_cap(allowed: Allowance, finish: ev.AgentFinished) -> ev.PassEnded | None:
    """Why the pass stops, if the reply was cut off for lack of money. That is our doing, and not the unit's."""
    if not (allowed.limit and allowed.is_lowered and finish.failure == "cut-off"):
        return None
    if finish.usage and finish.usage.output < allowed.limit * 0.9:  # The server's context ended it.
        return None
    told = f"a reply was cut off at {allowed.limit} tokens, which is all that the rest of --max-cost could pay for"
    return ev.PassEnded(cause="max-cost", message=told)


def note_ceiling(pace: Pace, run: Run, need: Need | None) -> None:
    if ceiling := _ceiling(pace, need):
        pace.dearest = max(pace.dearest, ceiling.at(_reply_limits(run, ceiling)[0]))


def _to_try(need: Need) -> frozenset[Hashable]:
    """The shared starts, and under a cap the model, whose first request goes alone.

    Requests that begin together would each pay to cache their start, and only a reply shows a model's real price.
    """
    return need.starts | {need.model} if need.ceiling else need.starts


def note_start(pace: Pace, need: Need | None, allowed: Allowance, now: float) -> set[Hashable]:
    """Gives what the request is the first to try, for `note_end`."""
    pace.running, pace.reserved = pace.running + 1, pace.reserved + (allowed.most_usd or 0)
    if need is None:
        return set()
    first = {one for one in _to_try(need) if one not in pace.tried or pace.tried[one] <= now - KEPT_SECONDS}
    pace.trying |= first
    pace.asking[need.model] += 1
    return first


def note_end(pace: Pace, need: Need | None, allowed: Allowance, first: set[Hashable], served_at: float | None) -> None:
    """A request that was turned away has no `served_at`: it showed nothing, and wrote nothing to the cache."""
    pace.running, pace.reserved = pace.running - 1, pace.reserved - (allowed.most_usd or 0)
    if need is None:
        return
    pace.trying -= first
    pace.asking[need.model] -= 1
    if served_at is not None:
        pace.tried |= dict.fromkeys(_to_try(need), served_at)
        pace.served[need.model] += 1


def is_full(pace: Pace, run: Run, need: Need | None = None) -> bool:
    """Whether the next agent must wait for another to end."""
    if pace.stop or not pace.running:
        return False
    if pace.narrowed is not None and pace.running >= int(pace.narrowed):
        return True
    if need and not pace.trying.isdisjoint(_to_try(need)):
        return True
    if need is None or pace.max_cost is None or (ceiling := _ceiling(pace, need)) is None:
        return False
    room, asking = _room(pace, run, pace.max_cost), pace.asking[need.model]
    # A short reply does not show that the server keeps to the limit. While long ones could pass the cap, each reply
    # makes room for just one more request at once.
    if asking > pace.served[need.model] and (asking + 1) * ceiling.at(REPLY_LIMITS[1]) > room:
        return True
    return ceiling.at(_reply_limits(run, ceiling)[0]) > room


def next_start(pace: Pace, run: Run, now: float, need: Need | None = None) -> float | ev.PassEnded:
    """How many seconds the next agent must wait, or why none may start."""
    if pace.stop:
        return pace.stop
    if now < pace.paused_until:
        return pace.paused_until - now
    if pace.max_cost is None:
        return 0
    ceiling = _ceiling(pace, need)
    room, needed = _room(pace, run, pace.max_cost), ceiling.at(_reply_limits(run, ceiling)[1]) if ceiling else 0
    if needed <= room if ceiling else room > 0:
        return 0
    more = f", the next request may cost {dollars(needed)}," if needed else ""
    cost, verb = pace.max_cost - room, "may have" if _unknown_cost(pace, run)[1] else "has"
    reached = f"the run {verb} cost {dollars(cost)}{more} and --max-cost is {dollars(pace.max_cost)}"
    return ev.PassEnded(cause="max-cost", message="; ".join(filter(None, (reached, about_unknown_cost(pace, run)))))


def cap_broken(pace: Pace, need: Need | None, start: ev.AgentStarted, finish: ev.AgentFinished) -> ev.PassEnded | None:
    """Why the pass must stop, if this finish shows that its cap cannot be measured or cannot be held."""
    if pace.max_cost is None:
        return None
    if finish.cost_usd is not None:
        pace.priced.add(finish.agent)
    if start.most_usd is None:
        is_blind = finish.failure is None and finish.agent not in pace.priced
        return ev.PassEnded(cause="error", message=unpriced(finish.agent)) if is_blind else None
    limit = start.reply_limit or (need.ceiling.limit if need and need.ceiling and need.ceiling.token_usd else None)
    if limit and finish.usage and finish.usage.output > limit:
        why = (
            f"the server wrote {finish.usage.output} tokens where the limit was {limit}. Give the limit by the name "
            "that it knows, such as --param max_completion_tokens=N."
        )
    elif (finish.cost_usd or 0) > start.most_usd + 1e-9:
        why = (
            f"the server billed {dollars(finish.cost_usd)} for a request that could cost {dollars(start.most_usd)} "
            "at most. Give its real price as --price IN,OUT."
        )
    else:
        return None
    return ev.PassEnded(cause="error", message=f"--max-cost cannot be held: {why}")


def grace(pace: Pace, *, is_attended: bool) -> float:
    """How long to wait, once interrupted, for replies that will be billed whether we take them or not."""
    seconds = min(max(GRACE[0], 2 * pace.slowest), GRACE[1]) if pace.slowest else GRACE[1]
    return seconds if is_attended else min(seconds, UNATTENDED_GRACE)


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
        if finish.unit == pace.troubled:
            pace.in_a_row = 0
        if finish.failure is None:
            pace.pauses, pace.doubt, pace.slowest = 0, None, max(pace.slowest, finish.elapsed_ms / 1000)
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


def unpriced(agent: str, model: str | None = None) -> str:
    """Why --max-cost cannot be measured with this agent, and what to give."""
    if agent in ENDPOINTS:
        return (
            f"No price is known for {model or 'this model'} of {agent}, so --max-cost cannot be held. Give --price "
            "IN,OUT, in US dollars per million tokens. In a jury of several models, give its juror price = [IN, OUT] "
            "in the run file instead."
        )
    if agent == "command":
        advice = """Have it print SWARM_USAGE {"costUsd": 0.01} on stderr, with what it spent, or drop --max-cost."""
    else:
        advice = "Use an agent that states one, such as openai or anthropic, or drop --max-cost."
    return f"The agent {agent} reports no cost, so --max-cost cannot count its work. {advice}"


FEWEST = 5
"""The fewest units whose failures are taken to show that the agent cannot work."""

Result = Callable[[str], bool | None]
"""The kind's rule: whether a unit has shown that its agent works, or that it does not. None if it is too soon."""


class Trial(Struct):
    """A pass's first wave. If none of its units can work, as with a wrong model or brief, nor would the rest."""

    size: int
    passed: bool = False
    units: dict[str, bool] = {}
    """Those on trial, and whether each has had an agent in this pass."""
    agent: str = ""
    role: str | None = None
    """The role of the last agent to finish, which is the one to blame if the trial fails."""
    first_replies: dict[str | None, str] = {}
    """By role, what the first agent said, to explain a failed trial."""
    first_gate: str = ""
    """How the first of a fanout's gates failed. That is no fault of the agent's."""


def trial_of(wave: int) -> Trial:
    return Trial(max(wave, FEWEST))


def admit(trial: Trial, unit: str, result: Result) -> bool:
    """Whether the unit may have an agent yet.

    Those beyond the first wave wait for its result. So does one that has failed it: a wave that hangs would hang twice.
    """
    if trial.passed:
        return True
    if len(trial.units) < trial.size:
        trial.units.setdefault(unit, False)
    return unit in trial.units and not (trial.units[unit] and result(unit) is False)


def note_trial_finish(trial: Trial, finish: ev.AgentFinished, reply: bytes, role: str | None = None) -> None:
    if trial.passed or finish.unit not in trial.units or finish.failure not in USES_A_CHANCE:
        return
    trial.units[finish.unit], trial.agent, trial.role = True, finish.agent, role
    if role not in trial.first_replies:
        said = clipped(" ".join(as_printed(reply[:2000]).split()), 300)
        quoted = f'the first reply was "{said}"' if said else ""
        why = finish.message.removesuffix(".") if quoted else finish.message
        trial.first_replies[role] = "; ".join(filter(None, (why, quoted)))


def note_failed_gate(trial: Trial, command: str, output: bytes) -> None:
    said = " ".join(as_printed(output[-2000:]).split())[-300:]
    trial.first_gate = trial.first_gate or f"the gate {command} failed" + (f', and said "{said}"' if said else "")


def judge(trial: Trial, result: Result) -> ev.PassEnded | None:
    """Why the pass must stop, if the trial has failed."""
    if trial.passed:
        return None
    results = [result(unit) if tried else None for unit, tried in trial.units.items()]
    trial.passed = True in results
    if trial.passed or None in results or len(results) < FEWEST:
        return None
    if trial.first_gate:
        return ev.PassEnded(cause="error", message=f"none of the first {len(results)} units passed: {trial.first_gate}")
    who = f"{trial.agent}, as the {trial.role}," if trial.role else trial.agent
    message = f"{who} failed for each of the first {len(results)} units: {trial.first_replies[trial.role]}"
    return ev.PassEnded(cause="error", message=message)
