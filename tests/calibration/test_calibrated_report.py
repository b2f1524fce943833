from tests.results.conftest import browser, visit  # noqa: F401
from tests.support import survey
from tests.support.tables import ITEMS, JURY, with_tables


def test_the_report_opens_with_a_picture_of_the_three_and_verifies_elsewhere(project, run, people, visit):  # noqa: F811
    hostile = "<img src=x>.csv"
    people.rename(people.with_name(hostile))
    summary = project.ok(["calibrate", run, "--human", hostile])["summary"]
    page = visit(run, viewport={"width": 320, "height": 640})
    first = page.locator("main section").first
    assert first.inner_text().startswith("40%") and summary in first.inner_text() and hostile in first.inner_text()
    dots = [dot.get_attribute("cx") for dot in first.locator("circle").all()]
    assert dots == ["60.0%", "40.0%", "40.0%"] and "real people" in page.inner_text(".disclosure")
    assert page.evaluate("document.documentElement.scrollWidth <= document.documentElement.clientWidth")
    project.ok(f"report {run} --proof --out sent.html")
    project.ledger(run).unlink()
    assert project.ok("verify sent.html")["claims"][0]["result"][0] == f"buys: {summary}"
    assert 'Only figures marked "people" or "corrected" draw on' in project.ok("verify sent.html")["provenance"]
    sent = project.root / "sent.html"
    sent.write_bytes(sent.read_bytes().replace(b"about 40%", b"about 45%"))
    assert project.swarm("verify sent.html --json").json["status"] == "failed"


def test_a_choices_bias_is_told_for_every_value_that_has_one(project):
    survey.define(project, {"theme": {"type": "enum", "values": ["time", "cost", "other"]}}, {})
    run = survey.surveyed(project, lambda at: {"theme": "time" if at % 2 else "other" if at < 60 else "cost"}, n=100)
    rows = (f"U{at + 1:03},{'time' if at % 2 else 'cost'}\n" for at in range(100) if at % 4 < 2)
    project.write("people.csv", "id,theme\n" + "".join(rows))
    said = " ".join(project.swarm(f"calibrate {run} --human people.csv").out.split())
    assert 'None is clear for "time"' in said and 'The model is clearly off for "cost", "other".' in said


def test_themes_come_before_the_list_of_items_whose_texts_stand_as_they_are(project, visit):  # noqa: F811
    answer = {"required": ["theme"], "fields": {"theme": JURY["answer"]["fields"]["theme"]}}
    with_tables(project).write("essays.json", JURY | {"answer": answer, "tally": {}})
    made = project.ok(f"init {ITEMS}")
    for unit in made["units"]:
        project.write_answer(made["run"], unit, {"id": unit, "theme": "sea"})
    project.ok(["tally", made["run"]])
    page = visit(made["run"])
    headings = page.locator(".judged h2").all_inner_texts()
    assert (headings[0], headings[-1]) == ("Verdicts: theme", "Items")
    assert page.locator("#items small").first.evaluate("text => getComputedStyle(text, '::after').content") == "none"
