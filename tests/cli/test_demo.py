import shlex
from pathlib import Path

import pytest

import ledger
from tests.support.project import Project


def test_the_demo_goes_from_a_refusal_to_a_verified_replay(project):
    done = project.swarm("demo")
    assert (done.code, done.err) == (0, "")
    at = 0
    for said in ("samples", "needs approval", "is approved", "refused: field", "8 of 8 units counted", ": verified."):
        assert (at := done.out.find(said, at)) > 0, said
    assert project.ok("-d " + shlex.quote(str(project.root / "swarm-demo")) + " replay latest")["status"] == "verified"


def test_the_demo_ends_with_a_page_that_verifies_far_from_its_project(project, tmp_path):
    played = project.ok("demo")
    assert played["steps"][-1]["output"].startswith("result.html: clean.")
    stranger = Project(tmp_path / "stranger")
    for page in (played["page"], ledger.demo(tmp_path / "from-python").page):
        stranger.write("sent.html", Path(page).read_bytes())
        assert stranger.ok("verify sent.html")["status"] == "clean"


def test_the_commands_shown_are_the_ones_that_ran(project, tmp_path):
    steps = project.ok("demo try-it")["steps"]
    by_hand = Project(Path(ledger.demo(tmp_path / "by-hand", play=False).directory))
    for step in steps:
        assert by_hand.swarm(step["command"].removeprefix("swarm ")).code == step["exit"], step
    assert [step["exit"] for step in steps if step["exit"]] == [2, 1]


def test_the_demo_runs_again_in_its_own_folder(project):
    project.ok("demo")
    project.write("swarm-demo/notes.md", "mine")
    project.ok("demo")
    assert len(list((project.root / "swarm-demo/.bmad-plus/swarm/ledger").glob("*.db"))) == 4


@pytest.mark.parametrize("folder", [".", "pitch.md", "borrowed", "edited"])
def test_the_demo_leaves_other_peoples_files_alone(project, folder):
    pitch = Path(ledger.demo(project.root / "edited", play=False).directory) / "swarm/pitch.md"
    project.write("borrowed/swarm/pitch.md", pitch.read_bytes())
    project.write("borrowed/main.py", "")
    pitch.write_text("My own pitch")
    before = set(project.root.rglob("*"))
    done = project.swarm(["demo", folder])
    assert done.code == 1 and "needs a new or empty folder" in done.err
    assert set(project.root.rglob("*")) == before and pitch.read_text() == "My own pitch"
