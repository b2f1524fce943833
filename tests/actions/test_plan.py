"""Nexus plans, and where `--out` puts them and the tally."""

import json
import shutil
from pathlib import Path

import pytest


def fanout_of(project, n):
    project.write("units.json", {"schemaVersion": 1, "units": [{"id": f"u{i}", "scope": f"d/{i}"} for i in range(n)]})
    return project.fanout("--approved")


@pytest.mark.parametrize(("n", "sizes"), [(200, [200]), (201, [200, 1]), (450, [200, 200, 50])])
def test_a_plan_holds_at_most_200_tasks(project, n, sizes):
    run = fanout_of(project, n)
    planned = project.ok(f"plan {run}")
    plans = [json.loads(Path(one["path"]).read_bytes()) for one in planned["plans"]]
    assert [one["tasks"] for one in planned["plans"]] == [len(plan["tasks"]) for plan in plans] == sizes
    assert [task["id"] for plan in plans for task in plan["tasks"]] == [f"u{i}" for i in range(n)]
    assert len({plan["id"] for plan in plans}) == planned["next"].count("nexus create") == len(sizes)
    assert (planned["plan"], planned["tasks"]) == (str(project.folder(run) / "nexus-plan.json"), n)
    assert project.ok(f"replay {run}")["checked"]["plans"] == len(sizes)


def test_several_plans_are_numbered_after_out_and_rebuilt(project):
    run = fanout_of(project, 201)
    reports = project.root / ".bmad-plus/swarm/reports" / run
    lines = project.swarm(["plan", run, "--out", reports / "p.json"]).out.splitlines()
    assert lines[0] == f"{reports}/p.json: 200 tasks, 10 in parallel."
    assert lines[1].startswith(f"{reports}/p-2.json: 1 task")
    before = {path.name: path.read_bytes() for path in reports.iterdir()}
    shutil.rmtree(reports)
    project.ok(f"rebuild {run}")
    assert {path.name: path.read_bytes() for path in reports.iterdir()} == before


def test_out_moves_only_the_markdown(project):
    run = project.jury()
    files = project.ok(f"tally {run} --out ./.bmad-plus/swarm/reports/{run}/deep/t.md")["files"]
    assert Path(files["markdown"]).read_text("utf-8").startswith("> These units are simulated.")
    assert files["json"] == str(project.folder(run) / "tally.json")
    assert "tally.md" not in project.tree(run)


@pytest.mark.parametrize("verb", ["tally", "plan"])
@pytest.mark.parametrize(
    ("out", "error"),
    [
        ("pitch.md", "--out must stay under"),
        ("{tree}/../other/x", "--out must stay under"),
        ("{tree}/answers/tea.json", "--out may not write inside"),
        ("{tree}/RUN.json", "--out may not replace the run file"),
        ("{tree}/" + "x" * 256, "255 bytes"),
        ("{tree}/a?b", "--out"),
        ("{tree}/folder", "it is a folder"),
        ("{tree}/folder/file/x", "lies under a file"),
    ],
)
def test_an_out_that_cannot_be_kept_is_refused_before_it_is_recorded(project, verb, out, error):
    run = project.fanout()
    project.write(project.folder(run) / "folder/file", "mine")
    done = project.swarm([verb, run, "--out", out.format(tree=f".bmad-plus/swarm/runs/{run}")])
    assert done.code == 1 and error in done.err
    assert len(project.events(run)) == 1


@pytest.mark.parametrize(("first", "second"), [("plan", "tally"), ("tally", "plan")])
def test_a_tally_and_a_plan_never_replace_each_other(project, first, second):
    run = project.fanout()
    out = f".bmad-plus/swarm/reports/{run}/result"
    project.ok([first, run, "--out", out])
    written = (project.root / out).read_bytes()
    assert "--out may not replace the run file" in project.swarm([second, run, "--out", out]).err
    assert (project.root / out).read_bytes() == written
    project.ok([first, run, "--out", out])


def test_an_out_that_ends_in_a_slash_does_not_become_a_file(project):
    out = f".bmad-plus/swarm/reports/{project.jury()}/spring/"
    assert f"Name a file, such as {out}tally.md." in project.swarm(["tally", "latest", "--out", out]).err
    assert not (project.root / out).exists()
