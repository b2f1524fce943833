from ledger import show
from ledger.result.terminal import draw, warnings_in

from .shared.command import Call, run_argument, unit_argument, verb


@verb("show", "swarm show latest", "swarm show latest B007")
@run_argument()
@unit_argument(required=False)
def command(call: Call, run: str, unit: str | None) -> None:
    """Show the last tally with bars, or one unit in full.

    For a unit: its card, brief, attempts and answer. UNIT may also be a chain's step or a review's issue, and RUN a
    ledger file.
    """
    shown = show(run, unit, directory=call.directory)
    call.show(shown, draw(blocks := shown._blocks()), warnings_in(blocks))
