from collections.abc import Iterator
from typing import Any

import click

from ledger.agents.protocol import Agent
from ledger.core.swarm.draft import Options
from ledger.flows.dry_run import Preview
from ledger.flows.run import drive
from ledger.flows.swarm import Ran
from ledger.projections.bill import bill_lines
from ledger.text.escaping import clipped

from .shared.command import Call, run_argument, verb
from .shared.driving import again, agent_option, command_option, model_option, orders, pace_options, show_dry_run
from .shared.inputs import input_options


def _lines(ran: Ran) -> Iterator[str]:
    units = ran.tally["units"]
    yield f"Disclosure: {ran.disclosure}"
    yield f"{ran.run}: {units['valid']} of {units['total']} units answered."
    by_reason: dict[str, list[str]] = {}
    for unit in ran.missing:
        by_reason.setdefault(unit.reason, []).append(unit.id)
    yield from (f"  {', '.join(ids)}  missing: {clipped(reason, 400)}" for reason, ids in by_reason.items())
    if ran.stopped:
        yield f"Stopped: {(ran.message or ran.stopped).removesuffix('.')}. {again(ran.message)}"
    elif ran.missing:
        yield f"To ask the missing units again, name the run: swarm run {ran.run} --agent NAME"
    yield from (f"Changed outside every scope: {path}" for path in ran.outside_scopes[:20])
    yield from bill_lines(ran.bill)
    yield f"Tally: {ran.files.markdown}"
    yield f"Head: {ran.head}{' (replay verified)' * ran.verified}"
    yield f"Next: swarm show {ran.run}"


@verb(
    "run",
    "swarm run latest --agent claude --model haiku --max-cost 1",
    "swarm run --definition jury.json --context plan=plan.md --agent llm",
    "swarm run latest --agent command --command 'ollama run llama3.2'",
)
@run_argument(required=False)
@agent_option("--agent", "NAME", required=True)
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
    done = drive(run, inputs, Agent(agent, model, program), orders(call, **options))
    if isinstance(done, Preview):
        return show_dry_run(call, done)
    if isinstance(done, Ran):
        call.show(done, _lines(done), done.warnings + done.uncertainty.warnings)
        return 0 if done.succeeded else 1
    from ledger.flows.chain import Chained  # A swarm starts faster without the other flows.

    from . import chain, review

    return chain.conclude(call, done) if isinstance(done, Chained) else review.conclude(call, done)
