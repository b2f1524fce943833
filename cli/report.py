from pathlib import Path

import click

from ledger import report
from ledger.core.caveats import caveat_lines

from .shared.command import Call, run_argument, tell, verb


def _open(file: str) -> None:
    import webbrowser  # It imports subprocess, which the other verbs do without.

    if not webbrowser.open(Path(file).as_uri()):
        tell(f"Warning: No browser could be opened. Open {file} yourself.")


@verb("report", "swarm report latest --proof --open", "swarm report k3fa latest --out pitches.html")
@run_argument()
@run_argument("other", required=False)
@click.option("--out", metavar="FILE", type=click.Path(readable=False), help="A file in the project.")
@click.option("--proof", is_flag=True, help="Put what replay needs in the page, for swarm verify and swarm import.")
@click.option("--open", "opens", is_flag=True, help="Open it in the browser.")
def command(call: Call, run: str, other: str | None, out: str | None, proof: bool, opens: bool) -> None:
    """Write one self-contained HTML page to hand on.

    With OTHER, the page compares the two runs. It goes under .bmad-plus/swarm/reports/RUN/ unless --out says
    otherwise, and holds the contexts, every card and every answer. No file is replaced unless it is an earlier report.
    """
    done = report(run, other, out=out, proof=proof, directory=call.directory)
    heads = [f"Head of {id}: {head}" for id, head in done.heads.items()]
    said = [f"Disclosure: {done.disclosure}", f"Provenance: {done.provenance}"]
    call.show(done, [*said, done.file, *caveat_lines(done.caveats), *heads], done.warnings)
    if opens:
        _open(done.file)
