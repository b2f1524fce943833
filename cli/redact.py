from collections.abc import Iterator
from typing import Any

import click

from ledger import Erased, redact
from ledger.text.escaping import count, first_few

from .shared.command import Call, run_argument, verb
from .shared.completion import complete_units
from .shared.inputs import sign_option

_MOST_REMAINS = 20


def _lines(done: Erased) -> Iterator[str]:
    what = f"the context {done.context}" if done.context else f"the texts of {done.unit}"
    what = f"the item {done.item}" if done.item else what
    rows = f", and {count(done.human, 'row')} of it" if done.human else ""
    people = "those answers of people" if done.human is None else f"the file of people's answers{rows}"
    named = done.unit or done.context or done.item
    what = people if not named else what if done.human is None else f"{what}; and {people}"
    if done.status == "unchanged":
        yield f"{done.run}: the ledger has nothing left of {what} that can be erased."
    else:
        yield f"{done.run}: {'would erase' if done.status == 'dry-run' else 'erased'} {what}."
    if others := [unit for unit in done.units if unit != done.unit]:
        why = "judged it" if done.item else "repeated some of it"
        yield f"With it, the texts of {count(len(others), 'unit')} that {why}: {first_few(others, 10)}"
    yield from (f"{'Would remove' if done.status == 'dry-run' else 'Removed'}: {path}" for path in done.removed)
    if done.status == "dry-run":
        yield "This was a dry run: nothing was erased, and nothing was recorded."
        return
    yield from (f"Not erased: {remnant.message}" for remnant in done.remains[:_MOST_REMAINS])
    if done.remains[_MOST_REMAINS:]:
        yield f"Not erased: {len(done.remains) - _MOST_REMAINS} more places."
    if done.unit or done.item:
        yield "Its id stays in the log, and so does all that is counted."
    yield "Your own input files, and copies outside .bmad-plus/, are as they were. Revoke a key that has leaked."
    yield "To confirm that a name or a key is gone from every run: swarm search TEXT"
    yield f"Head: {done.head}"


@verb(
    "redact",
    "swarm redact latest --unit B002 --reason 'erasure request 41'",
    "swarm redact latest --context pitch --reason 'it held an API key'",
)
@run_argument()
@click.option("--unit", metavar="UNIT", shell_complete=complete_units, help="Erase its replies, and its row.")
@click.option("--context", metavar="NAME", help="Erase this context; for a chain, `task`.")
@click.option("--item", metavar="ID", help="Erase this item of a jury, and what the jurors said of it.")
@click.option("--rater", metavar="NAME", help="Erase this person's answers from each calibration.")
@click.option("--human-file", is_flag=True, help="Erase the files that calibrate took in, and keep their answers.")
@click.option("--reason", metavar="TEXT", required=True, help="Why. It goes on record for good.")
@click.option("--dry-run", is_flag=True, help="Show which units and reports would go. Erase nothing.")
@sign_option("the decision")
def command(call: Call, run: str, **options: Any) -> None:
    """Erase a person's data or a leaked key from a run, for good.

    The events stay, so earlier heads hold and the counts replay. It names each place where some of the text remains.
    """
    done = redact(run, **options, directory=call.directory, by=call.by)
    call.show(done, _lines(done))
