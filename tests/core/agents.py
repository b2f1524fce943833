"""Agents' starts and finishes, as given events."""

from ledger import events as ev
from ledger.methods import asking
from tests.core.given import keep, then


def start(run, unit, method=asking.LATEST):
    return then(run, ev.AgentStarted(unit=unit, agent="claude", model=None, arguments=(), method=method)).seq


def finish(run, unit, failure=None, *, cost=None, text=b"", message="", schema=False):
    event = ev.AgentFinished(
        unit=unit,
        start=start(run, unit),
        agent="claude",
        model=None,
        exit_code=0,
        elapsed_ms=1,
        tokens=None,
        cost_usd=cost,
        failure=failure,
        message=message,
        text=keep(text),
        raw=None,
        schema=schema,
    )
    then(run, event)
    return event
