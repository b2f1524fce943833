"""The best of a study's cells cannot be shown without the others."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.support.keys import Key
from tests.support.project import Project, answer
from tests.support.study import INPUTS, Buyers


@pytest.fixture
def buyers(project):
    return Buyers(project)


@pytest.fixture
def stranger(tmp_path):
    (tmp_path / "stranger").mkdir()
    return Project(tmp_path / "stranger")


def kinds(result):
    return {caveat["kind"]: caveat["message"] for caveat in result["caveats"]}


def change_an_answer(project, cell):
    project.ok(f"void {cell} U003 --reason Unwanted")
    project.write("reply.txt", answer("U003"))
    project.ok(f"save {cell} U003 --input reply.txt")


def test_replay_and_verify_take_in_every_cell(project, buyers):
    run, _ = buyers.study()
    assert [event["type"] for event in project.events(run)] == [
        "StudyCreated",
        "CellsCreated",
        "PassEnded",
        "StudyTallied",
    ]
    checked = project.ok(f"replay {run}")["checked"]
    assert (checked["answers"], checked["cards"], checked["tallies"], checked["files"]) == (12, 12, 4, 8)
    said = project.swarm(f"verify {run}")
    assert said.code == 0 and "No clear winner." in said.out


@pytest.mark.parametrize("verb", ["replay", "verify", "show", "report", "export"])
def test_a_study_that_lacks_a_cell_is_not_shown(project, buyers, verb):
    run, cells = buyers.study()
    project.ledger(cells[1]).unlink()
    done = project.swarm(f"{verb} {run}")
    assert done.code == 1 and f"its cell {cells[1]} is missing" in done.out + done.err


def test_a_cell_that_was_put_back_to_an_earlier_state_is_found_out(project, buyers):
    run, cells = buyers.study()
    before = project.ledger(cells[0]).read_bytes()
    change_an_answer(project, cells[0])
    project.ok(f"tally {run}")
    project.ledger(cells[0]).write_bytes(before)
    assert "cut or replaced" in project.swarm(f"replay {run}").out
    assert "cut or replaced" in project.swarm(f"show {run}").err


def test_an_answer_that_was_changed_in_a_cell_fails_the_study(project, buyers):
    run, cells = buyers.study()
    with closing(sqlite3.connect(project.ledger(cells[2]))) as database, database:
        for (trigger,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'").fetchall():
            database.execute(f"DROP TRIGGER {trigger}")
        database.execute("""UPDATE events SET payload = replace(payload, '"buys":true', '"buys":false')""")
    assert f"its cell {cells[2]} does not replay" in project.swarm(f"replay {run}").out


def test_what_is_done_to_a_cell_is_a_caveat_of_the_study_and_counts_only_once_it_is_tallied(project, buyers):
    run, cells = buyers.study()
    before = project.ok(f"show {run}")
    change_an_answer(project, cells[0])
    stale = project.ok(f"show {run}")
    assert (stale["study"], set(kinds(stale))) == (before["study"], {"voided", "mixed-sources", "incomplete"})
    again = project.ok(f"tally {run}")
    assert again["study"]["leader"] == {"pitch": "plain.md", "price": "4"} != before["study"]["leader"]
    assert kinds(again)["voided"].startswith("In cell 1: 1 answer was voided (1 no, 0 yes)")
    earlier = project.swarm(f"verify {run} --head {before['head']} --json").json
    assert "superseded" in kinds(earlier) and 'The leader is pitch "good", price 4' in str(earlier)


def test_a_second_study_or_a_run_of_one_variant_is_another_try_even_if_it_is_deleted(project, buyers):
    first, cells = buyers.study()
    assert project.ok(f"show {cells[0]}")["caveats"] == []
    project.write("typed.md", "Plain coffee for 9 euros.\n")
    alone = project.ok(f"run {INPUTS} --context pitch=typed.md --n 2 {buyers.agent}")
    assert f"1 other run. {cells[1]}" in kinds(alone)["other-tries"]
    assert alone["run"] in kinds(project.ok(f"show {first}"))["other-tries"]
    for run in (first, *cells):
        project.ledger(run).unlink()
    told = kinds(project.ok(buyers.line()))["other-tries"]
    assert f"in 1 other study and 1 other run. {first} (deleted): 4 cells, with rates from " in told


def test_a_model_that_the_design_does_not_vary_is_a_mixture(project, buyers):
    buyers.also("[ $most != 14 ] || exit 3")
    run = project.swarm(buyers.line("--model small --json")).json["run"]
    buyers.also("")
    assert (
        "command/small, command/large" in kinds(project.ok(f"run {run} {buyers.agent} --model large"))["mixed-models"]
    )


def test_one_page_proves_the_whole_study_to_a_stranger_who_can_then_import_it(project, buyers, stranger):
    run, cells = buyers.study("--approved", n=14)
    page = shutil.copy(project.ok(f"report {run} --proof")["file"], stranger.root / "study.html")
    said = stranger.swarm("verify study.html")
    assert said.code == 0 and 'Winner: pitch "good", price 4,' in said.out
    stranger.write("forged.html", page.read_bytes().replace(b"Winner: pitch", b"Winner: not pitch"))
    assert stranger.swarm("verify forged.html --json").json["status"] == "failed"
    stranger.ok("import study.html")
    assert stranger.ok(f"show {run}")["study"] == project.ok(f"show {run}")["study"]
    assert [one["id"] for one in stranger.ok("runs")["runs"]] == [run]
    assert stranger.tree(cells[0])["tally.json"] == project.tree(cells[0])["tally.json"]


def test_a_folder_of_ledgers_is_read_and_imported_through_the_studys_own(project, buyers, stranger):
    run, cells = buyers.study()
    sent = shutil.copytree(project.ledger(run).parent, stranger.root / "sent")
    assert stranger.ok(f"replay sent/{run}.db")["status"] == "verified"
    stranger.ok(f"import sent/{run}.db")
    change_an_answer(project, cells[0])
    later = project.ok(f"tally {run}")
    shutil.copytree(project.ledger(run).parent, sent, dirs_exist_ok=True)
    stranger.ok(f"import sent/{run}.db")
    assert stranger.ok(f"show {run}")["study"] == later["study"]


def test_rebuild_makes_the_folders_of_the_study_and_its_cells_again(project, buyers):
    run, cells = buyers.study()
    before = [project.tree(one) for one in (run, *cells)]
    shutil.rmtree(project.folder(run).parent)
    project.ok(f"rebuild {run}")
    assert [project.tree(one) for one in (run, *cells)] == before


@pytest.mark.parametrize(("what", "text"), [("--unit U002", b"Buyer U002 has"), ("--context pitch", b"Plain coffee")])
def test_a_redaction_reaches_every_cell(project, buyers, what, text):
    run, _ = buyers.study()
    before = project.ok(f"show {run}")["study"]
    project.ok(f"redact {run} {what} --reason Asked")
    assert [
        path for path in (project.root / ".bmad-plus").rglob("*") if path.is_file() and text in path.read_bytes()
    ] == []
    shown = project.ok(f"show {run}")
    assert (shown["study"], list(kinds(shown))) == (before, ["redacted"])
    project.ok(f"report {run} --proof")
    assert project.ok(f"replay {run}")["status"] == "verified"


def test_one_signature_approves_the_study_and_a_void_in_a_cell_needs_its_own(project, buyers, tmp_path, monkeypatch):
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
    key = Key(tmp_path, "ana")
    project.write(".swarm/allowed_signers", key.line())
    assert project.swarm(buyers.line("--approved")).code != 0 and buyers.starts() == []
    run, cells = buyers.study(f"--approved --sign {key.private}")
    assert project.ok(f"verify {run}")["status"] == "clean"
    project.ok(f"void {cells[0]} U001 --reason Signed --sign {key.private}")
    project.ok(f"void {cells[1]} U001 --reason Unsigned")
    told = kinds(project.ok(f"tally {run} --sign {key.private}"))["unsigned"]
    assert told.startswith("In cell 2: Not signed") and "cell 1" not in told
