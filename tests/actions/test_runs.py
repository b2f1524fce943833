"""Listing runs, and naming one."""

import pytest


def test_runs_are_listed_newest_first_with_their_counts(project):
    jury, refused, fanout = project.jury(), project.panel(27), project.fanout()
    project.write_answer(jury, "J001")
    listed = [(run["id"], run["status"], run["valid"], run["units"]) for run in project.ok("runs")["runs"]]
    assert listed == [(fanout, "ready", 0, 2), (refused, "needs-approval", 0, 27), (jury, "ready", 1, 3)]
    assert project.swarm("runs").out.splitlines()[3].split()[:4] == [jury, "jury", "ready", "1/3"]


def test_a_project_with_no_run_says_how_to_start(project):
    assert project.swarm("runs").out == "No runs yet. To see one, run: swarm demo\n"
    assert "There is no run in" in project.swarm("check latest").err
    assert not (project.root / ".bmad-plus").exists()


def test_latest_is_the_last_run_created_and_not_the_last_used(project):
    older, newer = project.fanout(), project.jury()
    project.ok(f"briefs {older}")
    assert project.ok("briefs latest")["run"] == newer


def test_any_unique_part_of_an_id_names_its_run(project):
    run, _ = project.jury(), project.fanout()
    assert {project.ok(["briefs", part])["run"] for part in ("critics", "tics-2", run[-7:])} == {run}


def test_an_ambiguous_part_lists_the_candidates_and_touches_none(project):
    runs = [project.jury(), project.jury()]
    done = project.swarm("briefs critics")
    assert done.code == 1 and all(run in done.err for run in runs)
    assert [len(project.events(run)) for run in runs] == [1, 1]


@pytest.mark.parametrize(
    ("name", "error"),
    [
        ("critics-20200101-aaaa", "Run critics-20200101-aaaa does not exist"),
        ("nothing", "A run id reads"),
        ("", "A run id reads"),
        ("../..", "A run id reads"),
        ("absent.db", "Ledger file does not exist: absent.db"),
        ("pitch.md", "not a swarm ledger"),
    ],
)
def test_a_name_that_is_no_run_is_explained(project, name, error):
    project.jury()
    done = project.swarm(["inspect", name])
    assert done.code == 1 and error in done.err


def test_a_damaged_ledger_is_listed_and_latest_does_not_pass_over_it(project):
    sound, damaged = project.jury(), project.fanout()
    project.ledger(damaged).write_bytes(b"not a database" * 100)
    assert [(run["id"], run["status"]) for run in project.ok("runs")["runs"]] == [
        (damaged, "unreadable"),
        (sound, "ready"),
    ]
    assert damaged in project.swarm("tally latest").err
