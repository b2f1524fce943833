from ledger import import_run
from ledger.text.escaping import count

from .shared.command import Call, run_argument, verb


@verb("import", "swarm import coffee-20260302-k3fa", "swarm import colleague.db")
@run_argument(metavar="RUN|LEDGER_FILE|REPORT")
def command(call: Call, run: str) -> None:
    """Adopt a run of bmad-plus swarm, or a colleague's ledger or --proof report.

    A ledger is replayed first, and refused unless it is verified. A longer copy of one that the project has
    brings it up to date, redactions included.
    """
    done = import_run(run, directory=call.directory, by=call.by)
    how = "adopted from its files" if done.source == "tree" else "verified and imported"
    how = f"verified, and caught up by {count(done.gained, 'event')}" if done.gained else how
    outcome = "this project has it already" if done.already else how
    call.show(done, [f"{done.run}: {outcome}; {done.events} events.", f"Next: swarm inspect {done.run}"], done.warnings)
