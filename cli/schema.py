import click

from ledger import schema
from ledger.actions.schema import SUBJECTS

from .shared.command import Call, run_argument, say_json, unit_argument, verb


@verb("schema", "swarm schema definition > definition.schema.json", "swarm schema answer latest B001")
@click.argument("what", type=click.Choice(SUBJECTS))
@run_argument(required=False)
@unit_argument(required=False)
def command(call: Call, what: str, run: str | None, unit: str | None) -> None:
    """Print the JSON Schema of an input file or of a run's answers.

    Name the saved schema in an input's "$schema" key, and your editor completes and checks the file. `answer` takes
    a RUN, and with a UNIT allows only that unit's id. The output is the bare schema, with or without --json.
    """
    say_json(schema(what, run, unit, directory=call.directory))
