import click

from ledger import rebuild

from .shared.command import Call, run_argument, verb


@verb("rebuild", "swarm rebuild latest", "swarm rebuild latest --at 3 --to as-it-was")
@run_argument()
@click.option("--at", type=int, metavar="SEQ", help="The tree as it stood after this event. Needs --to.")
@click.option("--to", metavar="DIR", help="Write a copy in this new folder, and leave the run alone.")
def command(call: Call, run: str, at: int | None, to: str | None) -> None:
    """Make a run's files again from its ledger.

    With --to, RUN may also be a ledger file.
    """
    made = rebuild(run, at=at, to=to, directory=call.directory, by=call.by)
    call.show(made, [f"{made.run}: {made.files} files as of event {made.seq}, in {made.directory}"], made.warnings)
