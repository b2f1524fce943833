import json
import os
import pty

import pytest

import ledger
from tests.support.project import PANEL, answer
from tests.support.scripted import Scripted, background, make_repository

SECRET = "hunter2-Zq81mm"
SAID = f"My password: {SECRET}"


@pytest.mark.parametrize("verb", ["init", "run --agent command --command true"])
@pytest.mark.parametrize(("typed", "runs"), [(b"n\n", 0), (b"y\n", 1)])
def test_a_person_is_asked_about_a_secret_in_a_context_before_the_run_exists(project, verb, typed, runs):
    project.write("pitch.md", f"Coffee.\n{SAID}\n")
    ours, theirs = pty.openpty()
    with background(project, f"{verb} {PANEL} --n 1", stdin=theirs, stderr=theirs) as process:
        os.close(theirs)
        shown = b""
        while b"all the same?" not in shown:
            shown += os.read(ours, 1000)
        assert b"pitch.md, line 2" in shown and SECRET.encode() not in shown
        assert not (project.root / ".bmad-plus/swarm/runs").exists()
        os.write(ours, typed)
        process.wait(60)
    os.close(ours)
    assert len(ledger.runs(directory=project.root).runs) == runs


def test_with_nobody_to_ask_the_run_is_created_and_the_warning_is_given_once(project):
    project.write("pitch.md", SAID)
    done = project.swarm(f"init {PANEL} --n 1")
    assert done.code == 0 and done.err.count("swarm redact RUN --context pitch") == 1


@pytest.mark.parametrize("way", ["save", "refused", "file", "agent"])
def test_a_secret_in_a_reply_is_told_with_the_way_to_erase_it(project, tmp_path, way):
    run = project.panel(1)
    if way == "file":
        project.write_answer(run, "U001", reason=SAID)
        done = project.swarm(f"tally {run}")
    elif way == "agent":
        done = project.swarm(f"run {run} {Scripted(tmp_path / 'agent').does(f'answer(reason={SAID!r})')}")
    else:
        project.write("reply.txt", json.dumps(answer("U001", reason=SAID)) if way == "save" else SAID)
        done = project.swarm(f"save {run} U001 --input reply.txt")
    assert done.err.count(f"swarm redact {run} --unit U001") == 1 and SECRET not in done.err
    project.ok(f"redact {run} --unit U001 --reason leak")
    assert "secret" not in project.swarm(f"tally {run}").err


def test_a_secret_that_a_coder_commits_is_told(project, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    make_repository(project)
    script = f"(commit('calc.py', {SAID!r}), print('Done')) if role == 'coder' else verdict()"
    done = project.swarm(f"review 12-mean.md {Scripted(tmp_path / 'agent').does(script, '--coder')}")
    assert done.err.count("issue 12 looks as if it adds a secret") == 1 and SECRET not in done.err


def test_a_secret_in_a_chains_task_is_told_before_the_run_exists(project, tmp_path):
    agent = Scripted(tmp_path / "agent").does("print('Done')")
    done = project.swarm(f"chain plan-only 'Log in. {SAID}' {agent} --dry-run")
    assert done.err.count("swarm redact RUN --context task") == 1 and SECRET not in done.err
