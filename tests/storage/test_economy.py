"""Shortcuts that spare work must give what the long way gives."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from ledger import layout
from ledger.blobs import Blob
from ledger.contracts.shape import Source
from ledger.contracts.tables.reader import read_table
from ledger.core import replay
from ledger.storage.ledger import register, store
from tests.support.project import Project


def test_reading_ahead_gives_each_blob_as_it_is_stored_in_any_order(tmp_path):
    blobs = [Blob(b"%d " % number * (9000 if number % 97 == 0 else 1), b"salt") for number in range(1200)]
    store.create(tmp_path / "a.db", (), [(blob.name, blob) for blob in blobs])
    with closing(store.Store(tmp_path / "a.db")) as opened:
        for order in (blobs, blobs[::-1], blobs[::7] + blobs):
            read = opened.reading_ahead()
            assert [read(blob.name) for blob in order] == order
            assert read("0" * 64) is None


def test_an_import_replays_once_and_its_copy_replays_too(project, tmp_path, monkeypatch):
    run = project.panel()
    project.write_answer(run, "U001")
    project.swarm(f"tally {run}")
    other, replays, verify = Project(tmp_path / "other"), [], replay.verify
    shutil.copy(project.ledger(run), other.root / "given.db")
    monkeypatch.setattr(replay, "verify", lambda *given: replays.append(1) or verify(*given))
    other.ok("import given.db")
    assert len(replays) == 1
    assert other.ok(f"replay {run}")["checked"]["answers"] == 1
    assert len(replays) == 2


def test_a_locked_register_is_waited_for_once_until_it_is_free(project, monkeypatch):
    project.panel()
    waits, connect = [], sqlite3.connect
    monkeypatch.setattr(register, "_PATIENCE", 0.05)
    with closing(connect(project.root / layout.REGISTER, isolation_level=None)) as other:
        monkeypatch.setattr(sqlite3, "connect", lambda *a, **k: waits.append(k["timeout"]) or connect(*a, **k))
        other.execute("BEGIN EXCLUSIVE")
        assert all("held by another program" in register.read_register(project.root).problem for _ in range(3))
    assert all(register.read_register(project.root).notes for _ in range(2))
    assert [wait == 0.05 for wait in waits] == [True, False, False, False, True]


def test_a_wide_table_has_the_same_cells_as_a_narrow_one():
    names, cells = [f"q{at}" for at in range(40)], ["a\nb", "", *map(str, range(2, 40))]
    text = f'{",".join(names)}\n"a\nb",{",".join(cells[1:])}\n{",".join(cells[20:])}\n{"x," * 41}\n'
    table = read_table(Source("People", "t.csv", text.encode()), ["q1"], 10, problems := [])
    assert (list(table.rows[0].cells), table.rows[0].cells[-1], table.rows[0].cells[1:3]) == (cells, "39", ["", "2"])
    assert (table.column("q0"), table.column("q39")) == (["a\nb", "20", "x"], ["39", "", "x"])
    assert len(problems) == 1 and "line 5 has a cell under no heading" in problems[0]


def test_a_folder_that_an_agent_makes_first_is_filled_file_by_file(project, monkeypatch):
    run, rename = project.jury(), os.rename
    project.write_answer(run, "J001")
    project.ok(f"briefs {run}")
    whole = project.tree(run)
    shutil.rmtree(project.folder(run))

    def after_an_agent(draft, folder):
        Path(folder).mkdir()
        Path(folder, "theirs").touch()
        rename(draft, folder)

    monkeypatch.setattr(os, "rename", after_an_agent)
    project.ok(f"rebuild {run}")
    theirs = list(project.folder(run).rglob("theirs"))
    assert {"briefs", "answers"} <= {path.parent.name for path in theirs}
    for path in theirs:
        path.unlink()
    assert project.tree(run) == whole


@pytest.mark.parametrize("line", ["tally latest", "redact latest --unit J001 --reason Asked"])
def test_the_draft_of_a_folder_that_a_kill_left_is_cleared(project, line):
    run = project.jury()
    project.write_answer(run, "J001")
    draft = project.write(f"{layout.LEDGERS}/{run}.tmp/J001.json", "half an answer").parent
    project.ok(line)
    assert not draft.exists()
