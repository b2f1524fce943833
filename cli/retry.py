from importlib import import_module
from typing import Any

import click

import ledger

from .shared.command import Call, run_argument, unit_argument, verb
from .shared.driving import (
    agent_option,
    command_option,
    drive,
    endpoint_options,
    model_option,
    pace_options,
    reviewer_options,
    show_dry_run,
)
from .shared.inputs import sign_option


@verb(
    "retry",
    "swarm retry latest 12 --feedback 'an empty list should raise ValueError'",
    "swarm retry latest 2-builder --agent claude --model opus",
)
@run_argument()
@unit_argument(required=False)
@click.option("--feedback", metavar="TEXT", help="What is to be done differently. It goes on record.")
@click.option("--gate", metavar="CMD", help="Replace the gate of a chain's step. It goes on record.")
@agent_option("--agent", "NAME", help="Who does the work.  [default: as before]")
@model_option
@command_option
@reviewer_options
@endpoint_options
@pace_options(timeout=1800, new=False)
@click.option("--approved", is_flag=True, help="A person has approved going over the budget.")
@sign_option("the decision")
def command(call: Call, **options: Any) -> int:
    """Give an issue another round, or run a chain again from a step.

    UNIT is the issue or the step, by default the one that failed. A commit that you added to an issue's branch is
    taken up. A retry is recorded, and counts against the budget.
    """
    done = drive(call, ledger.retry, **options)
    if isinstance(done, ledger.DryRun):
        return show_dry_run(call, done)
    kind = "chain" if isinstance(done, ledger.Chained) else "review"
    code: int = import_module(f".{kind}", __package__).conclude(call, done)
    return code
