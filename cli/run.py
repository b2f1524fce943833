from typing import Any

import click

from ledger.agents.protocol import Agent
from ledger.decide.draft import Options
from ledger.errors import SwarmError
from ledger.flows.run import run_existing
from ledger.flows.wave import run_new

from .command import Call, run_argument, verb
from .driving import AGENTS, command_option, conclude, model_option, orders, pace_options
from .inputs import input_options


@verb(
    "run",
    "swarm run latest --agent claude --model haiku --max-cost 1",
    "swarm run --definition jury.json --context plan=plan.md --agent llm",
    "swarm run latest --agent command --command 'ollama run llama3.2'",
)
@run_argument(required=False)
@click.option("--agent", metavar="NAME", required=True, help=f"One of {AGENTS}.")
@model_option
@command_option
@click.option("--wave", type=int, metavar="N", help="How many agents work at once.  [default: the run's]")
@pace_options()
@input_options
def command(call: Call, run: str | None, agent: str, model: str | None, program: str | None, **options: Any) -> int:
    """Have agents answer a run's open units, then tally and verify it.

    Name a RUN, or give init's options for a new one. After Ctrl-C or a crash, the same command goes on. The exit
    code is 0 when every unit answered, else 1; the tally is written either way.
    """
    inputs = Options(**{name: options.pop(name) for name in Options.__struct_fields__})
    chosen, how = Agent(agent, model, program), orders(call, **options)
    if run is None and inputs.definition is None:
        raise SwarmError("run needs a RUN, such as latest, or --definition FILE for a new one.")
    if run is not None and inputs != Options(definition=None):
        raise SwarmError("run takes a RUN or init's options, not both: a run's inputs are frozen.")
    return conclude(call, run_new(inputs, chosen, how) if run is None else run_existing(run, chosen, how))
