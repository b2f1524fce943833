"""A finished run is cut anew, for nothing."""

from pathlib import Path

import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

import ledger
from tests.support.survey import cards, define, surveyed, usual

CUT = "--split age=40,60 --where 'appeal>=2' --measure price"


@pytest.fixture
def run(project):
    define(project, tally={"rate": "buys"})
    return surveyed(project, lambda at: None if at == 39 else usual(at), n=40)


def test_a_cut_gives_what_a_definition_would_have_and_records_nothing(project, run):
    events, cut = project.events(run), project.ok(f"show {run} --split age=30,50 --split answer.extras")
    assert project.events(run) == events
    define(project, tally={"rate": "buys", "groupBy": ["age", "answer.extras"], "bands": {"age": [30, 50]}})
    planned = project.ok(["show", surveyed(project, lambda at: None if at == 39 else usual(at), n=40)])
    assert cut["questions"] == planned["questions"] and cut["tally"]["rate"] == planned["tally"]["rate"]
    assert cut["cut"]["sentence"] == "Chosen after the answers were seen: split by age and by answer.extras."
    assert planned["cut"] is None


def test_where_keeps_the_units_that_meet_every_condition(project, run):
    kept = [at for at, card in enumerate(cards(project, run)[:39]) if card["segment"] == "student" and at % 5 > 1]
    found = ledger.show(run, where=["segment=student", "answer.appeal > 2"], directory=project.root)
    buys = found.questions["buys"].all
    assert (buys.base, buys.rate.count) == (len(kept), sum(at % 3 == 0 for at in kept))
    assert found.tally["rate"]["all"]["of"] == found.cut.kept == len(kept) and found.cut.units == 40


def test_a_question_that_chose_the_units_neither_leads_nor_is_tested(project, run):
    line = f"show {run} --where buys=no --split segment"
    found, text = project.ok(line), project.swarm(line).out
    assert (found["measure"], {one["field"] for one in found["tests"]}) == ("appeal", {"appeal"})
    assert "is the mean answer to “How appealing is it?”" in text and "Would you subscribe?" not in text
    assert {one["field"] for one in project.ok(f"{line} --measure buys")["tests"]} == {"buys"}
    project.ok(f"report {run} --where buys=no --split segment --proof --out cut.html")
    assert (
        "appeal: Mean" in (said := project.swarm("verify cut.html --allow incomplete")).out
        and "buys: 0%" not in said.out
    )
    assert said.code == 0

    define(project, {"buys": {"type": "boolean"}}, {"rate": "buys"})
    line = f"show {surveyed(project, lambda at: {'buys': at < 4})} --where buys=no --split segment"
    assert "8 of 8 units answered" in (text := project.swarm(line).out) and "0%" not in text
    assert project.ok(line)["tests"] == []


def test_the_tests_of_a_cut_are_corrected_for_their_number(project, run):
    found = project.ok(f"show {run} --split appeal,segment --measure price")
    tests, said = found["tests"], [usual(at) for at in range(39)]
    assert [one["group"] for one in tests[:5]] == list("12345") and len(tests) == 6  # Two groups have one test.
    own, rest = ([one["price"] for one in said if (one["appeal"] == 1) == side] for side in (True, False))
    assert tests[0]["gap"]["p"] == pytest.approx(stats.ttest_ind(own, rest, equal_var=False).pvalue)
    due = multipletests([one["gap"]["p"] for one in tests], method="holm")[1]
    assert [one["gap"]["pHolm"] for one in tests] == pytest.approx(list(due))


def test_a_measure_leads_the_result_and_one_of_options_is_tested_on_each(project, run):
    assert "19.5 is the mean answer to “price”" in project.swarm(f"show {run} --measure answer.price").out
    found = ledger.show(run, split="buys", measure="plans", directory=project.root)
    assert [one.option for one in found.tests] == ["daily", "weekly", "monthly"]
    assert "The most common first place to “Put the plans in order.” is “daily”" in found._repr_html_()


def test_a_page_leaves_out_the_voided_answer_of_a_unit_that_is_cut_away(project):
    define(project)
    project.ok(f"void {(run := surveyed(project, n=4))} U001 --reason Copied")
    project.ok(f"tally {run}")
    assert "Secret 0" not in Path(project.ok(f"report {run} --where buys=no")["file"]).read_text("utf-8")


@pytest.mark.parametrize("name", ["age", "card.age", "price"])
def test_a_number_is_split_into_four_bands_of_about_one_size(project, run, name):
    [groups] = ledger.show(run, split=name, directory=project.root).questions["buys"].groups.values()
    assert len(groups) == 4 and all(6 <= one.base <= 14 for one in groups.values())


def test_the_page_of_a_cut_says_so_and_verifies_and_verify_tells_the_cut(project, run):
    whole, file = (Path(project.ok(f"report {run} {cut} --proof")["file"]) for cut in ("", CUT))
    told = (
        "Chosen after the answers were seen: split by age; only the 31 of 40 units with appeal>=2; measured by price."
    )
    assert told.replace(">", "&gt;") in file.read_text("utf-8") and "Chosen after" not in whole.read_text("utf-8")
    assert project.ok(["verify", file, "--allow", "incomplete"])["claims"][0]["result"][0] == told
    page = file.read_bytes()
    for old, new in ((b"Chosen after", b"Chosen before"), (b"\\u003e=2", b"\\u003e=3"), (b"age=40,60", b"size")):
        file.write_bytes(page.replace(old, new))
        assert project.swarm(["verify", file, "--json"]).json["status"] == "failed"


@pytest.mark.parametrize(
    ("flags", "told"),
    [
        ("--split segmnt", "segment"),
        ("--split reason", "free text"),
        ("--split segment=1,2", "only a number has bands"),
        ("--split age=50,30", "rising numbers"),
        ("--split age --split age=30", "twice"),
        ("--where buys", "FIELD=VALUE"),
        ("--where 'age>200'", "No unit has age>200"),
        ("--where earlier.buys=yes", "no field"),
        ("--measure reason", "no closed question"),
        ("--nps appeal", "no scale from 0 to 10"),
        ("U001 --split age", "One unit cannot be cut"),
    ],
)
def test_a_slip_is_told_with_its_fix(project, flags, told):
    define(project)
    done = project.swarm(f"show {surveyed(project, n=3)} {flags}")
    assert done.code == 1 and told in done.err
