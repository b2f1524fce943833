import click

from ledger.actions.schema import schema_of_answers
from ledger.contracts.schemas import INPUTS
from ledger.errors import SwarmError

from .shared.command import Call, run_argument, unit_argument, verb
from .shared.output import say_json


@verb("schema", "swarm schema definition > definition.schema.json", "swarm schema answer latest B001")
@click.argument("what", type=click.Choice([*INPUTS, "answer"]))
@run_argument(required=False)
@unit_argument(required=False)
def command(call: Call, what: str, run: str | None, unit: str | None) -> None:
    """Print the JSON Schema of an input file or of a run's answers.

    Name the saved schema in an input's "$schema" key, and your editor completes and checks the file. `answer` takes
    a RUN, and with a UNIT allows only that unit's id. The output is the bare schema, with or without --json.
    """
    if what != "answer" and run is not None:
        raise SwarmError(f"The {what} schema is the same for every run. Run: swarm schema {what}")
    if what == "answer" and run is None:
        raise SwarmError("Each run has its own answer schema, so name one. Try: swarm schema answer latest")
    say_json(INPUTS[what]() if run is None else schema_of_answers(run, unit, directory=call.directory))
