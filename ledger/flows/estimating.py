"""The price of a run before it starts, for an agent that can quote one."""

from collections.abc import Callable, Sequence

from ledger.agents.protocol import Agent, Priced, Request
from ledger.core.estimate import from_sample
from ledger.usage import Estimate

_SAMPLE = 200
"""How many prompts are written out to be measured."""


def estimate_of(agent: Agent, units: Sequence[str], request_for: Callable[[str], Request]) -> Estimate | None:
    """Of one request for each unit. None for a program, which adds prompts and turns of its own."""
    if not isinstance(agent, Priced):
        return None
    sample = units[:: len(units) // _SAMPLE + 1]
    return from_sample([agent.quote(request_for(unit)) for unit in sample], len(units))
