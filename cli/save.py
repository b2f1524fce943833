import os
import sys

import click

from ledger import save
from ledger.errors import SwarmError

from .shared.command import Call, run_argument, tell, unit_argument, verb


@verb("save", "swarm save latest B001 --input reply.txt", "my-agent < brief.md | swarm save latest B001 --input -")
@run_argument()
@unit_argument()
@click.option(
    "--input", "file", metavar="FILE", type=click.Path(readable=False), help="What the sub-agent printed; - is stdin."
)
def command(call: Call, run: str, unit: str, file: str | None) -> None:
    """File the answer that a sub-agent printed.

    Prose, fences, reasoning blocks and an agent's JSON envelope around the answer are fine. The answer itself is
    never repaired, and a unit's first valid answer is final.
    """

    if file == "-" and sys.stdin is None:
        raise SwarmError("--input - reads standard input, which is closed. Pipe the reply in, or name a file.")
    if file == "-" and sys.stdin.isatty():
        tell(f"Paste the reply, then press {'Ctrl-Z and Enter' if os.name == 'nt' else 'Ctrl-D'} on a new line.")
    saved = save(run, unit, input=sys.stdin.buffer if file == "-" else file, directory=call.directory, by=call.by)
    call.show(saved, [f"{saved.run}: answer of {saved.unit} filed at {saved.answer}"], saved.warnings)
