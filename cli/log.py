from collections.abc import Iterator
from itertools import chain, islice

import click

from ledger import LoggedEvent, stream_log
from ledger.projections.log import when, who
from ledger.text.escaping import clipped

from .shared.command import Call, columns, complete_units, json_line, run_argument, say, say_json_with, tell, verb


def _row(event: LoggedEvent) -> tuple[str, str, str, str]:
    return str(event.seq), when(event.time), who(event.actor), clipped(event.summary, 400)


def _tables(events: Iterator[LoggedEvent]) -> Iterator[list[str]]:
    """A long log is laid out a part at a time."""
    table = chain([("#", "time (UTC)", "who", "event")], map(_row, events))
    while part := list(islice(table, 10_000)):
        yield columns(part)


@verb("log", "swarm log latest --follow", "swarm log latest --type ApprovalGranted --json")
@run_argument()
@click.option("--type", "types", metavar="TYPE", multiple=True, help="Only events of this type. Repeat it for more.")
@click.option("--unit", metavar="UNIT", shell_complete=complete_units, help="Only this unit's events.")
@click.option("--follow", is_flag=True, help="Keep printing while its agents work. With --json, an event per line.")
def command(call: Call, run: str, types: tuple[str, ...], unit: str | None, follow: bool) -> None:
    """Tell a run's story: who did what, and when.

    RUN may also be a ledger file. Names are as the commands gave them: asserted, not authenticated.
    """
    with stream_log(run, types=types, unit=unit, follow=follow, directory=call.directory) as (logged, events):
        if logged.mismatch:
            tell(f"Warning: This ledger does not replay: {logged.mismatch}. Do not rely on what it says.")
        if follow:
            for event in events:
                say([json_line(event) if call.json else "  ".join(_row(event))])
        elif call.json:
            say_json_with(logged, "events", events)
        else:
            for table in _tables(events):
                say(table)
