"""Rows and blobs edited with SQL, the hashes left as they were."""

import sqlite3
from contextlib import closing

import pytest

from tests.replay.forging import eventful, mismatch, unguarded


class Target:
    def __init__(self, project):
        self.project, self.run = project, eventful(project)
        self.path = project.ledger(self.run)
        self.original, self.events = self.path.read_bytes(), project.events(self.run)
        self.seqs = range(1, len(self.events) + 1)
        with closing(sqlite3.connect(self.path)) as db:
            self.digests = [digest for (digest,) in db.execute("SELECT digest FROM blobs")]
            self.payloads = db.execute("SELECT seq, payload FROM events").fetchall()

    def edit(self, *statements):
        self.path.write_bytes(self.original)
        with unguarded(self.path) as db:
            for statement in statements:
                db.execute(statement)

    def caught(self, *statements):
        """The number of the event that replay names."""
        self.edit(*statements)
        return mismatch(self.project, self.run)["seq"]


@pytest.fixture
def target(project):
    return Target(project)


@pytest.mark.parametrize(
    "change",
    [
        "time = '2020-01-01T00:00:00.000Z'",
        "type = 'AnswerVoided' || seq",
        "version = version + 1",
        "actor = json_set(actor, '$.name', 'someone-else')",
        "payload = payload || ' '",
        "payload = x'ff00'",
        "type = CAST(type AS BLOB)",
        "hash = upper(hash)",
        "seq = seq + 100",
    ],
)
def test_a_changed_column_is_caught_at_its_row(target, change):
    for seq in target.seqs:
        assert target.caught(f"UPDATE events SET {change} WHERE seq = {seq}") == seq


def test_a_removed_row_is_caught_with_or_without_a_gap(target):
    for seq in target.seqs[:-1]:
        remove = f"DELETE FROM events WHERE seq = {seq}"
        assert target.caught(remove) == seq
        assert target.caught(remove, f"UPDATE events SET seq = seq - 1 WHERE seq > {seq}") == seq


def test_an_inserted_row_is_caught_wherever_it_goes(target):
    copy = "INSERT INTO events SELECT {}, time, type, version, actor, payload, hash FROM events WHERE seq = {}"
    for seq in target.seqs:
        make_room = f"UPDATE events SET seq = -seq WHERE seq > {seq}", "UPDATE events SET seq = 1 - seq WHERE seq < 0"
        assert target.caught(*make_room, copy.format(seq + 1, seq)) == seq + 1
    assert target.caught(copy.format(0, 2)) == target.caught(copy.format(-5, 2)) == 1


def test_a_row_with_no_number_is_caught(target):
    loosen = (
        "CREATE TABLE loose AS SELECT * FROM events",
        "DROP TABLE events",
        "ALTER TABLE loose RENAME TO events",
    )
    add = "INSERT INTO events SELECT NULL, time, type, version, actor, payload, hash FROM events WHERE seq = 5"
    assert target.caught(*loosen, add) == 1


def test_rows_that_changed_places_are_caught_at_the_first(target):
    for seq in target.seqs[:-1]:
        moves = ((seq, 0), (seq + 1, seq), (0, seq + 1))
        assert target.caught(*(f"UPDATE events SET seq = {to} WHERE seq = {at}" for at, to in moves)) == seq


@pytest.mark.parametrize(
    "edit",
    [
        "UPDATE blobs SET content = content || ' '",
        "UPDATE blobs SET content = ''",
        "UPDATE blobs SET salt = x'01'",
        "DELETE FROM blobs",
    ],
)
def test_a_changed_or_removed_blob_is_caught_at_the_first_event_that_names_it(target, edit):
    for digest in target.digests:
        first = next(seq for seq, payload in target.payloads if digest in payload)
        assert target.caught(f"{edit} WHERE digest = '{digest}'") == first


def test_an_added_blob_is_caught(target):
    target.edit("INSERT INTO blobs VALUES ('abc', 'slipped in', NULL)")
    assert "the blob abc belongs to no event" in mismatch(target.project, target.run)["problem"]


def test_an_end_cut_anywhere_is_caught_with_the_head(target):
    for seq in target.seqs:
        target.edit(f"DELETE FROM events WHERE seq >= {seq}")
        mismatch(target.project, target.run, "--head", target.events[-1]["hash"])


@pytest.mark.parametrize("verb", ["briefs", "check", "tally", "inspect", "log", "rebuild"])
def test_no_verb_builds_on_a_changed_row(target, verb):
    target.edit("UPDATE events SET payload = replace(payload, '4.5', '45')")
    edited = target.path.read_bytes()
    done = target.project.swarm([verb, target.run])
    assert done.code == 1
    assert "is damaged: at event 5, its hash does not match" in done.err
    assert target.path.read_bytes() == edited


def test_a_trigger_that_swallows_events_gets_none_acknowledged(target):
    target.edit("CREATE TRIGGER swallow BEFORE INSERT ON events BEGIN SELECT RAISE(IGNORE); END")
    done = target.project.swarm(["briefs", target.run])
    assert done.code == 1
    assert "Nothing was recorded" in done.err
