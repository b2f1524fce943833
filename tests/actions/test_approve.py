import json
import os
import pty
import re
import select
import subprocess

import pytest

from tests.support.project import FILES, SWARM


@pytest.fixture
def refused(project):
    return project.panel(27, "")


def at_terminal(project, line, typed):
    """The exit code, what the terminal showed up to the question, and the JSON."""
    ours, theirs = pty.openpty()
    command = [*SWARM, *line.split(), "--json"]
    with subprocess.Popen(command, cwd=project.root, stdin=theirs, stderr=theirs, stdout=subprocess.PIPE) as process:
        try:
            shown = b""
            while b"[y/N]" not in shown:
                assert select.select([ours], [], [], 60)[0], shown
                shown += os.read(ours, 4096)
            os.write(ours, typed)
            out, _ = process.communicate(timeout=60)
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)
    return process.returncode, shown.decode(), json.loads(out)


def run_ids(project):
    return [run["id"] for run in project.ok("runs")["runs"]]


def test_a_person_sees_the_work_and_approves_it_at_the_terminal(project):
    project.write("panel.json", FILES["panel.json"] | {"title": "Coffee\x1b[2J"})
    refused = project.panel(27)
    project.write("pitch.md", "Another offer")
    code, shown, made = at_terminal(project, f"approve {refused} --by ops-lead", b"y\n")
    assert "Coffee\\x1b[2J" in shown and "needs 27 agents, seed 7; the budget is 26" in shown
    inputs = {path: "changed" in note for path, note in re.findall(r"(\S+) +sha256(.*)", shown)}
    assert inputs == {"panel.json": False, "buyer.md": False, "profile.json": False, "pitch.md": True}
    [granted] = project.events(made["run"], "ApprovalGranted")
    assert (code, granted["payload"]["how"], granted["payload"]["follows"]) == (0, "prompt", refused)
    assert granted["actor"] == {"name": "ops-lead", "source": "flag", "terminal": True, "assistant": None}


@pytest.mark.parametrize("typed", [b"n\n", b"\n", b"\x04"], ids=["no", "enter", "ctrl-d"])
def test_declining_is_recorded_and_creates_nothing(project, refused, typed):
    code, _, said = at_terminal(project, f"approve {refused}", typed)
    assert (code, said["status"], said["next"]) == (2, "needs-approval", "It was not approved.")
    assert [event["payload"]["verb"] for event in project.events(refused, "ApprovalRefused")] == ["init", "approve"]
    assert run_ids(project) == [refused]


def test_a_yes_through_a_pipe_is_no_approval(project, refused):
    done = project.spawn(f"approve {refused}", input=b"y\n")
    assert done.code == 2 and f"ask the user, then run swarm approve {refused} --yes" in done.out
    last = project.events(refused)[-1]
    assert (last["payload"]["verb"], last["actor"]["terminal"]) == ("approve", False)
    assert run_ids(project) == [refused]


def test_what_was_refused_is_what_runs_though_the_files_changed(project, refused):
    project.write("pitch.md", "Another offer")
    (project.root / "profile.json").unlink()
    made = project.ok(f"approve {refused} --yes")
    assert made["warnings"] == ["pitch.md has changed since the refusal; the run has it as it was then."]
    for name in ("cards.json", "definition.json", "template.md", "context/pitch.md"):
        assert project.tree(made["run"])[name] == project.tree(refused)[name]
    assert project.events(made["run"])[1]["payload"]["how"] == "yes"
    assert project.ok("briefs latest")["pending"] == 27
    assert project.ok("replay latest")["status"] == "verified"


def test_the_refused_run_stays_refused_and_points_to_the_approved_one(project, refused):
    assert project.ok(f"inspect {refused}")["approvedAs"] is None
    made = project.ok(f"approve {refused} --yes")["run"]
    assert project.swarm(f"briefs {refused}").code == 2
    assert f"approved later, as {made}." in project.swarm(f"inspect {refused}").out


def test_approving_twice_gives_one_run(project, refused):
    first, second = project.ok(f"approve {refused} --yes"), project.ok(f"approve {refused}")
    assert (first["already"], second["already"], second["run"]) == (False, True, first["run"])
    assert len(run_ids(project)) == 2


def test_approving_at_once_gives_one_run(project, refused):
    command = [*SWARM, "approve", refused, "--yes", "--json"]
    processes = [subprocess.Popen(command, cwd=project.root, stdout=subprocess.PIPE) for _ in range(3)]
    made = [json.loads(process.communicate(timeout=120)[0]) for process in processes]
    assert sorted(one["already"] for one in made) == [False, True, True]
    assert len(run_ids(project)) == 2


def test_a_run_within_its_budget_needs_no_approval(project):
    done = project.swarm(f"approve {project.jury()} --yes")
    assert done.code == 1 and "needs no approval: it is within budget" in done.err


def test_an_agent_may_not_approve(project, refused, monkeypatch):
    monkeypatch.setenv("SWARM_INSIDE", "other-20260101-aaaa")
    assert "cannot approve a run" in project.swarm(f"approve {refused} --yes").err
    assert run_ids(project) == [refused]
