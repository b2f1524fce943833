import click

from ledger import plan

from .shared.command import Call, run_argument, verb


@verb("plan", "swarm plan latest")
@run_argument()
@click.option("--out", metavar="FILE", help="Where the plan goes: under .bmad-plus/swarm/reports/RUN/.")
def command(call: Call, run: str, out: str | None) -> None:
    """Export a fanout as Nexus plans of up to 200 tasks."""
    planned = plan(run, out=out, directory=call.directory, by=call.by)
    lines = [f"{one.path}: {one.tasks} tasks, {planned.max_parallel} in parallel." for one in planned.plans]
    call.show(planned, [*lines, f"Next: {planned.next}"])
