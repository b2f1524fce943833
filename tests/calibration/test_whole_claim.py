"""A calibrated run leads with people's figures in every verb, in its cuts and in its comparisons."""

import ledger
from tests.support import survey
from tests.support.keys import Key
from tests.support.project import FILES


def attach(project, run, buys, name="people.csv", units=range(0, 100, 2)):
    project.write(name, "id,buys\n" + "".join(f"U{at + 1:03},{'yes' if buys(at) else 'no'}\n" for at in units))
    return ledger.calibrate(run, human=name, directory=project.root, by="ops-lead")


def words(project, command):
    return " ".join(project.swarm(command).out.split())


def test_every_verb_leads_with_the_corrected_figure_and_none_says_that_nobody_was_asked(project):
    survey.define(project, tally={"rate": "buys"})
    told = "These buyers are simulated. No real person was asked: read a quote as invented."
    fields = {"required": [], "fields": survey.FIELDS}
    project.write("panel.json", FILES["panel.json"] | {"answer": fields, "tally": {"rate": "buys"}, "disclosure": told})
    run = survey.surveyed(project, lambda at: {"buys": at < 60}, n=100)
    summary = attach(project, run, lambda at: at < 40).summary
    project.ok(f"report {run} --out page.html")
    page = (project.root / "page.html").read_text("utf-8")
    for text in (page, *(words(project, f"{verb} {run}") for verb in ("show", "tally", "verify"))):
        assert "No real person was asked" not in text and "simulated. Read a quote as invented." in text
        assert text.index(summary) < text.index("The model alone")
    counted = ledger.tally(run, directory=project.root)
    assert counted.calibration.summary == summary and summary in counted._repr_html_()
    assert survey.tally_of(project, run)["disclosure"] == told


def test_a_choice_leads_with_the_peoples_first_option(project):
    survey.define(project, {"theme": {"type": "enum", "values": ["time", "other", "cost"]}}, {})
    run = survey.surveyed(project, lambda at: {"theme": "time" if at % 5 else "other"}, n=40)
    project.write(
        "people.csv", "id,theme\n" + "".join(f"U{at:03},{'cost' if at % 3 else 'time'}\n" for at in range(1, 31))
    )
    theme = project.ok(f"calibrate {run} --human people.csv")["fields"]["theme"]
    assert (theme["option"], list(theme["options"])) == ("cost", ["cost", "time", "other"])
    assert "67% of people would answer “cost”" in words(project, f"show {run}")


def test_a_cut_is_corrected_with_the_people_in_it(project, run):
    ages = [card["age"] for card in survey.cards(project, run)]
    attach(project, run, lambda at: ages[at] >= 40)
    groups = project.ok(f"show {run} --split age=40")["calibration"]["fields"]["buys"]["groups"]["age"]
    young, old = groups["under 40"], groups["40 and over"]
    assert (young["corrected"]["estimate"], old["corrected"]["estimate"], old["behind"]) == (0, 1, None)
    assert young["behind"]["clear"] and 0.3 < young["model"]["estimate"] < 0.9
    assert '"40 and over" is clearly ahead of "under 40" by 100 points' in words(project, f"show {run} --split age=40")
    narrowed = project.ok(["show", run, "--where", "age>=40"])["calibration"]
    assert narrowed["fields"]["buys"]["corrected"] == old["corrected"] and narrowed["answers"] == old["people"]["cards"]
    project.ok(f"report {run} --split age=40 --proof --out cut.html")
    assert project.ok("verify cut.html")["status"] != "failed"


def test_a_cut_without_people_says_so(project, run):
    attach(project, run, bool, units=range(30))
    nobody = project.ok(["show", run, "--where", "buys=false"])["calibration"]
    assert nobody["fields"] == {} and "nothing is corrected" in nobody["summary"]
    assert nobody["summary"] in words(project, ["show", run, "--where", "buys=false"])


def test_a_comparison_is_corrected_once_both_runs_have_people(project, run):
    other = survey.surveyed(project, lambda at: survey.usual(at) | {"buys": at < 95}, n=100)
    attach(project, run, lambda at: at % 10 < 8)
    half = project.ok(f"compare {run} {other}")["comparison"]
    assert half["calibration"] is None and any("Only A has people's answers" in line for line in half["cautions"])
    attach(project, other, lambda at: at % 10 < 2, "others.csv", range(1, 100, 2))
    found = project.ok(f"compare {run} {other}")["comparison"]
    (test,), model = found["calibration"]["tests"], found["tests"][0]
    assert (test["change"], test["clear"], model["change"], model["clear"]) == (-0.6, True, 0.35, True)
    text = words(project, f"compare {run} {other}")
    assert text.index("B is lower") < text.index("The model alone") < text.index("B is higher")
    project.ok(f"report {run} {other} --proof --out both.html")
    verified = project.swarm("verify both.html --json").json
    assert verified["comparison"].startswith(found["calibration"]["sentence"])


def test_a_benchmark_stands_beside_the_model_by_group_and_corrects_nothing(project):
    survey.define(project, tally={"rate": "buys", "groupBy": ["age"], "bands": {"age": [40]}})
    run = survey.surveyed(project, lambda at: survey.usual(at) | {"buys": at < 60}, n=100)
    rows = "".join(f"{25 + 30 * (at % 2)},{'yes' if at < 16 else 'no'},pastry\n" for at in range(80))
    project.write("survey.csv", f"age,buys,extras\n{rows}old,,delivery\n")
    assert "--benchmark" in project.swarm(f"calibrate {run} --human survey.csv").err
    ledger.calibrate(run, human="survey.csv", benchmark=True, directory=project.root)
    shown = project.ok(f"show {run}")
    found = shown["benchmark"]
    buys = found["fields"]["buys"]
    assert shown["calibration"] is None and found["paired"] is False and "Nothing was paired" in found["summary"]
    assert (buys["model"]["estimate"], buys["gap"]["clear"], buys["people"]["cards"]) == (0.6, True, 80)
    young = buys["groups"]["age"]["under 40"]
    assert (young["people"]["estimate"], young["people"]["cards"]) == (0.2, 40)
    assert young["gap"]["estimate"] == round(young["model"]["estimate"] - 0.2, 4)
    assert (
        found["fields"]["extras"]["option"] == "pastry"
        and '1 row with a value that no unit has: "old"' in found["cautions"][0]
    )
    for verb in ("show", "tally", "verify"):
        assert found["summary"] in words(project, f"{verb} {run}")
    narrowed = project.ok(["show", run, "--where", "age>=40"])["benchmark"]
    assert narrowed["fields"] == found["fields"] and "whole run" in narrowed["cautions"][0]


def test_verify_says_on_whose_word_the_answers_are_peoples(project, run, people):
    assert project.ok(f"verify {run}")["claims"][0]["peopleBy"] == []
    ledger.calibrate(run, human="people.csv", directory=project.root, by="ops-lead")
    (said,) = project.ok(f"verify {run}")["claims"][0]["peopleBy"]
    assert "people.csv are people's rests on the word of ops-lead" in said and "not signed" in said
    assert f"People: {said}" in words(project, f"verify {run}")
    ledger.calibrate(
        run, human="people.csv", directory=project.root, by="analyst", sign=Key(project.root, "ann").private
    )
    (said,) = project.swarm(f"verify {run} --json").json["claims"][0]["peopleBy"]
    assert "the word of analyst" in said and "signed by a key, SHA256:" in said


def test_a_benchmark_is_told_first_when_it_is_attached_to_a_corrected_run(project, run):
    project.write("paired.csv", "id,appeal\nU001,5\nU002,4\nU003,2\n")
    project.write("survey.csv", "appeal\n1\n2\n3\n")
    project.ok(f"calibrate {run} --human paired.csv")
    out = (
        project.swarm(f"calibrate {run} --human survey.csv --benchmark")
        .out.partition("Provenance")[2]
        .partition("\n")[2]
    )
    assert out.index("2 is the mean answer of people in the benchmark") < out.lower().index("corrected")
