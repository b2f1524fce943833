from collections.abc import Iterator
from typing import Any

import click

from ledger import Erased, SwarmError, redact
from ledger.actions.redact import NotErased
from ledger.storage.erasure.erase import DRAFTS
from ledger.text.escaping import count, first_few

from .shared.command import Call, complete_units, run_argument, verb
from .shared.inputs import sign_option

_MOST_REMAINS = 20


def _lines(done: Erased) -> Iterator[str]:
    what = f"the context {done.context}" if done.context else f"the texts of {done.unit}"
    what = f"the item {done.item}" if done.item else what
    rows = f", and {count(done.human, 'row')} of it" if done.human else ""
    people = "those answers of people" if done.human is None else f"the file of people's answers{rows}"
    named = done.unit or done.context or done.item
    what = people if not named else what if done.human is None else f"{what}; and {people}"
    dry = done.status == "dry-run"
    if done.runs:
        runs = done.run if done.runs == (done.run,) else f"{count(len(done.runs), 'run')} ({first_few(done.runs, 20)})"
        yield f"{runs}: {'would erase' if dry else 'erased'} {what}."
    elif not done.remains:
        yield f"{done.run}: nothing is left of {what} that can be erased."
    if others := [unit for unit in done.units if unit != done.unit]:
        why = "judged it" if done.item else "repeated some of it"
        yield f"With it, the texts of {count(len(others), 'unit')} that {why}: {first_few(others, 10)}"
    yield from (f"{'Would remove' if dry else 'Removed'}: {path}" for path in done.removed)
    if dry and done.drafts:
        yield (
            f"The ledger may have the only copy of {first_few(done.drafts, 10)}, from before the unit's work. "
            f"Would save that under {DRAFTS}/, for you to move back or delete."
        )
    yield from (f"{'Would stay' if dry else 'Not erased'}: {one.message}" for one in done.remains[:_MOST_REMAINS])
    if done.remains[_MOST_REMAINS:]:
        yield f"And {len(done.remains) - _MOST_REMAINS} more places, which --json lists."
    if dry:
        yield "This was a dry run: nothing was erased, and nothing was recorded."
        return
    if done.remains:
        yield "The erasure is not whole. See to each place above, then give the same command again."
    elif done.unit or done.item:
        yield "Its id stays in the log, and so does all that is counted."
    yield "Your own input files, and copies outside the project, are as they were. Revoke a key that has leaked."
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
@click.option("--keep", metavar="RUN", multiple=True, help="This other run has somebody else. Leave it as it is.")
@click.option("--reason", metavar="TEXT", required=True, help="Why. It goes on record for good.")
@click.option("--dry-run", is_flag=True, help="Show which runs, units and files would go. Erase nothing.")
@sign_option("the decision")
def command(call: Call, run: str, **options: Any) -> int:
    """Erase a person from every run and report, or a leaked key, for good.

    The events stay, so earlier heads hold and the counts replay. While some of the text is left, the exit code is 1
    and each place is named. The same command then finishes the erasure.
    """
    try:
        done = redact(run, **options, directory=call.directory, by=call.by)
    except NotErased as error:
        done = error.result
    except KeyboardInterrupt:
        raise SwarmError("Interrupted, so the erasure may not be whole. Give the same command again.") from None
    call.show(done, _lines(done), done.warnings)
    return 1 if done.status == "incomplete" else 0
