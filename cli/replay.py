from collections.abc import Iterator

import click

from ledger import Replayed, replay

from .shared.command import Call, run_argument, verb

_WORDS = {
    # One, several, and what was found.
    "events": ("event", "events", "in an unbroken hash chain"),
    "blobs": ("stored file", "stored inputs, replies and files", "intact"),
    "cards": ("card", "cards", "dealt again"),
    "briefs": ("brief", "briefs", "rendered again"),
    "answers": ("answer", "answers", "validated again"),
    "refusals": ("refusal", "refusals", "confirmed"),
    "tallies": ("tally", "tallies", "counted again"),
    "calibrations": ("file of people's answers", "files of people's answers", "read again"),
    "plans": ("plan", "plans", "made again"),
    "agents": ("agent's reply", "agents' replies", "on record"),
    "verdicts": ("verdict", "verdicts", "read again"),
    "signatures": ("signature", "signatures", "made by the key on record"),
    "erased": ("stored file", "stored files", "erased by a redaction on record"),
    "withheld": ("transcript or file", "transcripts and files", "left out of a page's proof; replay needs none"),
    "files": ("tally file matches", "tally files match", "the log"),
}


def _lines(replayed: Replayed, name: str) -> Iterator[str]:
    yield f"{replayed.run or name}: {replayed.status}."
    if found := replayed.mismatch:
        yield f"{f'Event {found.seq}' if found.seq else found.file or 'The ledger'}: {found.problem}."
        return
    yield f"Disclosure: {replayed.disclosure}"
    yield f"Provenance: {replayed.provenance}"
    for what, number in replayed.checked.items():
        one, several, outcome = _WORDS[what]
        if number:
            yield f"{number:>6}  {one if number == 1 else several} {outcome}"
    yield f"Head: {replayed.head}"
    yield from (f"Note: {note}" for note in replayed.notes)


@verb("replay", "swarm replay latest", "swarm replay colleague.db --head 9f2c41d07be35a68")
@run_argument(metavar="RUN|LEDGER_FILE")
@click.option("--head", metavar="HASH", help="Require this event, as `tally` printed it, to be in the log.")
def command(call: Call, run: str, head: str | None) -> int:
    """Prove a run by deciding every event again.

    The exit code is 0 when all is verified, and 1 with the first event or file that disagrees. Without --head, a
    log that someone cut short or rewrote from end to end still passes.
    """
    replayed = replay(run, head=head, directory=call.directory)
    call.show(replayed, _lines(replayed, run))
    return 1 if replayed.mismatch else 0
