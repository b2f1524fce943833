"""Exchange registers with the remote, and notice one that no longer begins with what it held."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from msgspec import Struct

from ledger import layout
from ledger.core.team import line_of, lines_of, place_for, sound_part
from ledger.errors import SwarmError
from ledger.events import Actor
from ledger.storage.files.writing import ensure_ignored, exclusive
from ledger.storage.ledger import team
from ledger.storage.ledger.project_knowledge import note_progress
from ledger.storage.ledger.register import read_register
from ledger.storage.ledger.team import KEPT, REGISTERS, Exchanged, at
from ledger.text.encoding import digest
from ledger.workspace.remote import Remote, RemoteError

_LINES_PER_FILE = 500
"""Only the last file of a register changes, so git stores the others once."""
_MOST_RACES = 8


class _RaceError(RemoteError):
    """A colleague pushed between our look at a ref and our fetch of it."""


class Exchange(Struct):
    tips: dict[str, str] = {}
    """The remote's refs, as they were last seen."""
    sent: int = 0
    received: int = 0
    """`sent` and `received` count notes."""
    unsent: str | None = None
    """Why the remote lacks some of our notes."""


@contextmanager
def exchanging(remote: Remote) -> Iterator[Exchanged]:
    """One at a time in a project, so that an older sight of the remote is never taken for a rewriting."""
    ensure_ignored(remote.root)
    with exclusive(remote.root, "team", "Another swarm is reaching the remote. Try again.", remote.seconds_left()):
        state = team.read_exchanged(remote.root)
        try:
            yield state
        finally:
            team.write_exchanged(remote.root, state)


def _keep(remote: Remote, name: str, held: bytes, state: Exchanged) -> None:
    team.put_copy(remote.root, KEPT, at(remote.place, f"{name.partition('-')[0]}-{digest(held)[:16]}"), held)
    state.untold = True


def _read(remote: Remote, ref: str, commit: str, state: Exchanged) -> bytes:
    state.damaged.pop(key := at(remote.place, ref), None)
    try:
        whole = b"".join(remote.files(commit).values())
    except SwarmError as error:
        if not remote.has(commit):
            raise _RaceError(f'The remote "{remote.name}" changed while it was read. Try again.') from None
        state.damaged[key] = str(error)
        return b""
    if (sound := sound_part(whole)) != whole:
        state.damaged[key] = f"It cannot be read from its note {len(lines_of(sound)) + 1} on."
    return sound


def _receive(remote: Remote, state: Exchanged, done: Exchange) -> None:
    root, place, tips = remote.root, remote.place, done.tips
    held = {
        f"{kind}/{name}": data for kind in (REGISTERS, KEPT) for name, data in team.copies(root, kind, place).items()
    }
    changed = {
        ref: commit
        for ref, commit in tips.items()
        if ref.partition("/")[0] in (REGISTERS, KEPT) and not (ref in held and state.tips.get(at(place, ref)) == commit)
    }
    remote.fetch(changed)
    known = {line for data in held.values() for line in lines_of(data)} if changed else set()
    for ref, commit in changed.items():
        (kind, name), data, before = ref.split("/"), _read(remote, ref, commit, state), held.get(ref, b"")
        if not data.startswith(before):
            _keep(remote, name, before, state)
            data = before if kind == KEPT else data
        team.put_copy(root, kind, at(place, name), data)
        done.received += len(new := set(lines_of(data)) - known)
        known |= new
        state.tips[at(place, ref)] = commit
    for ref in (ref for ref in held if ref not in tips and ref.startswith(REGISTERS)):
        if held[ref]:
            _keep(remote, ref.partition("/")[2], held[ref], state)
        team.drop_copy(root, at(place, ref.partition("/")[2]))
    there = {at(place, ref) for ref in tips}
    state.damaged = {key: why for key, why in state.damaged.items() if key in there or not key.endswith(place)}


def _put(remote: Remote, ref: str, lines: list[bytes], state: Exchanged, done: Exchange) -> None:
    starts = range(0, len(lines), _LINES_PER_FILE)
    files = {f"{start:08}.jsonl": b"".join(lines[start : start + _LINES_PER_FILE]) for start in starts}
    if (was := done.tips.get(ref)) and not remote.has(was):
        remote.fetch({ref: was})
    remote.push(ref, commit := remote.commit(files, was), was)
    kind, name = ref.split("/")
    team.put_copy(remote.root, kind, at(remote.place, name), b"".join(lines))
    state.tips[at(remote.place, ref)] = done.tips[ref] = commit


def _send(remote: Remote, own: list[bytes], state: Exchanged, done: Exchange) -> None:
    there = team.copies(remote.root, REGISTERS, remote.place)
    damaged = [name for name in there if at(remote.place, f"{REGISTERS}/{name}") in state.damaged]
    if name := place_for(own, there, damaged):
        _put(remote, f"{REGISTERS}/{name}", own, state, done)
        done.sent = len(own) - len(lines_of(there.get(name, b"")))
    for name, data in team.copies(remote.root, KEPT, remote.place).items():
        if data and f"{KEPT}/{name}" not in done.tips:  # So that a clone which never saw it before knows too.
            with suppress(RemoteError):
                _put(remote, f"{KEPT}/{name}", lines_of(data), state, done)


def exchange_registers(remote: Remote, actor: Actor) -> Exchange:
    """Take the team's registers, and then send ours. Raises RemoteError if nothing could be taken."""
    root, done = remote.root, Exchange()
    with exchanging(remote) as state:
        note_progress(root, actor)
        register = read_register(root)
        noted = zip(register.hashes, register.by, register.notes, strict=True)
        own = [line_of(hash, by, note) for hash, by, note in noted if not note.as_received]
        for left in reversed(range(_MOST_RACES)):
            if (tips := remote.tips()) == done.tips and done.unsent:
                break  # Nobody came between, so the remote refuses.
            done.tips = tips
            try:
                _receive(remote, state, done)
            except _RaceError:
                if left:
                    continue
                raise
            try:
                _send(remote, own, state, done)
            except RemoteError as error:
                done.unsent = str(error)
            else:
                done.unsent = (
                    register.problem and f"{register.problem} To begin a new one, move {layout.REGISTER} away."
                )
                break
    return done
