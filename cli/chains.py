from ledger import chains
from ledger.contracts.definitions.options import table

from .options import flag
from .shared.command import Call, columns, verb


@verb("chains", "swarm chains", late=lambda: [flag(table("chain")["file"])])
def command(call: Call, file: str | None) -> None:
    """List the chains that this project can run."""
    listed = chains(file=file, directory=call.directory)
    rows = [(chain.name, " > ".join(chain.steps), chain.description) for chain in listed.chains]
    call.show(listed, [f"Chains in {listed.source}:", *(f"  {row}" for row in columns(rows))])
