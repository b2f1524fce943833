from tests.results.conftest import browser, visit  # noqa: F401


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
    sent = project.root / "sent.html"
    sent.write_bytes(sent.read_bytes().replace(b"about 40%", b"about 45%"))
    assert project.swarm("verify sent.html --json").json["status"] == "failed"
