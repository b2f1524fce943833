from collections.abc import Iterator

import click

from ledger import Briefed, briefs

from .shared.command import Call, run_argument, verb


def _lines(briefed: Briefed) -> Iterator[str]:
    yield f"{briefed.run}: {briefed.pending} of {briefed.units} units need a sub-agent, in waves of {briefed.wave}."
    for wave in briefed.waves:
        yield f"Wave {wave.index}:"
        yield from (f"  {unit.id}  {unit.brief}" for unit in wave.units)
    yield f"Each sub-agent: {briefed.instruction}"
    yield f"Disclosure: {briefed.disclosure}"


@verb("briefs", "swarm briefs latest --wave 5")
@run_argument()
@click.option("--wave", type=int, metavar="N", help="How many sub-agents to start at once.  [default: the run's]")
def command(call: Call, run: str, wave: int | None) -> None:
    """Write a brief for each unit that has no valid answer."""
    briefed = briefs(run, wave=wave, directory=call.directory, by=call.by)
    call.show(briefed, _lines(briefed), briefed.warnings)
