"""A run just past the size at which units stop having files. `python -m benchmarks huge` measures the largest."""

import csv
import json
import shlex
import shutil
import sqlite3
from contextlib import closing

import pytest

import ledger
from tests.support.project import PANEL, Project, answer

N = 1001
SCRIPT = """printf '{"id": "%s", "buys": true, "reason": "It is close by"}' "$SWARM_UNIT" """
AGENT = f"--agent command --command {shlex.quote(shlex.join(['sh', '-c', SCRIPT]))}"


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("large"))
    return project, project.ok(f"run {PANEL} --n {N} --seed 7 --approved --wave 50 {AGENT}")


@pytest.fixture
def run(finished, project):
    """In a copy, so that each test may change it."""
    original, ran = finished
    shutil.copytree(original.root / ".bmad-plus", project.root / ".bmad-plus")
    return ran["run"]


def unit_files(project, run):
    return sorted(path for path in project.tree(run) if path.startswith(("briefs/", "answers/")))


def test_it_is_tallied_and_replayed_with_no_file_per_unit(finished):
    project, ran = finished
    assert (ran["status"], ran["verified"], ran["tally"]["rate"]["all"]["yes"]) == ("complete", True, N)
    assert unit_files(project, ran["run"]) == []
    assert {"cards.json", "run.json", "tally.json", "tally.md"} <= set(project.tree(ran["run"]))


def test_the_verbs_that_read_it_count_every_unit(project, run):
    assert project.ok(f"inspect {run}")["counts"] == {"units": N, "briefed": N, "valid": N, "invalid": 0, "missing": 0}
    assert project.ok(f"check {run}")["valid"] == project.ok("runs")["runs"][0]["valid"] == N
    assert project.ok(f"show {run}")["tally"]["units"]["valid"] == N
    assert project.ok(f"show {run} U1001")["answer"] == answer("U1001")
    assert project.ok(f"replay {run}")["checked"]["answers"] == len(project.events(run, "AnswerFiled")) == N
    page = (project.root / project.ok(f"report {run}")["file"]).read_text("utf-8")
    assert f"1000 of the {N} units" in page
    assert unit_files(project, run) == []


def test_every_export_has_a_row_for_each_unit(project, run):
    units = [f"U{number:04}" for number in range(1, N + 1)]
    for format in ("csv", "jsonl", "sqlite"):
        project.ok(f"export {run} --out answers.{format}")
    table, lines = (
        (project.root / name).read_text("utf-8-sig").splitlines() for name in ("answers.csv", "answers.jsonl")
    )
    assert [row["unit"] for row in csv.DictReader(table)] == [json.loads(line)["unit"] for line in lines] == units
    with closing(sqlite3.connect(project.root / "answers.sqlite")) as database:
        assert [unit for (unit,) in database.execute("SELECT unit FROM units ORDER BY unit")] == units
    assert [row["unit"] for row in ledger.rows(run, directory=project.root)] == units


def test_voided_units_are_answered_again_by_save_by_a_file_and_by_an_agent(project, run):
    shutil.copy(project.ledger(run), before := project.root / "before.db")
    for unit in ("U0001", "U0002", "U0003"):
        project.ok(f"void {run} {unit} --reason Duplicate")
    project.write("reply.txt", answer("U0001", buys=False))
    project.ok(f"save {run} U0001 --input reply.txt")
    project.write_answer(run, "U0002", buys=False)
    assert project.ok(f"tally {run}")["tally"]["rate"]["all"]["of"] == N - 1
    ran = project.ok(f"run {run} {AGENT}")
    assert (ran["verified"], ran["sources"]) == (True, {"command": N - 2, "save": 1, "file": 1})
    changed = project.ok(["compare", before, run])["comparison"]["changedMinds"]
    assert [mind["unit"] for mind in changed] == ["U0001", "U0002"]
    assert unit_files(project, run) == ["answers/U0002.json"]


def test_rebuild_writes_the_files_of_each_unit(project, run):
    project.ok(f"rebuild {run}")
    assert len(unit_files(project, run)) == 2 * N
    assert json.loads(project.tree(run)["answers/U1001.json"]) == answer("U1001")
    project.ok(f"void {run} U1001 --reason Duplicate")
    assert [unit["id"] for unit in project.swarm(f"check {run} --json").json["pending"]] == ["U1001"]


def test_import_writes_no_file_per_unit(finished, project):
    original, ran = finished
    assert project.ok(["import", original.ledger(ran["run"])])["events"] == len(original.events(ran["run"])) + 1
    assert unit_files(project, ran["run"]) == []


@pytest.mark.parametrize(
    ("line", "limit"),
    [
        (f"init {PANEL} --n 1001 --approved", "from 1 to 1000. swarm run takes up to 100000."),
        (f"run {PANEL} --n 100001 --approved {AGENT}", "from 1 to 100000."),
    ],
)
def test_one_unit_too_many_is_refused_before_a_run_exists(project, line, limit):
    done = project.swarm(line)
    assert (done.code, done.err) == (1, f"Swarm: --n must be an integer {limit}\n")
    assert project.ok("runs")["runs"] == []
