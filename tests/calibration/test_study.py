"""Real people, dealt one variant each, confirm a study's winner or overturn it."""

import csv
import re

import pytest
from msgspec.structs import replace

import ledger
from ledger.core.swarm.calibration import deal_people
from ledger.methods.variants import value_meant
from ledger.storage.ledger.open_run import open_run, to_write
from tests.support.confirming import study_of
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


def test_a_cell_refuses_answers_about_other_variants(project, study):
    cell, rows = Buyers(project).cells(study)[0], sheet(project, study)
    project.write("all.csv", "id,vary_pitch,buys\n" + "".join(f"{row['id']},{row['vary_pitch']},no\n" for row in rows))
    project.write("bare.csv", "id,buys\n" + "".join(f"{row['id']},no\n" for row in rows))
    for file, said in (("all.csv", "12 rows saw another pitch"), ("bare.csv", "dealt 12 units another variant")):
        done = project.swarm(f"calibrate {cell} --human {file}")
        assert done.code and said in done.err and f"swarm calibrate {study} --human {file}" in done.err
    assert "Calibrated" not in [event["type"] for event in project.events(cell)]


def test_a_later_file_replaces_a_persons_answer_on_a_cell(project, study):
    cell, rows = Buyers(project).cells(study)[0], sheet(project, study)
    attach(project, cell, list(filter(likes("plain.md"), rows)), likes("good.md"))
    assert attach(project, study, rows, likes("good.md"))["caveats"] == []
    again = attach(project, study, rows, likes("plain.md"))
    assert [one["estimate"] for one in again["study"]["variants"]] == [1, 0] and again["study"]["winner"] == PLAIN
    assert "changed 12 rows" in again["caveats"][0]["message"]


def test_a_studys_people_reach_its_cells_and_their_comparison(project, study, tmp_path):
    plain, good = Buyers(project).cells(study)
    attach(project, study, sheet(project, study), likes("plain.md"))
    assert project.ok(f"compare {plain} {good}")["comparison"]["calibration"]["tests"][0]["change"] == -1
    project.ok(f"report {good} --proof --out page.html")
    (tmp_path / "stranger").mkdir()
    (project.root / "page.html").rename(tmp_path / "stranger" / "page.html")
    checked = Project(tmp_path / "stranger").swarm("verify page.html --allow superseded")
    assert checked.code == 0 and "the page's own word" in checked.out
    project.ok(f"report {plain} {good} --proof --out both.html")
    for text in (project.swarm("verify both.html").out, (project.root / "both.html").read_text("utf-8")):
        assert re.search("People overturn [^\n]* The model alone: ", text)
    for text in (
        checked.out,
        *(project.swarm(f"{verb} {good}").out for verb in ("show", "verify", f"compare {plain}")),
    ):
        assert "People overturn" in text and "attached later as those of real people" in text


def test_erasing_from_a_cell_reaches_the_person_on_its_study(project, study):
    attach(project, study, sheet(project, study), likes("good.md"))
    (project.root / "people.csv").unlink()
    assert project.ok(f"redact {Buyers(project).cells(study)[0]} --unit U020 --reason Asked")["human"] == 1
    assert project.ok(f"show {study}")["study"]["calibration"]["people"] == 23


def test_a_cut_by_an_answer_asks_for_no_more_people(project, study):
    attach(project, study, sheet(project, study), likes("good.md"))
    found = project.ok(f"show {study} --where buys=true")["study"]["calibration"]
    assert (found["verdict"], found["more"]) == ("unranked", None)


def test_a_cut_by_a_factor_still_knows_how_people_were_dealt(project, study):
    attach(project, study, sheet(project, study), likes("good.md"))
    assert project.ok(f"show {study} --where pitch=good.md")["study"]["calibration"]["picked"]


def test_people_who_left_one_variant_make_no_winner(project, study):
    rows = sheet(project, study)
    stayed = [*list(filter(likes("good.md"), rows))[:5], *filter(likes("plain.md"), rows)]
    no = {row["id"] for row in stayed[5:13]}
    found = attach(project, study, stayed, lambda row: row["id"] not in no)["study"]
    assert (found["winner"], found["leader"], found["calibration"]["verdict"]) == (None, None, "unranked")
    assert '5 of 12 for pitch "good"' in found["calibration"]["summary"]


def test_answers_that_were_picked_for_another_run_or_are_reversed_are_told(project):
    buyers = Buyers(project)
    plain, good = buyers.study("--approved", n=30, vary="--vary pitch=plain.md,good.md --vary price=4")[1]
    told = attach(project, good, sheet(project, plain, 20), lambda row: row["id"] > "U014")["warnings"]
    assert any(f"draws for run {plain}" in one for one in told) and any("the opposite" in one for one in told)


def test_the_sheet_shows_people_no_placeholder(project):
    rows = sheet(project, study_of(project, "ab", {"x": "a", "y": "b"}), 2)
    assert {row["show_from_brief"] for row in rows} == {f"... {row['vary_arm']} {row['card_yes']}" for row in rows}
