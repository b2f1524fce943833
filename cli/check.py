from collections.abc import Iterator

from ledger import Checked, check
from ledger.text.escaping import clipped

from .shared.command import Call, run_argument, verb


def _lines(checked: Checked) -> Iterator[str]:
    yield f"{checked.run}: {checked.valid} of {checked.units} valid answers."
    for unit in checked.pending:
        yield f"  {unit.id}  {unit.state}: {clipped(unit.reason, 10000)}"
        if unit.hint:
            yield f"  {' ' * len(unit.id)}  {unit.hint}"


@verb("check", "swarm check latest")
@run_argument()
def command(call: Call, run: str) -> int:
    """Say which units still need an answer, and why.

    The exit code is 0 when every unit has a valid answer, else 1. Nothing is recorded or written.
    """
    checked = check(run, directory=call.directory)
    call.show(checked, _lines(checked), checked.warnings)
    return 1 if checked.pending else 0
