"""One run's ledger, a SQLite file.

`Store` appends rows and blobs and reads them back, without knowing what they mean. `Log` reads them as checked events,
and `Batch` gathers the events of one commit.
"""

import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

from ledger.blobs import Blob, Digest, NewBlobs, ReadBlob, StandIn, Withheld, is_erased, is_withheld
from ledger.core.fold import evolve
from ledger.core.state import Run
from ledger.errors import Mismatch, NeedsUpgrade, SwarmError
from ledger.events import Actor, Entry, Event
from ledger.identity.actor import now
from ledger.seal import GENESIS, EventRow, seal, unseal
from ledger.storage.files.paths import sqlite_uri

T = TypeVar("T")

APPLICATION_ID = 0x5357524D
FORMAT = 2
_TOMBSTONE = b"\0erased by swarm redact\n"
"""Opens the content of an erased blob. Its stand-in follows."""
_WITHHELD = b"\0left out by swarm report\n"
"""All the content of a blob that a proof does without."""
_ROWS_AT_ONCE = 2000
_BLOBS_AT_ONCE = 500
_SMALL_BLOB = 1 << 14
_INSERTS_AT_ONCE = 50
_BYTES_AT_ONCE = 1 << 19
_PATIENCE = 300
"""Seconds to wait for the lock. A command holds it for milliseconds, but thirty may be in the queue."""

# As bytes: the hash is over what is stored. Text turned into a BLOB has the same bytes, but a query for it finds
# nothing, so it reads as empty, which breaks the hash. Texts and numbers sort before any BLOB; `typeof` is slower.
_COLUMNS = ", ".join(f"CASE WHEN {name} < x'' THEN CAST({name} AS BLOB) ELSE x'' END" for name in EventRow._fields[1:])
_as_row = partial(tuple.__new__, EventRow)  # `EventRow._make`, in half the time.
_as_blob = partial(tuple.__new__, Blob)
_AS_TEXT = ", ".join("CAST(? AS TEXT)" for _ in EventRow._fields[1:])


_FAILURES = (sqlite3.Error, UnicodeDecodeError)  # SQLite quotes a damaged schema in its message.
_REMEDIES = {
    # By the start of SQLite's name for the error. The first that fits is used.
    ("SQLITE_READONLY_ROLLBACK",): (
        "holds an unfinished command, which cannot be undone without write access",
        "Run any verb where the folder can be written, or copy the file together with its -journal file.",
    ),
    ("SQLITE_IOERR_DIR_FSYNC",): (
        "was written, but the disk did not confirm it",
        "Check the disk, then see what is on record with swarm log.",
    ),
    ("SQLITE_FULL", "SQLITE_IOERR"): (
        "cannot be read or written",
        "Nothing was recorded. Free some disk space and try again.",
    ),
    ("SQLITE_CANTOPEN",): (
        "cannot be opened",
        "Nothing was recorded. Check that it is a file, and the permissions of the file and its folder.",
    ),
    ("SQLITE_READONLY", "SQLITE_PERM"): (
        "cannot be written",
        "Nothing was recorded. Check the permissions of the file and its folder.",
    ),
    ("SQLITE_BUSY", "SQLITE_LOCKED"): (
        "is held by another program",
        "Nothing was recorded. Close that program and try again.",
    ),
    ("",): ("is damaged, or is not a swarm ledger", "Nothing was recorded. Restore it from a copy."),
}


def _not_a_ledger(path: Path) -> SwarmError:
    return SwarmError(f"{path} is not a swarm ledger. A run's ledger is .bmad-plus/swarm/ledger/RUN.db.")


def _failure(path: Path, error: Exception) -> SwarmError:
    code = getattr(error, "sqlite_errorname", "")
    if code == "SQLITE_NOTADB" and path.suffix != ".db":  # No copy would help: it never was one.
        return _not_a_ledger(path)
    what, fix = next(remedy for codes, remedy in _REMEDIES.items() if code.startswith(codes))
    return SwarmError(f"The ledger {path} {what} ({error}). {fix}")


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except _FAILURES as error:
        raise _failure(path, error) from None


def _as_stored(content: bytes) -> bytes:
    return _TOMBSTONE + content if is_erased(content) else _WITHHELD if is_withheld(content) else content


def _as_read(name: str, content: bytes | None, salt: bytes | None) -> Blob | None:
    if content is None:
        return None
    blob = _as_blob((content, salt))
    if not content or content[0]:  # Both marks start with a zero byte.
        return blob
    if content.startswith(_TOMBSTONE) and blob.name != name:
        return Blob(StandIn(content.removeprefix(_TOMBSTONE)))
    return Blob(Withheld()) if content == _WITHHELD and blob.name != name else blob


def _in_groups(items: Iterable[T], size: Callable[[T], int]) -> Iterator[list[T]]:
    """The items in groups, one for each INSERT, since a statement costs more than a row does."""
    group: list[T] = []
    held = 0
    for item in items:
        group.append(item)
        if (held := held + size(item)) > _BYTES_AT_ONCE or len(group) == _INSERTS_AT_ONCE:
            yield group
            group, held = [], 0
    if group:
        yield group


def _insert(db: sqlite3.Connection, rows: Iterable[EventRow], blobs: Iterable[tuple[str, Blob]], salted: bool) -> None:
    for group in _in_groups(blobs, lambda named: len(named[1].content)):
        records = [(name, _as_stored(blob.content), blob.salt) for name, blob in dict(group).items()]
        db.execute(
            f"INSERT INTO blobs SELECT column1, column2{', column3' if salted else ''} "
            f"FROM (VALUES {', '.join(['(?, ?, ?)'] * len(records))}) "
            "WHERE NOT EXISTS (SELECT 1 FROM blobs WHERE digest = column1)",
            [*chain.from_iterable(records)],
        )
    for some in _in_groups(rows, lambda row: len(row.payload)):
        marks = ", ".join([f"(?, {_AS_TEXT})"] * len(some))
        if db.execute(f"INSERT INTO events VALUES {marks}", [*chain.from_iterable(some)]).rowcount != len(some):
            raise sqlite3.IntegrityError("a trigger that is not ours dropped an event")


def create(path: Path, rows: Iterable[EventRow], blobs: Iterable[tuple[str, Blob]]) -> None:
    """Fill a new, empty file. The caller syncs it and gives it its name, so that a run exists wholly or not at all."""
    from importlib.resources import files

    scripts = (script for script in files("ledger.migrations").iterdir() if script.name.endswith(".sql"))
    with _explained(path), closing(sqlite3.connect(path)) as db:
        db.executescript("PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF; PRAGMA cache_size = -32000")
        for script in sorted(scripts, key=lambda script: script.name):
            db.executescript(script.read_text("utf-8"))
        with db:
            _insert(db, rows, blobs, salted=True)


def clear_orphan_journal(path: Path) -> None:
    """SQLite would play the journal of a deleted ledger back into the next file of that name."""
    journal = path.with_name(f"{path.name}-journal")
    if journal.exists() and not path.exists():
        journal.unlink(missing_ok=True)


class Store:
    def __init__(self, path: Path, patience: float | None = None) -> None:
        self.path, self._sound = path, False
        self._others: dict[str, Store] = {}
        with _explained(path):
            # `rw` falls back to reading where it must; `ro` could not roll back the journal of a killed writer.
            uri = f"{sqlite_uri(path.absolute())}?mode=rw"
            # A run is driven in another thread than the one that opened it, though never in two at once.
            self._db = sqlite3.connect(
                uri, uri=True, timeout=patience or _PATIENCE, isolation_level=None, check_same_thread=False
            )
        try:
            self.takes_salt = self._checked_format() >= 2
        except BaseException:
            self.close()
            raise

    def _all(self, sql: str, *values: object) -> list[Any]:
        try:
            return self._db.execute(sql, values).fetchall()
        except _FAILURES as error:
            raise _failure(self.path, error) from None

    def _checked_format(self) -> int:
        self._all("PRAGMA trusted_schema = OFF")
        self._all("PRAGMA synchronous = EXTRA")  # The commit is the journal's removal, which FULL does not sync.
        self._all("PRAGMA fullfsync = ON")  # On macOS, a plain sync leaves the commit in the drive's cache.
        [(application,)], [(version,)] = self._all("PRAGMA application_id"), self._all("PRAGMA user_version")
        tables = len(self._all("SELECT 1 FROM sqlite_master WHERE type = 'table' AND name IN ('events', 'blobs')"))
        if application == APPLICATION_ID and version > FORMAT:
            raise NeedsUpgrade(
                f"The ledger {self.path} has format {version}, and this swarm-ledger reads up to {FORMAT}."
            )
        if (application, tables) != (APPLICATION_ID, 2) or version < 1:
            raise _not_a_ledger(self.path)
        return int(version)

    def require_sound(self) -> None:
        """Have SQLite check the file, once. A damaged page may read well, and yet lose its rows to the next write."""
        if not self._sound:
            [(verdict,)] = self._all("PRAGMA quick_check(1)")
            if verdict != "ok":
                with _explained(self.path):
                    raise sqlite3.DatabaseError(verdict.splitlines()[-1])
            self._sound = True

    def beside(self, name: str) -> "Store":
        """Another ledger in the same folder, which stays open for as long as this one."""
        if name not in self._others:
            self._others[name] = other = Store(self.path.with_name(name))
            other._all("PRAGMA cache_size = -256")  # In KiB. There may be 200, and each would keep 2 MB of pages.
        return self._others[name]

    def close(self) -> None:
        for other in self._others.values():
            other.close()
        self._db.close()

    def rows(self, after: int = 0, most: int | None = None) -> Iterator[EventRow]:
        """The rows in order, read a few at a time so that the log is not held in memory nor its writers held up."""
        since = f"WHERE seq > {after:d}" if after else ""  # From the start, every row shows, whatever its number.
        while most is None or most > 0:
            limit = min(most or _ROWS_AT_ONCE, _ROWS_AT_ONCE)
            found = self._all(f"SELECT seq, {_COLUMNS} FROM events {since} ORDER BY seq LIMIT ?", limit)
            yield from map(_as_row, found)
            if len(found) < limit or not isinstance(found[-1][0], int):
                return
            since, most = f"WHERE seq > {found[-1][0]:d}", most and most - limit

    def last(self) -> tuple[int, str]:
        """The number and the hash of the last row, as they are stored."""
        found = self._all("SELECT seq, CAST(hash AS BLOB) FROM events ORDER BY seq DESC LIMIT 1")
        return (found[0][0], (found[0][1] or b"").decode("ascii", "replace")) if found else (0, GENESIS)

    def hash_at(self, seq: int) -> str | None:
        found = self._all("SELECT CAST(hash AS BLOB) FROM events WHERE seq = ?", seq)
        return (found[0][0] or b"").decode("ascii", "replace") if found else None

    def has_event(self, type: str) -> bool:
        return bool(self._all("SELECT 1 FROM events WHERE type = ? LIMIT 1", type))

    def copy_to(self, path: Path) -> None:
        self._all("VACUUM INTO ?", str(path))

    def began(self) -> str:
        """The time of the first event."""
        return "".join(str(time) for (time,) in self._all("SELECT time FROM events WHERE seq = 1"))

    def blob(self, digest: str) -> Blob | None:
        found = self._all(f"SELECT {self._blob_columns} FROM blobs b WHERE digest = ?", digest)
        return _as_read(digest, *found[0]) if found else None

    @property
    def _blob_columns(self) -> str:
        return f"CAST(b.content AS BLOB), {'CAST(b.salt AS BLOB)' if self.takes_salt else 'NULL'}"

    def reading_ahead(self) -> Callable[[str], Blob | None]:
        """A quicker `blob` for one pass over the log, during which nothing is erased.

        Blobs lie in the order of their events, so each query also takes the small ones that follow. They are looked up
        by name, as `blob` does it, so that a damaged index fails here as it would there.
        """
        ahead: dict[str, Blob | None] = {}
        reached = 0
        following = (
            f"SELECT a.digest, {self._blob_columns} FROM blobs a CROSS JOIN blobs b ON b.digest = a.digest "
            f"WHERE a.rowid >= ?1 AND a.rowid < ?1 + {_BLOBS_AT_ONCE} AND length(a.content) <= {_SMALL_BLOB}"
        )

        def blob(digest: str) -> Blob | None:
            nonlocal ahead, reached
            if digest not in ahead:
                found = self._all("SELECT rowid FROM blobs WHERE digest = ?", digest)
                if found and found[0][0] >= reached:  # An earlier one is shared with an earlier event.
                    reached = found[0][0] + _BLOBS_AT_ONCE
                    rows = self._all(following, found[0][0])
                    ahead = {name: _as_read(name, content, salt) for name, content, salt in rows}
            return ahead.get(digest) or self.blob(digest)

        return blob

    def all_blobs(self) -> Iterator[tuple[str, Blob | None]]:
        """Each with its name, in the order that they were stored."""
        with _explained(self.path):
            for name, content, salt in self._db.execute(f"SELECT digest, {self._blob_columns} FROM blobs b"):
                yield name, _as_read(name, content, salt)

    def withheld(self) -> list[str]:
        return [name for (name,) in self._all("SELECT digest FROM blobs WHERE content = ?", _WITHHELD)]

    def digests(self) -> Iterator[str]:
        with _explained(self.path):
            for (name,) in self._db.execute("SELECT digest FROM blobs NOT INDEXED"):
                yield name

    def append(self, rows: Iterable[EventRow], blobs: Iterable[tuple[str, Blob]]) -> None:
        with _explained(self.path):
            _insert(self._db, rows, blobs, self.takes_salt)

    @contextmanager
    def for_many_commits(self) -> Iterator[None]:
        """Spend a few megabytes meanwhile. Blobs have random names, so each commit touches pages all over their index.

        SQLite would read those again each time, and copy them to a temporary file in case a statement fails.
        """
        [(usual,)] = self._all("PRAGMA cache_size")
        self._all("PRAGMA cache_size = -8000")  # In KiB.
        self._all("PRAGMA temp_store = MEMORY")
        yield
        self._all(f"PRAGMA cache_size = {usual:d}")
        self._all("PRAGMA temp_store = DEFAULT")

    @contextmanager
    def _without(self, trigger: str) -> Iterator[None]:
        """Suspend a guarding trigger. Call it within a transaction, so that nobody sees the ledger unguarded."""
        guards = self._all("SELECT sql FROM sqlite_master WHERE type = 'trigger' AND name = ?", trigger)
        self._all("PRAGMA secure_delete = ON")
        self._all(f"DROP TRIGGER IF EXISTS {trigger}")
        yield
        for (sql,) in guards:
            self._all(sql)

    def erase(self, stand_ins: Iterable[tuple[str, StandIn]]) -> None:
        """Put stand-ins in place of blobs. Each keeps its name, and loses its content and its salt."""
        self.replace((name, Blob(content)) for name, content in stand_ins)

    def replace(self, blobs: Iterable[tuple[str, Blob]]) -> None:
        update = f"UPDATE blobs SET content = ?{', salt = ?' if self.takes_salt else ''} WHERE digest = ?"
        with self._without("blobs_never_change"):
            for name, (content, salt) in blobs:
                self._all(update, _as_stored(content), *[salt] * self.takes_salt, name)

    def cut(self, after: int) -> None:
        with self._without("events_never_go"):
            self._all("DELETE FROM events WHERE seq > ?", after)

    def add_salt(self) -> None:
        """Upgrade the file from format 1 to format 2, which has a column for salt."""
        self._all("ALTER TABLE blobs ADD COLUMN salt BLOB")
        self._all("PRAGMA user_version = 2")
        self.takes_salt = True

    def compact(self) -> None:
        """Write the file anew: as it grew, SQLite may have left copies of a blob in the unused parts of its pages."""
        try:
            self._db.execute("VACUUM")
        except _FAILURES as error:
            raise SwarmError(
                f"The erasure is on record, but unused parts of {self.path} may still hold the bytes ({error}). "
                "Free some disk space, close other programs that read it, and redact the same again."
            ) from None

    @contextmanager
    def transaction(self, *, writing: bool) -> Iterator[None]:
        """All or nothing. Writing, it holds the one write lock; reading, it sees one state and holds commits back."""
        self._all("BEGIN IMMEDIATE" if writing else "BEGIN")
        try:
            if writing:
                self.require_sound()
            yield
            self._all("COMMIT")
        finally:
            if self._db.in_transaction:
                self._all("ROLLBACK")


def new_blobs(*, salted: bool = True) -> NewBlobs:
    return NewBlobs(_salts().__next__ if salted else lambda: None)


def _salts() -> Iterator[bytes]:
    """Random salts, drawn many at a time to spare system calls."""
    while True:
        drawn = os.urandom(1024)
        yield from (drawn[start : start + 16] for start in range(0, len(drawn), 16))


class Batch:
    """The events of one commit. Each is folded into the state at once, so that the next decision sees it."""

    def __init__(self, run: Run | None, actor: Actor, blobs: NewBlobs, read: ReadBlob | None = None) -> None:
        self.run, self.blobs = run, blobs
        self._actor, self._time, self._read = actor, now(), read or blobs.read
        self.rows: list[EventRow] = []
        self.entries: list[Entry] = []
        self.replaced_files: list[str] = []

    def add(self, event: Event) -> Run:
        """Seal an event and fold it in. The blobs that it names must be in `blobs`, or in the ledger already."""
        previous, seq = (self.run.head, self.run.seq + 1) if self.run else (GENESIS, 1)
        row, entry = seal(previous, seq, self._time, self._actor, event, self.blobs.keeper(getattr(event, "unit", "")))
        self.run = evolve(self.run, entry, self._read)
        self.rows.append(row)
        self.entries.append(entry)
        self.replaced_files += self.run.kept_files(event)
        return self.run

    def named_blobs(self) -> list[tuple[Digest, Blob]]:
        """The new blobs to store: only those that an event names."""
        names = dict.fromkeys(name for entry in self.entries for name in (*entry.event.blobs(), entry.quotes))
        return [(name, self.blobs[name]) for name in names if name is not None and name in self.blobs]


class Log:
    """A ledger's events and blobs, each checked as it is read."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.proved: str | None = None
        """A head up to which it is known to replay."""
        self.uncommitted = NewBlobs()

    def damaged(self, problem: str) -> SwarmError:
        return SwarmError(f"The ledger {self.store.path} is damaged: {problem}. Restore it from a copy.")

    def stored(self, name: Digest) -> Blob:
        return self._checked(name, self.store.blob(name))

    def reading_ahead(self) -> ReadBlob:
        """A quicker `blob` for one pass over the log, as `Store.reading_ahead` explains."""
        stored = self.store.reading_ahead()
        return lambda name: self._checked(name, stored(name)).content

    def all_stored(self) -> Iterator[tuple[Digest, Blob]]:
        return ((name, self._checked(name, blob)) for name, blob in self.store.all_blobs())

    def _checked(self, name: Digest, blob: Blob | None) -> Blob:
        if blob is None or (blob.name != name and not is_erased(blob.content) and not is_withheld(blob.content)):
            raise self.damaged(f"the blob {name[:16]} is {'missing' if blob is None else 'changed'}")
        return blob

    def blob(self, name: Digest) -> bytes:
        return (self.uncommitted.get(name) or self.stored(name)).content

    def entries(self, after: tuple[str, int] | None = None, most: int | None = None) -> Iterator[Entry]:
        """The events in order. `after` is the hash and the number of the last one that the caller has."""
        (previous, seq), blob = after or (GENESIS, 0), self.blob
        try:
            for row in self.store.rows(seq, most):
                entry = unseal(previous, seq + 1, row, blob)
                previous, seq = entry.hash, entry.seq
                yield entry
        except Mismatch as mismatch:
            raise self.damaged(f"at event {mismatch.seq}, {mismatch.problem}") from None

    def fold(self, run: Run | None = None, most: int | None = None) -> Run:
        """The state after the events that `run` has not seen, or after the first `most`."""
        blob = self.blob
        try:
            for entry in self.entries((run.head, run.seq) if run else None, most):
                run = evolve(run, entry, blob)
        except Mismatch as mismatch:
            raise self.damaged(f"at event {mismatch.seq}, {mismatch.problem}") from None
        if run is None:
            raise self.damaged("it has no event")
        return run
