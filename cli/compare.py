import click

from ledger import compare
from ledger.contracts.recorded import BASES
from ledger.result.terminal import draw, warnings_in

from .shared.command import Call, run_argument, verb


@verb("compare", "swarm compare k3fa latest", "swarm compare k3fa latest --measure appeal --measure buys")
@run_argument("a")
@run_argument("b")
@click.option(
    "--measure", metavar="FIELD", multiple=True, help="A boolean, scale or number to test. Repeat it for several."
)
@click.option("--base", type=click.Choice(BASES), help="answered leaves a skipped question out of its rate.")
def command(call: Call, a: str, b: str, measure: tuple[str, ...], base: str | None) -> None:
    """Compare two runs: what differs, and is the change clear?

    A and B are runs or ledger files, each taken as of its last tally. Runs with the same cards (the same profile, n
    and seed) are compared unit by unit, which needs far fewer units to show a difference.
    """
    compared = compare(a, b, measure=measure, base=base, directory=call.directory)
    call.show(compared, draw(blocks := compared._blocks()), warnings_in(blocks))
