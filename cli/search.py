import sys
from collections.abc import Iterator

import click

from ledger import Searched, search
from ledger.text.encoding import text_of
from ledger.text.escaping import count

from .shared.command import Call, verb

_MOST_READ = 1 << 20


def _lines(done: Searched) -> Iterator[str]:
    found = count(len(done.places), "place") if done.places else "not found in those"
    yield f"{count(done.ledgers, 'ledger')}, their files, and the project's reports and exports: {found}."
    yield from (place.message for place in done.places)
    yield "No other file was searched: not your inputs and documents, git's history, or copies outside the project."


@verb("search", "swarm search 'Zoë Müller' zoe@example.org", "swarm search - < leaked-key.txt")
@click.argument("texts", metavar="TEXT...", nargs=-1, required=True)
def command(call: Call, texts: tuple[str, ...]) -> int:
    """Find a person's data or a key in every run, or confirm that it is gone.

    It names each place with the command that erases it, and records nothing. With - it reads one text from each line of
    standard input, which keeps a key out of your shell's history. The exit code is 0 only if nothing is found.
    """
    piped = text_of(sys.stdin.buffer.read(_MOST_READ)).splitlines() if "-" in texts else []
    done = search(*(text for text in texts if text != "-"), *filter(str.strip, piped), directory=call.directory)
    call.show(done, _lines(done))
    return 1 if done.places else 0
