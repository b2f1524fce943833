import shutil
from pathlib import Path

import pytest

from tests.replay.forging import Forgery, unguarded
from tests.results.samples import answer_all, tallied

GOLDEN = Path(__file__).parents[1] / "golden/format-1"


def problem(project, line):
    done = project.swarm(f"verify {line} --json")
    assert (done.code, done.json["status"], done.json["claims"]) == (1, "failed", []), done.out
    return done.json["problem"]


def turn_no_to_yes(path):
    forgery = Forgery(path)
    forgery.payload("AnswerFiled", -1)["answer"]["buys"] = True
    forgery.write()


def test_the_claim_is_the_result_who_answered_and_who_approved(project):
    run = tallied(project, "yn" * 15)
    lines = project.swarm(f"verify {run}").out.splitlines()
    assert lines[0].startswith(f"{run}: clean. The result follows from the replies on record, with no caveat.")
    assert lines[1] == "Disclosure: These units are simulated."
    assert lines[4].startswith("Result:      buys: 50% (15 of 30), 95% interval")
    assert lines[6] == "Answered by: no model on record, handed in as files (30)"
    assert lines[7].startswith("Approved by: ops-lead at ") and lines[7].endswith("a name as given, not signed)")
    assert lines[8:] == [f"Head:        {project.events(run)[-1]['hash']}"]


def test_no_verb_presents_a_forged_ledger_without_saying_so_first(project):
    other, run = tallied(project, "yy"), tallied(project, "yn")
    turn_no_to_yes(project.ledger(run))
    assert "validating the raw answer of U002 again" in problem(project, f"{run} --allow other-tries")
    for verb in ("show", "report", "export", f"compare {other}", "inspect", "check", "tally", "rebuild"):
        done = project.swarm(f"{verb} {run}")
        assert (done.code, done.out) == (1, "") and "does not replay" in done.err, verb
    assert "does not replay" in project.swarm(f"show {run} U002").err
    assert "does not replay" in project.ok("runs")["runs"][0]["problem"]
    logged = project.swarm(f"log {run}")
    assert logged.err.startswith("Warning: This ledger does not replay") and "U002" in logged.out
    assert "U002" in project.ok(f"log {run}")["mismatch"]
    assert [gap["run"] for gap in project.swarm("audit --json").json["altered"]] == [run]


def test_a_forged_file_from_elsewhere_is_not_shown(project, stranger):
    copy = shutil.copy2(project.ledger(tallied(project, "yn")), stranger.root / "run.db")
    assert stranger.ok(f"show {copy}")["tally"]["rate"]["all"]["yes"] == 1
    turn_no_to_yes(copy)
    assert "does not replay" in stranger.swarm(f"show {copy}").err


def test_a_changed_blob_that_a_verb_would_never_read_is_noticed(project):
    run = tallied(project, "yn")
    with unguarded(project.ledger(run)) as db:
        db.execute("UPDATE blobs SET content = ? WHERE CAST(content AS TEXT) LIKE '%People nearby%'", [b"x" * 9000])
    assert "does not replay" in project.swarm(f"inspect {run}").err


def test_a_run_that_only_we_wrote_is_not_replayed_to_be_shown(project, monkeypatch):
    run = tallied(project, "yn")
    monkeypatch.setattr("ledger.storage.ledger.open_run.replay_ledger", None)
    assert project.ok(f"show {run}")["tally"]["units"]["valid"] == 2


def test_a_log_cut_back_to_a_better_tally_fails_by_the_register_or_by_the_head(project, stranger):
    run = tallied(project, "y-")
    before, tree = project.ledger(run).read_bytes(), project.tree(run)
    project.write_answer(run, "U002", buys=False)
    head = project.ok(f"tally {run}")["head"]
    project.ledger(run).write_bytes(before)
    shutil.rmtree(project.folder(run))
    project.ok(f"rebuild {run}")
    assert project.tree(run) == tree and project.ok(f"replay {run}")["status"] == "verified"
    assert "cut or rewritten" in problem(stranger, f"{project.ledger(run)} --head {head}")
    assert "register knows an event" in problem(project, run)
    project.write_answer(run, "U002", buys=True)
    project.ok(f"tally {run}"), project.ok(f"tally {run}")
    assert "register knows an event" in problem(project, run)
    audited = project.swarm("audit --json")
    assert (audited.code, [gap["run"] for gap in audited.json["altered"]]) == (1, [run])


@pytest.mark.parametrize("way", ["an earlier copy", "its folder"])
def test_a_run_begun_again_under_its_own_id_tells_what_it_gave_before(project, stranger, way):
    run = project.panel(3)
    unanswered = project.ledger(run).read_bytes()
    answer_all(project, run, "nnn")
    project.ok(f"tally {run}")
    if way == "its folder":
        project.ledger(run).unlink()
        answer_all(project, run, "yyy")
        project.ok(f"import {run}")
    else:
        project.ledger(run).write_bytes(unanswered)
        shutil.rmtree(project.folder(run))
        answer_all(project, run, "yyy")
    told = [project.ok(f"{verb} {run}")["caveats"] for verb in ("tally", "tally", "tally", "show", "export")]
    page = project.ok(f"report {run} --proof")["file"]
    for [caveat] in (*told, stranger.swarm(f"verify {page} --json").json["caveats"]):
        assert caveat["kind"] == "superseded" and caveat["message"].endswith("There it gave 0% (0 of 3).")
    assert "There it gave 0%" in stranger.ok(f"import {page}")["warnings"][-1]


def test_an_older_copy_is_superseded_in_the_project(project):
    run = tallied(project, "yn")
    shutil.copy(project.ledger(run), project.root / "old.db")
    assert project.ok("verify old.db")["status"] == "clean"
    project.ok(f"tally {run}")
    assert [caveat["kind"] for caveat in project.swarm("verify old.db --json").json["caveats"]] == ["superseded"]


def test_an_edited_tally_file_fails(project):
    run = tallied(project, "yn")
    (project.folder(run) / "tally.md").write_text("Everyone buys.\n")
    assert "tally.md: it is not the file on record" in problem(project, run)


@pytest.mark.parametrize("path", sorted(GOLDEN.glob("*.db")), ids=lambda path: path.stem)
def test_the_first_releases_ledgers_state_their_claim_from_a_page_too(stranger, path):
    copy = shutil.copy(path, stranger.root / "old.db")
    direct = stranger.swarm(f"verify {copy} --json").json
    assert direct["status"] != "failed" and direct["claims"][0]["result"]
    assert stranger.swarm(f"verify {stranger.ok(f'report {copy} --proof')['file']} --json").json == direct


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("", "verify needs a run"),
        ("gone.html", "Report does not exist: gone.html"),
        ("pitch.md", "is not a swarm ledger"),
        ("pitch.md --head abc", "--head takes the hash"),
        ("--commit nowhere", "names no commit"),
    ],
)
def test_bad_input_is_named(project, line, said):
    done = project.swarm(f"verify {line}")
    assert done.code == 1 and said in done.err
