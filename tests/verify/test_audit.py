import shutil
import sqlite3
from contextlib import closing
from datetime import date

import pytest

import ledger
from tests.replay.forging import unguarded
from tests.results.samples import tallied
from tests.support.keys import Key
from tests.support.project import PANEL
from tests.verify.test_caveats import says
from tests.verify.test_ledgers import GOLDEN


def register(project):
    return project.root / ".bmad-plus/swarm/register/register.db"


def decided(audited):
    return [
        tuple(made[key] for key in ("action", "by", "assistant", "unit", "reason")) for made in audited["decisions"]
    ]


def test_it_tells_who_decided_through_which_assistant_and_who_spent(project, monkeypatch):
    run = project.ok(f"run {PANEL} --n 3 --approved --by ana {says(project, True)}")["run"]
    monkeypatch.setenv("CLAUDECODE", "1")
    project.ok(f"void {run} U002 --reason 'Her own words' --by bo")
    project.ok(f"run {run} --by bo {says(project, True)}")
    audited = project.ok("audit")
    assert decided(audited) == [
        ("approval", "ana", None, None, None),
        ("void", "bo", "claude-code", "U002", "Her own words"),
    ]
    spend = [(s["by"], s["model"], s["agents"], s["costUsd"], s["unpriced"]) for s in audited["spend"]]
    assert spend == [("ana", "command", 3, None, 3), ("bo", "command", 1, None, 1)]
    assert "bo via claude-code" in (said := project.swarm("audit").out) and audited["status"] == "clean"
    assert said.startswith("1 run: none is missing or altered. Answers were voided in 1 run.") and "clean" not in said
    assert b"Her own words" not in register(project).read_bytes()

    project.ledger(run).unlink()
    assert project.swarm("audit").code == 1
    after = project.ok("audit --allow missing")
    assert (after["status"], after["spend"], len(after["decisions"])) == ("qualified", audited["spend"], 2)
    assert [(gap["run"], gap["gave"]) for gap in after["missing"]] == [(run, "100% (3 of 3)")]


def test_a_decision_that_no_listed_key_signed_fails_unless_that_is_allowed(project, tmp_path):
    ana, eve = Key(tmp_path, "ana"), Key(tmp_path, "eve")
    for options in (f"--sign {ana.private}", f"--sign {eve.private}", ""):
        project.panel(30, f"--approved --by ana {options}")
    assert (project.ok("audit")["status"], project.ok("audit")["unsigned"]) == ("clean", 0)
    project.write(".swarm/allowed_signers", ana.line() + eve.line())
    listed = project.swarm("audit --json")
    assert (listed.code, listed.json["status"], listed.json["unsigned"]) == (1, "qualified", 2)
    assert project.swarm("audit --allow missing").code == 1 and project.ok("audit --allow unsigned")["passed"]
    own = project.swarm(f"audit --signers {project.write('mine', ana.line())}")
    assert own.code == 1 and "list of signers: 2 of 3 decisions." in own.out
    assert "absent" in project.swarm("audit --signers absent").err


def test_the_wrong_folder_is_pointed_out_and_a_pasted_head_may_have_blanks(project):
    assert "no run in" in project.swarm("audit").out
    run = tallied(project, "y")
    assert project.ok(["audit", "--head", f" {project.ok('audit')['head']}\r\n"])["warnings"] == []
    assert project.ok(["verify", run, "--head", f" {project.ok(f'inspect {run}')['head']}\r\n"])["passed"]


def test_a_deleted_ledger_is_not_taken_for_a_run_of_bmad_plus(project):
    project.ledger(run := tallied(project, "y")).unlink()
    assert f"The ledger of run {run} is gone" in project.swarm(f"verify {run}").err
    assert project.ok("runs")["runs"][0]["problem"].startswith("Its ledger is gone")


def test_a_study_is_one_run(project):
    project.ok(f"run {PANEL} --n 1 --repeat 2 {says(project, True)}")
    assert project.ok("audit")["runs"] == len(project.ok("runs")["runs"]) == 1


def test_costs_and_tokens_add_up_by_person_and_model(project, model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    line = f"run {PANEL} --n 2 --agent openai --base-url {model.url}/v1 --model small --price 1000,1000 --by ana --new"
    bills = [project.swarm(f"{line} --json").json["bill"] for _ in range(2)]
    [spend] = project.ok("audit")["spend"]
    assert spend["tokens"] == sum(bill["tokens"] for bill in bills) > 0
    assert spend["costUsd"] == pytest.approx(sum(bill["costUsd"] for bill in bills)) and spend["costUsd"] > 0


def test_since_leaves_out_what_came_before(project):
    project.ok(f"run {PANEL} --n 1 --approved {says(project, True)}")
    today = project.events("latest")[0]["time"][:10]
    assert project.ok(f"audit --since {today}") | {"since": None} == project.ok("audit")
    later = ledger.audit(since=date(2999, 1, 1), directory=project.root)
    assert (later.runs, later.decisions, later.spend) == (0, (), ())
    assert "--since takes a day" in project.swarm("audit --since 03/01/2026").err


def test_a_kept_head_shows_a_register_that_was_cut_or_begun_anew(project):
    tallied(project, "y")
    before, hidden = register(project).read_bytes(), tallied(project, "n")
    head = project.ok("audit")["head"]
    tallied(project, "y")
    assert project.ok(f"audit --head {head[:16]}")["status"] == "clean"
    project.ledger(hidden).unlink()
    for hide in (lambda: register(project).write_bytes(before), register(project).unlink):
        hide()
        assert project.ok("audit")["missing"] == []
        done = project.swarm(f"audit --head {head} --json")
        assert (done.code, done.json["status"]) == (1, "failed") and "cut, replaced" in done.json["problem"]


def test_a_note_taken_out_of_the_register_fails(project):
    tallied(project, "n"), tallied(project, "y")
    with unguarded(register(project)) as db:
        db.execute("DELETE FROM events WHERE seq = 2")
    assert "was changed at its event 2" in project.swarm("audit --json").json["problem"]


def test_it_catches_up_from_an_earlier_releases_ledgers_once(project):
    folder = project.ledger("any").parent
    folder.mkdir(parents=True)
    for path in GOLDEN.glob("*.db"):
        run = project.ok(f"log {shutil.copy(path, project.root / 'old.db')}")["run"]
        shutil.copy(path, project.ledger(run))
    audited = project.ok("audit")
    assert (audited["status"], audited["runs"]) == ("clean", len(list(folder.iterdir()))) and audited["decisions"]
    assert project.ok("audit") == audited
    project.ledger(run).unlink()
    assert [gap["run"] for gap in project.ok("audit --allow missing")["missing"]] == [run]


def test_a_decision_that_the_register_missed_is_made_up_for(project):
    run = tallied(project, "nn")
    before = register(project).read_bytes()
    project.ok(f"void {run} U001 --reason First")
    register(project).write_bytes(before)
    project.ok(f"void {run} U002 --reason Second")
    assert [made["reason"] for made in project.ok("audit")["decisions"]] == ["First", "Second"]


@pytest.mark.parametrize("spoil", ["bytes", "folder", "file for its folder", "lock"])
def test_a_spoiled_register_is_no_reason_for_a_run_to_fail(project, spoil, monkeypatch):
    monkeypatch.setattr("ledger.storage.ledger.register._PATIENCE", 0.01)
    first, path = tallied(project, "n"), register(project)
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        if spoil == "lock":
            db.execute("BEGIN EXCLUSIVE")
        elif spoil == "bytes":
            path.write_bytes(b"not a database" * 99)
        elif spoil == "folder":
            path.unlink(), path.mkdir()
        else:
            shutil.rmtree(path.parent), path.parent.touch()
        ran = project.ok(f"run {PANEL} --n 1 {says(project, True)}")
        assert ran["verified"] and f"{first}: 0% (0 of 1)" in ran["caveats"][0]["message"]
        audited = project.swarm("audit --json").json
    assert audited["runs"] == 2 and (audited["problem"] or audited["warnings"])


def test_an_empty_project_does_not_pass_and_stays_empty(project):
    assert (project.swarm("audit").code, (project.root / ".bmad-plus").exists()) == (1, False)
