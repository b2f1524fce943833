"""Registers as they travel: a line for each note. What comes from a remote is read as anyone's bytes."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import takewhile

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ledger.core.register import RunNoted
from ledger.events import RUN_ID
from ledger.seal import encode
from ledger.text.encoding import digest

_MOST_LINE = 1 << 20
_MOST_FIGURE = 10**15
_SOME_UNIT = "a unit"
"""In place of a unit's id, which may be a person's."""


class SharedNote(Struct, frozen=True, gc=False):
    hash: str
    """Of the note in its own register, so that no two registers have a line in common by chance."""
    by: str
    note: RunNoted


def line_of(hash: str, by: str, note: RunNoted) -> bytes:
    decided = tuple(replace(made, unit=made.unit and _SOME_UNIT) for made in note.decided)
    return encode(SharedNote(hash, by, replace(note, decided=decided) if decided else note)) + b"\n"


_decode = msgspec.json.Decoder(SharedNote).decode
_TIME = r"[0-9]{4}-[0-9]{2}-[0-9]{2}(T[0-9:.]{12}Z)?"


def _is_sound(note: RunNoted) -> bool:
    figures: list[float | None] = [note.n, note.seq, note.tally_seq, *note.outcomes.values()]
    figures += (made.seq for made in note.decided)
    figures += (figure for one in note.spent for figure in (one.agents, one.tokens, one.cost_usd, one.unpriced))
    if gave := note.gave:
        figures += gave.n, gave.answered, gave.of, gave.yes
        if gave.run != note.run or (gave.yes or 0) > gave.of or not re.fullmatch(RUN_ID, gave.study or note.run):
            return False
    times = note.created_at, *(made.time for made in note.decided), *(one.day for one in note.spent)
    commits = *note.blocked, *note.fallen, *(commit for work in note.accepted for commit in (work.start, work.commit))
    commits += tuple(note.blocked_changes)
    return (
        bool(re.fullmatch(RUN_ID, note.run) and re.fullmatch("[a-z-]{1,20}", note.kind))
        and all(re.fullmatch(_TIME, time) for time in times)
        and all(0 <= figure <= _MOST_FIGURE for figure in figures if figure)
        and all(re.fullmatch("[0-9a-f]{40,64}", commit) for commit in commits)
    )


@lru_cache(maxsize=1 << 13)
def shared_note(line: bytes) -> SharedNote | None:
    """None for a line that is no note."""
    try:
        shared = _decode(line) if len(line) <= _MOST_LINE and line.endswith(b"\n") else None
    except (ValueError, RecursionError, msgspec.MsgspecError):
        return None
    return shared if shared and _is_sound(shared.note) else None


def lines_of(data: bytes) -> list[bytes]:
    return data.splitlines(keepends=True)


def sound_part(data: bytes) -> bytes:
    """A register up to its first line that is no note."""
    sound = list(takewhile(lambda line: shared_note(line) is not None, lines_of(data)))
    return b"".join(sound)


def place_for(own: Sequence[bytes], there: Mapping[str, bytes], refused: Iterable[str] = ()) -> str | None:
    """The name under which our register goes to the remote, given those `there`. None if all of it is there.

    A clone has no identity but its register. That goes on under the name of the longest one that it begins with, and
    else takes a new name. So a copy, or a folder that was put back from one, never overwrites what the other noted.
    """
    whole = b"".join(own)
    if not whole or any(data.startswith(whole) for data in there.values()):
        return None
    if begun := [name for name, data in there.items() if data and whole.startswith(data) and name not in refused]:
        return max(begun, key=lambda name: len(there[name]))
    name = digest(whole)[:16]
    while name in there:
        name = digest(name.encode())[:16]
    return name
