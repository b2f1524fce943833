import json
import os
import pty

import pytest

import ledger
from ledger.agents.programs.processes import require_no_credential
from ledger.errors import SwarmError
from tests.support.project import FILES, PANEL, answer
from tests.support.scripted import Scripted, background, issue, make_repository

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


@pytest.mark.parametrize("file", ["pitch.md", "buyer.md"])
@pytest.mark.parametrize("verb", ["init", "init --json", "run", "run --repeat 2"])
def test_with_nobody_to_ask_a_secret_is_neither_sent_nor_kept_unless_it_is_allowed(project, tmp_path, verb, file):
    agent = Scripted(tmp_path / "agent")
    project.write(file, f"{FILES[file]}{SAID}\n")
    line = f"{verb} {PANEL} --n 1 {agent.does('answer()') if verb.startswith('run') else ''}"
    done = project.swarm(line)
    said = done.out + done.err
    assert done.code == 1 and f"{file}, line" in said and "--allow-secret" in said and SECRET not in said
    assert not agent.starts() and not ledger.runs(directory=project.root).runs
    done = project.swarm(f"{line} --allow-secret")
    assert done.code == 0 and (done.out + done.err).count("looks as if it holds a secret") >= 1


def test_python_creates_no_run_of_a_secret_unless_it_is_confirmed(project):
    project.write("pitch.md", SAID)
    given = {"profile": "profile.json", "contexts": {"pitch": "pitch.md"}, "n": 1, "directory": project.root}
    with pytest.raises(ledger.SwarmError, match="confirm_secret"):
        ledger.init("panel.json", **given)
    assert ledger.init("panel.json", **given, confirm_secret=lambda _: True).n == 1


def test_a_chain_with_a_secret_in_its_task_starts_only_if_it_is_allowed(project, tmp_path):
    agent = Scripted(tmp_path / "agent")
    line = f"chain plan-only 'Log in. {SAID}' " + agent.does("print('Done')")
    assert project.swarm(line).code == 1 and not agent.starts()
    assert project.swarm(f"{line} --allow-secret").code == 0


@pytest.mark.parametrize("way", ["gate", "setup", "fanout", "chain", "retry"])
def test_a_command_that_stays_on_record_is_refused_with_a_credential(project, tmp_path, monkeypatch, way):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    make_repository(project)
    agent, command = Scripted(tmp_path / "agent"), f"true -u me:{SECRET}"
    does = agent.does("print('Done')")
    if way == "retry":
        project.ok(f"chain plan-only task {does}")
    steps = {
        "used": [{"agent": "a", "prompt": "$INPUT"}],
        "other": [{"agent": "a", "prompt": "$INPUT", "gate": command}],
    }
    chains = {name: {"description": "A chain", "steps": one} for name, one in steps.items()}
    project.write("c.json", {"agents": {"a": {"tools": "read", "system": "You plan."}}, "chains": chains})
    done = project.swarm(
        {
            "fanout": f"run --definition fanout.json --units units.json --isolate --gate '{command}' {does}",
            "chain": f"chain used task --file c.json {does}",
            "retry": f"retry latest --gate '{command}'",
        }.get(way, f"review 12-mean.md --{way} '{command}' {does.replace('--agent', '--coder')}")
    )
    assert done.code == 1 and "holds a credential" in done.err and SECRET not in done.out + done.err
    assert not any(SECRET.encode() in path.read_bytes() for path in project.root.glob(".bmad-plus/**/*.db"))


def test_a_command_that_only_names_a_credential_is_taken():
    named = ['true -u "me:$KEY"', "TOKEN=$TOKEN true", "true --no-auth tests/unit", "true db://me:${KEY}@localhost/x"]
    require_no_credential(named, "--gate")
    with pytest.raises(ledger.SwarmError):
        require_no_credential([named[-1].replace("${KEY}", "pw")], "--gate")


@pytest.mark.parametrize("source", ["variable", ".env"])
def test_a_key_of_the_users_that_an_agent_prints_does_not_reach_the_ledger(project, tmp_path, monkeypatch, source):
    key = "f3a9c1d07be35a68c2e4"
    monkeypatch.setenv("DB_PASSWORD", "postgres")
    project.write(".env", f"SHOP_TOKEN={key}\n") if source == ".env" else monkeypatch.setenv("SHOP_TOKEN", key)
    done = project.ok("chain plan-only task " + Scripted(tmp_path / "agent").does(f"print('postgres {key}')"))
    assert done["steps"][0]["output"].strip() == "postgres [redacted]"
    assert key.encode() not in project.ledger(done["run"]).read_bytes()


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


def test_a_gate_is_refused_for_a_short_password_and_not_for_a_tests_stand_in():
    require_no_credential(
        ["SECRET_KEY=not-a-secret pytest", "./gradlew :auth:integrationTest", "AUTH=0 make"], "--gate"
    )
    for command in ("curl -u me:hunter2 localhost", "PGPASSWORD=s3cr3t! make check"):
        with pytest.raises(SwarmError, match="holds a credential"):
            require_no_credential([command], "--gate")


@pytest.mark.parametrize("file", ["1.md", "units.json"])
def test_a_secret_in_an_issue_or_a_fanouts_units_is_neither_sent_nor_kept_unless_it_is_allowed(project, tmp_path, file):
    agent = Scripted(tmp_path / "agent")
    make_repository(project)
    project.write("1.md", f"{issue()}\n{SAID}\n")
    project.write("units.json", {"schemaVersion": 1, "units": [{"id": "tea", "scope": "tea.md", "note": SAID}]})
    doing = agent.does("answer()")
    review = f"review 1.md {doing.replace('--agent', '--coder')}"
    line = review if file == "1.md" else f"run --definition fanout.json --units units.json {doing}"
    done = project.swarm(line)
    assert done.code == 1 and f"{file}, line" in done.err and SECRET not in done.out + done.err
    assert not agent.starts() and not ledger.runs(directory=project.root).runs
    project.swarm(f"{line} --allow-secret")
    assert agent.starts()
