import click

from ledger import void

from .shared.command import Call, run_argument, unit_argument, verb


@verb("void", "swarm void latest B002 --reason 'it was shown the other answers'")
@run_argument()
@unit_argument()
@click.option("--reason", metavar="TEXT", required=True, help="Why. Every later tally shows it.")
def command(call: Call, run: str, unit: str, reason: str) -> None:
    """Set a unit's answer aside, and reopen the unit.

    The old answer stays in the log.
    """
    voided = void(run, unit, reason, directory=call.directory, by=call.by)
    call.show(voided, [f"{voided.run}: answer of {voided.unit} voided; the unit is open.", f"Next: {voided.next}"])
