import sys

import click

from ledger import export
from ledger.actions.export import FORMATS
from ledger.core.caveats import caveat_lines
from ledger.text.escaping import count, lines

from .shared.command import Call, run_argument, say, say_bytes, tell, verb


def _say_safely(piece: bytes) -> None:
    say(lines(piece.decode("utf-8-sig")))


@verb("export", "swarm export latest --out answers.csv", "swarm export k3fa 9x2m --format jsonl")
@run_argument("runs", nargs=-1, required=True, metavar="RUN...")
@click.option("--format", type=click.Choice(FORMATS), help="[default: by the suffix of --out, else csv]")
@click.option("--out", metavar="FILE", type=click.Path(readable=False), help="A file in the project.")
@click.option("--semicolons", is_flag=True, help="CSV for an Excel that writes 1,5 for one and a half.")
def command(call: Call, runs: tuple[str, ...], format: str | None, out: str | None, semicolons: bool) -> None:
    """Export one row per unit as CSV, JSON lines or SQLite.

    Card and answer stand side by side, for unanswered units too. Without --out, CSV and JSON lines go to stdout, and
    SQLite under .bmad-plus/swarm/reports/RUN/. No file is replaced unless it is an earlier export.
    """
    # A file or a pipe gets the exact bytes; a terminal gets no control character.
    write = None if call.json else _say_safely if sys.stdout and sys.stdout.isatty() else say_bytes
    done = export(runs, format=format, out=out, semicolons=semicolons, write=write, directory=call.directory)
    text = []
    if done.file:
        text = [
            f"Disclosure: {done.disclosure}",
            f"Provenance: {done.provenance}",
            f"{done.file}: {count(done.rows, 'row')}.",
            *caveat_lines(done.caveats),
        ]
        text += [f"Head of {run}: {head}" for run, head in done.heads.items()]
    elif not call.json:  # The rows have stdout to themselves.
        tell(*caveat_lines(done.caveats))
    call.show(done, text, done.warnings)
