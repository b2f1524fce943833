from collections.abc import Iterator

import click

from ledger.actions.log import Logged, log
from ledger.projections.log import when, who
from ledger.text.escaping import clipped

from .shared.command import Call, run_argument, verb
from .shared.completion import complete_units
from .shared.output import columns


def _lines(logged: Logged) -> Iterator[str]:
    rows = [(str(e.seq), when(e.time), who(e.actor), clipped(e.summary, 400)) for e in logged.events]
    yield from columns([("#", "time (UTC)", "who", "event"), *rows])


@verb("log", "swarm log latest", "swarm log latest --type ApprovalGranted --json")
@run_argument()
@click.option("--type", "types", metavar="TYPE", multiple=True, help="Only events of this type. Repeat it for more.")
@click.option("--unit", metavar="UNIT", shell_complete=complete_units, help="Only this unit's events.")
def command(call: Call, run: str, types: tuple[str, ...], unit: str | None) -> None:
    """Tell a run's story: who did what, and when.

    RUN may also be a ledger file. Names are as the commands gave them: asserted, not authenticated.
    """
    logged = log(run, types=types, unit=unit, directory=call.directory)
    call.show(logged, _lines(logged))
