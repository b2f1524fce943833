"""A pass's first wave is a trial. If none of its units can work, as with a wrong model or brief, nor would the rest."""

from collections.abc import Callable

from msgspec import Struct

from ledger import events as ev
from ledger.core.failures import USES_A_CHANCE
from ledger.text.encoding import as_printed
from ledger.text.escaping import clipped

FEWEST = 5
"""The fewest units whose failures are taken to show that the agent cannot work."""

Result = Callable[[str], bool | None]
"""The kind's rule: whether a unit has shown that its agent works, or that it does not. None if it is too soon."""


class Trial(Struct):
    size: int
    passed: bool = False
    units: dict[str, bool] = {}
    """Those on trial, and whether each has had an agent in this pass."""
    agent: str = ""
    role: str | None = None
    """Of the last to finish. An issue that its reviewer failed has a coder's good reply before that."""
    first_replies: dict[str | None, str] = {}
    """By role."""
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


def note_finish(trial: Trial, finish: ev.AgentFinished, reply: bytes, role: str | None = None) -> None:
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
