"""Real people, dealt one variant each, confirm a study's winner or overturn it."""

import csv

import pytest
from msgspec.structs import replace

import ledger
from ledger.core.swarm.calibration import deal_people
from ledger.methods.variants import value_meant
from ledger.storage.ledger.open_run import open_run, to_write
from tests.support.project import Project
from tests.support.study import Buyers

PLAIN, GOOD = {"pitch": "plain.md", "price": "4"}, {"pitch": "good.md", "price": "4"}


@pytest.fixture
def study(project):
    """The model sells the good pitch to 14 of 24 buyers, and the plain one to 2."""
    return Buyers(project).study("--approved", n=24, vary="--vary pitch=plain.md,good.md --vary price=4")[0]


def sheet(project, run, size=24):
    project.ok(f"calibrate {run} --pick {size} --out sheet-{size}.csv")
    with (project.root / f"sheet-{size}.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def attach(project, run, rows, buys, options=""):
    with (project.root / "people.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(row | {"buys": "yes" if buys(row) else "no"} for row in rows)
    return project.ok(f"calibrate {run} --human people.csv {options}")


def likes(pitch):
    return lambda row: row["vary_pitch"] == pitch


def test_people_are_dealt_one_variant_each_with_its_text_and_a_larger_sample_keeps_the_deal(project, study):
    few, everyone = sheet(project, study, 10), sheet(project, study)
    assert everyone[:10] == few and len({row["id"] for row in everyone}) == 24
    texts = [row["show_pitch"] for row in few]
    assert texts.count("Plain coffee for 4 euros.") == texts.count("Good <b>coffee</b> for 4 euros.") == 5
    assert all(row["show_pitch"].lower().startswith(row["vary_pitch"][:-3]) and not row["buys"] for row in everyone)
    sheet(project, study, 12)
    assert [event["type"] for event in project.events(study)].count("PeopleDealt") == 2
    project.ok(f"replay {study}")


def test_people_confirm_the_winner_and_a_stranger_checks_it_from_one_page(project, study, tmp_path):
    found = attach(project, study, sheet(project, study), likes("good.md"))["study"]
    people = found["calibration"]
    assert (people["verdict"], people["picked"], people["more"], found["winner"]) == ("confirmed", True, None, GOOD)
    assert [one["estimate"] for one in found["variants"]] == [1, 0]
    assert [one["estimate"] for one in found["model"]["variants"]] == [0.5833, 0.0833]
    assert project.ok(f"show {study}")["study"] == found == project.ok(f"tally {study}")["study"]
    project.ok(f"report {study} --proof --out page.html")
    (tmp_path / "stranger").mkdir()
    (project.root / "page.html").rename(tmp_path / "stranger" / "page.html")
    checked = Project(tmp_path / "stranger").swarm("verify page.html")
    assert checked.code == 0 and "People confirm the model's winner" in checked.out


def test_people_overturn_the_winner_and_calibrating_again_is_told(project, study):
    rows = sheet(project, study)
    found = attach(project, study, rows, likes("plain.md"))["study"]
    assert (found["calibration"]["verdict"], found["winner"], found["model"]["winner"]) == ("overturned", PLAIN, GOOD)
    assert project.ok(f"show {study}")["outcome"][0].startswith("People overturn the model's winner")
    swapped = [row | {"vary_pitch": "good.md" if row["vary_pitch"] == "plain.md" else "plain.md"} for row in rows]
    again = attach(project, study, swapped, likes("good.md"))
    assert [one["kind"] for one in again["caveats"]] == ["recalibrated"]
    assert not again["study"]["calibration"]["picked"]
    assert any("24 units had another variant than --pick dealt" in one for one in again["warnings"])


def test_too_few_people_leave_no_winner_and_are_told_how_many_more(project, study):
    found = attach(project, study, sheet(project, study, 4), likes("good.md"))["study"]
    assert (found["calibration"]["verdict"], found["calibration"]["more"], found["winner"]) == ("too-few", 56, None)
    assert "about 56 more people" in found["calibration"]["summary"]
    assert [bool(row["buys"]) for row in sheet(project, study, 6)] == [True] * 4 + [False] * 2


def test_peoples_answers_on_one_cell_show_in_every_result_of_its_study(project, study):
    cell = Buyers(project).cells(study)[1]
    project.write("people.csv", "id,buys\n" + "".join(f"U{at:03},{at == 1}\n" for at in range(1, 21, 2)))
    head = project.ok(f"calibrate {cell} --human people.csv")["head"]
    assert project.ok(f"verify {cell} --head {head}")["caveats"] == []
    shown = project.ok(f"show {study}")
    found = shown["study"]
    assert (found["winner"], found["leader"], found["model"]["winner"]) == (None, None, GOOD)
    assert [one["people"] for one in found["calibration"]["variants"]] == [0, 10]
    page = project.root / project.ok(f"report {study} --out page.html")["file"]
    for text in (page.read_text("utf-8"), *(project.swarm(f"{verb} {study}").out for verb in ("verify", "tally"))):
        assert "People are too few to tell" in text and "No real person was asked" not in text
    said = [(row["cell"], row["people_buys"]) for row in ledger.rows(study, directory=project.root)]
    assert sorted(one for one in said if one[1] is not None) == [(cell, False)] * 9 + [(cell, True)]


def test_a_varied_model_is_no_variant_that_a_person_sees(project):
    run, _ = Buyers(project).study("--approved", n=12, vary="--vary price=4,9 --vary model=a,b --context pitch=good.md")
    rows = sheet(project, run, 12)
    assert "vary_model" not in rows[0] and [row["vary_price"] for row in rows].count("4") == 6
    found = attach(project, run, rows, lambda row: row["vary_price"] == "4")["study"]
    assert [(one["values"], one["cards"]) for one in found["variants"]] == [({"price": "4"}, 6), ({"price": "9"}, 6)]
    assert found["curves"]["price"]["slope"]["estimate"] == -0.2


def test_erasure_reaches_a_person_and_the_texts_that_their_sheet_showed(project, study):
    rows = [row | {"rater": f"Rater {row['id']}"} for row in sheet(project, study)]
    attach(project, study, rows, likes("good.md"))
    (project.root / "people.csv").unlink()
    erased = project.ok(f"redact {study} --unit U020 --reason Asked")
    assert erased["human"] == 1 and "sheet-24.csv" in erased["removed"]
    assert project.ok(f"redact {study} --rater 'Rater U021' --reason Asked")["human"] == 1
    assert project.ok(f"show {study}")["study"]["calibration"]["people"] == 22
    assert b"rater u021" not in project.ledger(study).read_bytes().lower()
    project.ok(f"replay {study}")


def test_a_benchmark_stands_beside_each_variant_and_corrects_nothing(project, study):
    project.write("survey.csv", "vary_pitch,vary_price,buys\n" + "good,4.00,no\nplain,4,yes\n" * 10)
    shown = project.ok(f"calibrate {study} --human survey.csv --benchmark")
    assert shown["study"]["winner"] == GOOD and "calibration" not in shown["study"]
    gaps = [(one["values"], one["fields"]["buys"]["gap"]["estimate"]) for one in shown["benchmarks"]]
    assert gaps == [(PLAIN, -0.9167), (GOOD, 0.5833)]
    assert "Nothing was paired" in project.swarm(f"verify {study}").out


def test_replay_refuses_a_deal_that_was_not_drawn(project, study):
    with open_run(project.root, study) as opened:
        dealt = deal_people(opened.run, ["U001", "U002"])
        with to_write(opened, "calibrate", None).writing() as batch:
            batch.add(replace(dealt, variants=dealt.variants | {"U001": 1 - dealt.variants["U001"]}))
    done = project.swarm(f"replay {study}")
    assert done.code == 1 and "dealing the people again" in done.out + done.err


@pytest.mark.parametrize(
    ("values", "cell", "meant"),
    [
        (("4.90", "7"), "4,9", "4.90"),
        (("4.90", "7"), "7,00 €", "7"),
        (("$499", "$1,499"), "$1,499.00", "$1,499"),
        (("$499", "$1,499"), "1499", "$1,499"),
        (("$499", "$1,499"), "€499", None),
        (("10%", "20%"), "0.1", "10%"),
        (("10%", "20%"), "20,00 %", "20%"),
        (("-5", "5"), "'-5", "-5"),
        (("true", "false"), "WAHR", "true"),
        (("a/time.md", "a/waste.md"), "Time", "a/time.md"),
        (("a/pitch.md", "b/pitch.md"), "pitch.md", None),
        (("1.1", "1.10"), "1,1", None),
        (("4", "9"), "", None),
    ],
)
def test_a_variant_is_read_as_a_spreadsheet_saves_it_unless_that_could_be_two(values, cell, meant):
    assert value_meant(values, cell) == meant
