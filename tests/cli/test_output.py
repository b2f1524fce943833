"""What reaches the terminal, and what happens when nothing is there to reach."""

import json
import os
import re
import subprocess

import pytest

from tests.support.project import FILES, SWARM, Project, answer

NASTY = "a\x1b[2J\x07\x08\r\x7f\x9b\u202e\nFORGED"
RAW = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]|^FORGED", re.MULTILINE)


@pytest.mark.parametrize("mode", [[], ["--json"]], ids=["text", "json"])
def test_no_verb_prints_a_control_character_raw(tmp_path, mode):
    project = Project(tmp_path / NASTY)
    project.write("fanout.json", FILES["fanout.json"] | {"title": NASTY, "disclosure": NASTY})
    project.write("_bmad/config.yaml", "swarm:\n  budget: 1\n")
    project.write("good.txt", answer("tea", reason=NASTY))
    project.write("bad.txt", answer("milk") | {NASTY: 1})

    def swarm(code, *words):
        done = project.swarm([*words, "--by", NASTY, *mode])
        assert done.code == code, (words, done)
        assert not RAW.search(done.out + done.err), (words, done)

    swarm(2, "init", "--definition", "fanout.json", "--units", "units.json")
    swarm(0, "approve", "latest", "--yes")
    swarm(0, "briefs", "latest")
    run = project.ok("inspect latest")["run"]["id"]
    project.write_answer(run, "milk", answer("milk") | {NASTY: 1})
    swarm(0, "save", run, "tea", "--input", "good.txt")
    swarm(1, "save", run, "milk", "--input", "bad.txt")
    swarm(0, "tally", run)
    swarm(0, "show", run)
    swarm(0, "void", run, "tea", "--reason", NASTY)
    swarm(1, "check", run)
    for verb in ("plan", "tally", "inspect", "log", "replay", "rebuild", "import", "show"):
        swarm(0, verb, run)
        swarm(1, verb, NASTY)
    swarm(0, "runs")
    swarm(0, "demo")
    swarm(1, NASTY)
    swarm(1, "runs", f"--{NASTY}")
    swarm(1, "log", run, "--unit", NASTY)
    swarm(1, "init", "--definition", NASTY)
    assert project.ok("inspect latest")["run"]["title"] == NASTY


@pytest.mark.parametrize(
    ("line", "code"), [("briefs latest", 0), ("log latest --json", 0), ("check latest", 1), ("nothing --json", 1)]
)
def test_a_reader_that_has_left_changes_no_exit_code_and_causes_no_noise(project, line, code):
    project.jury()
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run(
        [*SWARM, *line.split()], cwd=project.root, stdout=writing, stderr=subprocess.PIPE, check=False
    )
    os.close(writing)
    assert (done.returncode, done.stderr) == (code, b"")


@pytest.mark.parametrize("mode", ["", "--json"])
def test_a_verb_works_with_its_streams_closed(project, mode):
    run = project.jury()
    command = ["sh", "-c", f'"$@" briefs latest {mode} <&- >&- 2>&-', "sh", *SWARM]
    assert subprocess.run(command, cwd=project.root, check=False).returncode == 0
    assert project.ok(f"replay {run}")["checked"]["briefs"] == 3


@pytest.mark.parametrize("mode", [[], ["--json"]])
def test_output_that_cannot_be_written_is_an_error(project, mode):
    with open(project.root / "pitch.md", "rb") as read_only:
        command = [*SWARM, "runs", *mode]
        done = subprocess.run(command, cwd=project.root, stdout=read_only, stderr=subprocess.PIPE, check=False)
    assert done.returncode == 1
    assert re.fullmatch(rb"Swarm: The output could not be written: [^\n]*\n", done.stderr)


def test_an_ascii_locale_garbles_no_file_and_no_json(project):
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    project.write("jury.json", FILES["jury.json"] | {"disclosure": "Simulés ☕"})
    assert project.spawn("init --definition jury.json --by équipe", env=ascii_only).code == 0
    reply = json.dumps(answer("J001", reason="très ☕"), ensure_ascii=False).encode()
    assert project.spawn("save latest J001 --input -", input=reply, env=ascii_only).code == 0
    assert "Disclosure: Simul\\xe9s \\u2615" in project.spawn("tally latest", env=ascii_only).out
    logged = project.spawn("log latest --json", env=ascii_only).json
    assert (logged["disclosure"], logged["events"][0]["actor"]["name"]) == ("Simulés ☕", "équipe")
    assert "très ☕" in project.tree(logged["run"])["tally.md"].decode("utf-8")
