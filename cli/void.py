import click

from ledger import void
from ledger.text.escaping import first_few

from .shared.command import Call, run_argument, unit_argument, verb
from .shared.inputs import sign_option


@verb("void", "swarm void latest B002 --reason 'it was shown the other answers'")
@run_argument()
@unit_argument()
@click.option("--reason", metavar="TEXT", required=True, help="Why. Every later tally shows it.")
@click.option("--keep-files", is_flag=True, help="Leave the files of an isolated unit as they are.")
@sign_option("the decision")
def command(call: Call, run: str, unit: str, reason: str, keep_files: bool, sign: str | None) -> None:
    """Set a unit's answer aside, and reopen the unit.

    The old answer stays in the log. The files that an isolated unit brought back are undone.
    """
    voided = void(run, unit, reason, keep_files=keep_files, sign=sign, directory=call.directory, by=call.by)
    said = [f"{voided.run}: answer of {voided.unit} voided; the unit is open."]
    said += [f"Undone: {first_few(voided.undone, 20)}"] if voided.undone else []
    call.show(voided, [*said, f"Next: {voided.next}"])
