"""The options of a call that starts agents: the table's, the callbacks that only Python has, and a server's request."""

import json
import logging
import threading
from collections.abc import Callable, Mapping
from typing import Annotated, Any

from ledger.agents.programs.processes import require_no_credential
from ledger.agents.protocol import AgentChoice, EndpointOptions
from ledger.contracts.definitions.option_types import OptionType
from ledger.contracts.definitions.options import DRIVING, Option, Options, checked
from ledger.core.approval import Proposal, require_plain_answer, require_signable
from ledger.errors import SwarmError
from ledger.identity.actor import refuse_inside_agent
from ledger.projections.log import Progress

MOST_PARAMS_BYTES = 16 << 10
"""They are recorded with every request."""
_RESERVED_PARAMS = {
    "model": "Use --model.",
    "messages": "The brief is the message.",
    "system": "The brief is the message.",
    "stream": "A reply is read whole.",
    "n": "Each unit gives one answer; --n sets how many units there are.",
    "tools": "A model server is given no tools.",
}


def _from_python(annotation: str, help: str) -> Option:
    return Option(OptionType(annotation, word=None), DRIVING, help)


class DriveOptions(Options, frozen=True, kw_only=True):
    confirm: Annotated[
        Callable[[Proposal], bool] | None,
        _from_python("Callable[[Proposal], bool]", "Gets what a person must approve, and says whether they do."),
    ] = None
    stop: Annotated[
        threading.Event | None, _from_python("threading.Event", "Set it from any thread to end the run early.")
    ] = None
    progress: Annotated[
        Callable[[Progress], object] | None,
        _from_python("Callable[[Progress], object]", "Gets the run's progress while agents work."),
    ] = None
    notify: Annotated[
        Callable[[str], object] | None,
        _from_python("Callable[[str], object]", "Gets what must be said before any agent starts, in place of logging."),
    ] = None
    spent_before: float = 0
    """No option: what the earlier rounds of a run have cost, which counts against its cap."""

    def tell(self, message: str) -> None:
        (self.notify or logging.getLogger("ledger").warning)(message)

    def choice(self, agent: str) -> AgentChoice:
        return AgentChoice(agent, self.model, self.command, self.endpoint(), batch=bool(self.batch))

    def endpoint(self) -> EndpointOptions | None:
        """What only a model server takes. None if none of it is given."""
        temperature = None if self.temperature is None else float(self.temperature)
        request = _request({"temperature": temperature, "max_tokens": self.max_tokens}, self.params)
        found = EndpointOptions(self.base_url, self.key_env, request, self.price)
        return None if found == EndpointOptions() else found


def drive_options(verb: str, given: Mapping[str, Any]) -> DriveOptions:
    """From what `given_to` gives. All is checked here, before anything is recorded."""
    refuse_inside_agent("start a run, a chain or a review of its own")
    options = checked(verb, given, DriveOptions)
    require_plain_answer("approved", options.approved)
    if verb != "retry":  # A retry is a decision, which can be signed within the budget too.
        require_signable(options.approved, options.sign)
    require_no_credential([*options.gates, options.gate], "--gate")
    require_no_credential(options.setup, "--setup")
    if options.stop is not None and not hasattr(options.stop, "is_set"):
        raise SwarmError("stop takes a threading.Event. Set it from another thread to end the run.")
    options.endpoint()
    return options


def _request(named: Mapping[str, Any], params: Mapping[str, Any]) -> tuple[tuple[str, str], ...]:
    """The fields of a request, each with its JSON: those that have an option of their own, and those of --param."""
    given = {name: value for name, value in named.items() if value is not None}
    for name in params:
        if name in _RESERVED_PARAMS:
            raise SwarmError(f'--param cannot set "{name}". {_RESERVED_PARAMS[name]}')
        if name in given:
            raise SwarmError(f'"{name}" is given twice. Keep --{name.replace("_", "-")}, and drop its --param.')
    given |= params
    if "max_tokens" in given and "max_completion_tokens" in given:
        raise SwarmError("The longest reply is given twice. Keep --max-tokens or --param max_completion_tokens.")
    for name in ("max_tokens", "max_completion_tokens"):
        if given.get(name) is not None and type(given[name]) is not int:
            raise SwarmError(f"--param {name} must be an integer, with no point or quotes, such as {name}=500.")
    try:
        pairs = [(name, json.dumps(given[name], allow_nan=False, separators=(",", ":"))) for name in sorted(given)]
    except (TypeError, ValueError, RecursionError) as error:
        raise SwarmError(f"A --param must be a JSON value: {error}.") from None
    if sum(len(name) + len(value) for name, value in pairs) > MOST_PARAMS_BYTES:
        raise SwarmError(f"The --param values exceed {MOST_PARAMS_BYTES} bytes. Put long text in a context.")
    return tuple(pairs)
