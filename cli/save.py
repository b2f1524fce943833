import os
import sys
from pathlib import Path

import click

from ledger.actions.save import read_reply, save_from
from ledger.errors import SwarmError

from .shared.command import Call, run_argument, unit_argument, verb
from .shared.output import tell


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

    def read(root: Path) -> bytes:
        if not file:
            raise SwarmError("save needs --input FILE, the reply the sub-agent printed. Use - for standard input.")
        if file != "-":
            return read_reply(root, file)
        if sys.stdin is None:
            raise SwarmError("--input - reads standard input, which is closed. Pipe the reply in, or name a file.")
        if sys.stdin.isatty():
            tell(f"Paste the reply, then press {'Ctrl-Z and Enter' if os.name == 'nt' else 'Ctrl-D'} on a new line.")
        return read_reply(root, sys.stdin.buffer)

    saved = save_from(run, unit, read, call.directory, call.by)
    call.show(saved, [f"{saved.run}: answer of {saved.unit} filed at {saved.answer}"], saved.warnings)
