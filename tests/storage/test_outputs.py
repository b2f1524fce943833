"""We overwrite only what we wrote and nobody has changed, and a kill leaves no draft among the user's files."""

import errno
import os
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from ledger.storage.files.outputs import RECORD, is_unchanged, outputs
from tests.support.project import Project, words
from tests.support.scripted import Scripted

KILLED_BEFORE_NAMING = """
import os, sys
from ledger.cli.main import main
replace = os.replace
os.replace = lambda draft, path: os._exit(9) if str(path).endswith(sys.argv[1]) else replace(draft, path)
main(sys.argv[2:])
"""


def kill(project, line, before):
    argv = [sys.executable, "-c", KILLED_BEFORE_NAMING, before, *words(line)]
    assert subprocess.run(argv, cwd=project.root, check=False).returncode == 9


def users_files(project):
    return {path for path in project.root.rglob("*") if ".bmad-plus" not in path.parts and path.is_file()}


def answer_and_tally(project, run, *units):
    for unit in units:
        project.write_answer(run, unit)
    return project.ok(f"tally {run}")


@pytest.fixture
def run(project):
    run = project.panel()
    answer_and_tally(project, run, "U001", "U002")
    return run


@pytest.mark.parametrize(
    "line", ["export --out a.csv", "export --out a.jsonl", "report --out a.html", "calibrate --pick 2 --out a.csv"]
)
def test_an_output_is_replaced_until_somebody_changes_it(project, run, line):
    path = project.root / project.ok(f"{line} {run}")["file"]
    answer_and_tally(project, run, "U003")
    project.ok(f"{line} {run}")
    (noted,) = outputs(project.root)
    assert (noted.path, noted.runs, is_unchanged(project.root, noted)) == (path.name, (run,), True)
    path.write_bytes(edited := path.read_bytes().replace(b"U00", b"X00", 1))
    done = project.swarm(f"{line} {run}")
    assert done.code and "was changed since swarm wrote it" in done.err
    assert path.read_bytes() == edited and not is_unchanged(project.root, noted)


def test_a_database_with_an_added_table_is_kept(project, run):
    project.ok(f"export {run} --out a.db")
    with closing(sqlite3.connect(project.root / "a.db")) as database:
        database.execute("CREATE TABLE mine (note)")
    before = (project.root / "a.db").read_bytes()
    assert project.swarm(f"export {run} --out a.db").code and (project.root / "a.db").read_bytes() == before


def test_an_export_with_no_record_is_replaced_only_by_the_same_bytes(project, run):
    project.ok(f"export {run} --out a.csv")
    (project.root / RECORD).unlink()
    project.ok(f"export {run} --out a.csv")
    (project.root / RECORD).unlink()
    answer_and_tally(project, run, "U003")
    assert "it is kept" in project.swarm(f"export {run} --out a.csv").err


def test_a_report_with_no_record_in_the_usual_place_is_moved_aside(project, run):
    old = project.write(f".bmad-plus/swarm/reports/{run}/report.html", "Older")
    warning = project.ok(f"report {run}")["warnings"][-1]
    (kept,) = (old.parent / "kept").iterdir()
    assert kept.read_text() == "Older" and kept.name in warning and old.read_text() != "Older"


@pytest.mark.parametrize("line", ["report --out x.pptx", "report --out x.csv", "export --out x.docx"])
def test_a_suffix_that_is_not_the_formats_is_refused(project, run, line):
    assert "would hold" in project.swarm(f"{line} {run}").err and not list(project.root.glob("x.*"))


@pytest.mark.parametrize("verb", ["tally", "plan"])
def test_a_tally_or_a_plan_goes_over_no_file_of_the_users(project, verb):
    run = project.fanout()
    out = f".bmad-plus/swarm/reports/{run}/out"
    for unit in ("tea", "milk"):
        project.write_answer(run, unit)
        project.ok(f"{verb} {run} --out {out}")
    mine, events = project.write(out, "Mine"), project.events(run)
    assert "it is kept" in project.swarm(f"{verb} {run} --out {out}").err
    assert (mine.read_text(), project.events(run)) == ("Mine", events)


@pytest.mark.parametrize(
    ("verb", "name"),
    [("tally", "tally.md"), ("rebuild", "tally.md"), ("rebuild", "briefs/U004.md"), ("rebuild", "template.md")],
)
def test_an_edited_file_of_the_run_is_moved_aside_before_it_is_written_again(project, run, verb, name):
    project.ok(f"briefs {run}")
    path = project.folder(run) / name
    path.write_bytes(edited := path.read_bytes() + b"My note\n")
    warning = project.ok(f"{verb} {run}")["warnings"][-1]
    (kept,) = (project.root / f".bmad-plus/swarm/reports/{run}/kept").iterdir()
    assert kept.read_bytes() == edited and kept.name in warning and b"My note" not in path.read_bytes()


def test_of_a_chains_files_only_the_one_that_was_edited_is_moved_aside(project, tmp_path):
    options = Scripted(tmp_path / "agent").does("print('Done')")
    project.ok("new chain tea")
    run = project.ok(f"chain tea Task {options}")["run"]
    kept = project.root / f".bmad-plus/swarm/reports/{run}/kept"
    assert not kept.exists()
    before = project.tree(run)
    project.write(project.folder(run) / next(name for name in before if name.endswith(".md")), "Mine")
    project.ok(f"rebuild {run}")
    assert ([path.read_text() for path in kept.iterdir()], project.tree(run)) == (["Mine"], before)


def test_the_briefs_of_a_project_that_moved_are_not_taken_for_edited(project, run):
    project.ok(f"briefs {run}")
    moved = Project(project.root.rename(project.root.with_name("moved")))
    assert moved.ok(f"rebuild {run}")["warnings"] == []
    assert str(moved.root).encode() in moved.tree(run)["briefs/U004.md"]


def test_a_killed_export_leaves_no_draft_and_the_file_before_it_can_still_be_replaced(project, run):
    project.ok(line := f"export {run} --out a.csv")
    answer_and_tally(project, run, "U003")
    before = users_files(project)
    kill(project, line, "a.csv")
    assert users_files(project) == before and [is_unchanged(project.root, one) for one in outputs(project.root)] == [
        True
    ]
    project.ok(line)


def test_a_killed_void_leaves_no_draft(project, tmp_path):
    agent, mine = Scripted(tmp_path / "agent"), project.write("docs/tea.md", "Mine")
    project.ok(f"run {project.fanout()} " + agent.does("unit == 'tea' and write('docs/tea.md', 'New'), answer()"))
    before = users_files(project)
    kill(project, line := "void latest tea --reason no", "tea.md")
    assert users_files(project) == before
    project.ok(line)
    assert mine.read_text() == "Mine"


@pytest.mark.parametrize(
    ("line", "file"), [("new panel tea", "run.toml"), ("install pi", "index.ts"), ("demo shown", "riders.json")]
)
def test_the_same_command_clears_the_draft_of_a_killed_one(project, line, file):
    kill(project, line, file)
    assert len(list(project.root.rglob(".swarm-draft-*"))) == 1
    assert project.spawn(line).code == 0 and not list(project.root.rglob(".swarm-draft-*"))


def test_exports_made_at_once_are_all_on_record(project, run):
    names = [f"{number}.csv" for number in range(3)]
    with ThreadPoolExecutor() as pool:
        assert not any(pool.map(lambda name: project.spawn(f"export {run} --out {name}").code, names))
    assert sorted(one.path for one in outputs(project.root) if is_unchanged(project.root, one)) == names


def test_an_export_reaches_a_folder_on_another_disk(project, run, monkeypatch):
    def within_a_folder(draft, path, replace=os.replace):
        if os.path.dirname(draft) != os.path.dirname(path):
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        replace(draft, path)

    monkeypatch.setattr(os, "replace", within_a_folder)
    project.ok(f"export {run} --out disk/a.csv")
    assert os.listdir(project.root / "disk") == ["a.csv"] and is_unchanged(project.root, *outputs(project.root))


def test_a_report_of_no_run_creates_nothing(project):
    assert project.swarm("report latest").code and not (project.root / ".bmad-plus").exists()
