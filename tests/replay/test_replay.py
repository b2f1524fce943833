import os
import shutil

import pytest

from ledger import layout
from tests.replay.forging import eventful, mismatch
from tests.support.project import Project, answer

ELSEWHERE = [
    {"TZ": "<+14>-14", "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONHASHSEED": "1"},
    {"TZ": "<-0930>9:30", "LC_ALL": "tr_TR.ISO-8859-9", "PYTHONIOENCODING": "cp1252", "PYTHONHASHSEED": "2"},
]


def tallied_panel(project):
    run = project.panel(10)
    project.ok(["briefs", run])
    for number in range(1, 10):
        project.write_answer(run, f"U00{number}", price=number / 10, reason="İyi, très bon ☕")
    project.write("reply.txt", answer("U010", buys="maybe"))
    project.swarm(f"save {run} U010 --input reply.txt")
    return run, project.ok(["tally", run])["head"]


def test_replay_says_what_it_checked_and_writes_nothing(project):
    run, head = tallied_panel(project)
    before = project.ledger(run).read_bytes(), project.tree(run)
    replayed = project.ok(["replay", run])
    assert (replayed["status"], replayed["head"], replayed["notes"]) == ("verified", head, [])
    counts = {"events": 13, "blobs": 18, "cards": 10, "briefs": 10, "answers": 9, "refusals": 1}
    assert {what: n for what, n in replayed["checked"].items() if n} == counts | {"tallies": 1, "files": 2}
    assert (project.ledger(run).read_bytes(), project.tree(run)) == before


def test_the_text_opens_with_the_verdict_and_the_disclosure(project):
    run, head = tallied_panel(project)
    lines = project.swarm(["replay", run]).out.splitlines()
    assert lines[:2] == [f"{run}: verified.", "Disclosure: These units are simulated."]
    assert lines[-1] == f"Head: {head}"


@pytest.mark.parametrize("surroundings", ELSEWHERE)
def test_the_result_is_the_same_in_another_folder_time_zone_and_locale(project, tmp_path, surroundings):
    run, _ = tallied_panel(project)
    here = project.ok(["replay", run])
    moved = Project(shutil.move(project.root, tmp_path / "un autre dossier é"))
    done = moved.spawn(["replay", run, "--json"], env=os.environ | surroundings)
    assert (done.code, done.json) == (0, here)
    assert moved.spawn(["replay", run], env=os.environ | surroundings).code == 0


def test_the_ledger_alone_is_enough(project, tmp_path):
    run = eventful(project)
    here, colleague = project.ok(["replay", run]), Project(tmp_path / "colleague")
    shutil.copy(project.ledger(run), colleague.root / "sent.db")
    assert colleague.ok("replay sent.db") == here | {"checked": here["checked"] | {"files": 0}}
    assert not (colleague.root / layout.STATE).exists()


@pytest.mark.parametrize("name", ["tally.json", "tally.md"])
def test_an_edited_tally_file_is_named_until_it_is_rebuilt(project, name):
    run, _ = tallied_panel(project)
    path = project.folder(run) / name
    path.write_bytes(path.read_bytes().replace(b"9", b"8"))
    project.ok(["briefs", run])
    assert mismatch(project, run)["file"] == layout.in_tree(run, name)
    project.ok(["rebuild", run])
    assert project.ok(["replay", run])["checked"]["files"] == 2


def test_an_earlier_tally_put_back_is_named(project):
    run, _ = tallied_panel(project)
    earlier = project.tree(run)["tally.json"]
    project.write_answer(run, "U010")
    project.ok(["tally", run])
    project.write(project.folder(run) / "tally.json", earlier)
    assert mismatch(project, run)["file"] == layout.in_tree(run, "tally.json")


def test_an_absent_tally_file_is_a_note_and_a_link_in_its_place_is_a_mismatch(project):
    run, _ = tallied_panel(project)
    path = project.folder(run) / "tally.md"
    path.rename(project.root / "kept.md")
    assert "tally.md is absent" in project.ok(["replay", run])["notes"][0]
    path.symlink_to(project.root / "kept.md")
    assert mismatch(project, run)["file"] == layout.in_tree(run, "tally.md")


def test_a_tally_sent_elsewhere_in_the_run_replays(project):
    run = project.jury()
    for out in (f"{layout.REPORTS}/{run}/tally.json", layout.in_tree(run, "drafts/cards.json")):
        project.ok(["tally", run, "--out", out])
    assert project.ok(["replay", run])["checked"]["files"] == 3


def test_answers_after_the_last_tally_and_events_after_the_head_are_noted(project):
    run, head = tallied_panel(project)
    project.write_answer(run, "U010")
    project.ok(["briefs", run])
    assert project.ok(["replay", run, "--head", head[:16].upper()])["notes"] == [
        "The given head is event 13; it does not vouch for the 2 after it.",
        "1 answer came or went after the last tally; run swarm tally to count again.",
    ]


@pytest.mark.parametrize("head", ["", "abc123", "z" * 64, "a" * 65])
def test_a_head_that_could_prove_nothing_is_refused(project, head):
    done = project.swarm(["replay", project.jury(), "--head", head])
    assert done.code == 1
    assert "at least its first 16 characters" in done.err


def test_a_refused_run_and_an_imported_one_replay(project):
    assert project.ok(["replay", project.panel(30)])["checked"]["events"] == 2
    run, _ = tallied_panel(project)
    project.ledger(run).unlink()
    project.ok(["import", run])
    replayed = project.ok(["replay", run])
    assert (replayed["checked"]["cards"], replayed["checked"]["answers"]) == (0, 9)
    assert any("cannot be dealt again" in note for note in replayed["notes"])


@pytest.mark.parametrize("name", ["tally.json", "tally.md"])
def test_a_tally_file_that_no_event_gave_is_named(project, name):
    run = project.jury()
    project.write(project.folder(run) / name, "All three agree.")
    found = mismatch(project, run)
    assert found["file"].endswith(name)
    assert "no tally on record" in found["problem"]
    project.ok(["tally", run])
    assert project.ok(["replay", run])["checked"]["files"] == 2


def test_a_tally_sent_elsewhere_does_not_vouch_for_one_in_the_usual_place(project):
    run = project.jury()
    project.ok(f"tally {run} --out .bmad-plus/swarm/reports/{run}/first.md")
    assert project.ok(["replay", run])["notes"] == []
    project.write(project.folder(run) / "tally.md", "All three agree.")
    assert mismatch(project, run)["file"].endswith("tally.md")


def test_an_imported_tally_that_is_edited_afterwards_is_named(project):
    run = project.jury()
    project.ok(["tally", run])
    project.ledger(run).unlink()
    project.ok(["import", run])
    assert project.ok(["replay", run])["checked"]["files"] == 2
    project.write(project.folder(run) / "tally.md", "All three agree.")
    assert mismatch(project, run)["file"].endswith("tally.md")
    project.ok(["rebuild", run])
    assert project.ok(["replay", run])["status"] == "verified"
