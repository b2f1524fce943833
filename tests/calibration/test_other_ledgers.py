"""Calibration beside the other things that a ledger may be."""

import json
import shutil

from tests.support.project import REPOSITORY, Project

GOLDEN = REPOSITORY / "tests/golden"


def adopt(project, folder, name):
    run = json.loads((GOLDEN / folder / "expected.json").read_bytes())[name]["run"]
    project.ledger(run).parent.mkdir(parents=True)
    shutil.copy(GOLDEN / folder / f"{name}.db", project.ledger(run))
    return run


def test_a_released_ledger_takes_peoples_answers_and_can_lose_them_again(project):
    run = adopt(project, "format-1", "panel")
    project.write("people.csv", "id,rater,buys\nU002,Wilhelmina,yes\nU003,Bartholomew,no\n")
    assert project.ok(f"calibrate {run} --human people.csv")["fields"]["buys"]["people"]["estimate"] == 0.5
    project.ok(f"redact {run} --rater Wilhelmina --reason Asked")
    assert b"ilhelmina" not in project.ledger(run).read_bytes()
    assert project.ok(f"replay {run}")["status"] == "verified"


def test_a_studys_cell_is_calibrated_and_the_study_tells_of_it(project):
    study = adopt(project, "format-2", "study")
    for cell in (GOLDEN / "format-2").glob("coffee-cell*.db"):
        shutil.copy(cell, project.ledger(cell.stem))
    project.write("people.csv", "id,rater,buys\nU001,Wilhelmina,yes\n")
    before = project.ok(f"verify {study}")["claims"]
    assert "which variant each person saw" in project.swarm(f"calibrate {study} --human people.csv").err
    project.ok(f"calibrate {cell.stem} --human people.csv")
    [after] = project.ok(f"verify {study}")["claims"]
    assert after["result"][0].startswith("People are too few") and "People" not in before[0]["result"][0]
    assert project.ok(f"redact {study} --rater Wilhelmina --reason Asked")["human"] == 1


def test_another_project_imports_it_and_both_tell_of_it_in_the_log_and_the_audit(project, run, people, tmp_path):
    summary = project.ok(f"calibrate {run} --human people.csv")["summary"]
    (other := Project(tmp_path / "other")).ok(["import", project.ledger(run)])
    assert other.ok(f"show {run}")["calibration"]["summary"] == summary
    assert "Calibrated with 50 rows of people's answers from people.csv" in other.swarm(f"log {run}").out
    assert "attached people's answers" in project.swarm("audit").out
    assert "1  file of people's answers read again" in other.swarm(f"replay {run}").out
