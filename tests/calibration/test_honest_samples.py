"""Whatever could make a corrected figure mislead is told beside it."""

import pytest

from tests.support import survey, tables


def attach(project, run, header, rows):
    project.write("people.csv", "\n".join([header, *rows]))
    return project.ok(f"calibrate {run} --human people.csv")


def said(answer, units=range(1, 100, 3)):
    return [f"U{at:03},{answer}" for at in units]


@pytest.mark.parametrize(
    ("field", "first", "second", "told"),
    [
        ("buys", "no", "yes", "earlier: 0 of 33 yes; now: 33 of 33 yes."),
        ("appeal", 2, 5, "earlier: mean 2 of 33 answers; now: mean 5 of 33 answers."),
        ("extras", "none", "pastry", 'earlier: 33 of 33 "none"; now: 33 of 33 "pastry".'),
    ],
)
def test_more_flattering_people_are_a_caveat_that_tells_what_the_first_said(project, run, field, first, second, told):
    attach(project, run, f"id,{field}", said(first))
    message = f"Calibrating again dropped or changed 33 answers of people. On {field}, {told}"
    assert attach(project, run, f"id,{field}", said(second))["caveats"] == [
        {"kind": "recalibrated", "message": message}
    ]
    attach(project, run, f"id,{field}", said(second))
    done = project.swarm(f"verify {run}")
    assert done.code != 0 and "Caveat (recalibrated)" in done.out
    project.ok(f"verify {run} --allow recalibrated")


def test_more_people_fields_and_names_are_no_caveat_and_fewer_people_are(project, run):
    attach(project, run, "id,buys", said("no"))
    rows = [*said("no,3,ann"), *said("yes,4,bo", range(2, 50))]
    assert attach(project, run, "id,buys,appeal,rater", rows)["caveats"] == []
    [caveat] = attach(project, run, "id,buys,appeal,rater", rows[5:])["caveats"]
    assert "10 answers of people. On buys, earlier: 0 of 33 yes, 48 of 81 yes; now: 48 of 76 yes." in caveat["message"]


def test_a_pick_after_chosen_people_is_the_same_random_sample_and_names_those_left_out(project, run):
    before = project.ok(f"calibrate {run} --pick 30 --out a.csv")["ids"]
    attach(project, run, "id,buys", said("yes", range(1, 41)))
    after, within = project.ok(f"calibrate {run} --pick 30 --out b.csv"), sum(id <= "U040" for id in before)
    assert (after["ids"], after["filled"]) == (before, within)
    assert f"leaves out {40 - within} units that people answered" in after["warnings"][0]
    attach(project, run, "id,buys", [f"{id},no" for id in before])
    assert "more than the 30 units" in project.swarm(f"calibrate {run} --pick 30").err


def test_people_who_skip_as_the_model_does_are_counted_as_it_is(project):
    survey.define(project, tally={"rate": "buys"})
    run = survey.surveyed(project, lambda at: {"appeal": 3} | ({"buys": True} if at % 2 else {}), n=100)
    found = attach(project, run, "id,buys,appeal", [f"U{at + 1:03},{'yes' * (at % 2)},3" for at in range(60)])
    buys = found["fields"]["buys"]
    assert (buys["rated"], buys["corrected"]["estimate"], buys["bias"]["estimate"]) == (60, 0.5, 0)
    assert found["warnings"][0].startswith("To skip buys counts as no")


def test_empty_cells_in_a_field_that_the_model_always_answered_are_left_out_and_named(project, run):
    found = attach(project, run, "id,buys,appeal", [*said("yes,3"), *said(",3", (2, 5))])
    assert found["fields"]["buys"]["rated"] == 33
    assert found["warnings"][0].startswith("Left out of buys: 2 units where people answered only other fields (U002, ")


@pytest.mark.parametrize(("second", "alone"), [("Ann", True), ("bo", False)])
def test_a_single_rater_is_not_passed_off_as_people(project, second, alone):
    run = tables.with_tables(project).ok(f"init {tables.ITEMS}")["run"]
    tables.judge(project, run, dict.fromkeys("abcd", (5, 4, 3)))
    found = attach(project, run, "id,rater,stars", ["a,ann,5", f"b,{second},1"])
    assert any(warning.startswith("One rater gave all") for warning in found["warnings"]) == alone
