import click

from ledger import chains

from .shared.command import Call, columns, verb

file_option = click.option(
    "--file",
    metavar="FILE",
    type=click.Path(readable=False),
    help="The chain file.  [default: .pi/agents/factory-chain.json, else the packaged chains]",
)


@verb("chains", "swarm chains")
@file_option
def command(call: Call, file: str | None) -> None:
    """List the chains that this project can run."""
    listed = chains(file=file, directory=call.directory)
    rows = [(chain.name, " > ".join(chain.steps), chain.description) for chain in listed.chains]
    call.show(listed, [f"Chains in {listed.source}:", *(f"  {row}" for row in columns(rows))])
