import click

from ledger import void

from .shared.command import Call, run_argument, unit_argument, verb
from .shared.inputs import sign_option


@verb("void", "swarm void latest B002 --reason 'it was shown the other answers'")
@run_argument()
@unit_argument()
@click.option("--reason", metavar="TEXT", required=True, help="Why. Every later tally shows it.")
@sign_option("the decision")
def command(call: Call, run: str, unit: str, reason: str, sign: str | None) -> None:
    """Set a unit's answer aside, and reopen the unit.

    The old answer stays in the log.
    """
    voided = void(run, unit, reason, sign=sign, directory=call.directory, by=call.by)
    call.show(voided, [f"{voided.run}: answer of {voided.unit} voided; the unit is open.", f"Next: {voided.next}"])
