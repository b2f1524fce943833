from collections.abc import Iterator

from ledger import Inspected, inspect
from ledger.projections.bill import bill_lines
from ledger.projections.log import when, who

from .shared.command import Call, run_argument, verb


def _lines(found: Inspected) -> Iterator[str]:
    n = found.counts
    yield f"{found.run['id']}: {found.status} ({found.run['kind']}, {found.budget.decision})"
    yield f"units {n.units}, briefed {n.briefed}, valid {n.valid}, invalid {n.invalid}, missing {n.missing}"
    yield f"Disclosure: {found.disclosure}"
    if found.activity == "running":
        yield f"Its agents are at work. To watch: swarm log {found.run['id']} --follow"
    elif found.activity == "interrupted":
        yield "It was killed or stopped early. The same command goes on with it."
    if approved := found.approved:
        yield f"Approved by {who(approved.by)} at {when(approved.at)} UTC."
    if found.approved_as:
        yield f"Its work was approved later, as {found.approved_as}."
    yield from (f"  {id}  {state}" for id, state in found.progress.items())
    yield from bill_lines(found.bill)


@verb("inspect", "swarm inspect latest")
@run_argument()
def command(call: Call, run: str) -> None:
    """Say where a run stands: status, counts, approval and bill."""
    found = inspect(run, directory=call.directory)
    call.show(found, _lines(found), found.warnings)
