"""Answers are the one thing that flows from files into the log."""

import json
import os
import sqlite3
from contextlib import closing

import pytest

from tests.support.project import answer

READERS = ["check latest", "inspect latest", "log latest", "replay latest", "runs"]


@pytest.fixture
def run(project):
    run = project.jury()
    project.ok(f"briefs {run}")
    return run


def first_open(project, run):
    return project.swarm(f"check {run} --json").json["pending"][0]


def refusals(project, run):
    return [event["payload"] for event in project.events(run, "AnswerRefused")]


def blob(project, run, digest):
    with closing(sqlite3.connect(project.ledger(run))) as db:
        return db.execute("SELECT CAST(content AS BLOB) FROM blobs WHERE digest = ?", [digest]).fetchone()[0]


def snapshot(root):
    return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in root.rglob("*")}


@pytest.mark.parametrize("line", READERS)
def test_a_reader_writes_nothing_though_there_is_much_to_take_in(project, run, line):
    filed = project.write_answer(run, "J001")
    project.ok(f"tally {run}")
    filed.write_text("edited")
    project.write_answer(run, "J002")
    project.write_answer(run, "J003", "{")
    (project.folder(run) / "cards.json").unlink()
    before = snapshot(project.root)
    assert project.swarm(f"{line} --json").json["status"] != "error"
    assert snapshot(project.root) == before


def test_readers_see_answer_files_that_the_log_does_not_have_yet(project, run):
    project.write_answer(run, "J001")
    project.write_answer(run, "J002", "[]")
    assert project.ok(f"inspect {run}")["counts"] == {"units": 3, "briefed": 3, "valid": 1, "invalid": 1, "missing": 1}
    assert first_open(project, run)["reason"] == "the answer is not a JSON object"
    assert project.events(run, "AnswerFiled", "AnswerRefused") == []


@pytest.mark.parametrize("verb", ["briefs", "tally", "plan", "rebuild"])
def test_a_writing_verb_takes_each_file_in_once(project, verb):
    run = project.fanout()
    project.write_answer(run, "tea")
    project.write_answer(run, "milk", buys=1)
    for _ in range(2):
        project.ok([verb, run])
        taken = project.events(run, "AnswerFiled", "AnswerRefused")
        assert [(e["type"], e["payload"]["unit"]) for e in taken] == [("AnswerFiled", "tea"), ("AnswerRefused", "milk")]


def test_an_edit_is_warned_about_recorded_and_not_counted(project, run):
    original = project.write_answer(run, "J001").read_bytes()
    project.ok(f"tally {run}")
    edited = project.write_answer(run, "J001", buys=False).read_bytes()
    for verb in ("check", "inspect", "tally", "check"):
        assert "Warning: The answer file of J001 was edited" in project.swarm([verb, run]).err
    assert json.loads(project.tree(run)["tally.json"])["rate"]["all"]["yes"] == 1
    [refused] = refusals(project, run)
    assert (refused["cause"], blob(project, run, refused["raw"])) == ("edit", edited)
    assert project.tree(run)["answers/J001.json"] == original


def test_the_same_answer_in_another_layout_raises_no_warning(project, run):
    project.write_answer(run, "J001")
    project.ok(f"tally {run}")
    project.write_answer(run, "J001", json.dumps(answer("J001"), indent=4, sort_keys=True))
    assert project.ok(f"tally {run}")["warnings"] == []


@pytest.mark.parametrize(("fields", "valid"), [({}, 1), ({"buys": "maybe"}, 0)])
def test_a_deleted_answer_stays_on_record_and_is_written_again(project, run, fields, valid):
    path = project.write_answer(run, "J001", **fields)
    original = path.read_bytes()
    project.ok(f"briefs {run}")
    path.unlink()
    counts = project.ok(f"inspect {run}")["counts"]
    assert (counts["valid"], counts["invalid"]) == (valid, 1 - valid)
    project.ok(f"tally {run}")
    assert path.read_bytes() == original


def test_an_invalid_file_may_be_mended(project, run):
    project.write_answer(run, "J001", '{"id": "J001",\n "buys": true,}')
    assert "line 2" in first_open(project, run)["hint"].lower()
    assert project.ok(f"tally {run}")["tally"]["units"]["valid"] == 0
    project.write_answer(run, "J001")
    counted = project.ok(f"tally {run}")
    assert (counted["tally"]["units"]["valid"], counted["warnings"]) == (1, [])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_answer_files_encoding_is_forgiven(project, run, encoding):
    project.write_answer(run, "J001", json.dumps(answer("J001", reason="café"), ensure_ascii=False).encode(encoding))
    assert project.ok(f"tally {run}")["tally"]["quotes"]["reason"]["all"] == [{"unit": "J001", "text": "café"}]


def test_an_answer_files_fence_is_not_forgiven(project, run):
    project.write_answer(run, "J001", f"```json\n{json.dumps(answer('J001'))}\n```")
    assert first_open(project, run)["reason"] == "the answer is not valid JSON"


def link(path):
    (path.parent.parent / "elsewhere.json").write_text(json.dumps(answer("J001")))
    path.symlink_to("../elsewhere.json")


def oversized(path):
    with path.open("wb") as file:
        file.truncate((16 << 20) + 1)


NOT_REGULAR = "the answer is not a regular file"
UNREAD = {
    "link": (link, NOT_REGULAR),
    "dangling link": (lambda path: path.symlink_to("nowhere"), NOT_REGULAR),
    "pipe": (os.mkfifo, NOT_REGULAR),
    "folder": (os.mkdir, NOT_REGULAR),
    "oversized": (oversized, "the answer exceeds 16 MiB"),
}


@pytest.mark.parametrize("what", UNREAD)
def test_what_is_not_a_plain_small_file_is_invalid_unread_and_left_alone(project, run, what):
    make, reason = UNREAD[what]
    make(path := project.folder(run) / "answers/J001.json")
    before = path.lstat()
    assert first_open(project, run) == {"id": "J001", "state": "invalid", "reason": reason}
    project.ok(f"tally {run}")
    project.ok(f"briefs {run}")
    assert [(r["problems"], r["raw"]) for r in refusals(project, run)] == [([reason], None)]

    project.write("reply.txt", answer("J001"))
    for line in (f"save {run} J001 --input reply.txt", f"rebuild {run}"):
        [warning] = project.ok(line)["warnings"]
        assert f"was left as it is ({reason})" in warning
    assert (path.lstat().st_ino, path.lstat().st_size) == (before.st_ino, before.st_size)

    path.rmdir() if what == "folder" else path.unlink()
    assert project.ok(f"rebuild {run}")["warnings"] == []
    assert json.loads(path.read_bytes()) == answer("J001")
    assert project.ok(f"replay {run}")["status"] == "verified"


def test_save_does_not_warn_of_an_obstacle_that_is_gone(project, run):
    (path := project.folder(run) / "answers/J001.json").mkdir()
    project.ok(f"tally {run}")
    path.rmdir()
    project.write("reply.txt", answer("J001"))
    assert project.ok(f"save {run} J001 --input reply.txt")["warnings"] == []
    assert path.is_file()


def test_an_answers_folder_that_is_a_link_is_neither_read_nor_written(project, run, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (project.folder(run) / "answers").rmdir()
    (project.folder(run) / "answers").symlink_to(outside)
    project.write("reply.txt", answer("J001"))
    for line in (f"check {run}", f"save {run} J001 --input reply.txt"):
        assert "must be a real folder" in project.swarm(line).err
    assert list(outside.iterdir()) == []


@pytest.mark.parametrize("how", ["file", "save"])
def test_half_an_emoji_is_kept_counted_and_replayed(project, run, how):
    text = json.dumps(answer("J001", reason="cut \ud83d"))
    if how == "file":
        project.write_answer(run, "J001", text)
    else:
        project.write("reply.txt", text)
        project.ok(f"save {run} J001 --input reply.txt")
    assert project.ok(f"tally {run}")["tally"]["quotes"]["reason"]["all"][0]["text"] == "cut \ud83d"
    assert project.events(run, "AnswerFiled")[0]["payload"]["answer"]["reason"] == "cut \ud83d"
    assert "cut " in project.tree(run)["tally.md"].decode("utf-8")
    assert project.ok(f"replay {run}")["status"] == "verified"


def test_check_points_to_an_answer_file_with_the_wrong_name(project):
    run = project.jury()
    project.write(project.folder(run) / "answers/J002.json.txt", answer("J002"))
    pending = project.swarm("check latest --json").json["pending"]
    assert [unit.get("hint") for unit in pending] == [
        None,
        "answers/J002.json.txt is not read: name it J002.json.",
        None,
    ]
    assert pending[1]["reason"] == "no answer file"
