from ledger import runs
from ledger.actions.runs import ListedRun
from ledger.text.escaping import clipped

from .shared.command import Call, columns, verb


def _row(run: ListedRun) -> tuple[str, ...]:
    if run.problem:
        return run.id, "", run.status, "", "", run.problem
    title = clipped(run.title or "", 60) + (" (imported)" if run.imported else "")
    status = f"{run.status}, interrupted" if (run.status, run.activity) == ("tallied", "interrupted") else run.status
    created = (run.created_at or "")[:16].replace("T", " ")
    return run.id, run.kind or "", status, f"{run.valid}/{run.units}", created, title


@verb("runs", "swarm runs")
def command(call: Call) -> None:
    """List the project's runs, newest first."""
    listed = runs(directory=call.directory)
    table = columns([("run", "kind", "status", "valid", "created (UTC)", "title"), *map(_row, listed.runs)])
    call.show(listed, table if listed.runs else ["No runs yet. To see one, run: swarm demo"])
