"""Files that are not, or are no longer, a ledger that this release reads."""

import random
import shutil
import sqlite3
from collections import Counter
from contextlib import closing

import pytest

from tests.faults.children import linux_only, step
from tests.faults.scenes import STRESS, stage
from tests.replay.forging import eventful, unguarded
from tests.support.project import Project

FLIPS = 2000 if STRESS else 60


def run_sql(path, statement):
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(statement)


def another_programs(path):
    path.unlink()
    run_sql(path, "CREATE TABLE events (name TEXT)")


def emptied(path):
    with unguarded(path) as db:
        db.execute("DELETE FROM events")


def a_folder(path):
    path.unlink()
    path.mkdir()


def a_dead_link(path):
    path.unlink()
    path.symlink_to("nowhere")


DAMAGE = {
    "text": (lambda path: path.write_bytes(b"Dear colleague,\n" * 100), "is damaged, or is not a swarm ledger"),
    "empty": (lambda path: path.write_bytes(b""), "is not a swarm ledger"),
    "cut short": (lambda path: path.write_bytes(path.read_bytes()[:9000]), "is damaged"),
    "another program's": (another_programs, "is not a swarm ledger"),
    "newer": (lambda path: run_sql(path, "PRAGMA user_version = 7"), "has format 7"),
    "no blobs": (lambda path: run_sql(path, "DROP TABLE blobs"), "is not a swarm ledger"),
    "no column": (lambda path: run_sql(path, "ALTER TABLE events DROP COLUMN actor"), "is damaged"),
    "no events": (emptied, "has no event"),
    "a folder": (a_folder, "cannot be opened"),
    "a dead link": (a_dead_link, "cannot be opened"),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_file_that_is_no_ledger_is_named_by_every_verb_and_hides_no_other_run(project, kind):
    damage, words = DAMAGE[kind]
    sound, run = project.panel(), project.fanout()
    damage(project.ledger(run))
    for verb in ("briefs", "check", "tally", "plan", "inspect", "log", "rebuild", "approve"):
        done = project.swarm([verb, run])
        assert done.code == 1
        assert words in done.err and f"{run}.db" in done.err
    assert project.swarm(["replay", run]).code == 1
    assert {r["id"]: r["status"] for r in project.ok("runs")["runs"]} == {run: "unreadable", sound: "ready"}
    assert project.ok(["tally", sound])["status"] == "tallied"
    assert project.fanout("--approved") != run


def test_a_ledger_under_another_runs_name_is_refused(project):
    first, second = project.jury(), project.jury()
    shutil.copy(project.ledger(first), project.ledger(second))
    assert f"Rename it to {first}.db" in project.swarm(["tally", second]).err
    assert project.swarm(["replay", second, "--json"]).json["mismatch"]["seq"] == 1


def test_a_flipped_bit_is_caught_or_changes_nothing_and_never_gives_a_traceback(project):
    run = eventful(project)
    path, draw, outcomes = project.ledger(run), random.Random(7), Counter()
    original, events = path.read_bytes(), project.events(run)
    shutil.rmtree(project.folder(run))
    used = [at for at, byte in enumerate(original) if byte]
    structure = [*range(100), *(page + at for page in range(0, len(original), 4096) for at in range(24))]
    for number in range(FLIPS):
        flipped = bytearray(original)
        flipped[draw.choice(used if number % 3 else structure)] ^= 1 << draw.randrange(8)
        path.write_bytes(flipped)
        outcomes[status := project.swarm(["replay", run, "--json"]).json["status"]] += 1
        if status == "verified":
            assert project.events(run) == events
        assert [listed["id"] for listed in project.ok("runs")["runs"]] == [run]
        if project.swarm(["briefs", run]).code == 0:
            assert project.events(run)[-1]["seq"] == len(events) + 1
        shutil.rmtree(project.folder(run), ignore_errors=True)
    print(f"\n{FLIPS} flipped bits: {dict(outcomes)}")
    assert outcomes["mismatch"] and outcomes["error"]


def test_a_damaged_page_that_still_reads_is_not_written_to_and_its_events_can_be_saved(project, tmp_path):
    run = project.jury()
    path, events = project.ledger(run), project.events(run)
    with closing(sqlite3.connect(path)) as db:
        [(at,)] = db.execute("SELECT (rootpage - 1) * 4096 FROM sqlite_master WHERE name = 'events'")
    damaged = bytearray(path.read_bytes())
    damaged[at + 5 : at + 7] = (4090).to_bytes(2)  # Where its rows begin: the next one would be put over them.
    path.write_bytes(damaged)
    for verb in ("briefs", "replay"):
        assert "is damaged" in project.swarm([verb, run]).err
    assert path.read_bytes() == damaged
    elsewhere = Project(tmp_path / "elsewhere")
    elsewhere.ok(["import", path])
    assert elsewhere.events(run)[:-1] == events


@linux_only
def test_the_journal_of_a_deleted_ledger_does_not_spoil_the_copy_that_replaces_it(project):
    scene = stage(project, "tally")
    [run] = scene.before
    ledger = project.ledger(run)
    before = ledger.read_bytes()
    project.write("copy.db", before)
    assert step(project, scene.line, lambda _: ledger.read_bytes() != before)
    ledger.unlink()
    project.ok("import copy.db")
    assert project.events(run)[-1]["type"] == "LedgerImported"
    assert project.ok(["replay", run])["status"] == "verified"
