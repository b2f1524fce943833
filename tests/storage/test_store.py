import os
import sqlite3
import stat
from contextlib import closing

import pytest

from ledger.blobs import Blob
from ledger.errors import SwarmError
from ledger.seal import EventRow
from ledger.storage.ledger import store
from ledger.storage.ledger.store import Store


def row(seq):
    return EventRow(seq, b"2026-03-02T09:14:07.000Z", b"Noted", b"1", b"{}", '{"text":"é"}'.encode(), b"hash")


@pytest.fixture
def path(tmp_path):
    # Characters that mean something in a URI.
    store.create(made := tmp_path / "a?b#c %41.db", [row(1), row(2)], [("abc", Blob(b"\0\xff", b"salt"))])
    return made


@pytest.fixture
def opened(path):
    with closing(Store(path)) as opened:
        yield opened


def test_rows_and_blobs_come_back_as_the_same_bytes(opened):
    assert list(opened.rows()) == [row(1), row(2)]
    assert (list(opened.rows(after=1)), list(opened.rows(most=1))) == ([row(2)], [row(1)])
    assert (opened.blob("abc"), opened.blob("other")) == (Blob(b"\0\xff", b"salt"), None)


def test_a_long_log_is_read_whole_across_its_pages(opened, monkeypatch):
    monkeypatch.setattr(store, "_ROWS_AT_ONCE", 2)
    with opened.transaction(writing=True):
        opened.append([row(seq) for seq in range(3, 7)], [])
    for after, most in ((0, None), (1, None), (0, 4), (0, 5), (3, 9)):
        assert [found.seq for found in opened.rows(after, most)] == list(range(after + 1, 7))[:most]


def test_a_blob_is_stored_once(opened):
    with opened.transaction(writing=True):
        opened.append([row(3)], [("abc", Blob(b"\0\xff", b"salt")), ("new", Blob(b"1")), ("new", Blob(b"1"))])
    assert list(opened.digests()) == ["abc", "new"]


def test_many_rows_and_large_blobs_go_in_whole_and_in_order(opened):
    blobs = [(f"b{n % 120}", Blob(bytes([n % 120]) * (300_000 if n % 40 == 0 else 1), b"s")) for n in range(130)]
    with opened.transaction(writing=True):
        opened.append(map(row, range(3, 154)), iter(blobs))
    assert list(opened.rows()) == [row(seq) for seq in range(1, 154)]
    assert [(name, opened.blob(name)) for name in opened.digests()][1:] == blobs[:120]


def test_a_transaction_that_fails_leaves_nothing(opened):
    with pytest.raises(SwarmError, match="only be added at the end"), opened.transaction(writing=True):
        opened.append([row(3), row(5)], [("new", Blob(b"1"))])
    assert (len(list(opened.rows())), list(opened.digests())) == (2, ["abc"])


def test_a_writer_that_waits_in_vain_is_told_why(path, opened, monkeypatch):
    monkeypatch.setattr(store, "_PATIENCE", 0)
    with (
        opened.transaction(writing=True),
        closing(Store(path)) as second,
        pytest.raises(SwarmError, match="is held by another program"),
        second.transaction(writing=True),
    ):
        pass


def test_a_commit_is_synced_in_full_and_leaves_one_file(path, opened):
    with opened.transaction(writing=True):
        opened.append([row(3)], [])
    assert opened._all("SELECT * FROM pragma_synchronous, pragma_journal_mode") == [(3, "delete")]
    assert list(path.parent.iterdir()) == [path]


def test_opening_a_missing_ledger_creates_none(tmp_path):
    with pytest.raises(SwarmError, match="cannot be opened"):
        Store(tmp_path / "absent.db")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE events SET payload = '{}' WHERE seq = 2",
        "DELETE FROM events WHERE seq = 2",
        "DELETE FROM events",
        "REPLACE INTO events VALUES (2, '', '', 1, '', '', '')",
        "INSERT INTO events VALUES (2, '', '', 1, '', '', '') ON CONFLICT DO UPDATE SET payload = ''",
        "INSERT INTO events VALUES (0, '', '', 1, '', '', '')",
        "INSERT INTO events VALUES (4, '', '', 1, '', '', '')",
        "UPDATE blobs SET content = ''",
        "DELETE FROM blobs",
        "REPLACE INTO blobs VALUES ('abc', '', NULL)",
        "REPLACE INTO blobs (rowid, digest, content) VALUES (1, 'other', '')",
    ],
)
def test_the_triggers_refuse_all_but_an_append_from_any_program(path, statement):
    with closing(sqlite3.connect(path)) as db, pytest.raises(sqlite3.IntegrityError, match=r"an event can|a blob can"):
        db.execute(statement)


def test_a_runs_ledger_is_private_marked_and_plain_to_query(project):
    ledger = project.ledger(project.panel())
    assert stat.S_IMODE(ledger.stat().st_mode) == 0o600
    with closing(sqlite3.connect(ledger)) as db:
        marks = db.execute("SELECT * FROM pragma_application_id, pragma_user_version").fetchone()
        assert marks == (int.from_bytes(b"SWRM"), store.FORMAT)
        assert db.execute("SELECT type, json_extract(payload, '$.seed') FROM events").fetchall() == [("RunCreated", 7)]


def test_a_large_context_is_stored_once_however_many_briefs_hold_it(project):
    project.write("pitch.md", "x" * (1 << 20))
    run = project.panel(5)
    project.ok(["briefs", run])
    project.ok(["briefs", run])
    assert 1 << 20 < project.ledger(run).stat().st_size < 1.1 * (1 << 20)


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot sync a folder")
def test_a_new_ledger_is_synced_before_it_gets_its_name_and_its_folder_after(project, monkeypatch):
    folder, synced = project.ledger("any").parent, set()
    monkeypatch.setattr(os, "fsync", lambda file: synced.add((os.fstat(file).st_ino, any(folder.glob("*.db")))))
    ledger = project.ledger(project.jury())
    assert {(ledger.stat().st_ino, False), (folder.stat().st_ino, True)} <= synced
