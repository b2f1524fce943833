import shutil

import pytest

import ledger
from ledger.methods.human_cells import rater_kept
from tests.replay.forging import Forgery, mismatch, unguarded
from tests.support import tables

RATED = "id,rater,appeal,card_note\nU001,Wilhelmina,5,\nU001,Bartholomew,1,\nU002,Wilhelmina,4,w@example.org\n"


@pytest.fixture
def rated(project, run):
    project.write("people.csv", RATED)
    for _ in range(2):
        project.ok(f"calibrate {run} --human people.csv")
    return run


def holders(project, text):
    files = (path for path in (project.root / ".bmad-plus").rglob("*") if path.is_file())
    return [path.name for path in files if text.lower().encode() in path.read_bytes().lower()]


def peoples_mean(project, run):
    return project.ok(f"show {run}")["calibration"]["fields"]["appeal"]["people"]["estimate"]


def test_a_rater_is_erased_from_every_calibration_and_no_longer_counts(project, rated):
    project.ok(f"report {rated} --proof")
    assert peoples_mean(project, rated) == 3.5 and holders(project, "Wilhelmina")
    assert project.ok(f"redact {rated} --rater wilhelmina --reason Asked --dry-run")["human"] == 4
    assert project.ok(f"redact {rated} --rater WILHELMINA --reason Asked")["removed"]
    assert holders(project, "Wilhelmina") == holders(project, "w@example.org") == []
    assert peoples_mean(project, rated) == 1
    [caveat] = project.ok(f"verify {rated} --allow redacted")["caveats"]
    assert "with 4 rows no longer counted" in caveat["message"]
    assert "were erased before" in project.swarm(f"redact {rated} --rater Wilhelmina --reason Asked").err
    project.ok(f"redact {rated} --rater Bartholomew --reason Asked")
    assert project.ok(f"show {rated}")["calibration"] is None and project.ok(f"report {rated}")
    assert project.ok(f"replay {rated}")["status"] == "verified" and holders(project, "Bartholomew") == []


def test_erasing_a_unit_erases_what_people_said_for_it(project, rated):
    assert project.ok(f"redact {rated} --unit U050 --reason Asked")["human"] is None
    assert project.ok(f"redact {rated} --unit U001 --reason Asked")["human"] == 4
    assert peoples_mean(project, rated) == 4 and holders(project, "Bartholomew") == []


def test_search_finds_a_spare_column_and_names_what_erases_only_the_file(project, rated):
    [place] = project.swarm("search w@example.org --json").json["places"]
    assert place["commands"] == [f"swarm redact {rated} --human-file"]
    assert project.ok(f"redact {rated} --human-file --reason Addresses")["human"] == 0
    assert holders(project, "w@example.org") == [] and peoples_mean(project, rated) == 3.5


def test_a_misspelt_rater_and_a_reason_that_names_them_are_refused(project, rated):
    assert "Spell the name" in project.swarm(f"redact {rated} --rater Wilma --reason Asked").err
    assert "would stay for good" in project.swarm(f"redact {rated} --rater Wilhelmina --reason 'Wilhelmina asked'").err
    assert "never calibrated" in project.swarm(f"redact {project.jury()} --rater Wilma --reason Asked").err


def test_a_sheet_goes_with_an_item_that_it_shows_and_the_ratings_stay(project):
    run = tables.with_tables(project).ok(f"init {tables.ITEMS}")["run"]
    tables.judge(project, run, dict.fromkeys("abcd", (5, 4, 3)))
    project.write("people.csv", f"id,item_text,stars\na,{tables.TEXTS['a']},\nb,,2\n")
    project.ok(f"calibrate {run} --human people.csv")
    assert "people.csv holds some of the same" in project.swarm(f"redact {run} --item a --reason Withdrawn").out
    assert holders(project, "lighthouse") == [] and project.ok(f"show {run}")["calibration"]["answers"] == 1
    assert set(project.ok(f"calibrate {run} --pick 3")["ids"]) == set("bcd")


def test_replay_catches_rows_that_were_erased_unseen_or_rewritten(project, rated):
    project.ok(f"redact {rated} --rater Bartholomew --reason Asked")
    honest, forgery = project.ledger(rated).read_bytes(), Forgery(project.ledger(rated))
    forgery.payload("Redacted")["human"] = 0
    forgery.write()
    assert "other answers of people than it says" in mismatch(project, rated)["problem"]
    project.ledger(rated).write_bytes(honest)
    with unguarded(project.ledger(rated)) as db:
        row = b'{"key":"U001","rater":"b","said":{"appeal":5}}'
        db.execute("UPDATE blobs SET content = ? WHERE digest = ?", (row, forgery.payload("Calibrated")["ratings"][1]))
    assert "was changed" in mismatch(project, rated)["problem"]


def test_an_unknown_id_is_not_taken_for_another_persons(project, rated):
    refused = project.swarm(f"redact {rated} --unit 1050 --reason Asked")
    assert refused.code == 1 and "Give one of its ids: U001, U002" in refused.err and "U050" not in refused.err


def test_a_proof_warns_of_the_peoples_file_until_it_is_erased(project, rated):
    assert "also has card_note of people.csv" in project.ok(f"report {rated} --proof")["warnings"][-2]
    project.ok(f"redact {rated} --human-file --reason Addresses")
    warning = project.ok(f"report {rated} --proof")["warnings"][-2]
    assert "each real person" in warning and "people.csv" not in warning


@pytest.mark.parametrize("later", ["calibrate {} --human people.csv", "redact {} --rater Wilhelmina --reason Asked"])
def test_a_proof_is_superseded_by_a_later_calibration_or_erasure(project, rated, later):
    project.ok(f"report {rated} --proof --out sent.html")
    assert project.ok("verify sent.html")["status"] == "clean"
    sent = (project.root / "sent.html").read_bytes()
    project.ok(later.format(rated))
    project.write("sent.html", sent)
    assert "superseded" in [one["kind"] for one in project.swarm("verify sent.html --json").json["caveats"]]


def test_a_plain_page_from_before_an_erasure_is_not_called_edited(project, rated):
    project.ok(f"report {rated} --out sent.html")
    sent = (project.root / "sent.html").read_bytes()
    project.ok(f"redact {rated} --rater Wilhelmina --reason Asked")
    project.write("sent.html", sent)
    found = project.swarm("verify sent.html --json").json
    assert found["status"] == "failed" and "from before the redaction" in found["problem"]
    assert "delete it" in found["problem"] and "it says" not in found["problem"]


@pytest.mark.parametrize("row", ["c3,,yes", "c3,prefers pigeons,"])
def test_an_old_sheet_cannot_bring_an_erased_customer_back(project, row):
    run = tables.with_tables(project).ok(f"init {tables.PEOPLE}")["run"]
    for at in range(1, 7):
        project.write_answer(run, f"c{at}")
    project.write("people.csv", f"id,card_note,buys\nc1,,no\n{row}\n")
    project.ok(["tally", run])
    project.ok(f"calibrate {run} --human people.csv")
    project.ok(f"redact {run} --unit c3 --reason Asked")
    refused = project.swarm(f"calibrate {run} --human people.csv")
    assert refused.code == 1 and "erased: c3. Remove their rows" in refused.err and holders(project, "pigeons") == []
    project.write("people.csv", "id,buys\nc1,no\n")
    assert not any("redaction" in each for each in project.ok(f"calibrate {run} --human people.csv")["warnings"])


def test_an_erased_items_ratings_can_be_attached_again_but_not_its_text(project):
    run = tables.with_tables(project).ok(f"init {tables.ITEMS}")["run"]
    tables.judge(project, run, dict.fromkeys("abcd", (5, 4, 3)))
    project.ok(f"redact {run} --item a --reason Withdrawn")
    project.write("people.csv", f"id,item_text,stars\na,{tables.TEXTS['a']},3\nb,,2\n")
    assert "erased: a. Empty their item_ cells" in project.swarm(f"calibrate {run} --human people.csv").err
    project.write("people.csv", "id,item_text,stars\na,,3\nb,,2\n")
    assert project.ok(f"calibrate {run} --human people.csv")["answers"] == 2


def test_the_file_that_a_rater_was_erased_from_is_refused_until_they_are_out_of_it(project, rated):
    project.ok(f"redact {rated} --rater Wilhelmina --reason Asked")
    assert "would bring back" in project.swarm(f"calibrate {rated} --human people.csv").err
    assert holders(project, "Wilhelmina") == []
    project.write("people.csv", "id,rater,appeal\nU001,Bartholomew,1\n")
    assert project.ok(f"calibrate {rated} --human people.csv")["answers"] == 1
    project.write("more.csv", "id,rater,appeal\nU001,Cy,1\n")
    assert any("on record again" in each for each in project.ok(f"calibrate {rated} --human more.csv")["warnings"])


def test_a_benchmark_keeps_no_address_and_still_erases_by_it(project, run):
    rows = [{"id": "Jo@example.org", "appeal": 5}, {"id": "al@example.org", "appeal": 1}]
    ledger.calibrate(run, human=rows, benchmark=True, directory=project.root)
    assert holders(project, "example.org") == []
    assert not any("also has" in each for each in project.ok(f"report {run} --proof")["warnings"])
    assert project.ok(f"redact {run} --rater jo@example.org --reason Asked")["human"] == 1


PHONED = "id,rater,appeal\nU001,+44 7700 900123,5\nU001,jo@example.org,1\nU002,5551234567,4\n"


def test_a_number_is_found_and_erased_however_it_is_spaced_and_a_stranger_is_refused(project, run):
    project.write("h.csv", PHONED)
    project.ok(f"calibrate {run} --human h.csv")
    assert holders(project, "5551234567") == []
    assert ledger.search("+447700900123", directory=project.root).status == "found"
    project.ok(f"redact {run} --rater jo@example.org --reason Asked")
    refused = project.swarm(f"redact {run} --rater al@example.org --reason Asked")
    assert refused.code and "is by that rater" in refused.err
    assert project.ok(f"redact {run} --rater +447700900123 --reason Asked")["human"] == 1
    assert ledger.search("+447700900123", directory=project.root).status == "absent"
    assert rater_kept("jo@example.org", run) != rater_kept("jo@example.org", "another-run")


def test_a_second_download_of_the_sheet_is_refused_by_the_name_that_it_has(project, run):
    for name in ("h.csv", "again.csv"):
        project.write(name, PHONED)
    project.ok(f"calibrate {run} --human h.csv")
    project.ok(f"redact {run} --rater jo@example.org --reason Asked")
    assert "among those of jo@example.org. Remove" in project.swarm(f"calibrate {run} --human again.csv").err
    head, *rows = PHONED.splitlines()
    project.write("later.csv", "\n".join([head, "U002,Ann,2", *rows[::-1], ""]))
    assert "jo@example.org" in project.swarm(f"calibrate {run} --human later.csv").err
    project.write("new.csv", f"{head}\nU002,Ann,2\n")
    project.ok(f"calibrate {run} --human new.csv")
    project.write("later.csv", "\n".join([head, "U002,Ann,2", *rows[::2], ""]))
    project.ok(f"calibrate {run} --human later.csv")


@pytest.mark.parametrize(("carry", "is_kept"), [(shutil.copytree, True), (shutil.move, False)])
def test_a_page_outside_goes_with_a_moved_project_and_not_with_a_copy(project, rated, tmp_path_factory, carry, is_kept):
    away = tmp_path_factory.mktemp("away")
    ledger.report(rated, out=away / "page.html", directory=project.root)
    carry(project.root, away / "there")
    ledger.redact(rated, rater="Bartholomew", reason="Asked", directory=away / "there")
    assert (away / "page.html").exists() == is_kept
