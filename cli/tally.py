from collections.abc import Iterator

import click

from ledger import Counted, tally
from ledger.core.caveats import caveat_lines
from ledger.projections.bill import bill_lines
from ledger.projections.swarm.status import source_lines
from ledger.projections.swarm.wording import item_lines, rate_lines

from .shared.command import Call, run_argument, verb
from .shared.inputs import sign_option


def _lines(counted: Counted) -> Iterator[str]:
    units = counted.tally["units"]
    yield counted.files.markdown
    yield f"{units['valid']} of {units['total']} units counted; {len(units['skipped'])} skipped."
    yield f"Disclosure: {counted.tally['disclosure']}"
    yield f"Provenance: {counted.provenance}"
    yield from rate_lines(counted.uncertainty)
    yield from item_lines(counted.items)
    yield from caveat_lines(counted.caveats)
    yield from source_lines(counted.sources)
    yield from bill_lines(counted.bill, counted.sources)
    yield f"Head: {counted.head}"


@verb("tally", "swarm tally latest")
@run_argument()
@click.option("--out", metavar="FILE", help="Where the Markdown goes: under .bmad-plus/swarm/reports/RUN/.")
@sign_option("the tally")
def command(call: Call, run: str, out: str | None, sign: str | None) -> None:
    """Count the valid answers into tally.json and tally.md.

    Keep the head hash that it prints: `swarm verify RUN --head HASH` shows that the log was not cut or rewritten.
    """
    counted = tally(run, out=out, sign=sign, directory=call.directory, by=call.by)
    if isinstance(counted, Counted):
        call.show(counted, _lines(counted), counted.warnings + counted.uncertainty.warnings)
        return
    from .shared.study import counted_lines  # A swarm's tally starts faster without it.

    call.show(counted, [*counted_lines(counted), f"Head: {counted.head}"], counted.warnings)
