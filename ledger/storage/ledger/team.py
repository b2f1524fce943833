"""What a project has of its team's record, as `sync` left it. Reading it opens no connection."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ledger import layout
from ledger.core.forks import Fork, forks
from ledger.core.register import RunNoted
from ledger.core.team import SharedNote, lines_of, shared_note
from ledger.storage.files.reading import names_in, read_if_regular
from ledger.storage.files.writing import Folder, ensure_ignored
from ledger.storage.ledger.register import Register, read_register

REGISTERS, KEPT = "registers", "kept"
"""The second has each register as it was before someone rewrote or deleted it at the remote."""
SCRATCH = ".ledger-"
_STATE = f"{layout.TEAM}/exchanged.json"
_MOST_BYTES = 1 << 27


class Exchanged(Struct):
    tips: dict[str, str] = {}
    """The commit that was last taken from each ref, or put there. A register's key is made by `at`."""
    ledgers: dict[str, int] = {}
    """The events that each ledger at the remote has, by its run."""
    damaged: dict[str, str] = {}
    """What is wrong with each register that cannot be read to its end."""
    sending: dict[str, dict[str, int]] = {}
    """The `ledgers` in each commit whose push was begun, and not seen to end."""
    untold: bool = False
    """A register was found rewritten or deleted, and no `sync` has told of it yet."""


def at(place: str, name: str) -> str:
    """A register's name or ref at one remote. What was seen there says nothing of another remote."""
    return f"{name}@{place}"


def read_exchanged(root: Path) -> Exchanged:
    """If it is lost, everything is fetched again."""
    with suppress(ValueError, msgspec.MsgspecError):
        return msgspec.json.decode(read_if_regular(root / _STATE, _MOST_BYTES) or b"", type=Exchanged)
    return Exchanged()


def _put(root: Path, path: str, data: bytes) -> None:
    ensure_ignored(root)
    Folder(root, f"{layout.TEAM}/.draft").put(path, data, durable=True)


def write_exchanged(root: Path, state: Exchanged) -> None:
    if state != read_exchanged(root):
        _put(root, _STATE, msgspec.json.encode(state))


def copies(root: Path, kind: str, place: str | None = None) -> dict[str, bytes]:
    """Our copy of each register of that kind, by its name: those from one remote, or from all."""
    folder, end = root / layout.TEAM / kind, at(place, "") if place else ""
    names = (name for name in sorted(names_in(folder)) if name.endswith(end))
    return {name.removesuffix(end): read_if_regular(folder / name, _MOST_BYTES) or b"" for name in names}


def put_copy(root: Path, kind: str, name: str, data: bytes) -> None:
    _put(root, f"{layout.TEAM}/{kind}/{name}", data)


def drop_copy(root: Path, name: str) -> None:
    Folder(root, "").remove(f"{layout.TEAM}/{REGISTERS}/{name}")


def notes_in(*registers: bytes) -> Iterator[SharedNote]:
    return filter(None, map(shared_note, dict.fromkeys(line for data in registers for line in lines_of(data))))


def _as_asked(theirs: RunNoted, ours: RunNoted | None) -> RunNoted:
    """Nobody else can say what a run of ours asked."""
    return replace(theirs, question=ours.question, sketch=ours.sketch) if ours else theirs


def team_register(root: Path, own: Register | None = None) -> Register:
    """The notes of the whole team, with the project's `own` last. Its hashes and its problem are those of `own`."""
    own = own or read_register(root)
    ours, every = set(own.hashes), (*copies(root, KEPT).values(), *copies(root, REGISTERS).values())
    theirs = [shared for shared in notes_in(*every) if shared.hash not in ours]
    first = {note.run: note for note in reversed(own.notes) if not note.imported}
    notes = [*(_as_asked(one.note, first.get(one.note.run)) for one in theirs), *own.notes]
    by = [*(one.by for one in theirs), *own.by]
    return Register(notes, own.hashes, own.problem, by, len(theirs))


def forked(root: Path, own: Register, latest: Mapping[str, RunNoted]) -> list[Fork]:
    every = (*copies(root, KEPT).values(), *copies(root, REGISTERS).values())
    theirs = (((one.hash, one.note) for one in notes_in(data)) for data in every)
    return list(forks((*theirs, zip(own.hashes, own.notes, strict=False)), latest))


def doubts(root: Path) -> dict[str, str]:
    """A sentence for each register that was rewritten, deleted or damaged at a remote, and that register's name."""
    kept = (name.partition("-")[0] for name in sorted(names_in(root / layout.TEAM / KEPT)))
    damaged = ((key.partition("@")[0], why) for key, why in read_exchanged(root).damaged.items())
    return {
        f"The register {name} was rewritten or deleted at the remote. What it held is kept, and still counts.": name
        for name in kept
    } | {f"The remote's refs/swarm/{ref} is damaged. {why}": ref.partition("/")[2] for ref, why in damaged}


def prepare_folder(root: Path) -> None:
    """Make the team's folder. A killed command may have left a ledger there, which no redaction would reach."""
    import shutil  # It loads three compression libraries.

    Folder(root, "").ensure(layout.TEAM)
    for name in names_in(root / layout.TEAM):
        if name.startswith(SCRATCH):
            shutil.rmtree(root / layout.TEAM / name, ignore_errors=True)


def still_in_git(run: str) -> str:
    return (
        f"The ledger of {run} went through git before this erasure, and git keeps it: at the remote, and in each "
        f"clone that synced. To have colleagues' ledgers erased too, run: swarm sync {run}"
    )
