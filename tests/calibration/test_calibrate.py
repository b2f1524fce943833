import csv
import io

import pytest

import ledger
from ledger.identity.actor import INSIDE
from tests.replay.forging import Forgery, mismatch
from tests.support import ratings, survey, tables
from tests.support.keys import Key

HUMAN = "--human people.csv"


def sheet(path):
    return list(csv.DictReader(io.StringIO(open(path, encoding="utf-8-sig").read())))


def fill(project, rows, name="people.csv"):
    writer = csv.DictWriter(text := io.StringIO(), list(rows[0]))
    writer.writeheader(), writer.writerows(rows)
    project.write(name, text.getvalue())


def test_it_leads_with_what_people_would_say_and_gives_the_three_figures(project, run, people):
    found = project.ok(f"calibrate {run} {HUMAN}")
    buys, tallied = found["fields"]["buys"], project.ok(f"show {run}")["uncertainty"]["rate"]["all"]
    assert list(found["fields"]) == ["buys", "appeal"] and (buys["rated"], buys["units"]) == (50, 100)
    assert buys["model"] == {"estimate": 0.6, "low": tallied["low"], "high": tallied["high"], "cards": 100}
    assert buys["people"] == {"estimate": 0.4, "low": 0.2761, "high": 0.5382, "cards": 50}
    assert 0.2761 < buys["corrected"]["low"] < buys["corrected"]["estimate"] == 0.4 < buys["corrected"]["high"] < 0.5382
    assert 0 < buys["bias"]["low"] < buys["bias"]["estimate"] == 0.2 and 55 <= buys["worth"] < 100
    assert buys["agreement"]["people"] is buys["altTest"] is None and not found["picked"]
    assert found["summary"] == "People would say about 40% (29% to 53%); the model alone says 60%."
    text = project.swarm(f"calibrate {run} {HUMAN}").out
    assert text.splitlines()[4:6] == ["40% of people would say yes to “buys”", found["summary"]]
    assert "picked at random" in text


def test_show_verify_and_a_notebook_lead_with_it_under_a_true_disclosure(project, run, people):
    before = project.ok(f"show {run}")
    found = ledger.calibrate(run, human="people.csv", directory=project.root)
    shown, text = project.ok(f"show {run}"), project.swarm(f"show {run}").out
    assert shown["calibration"]["summary"] == found.summary and shown["head"] == found.head != before["head"]
    assert shown["tally"] == before["tally"] and before["calibration"] is None
    assert text.index(found.summary) < text.index("corrected  ") < text.index("Tallied")
    verified = project.ok(f"verify {run} --head {found.head}")
    assert verified["claims"][0]["result"][0] == f"buys: {found.summary}"
    for told in (found.disclosure, shown["disclosure"], verified["disclosure"]):
        assert told.startswith("These units are simulated. That is said of the model's") and "real people" in told
    assert (
        found.summary in found._repr_html_() and found.summary in ledger.show(run, directory=project.root)._repr_html_()
    )
    earlier = project.swarm(f"verify {run} --head {before['head']} --json").json
    assert [caveat["kind"] for caveat in earlier["caveats"]] == ["superseded"] and "people" not in earlier["disclosure"]


def test_the_briefs_keep_the_disclosure_that_the_agents_were_given(project, people):
    survey.define(project)
    project.write("buyer.md", "{{disclosure}} You are {{unit.id}}. {{context.pitch}}\n")
    project.ok(["briefs", run := project.panel(100, "--approved")])
    survey.answered(project, run, survey.usual)
    briefs = {name: data for name, data in project.tree(run).items() if name.startswith("briefs/")}
    project.ok(f"calibrate {run} {HUMAN}"), project.ok(f"rebuild {run}"), project.ok(f"replay {run}")
    assert briefs.items() <= project.tree(run).items() and len(briefs) == 100


def test_calibrating_again_replaces_the_last_and_the_log_keeps_both_files(project, run, people):
    first = people.read_bytes()
    project.ok(f"calibrate {run} {HUMAN}")
    second = project.write("people.csv", first.replace(b"yes", b"no")).read_bytes()
    found = project.ok(f"calibrate {run} {HUMAN}")
    shown = project.ok(f"show {run}")["calibration"]
    assert (shown["fields"]["buys"]["people"]["estimate"], shown["replaces"]) == (0, 1)
    assert found["summary"].endswith("The model adds nothing to the people's own answers.")
    kept = Forgery(project.ledger(run))
    assert [kept.blobs[kept.payload("Calibrated", at)["file"]] for at in (0, 1)] == [first, second]
    assert "replace 1 earlier set" in project.swarm(f"verify {run}").out


def test_the_same_answers_with_another_precision_replace_nothing(project, run, people):
    project.ok(f"calibrate {run} {HUMAN}")
    assert project.ok(f"calibrate {run} {HUMAN} --precision 10%")["replaces"] == 0
    assert "earlier set" not in project.swarm(f"verify {run}").out


def test_answers_that_came_after_the_tally_are_tallied_first_and_later_ones_are_corrected_too(project, run, people):
    project.ok(f"void {run} U001 --reason Copied")
    found = project.ok(f"calibrate {run} {HUMAN}")
    assert [event["type"] for event in project.events(run)[-2:]] == ["Tallied", "Calibrated"]
    assert "Left out of buys: 1 unit that people answered and the model did not (U001)." in found["warnings"]
    project.write_answer(run, "U001")
    assert project.ok(f"show {run}")["calibration"]["fields"]["buys"]["rated"] == 49
    project.ok(f"tally {run}")
    assert project.ok(f"show {run}")["calibration"]["fields"]["buys"]["rated"] == 50


def test_people_who_were_plainly_not_picked_at_random_are_pointed_out(project, run):
    project.write("people.csv", "id,buys\n" + "".join(f"U{at:03},{at % 2}\n" for at in range(61, 101)))
    assert "do not look picked at random" in project.swarm(f"calibrate {run} {HUMAN}").err


def test_a_picked_sheet_hides_the_models_answers_and_a_larger_one_keeps_the_peoples(project, run):
    events, picked = len(project.events(run)), project.ok(f"calibrate {run} --pick 30")
    rows = sheet(picked["file"])
    assert list(rows[0]) == ["id", "card_segment", "card_age", "buys", "appeal", "extras", "price"]
    assert [row["id"] for row in rows] == picked["ids"] != sorted(picked["ids"]) and len(set(picked["ids"])) == 30
    assert not any(row[name] for row in rows for name in picked["questions"]) and len(project.events(run)) == events
    assert project.ok(f"calibrate {run} --pick 30") == picked
    rows = [row | {"buys": "yes", "extras": "oat milk; pastry", "price": "2.5"} for row in rows]
    fill(project, rows, picked["file"])
    assert "it is kept" in project.swarm(f"calibrate {run} --pick 30").err
    found = project.ok(picked["next"].removeprefix("swarm "))
    assert found["picked"] and found["warnings"] == []
    assert found["fields"]["extras"]["options"]["pastry"]["people"]["estimate"] == 1
    larger = sheet(project.ok(f"calibrate {run} --pick 45 --out more.csv")["file"])
    assert larger[:30] == rows and len({row["id"] for row in larger}) == 45 and not larger[30]["buys"]


def test_precision_is_of_the_leading_field_unless_another_is_named(project, run, people):
    fields = project.ok(f"calibrate {run} {HUMAN} --precision 11% --precision appeal=1")["fields"]
    assert fields["appeal"]["more"] == {"precision": 1, "people": 0, "withinRun": True}
    more = fields["buys"]["more"]
    assert more["precision"] == 0.11 and 5 < more["people"] < 30 and more["withinRun"]
    assert f"11 points either way, have people answer about {more['people']}" in " ".join(
        project.swarm(f"show {run}").out.split()
    )


@pytest.mark.parametrize(
    ("options", "told"),
    [
        ("", "takes one of --pick N"),
        (f"{HUMAN} --pick 3", "takes one of --pick N"),
        ("--pick 0", "at least 1"),
        ("--pick 3 --epsilon 0.2", "--epsilon goes with --human"),
        ("--pick 3 --out people.csv", "it is kept"),
        ("--pick 3 --out p.xlsx", "Name it p.csv"),
        (f"{HUMAN} --out a.csv", "--out goes with --pick"),
        (f"{HUMAN} --epsilon nan", "--epsilon takes a share"),
        (f"{HUMAN} --precision 5", "such as 0.03 or 3%"),
        (f"{HUMAN} --precision buy=0.1", "buys"),
        (f"{HUMAN} --precision much", "it takes a number"),
        ("--human absent.csv", "does not exist"),
    ],
)
def test_a_wrong_command_is_refused_and_records_nothing(project, run, people, options, told):
    before, done = project.ledger(run).read_bytes(), project.swarm(f"calibrate {run} {options}")
    assert done.code == 1 and told in done.err and project.ledger(run).read_bytes() == before


def test_nothing_is_recorded_where_the_model_answered_none_of_the_same(project, people):
    survey.define(project)
    run = survey.surveyed(project, lambda at: survey.usual(at) if at % 2 else None, n=100)
    done = project.swarm(f"calibrate {run} {HUMAN}")
    assert done.code == 1 and "nothing to compare" in done.err and not project.events(run, "Calibrated")


def test_a_sub_agent_cannot_hand_in_peoples_answers_and_a_person_can_sign_them(project, run, people, monkeypatch):
    project.ok(f"calibrate {run} {HUMAN} --sign {Key(project.root, 'ann').private}")
    assert "calibration at event" in project.ok(f"verify {run}")["claims"][0]["signedBy"][0]
    monkeypatch.setenv(INSIDE, run)
    assert project.swarm(f"calibrate {run} {HUMAN}").code == 1 and len(project.events(run, "Calibrated")) == 1


@pytest.mark.parametrize(
    "forge",
    [
        lambda f, event: event["ratings"].pop(),
        lambda f, event: event["ratings"].__setitem__(0, f.blob(b'{"key":"U001","rater":"","said":{"buys":false}}')),
        lambda f, event: event.update(file=f.blob(b"id,buys\nU001,yes\n")),
        lambda f, event: event.update(epsilon=7),
        lambda f, event: f.events.pop(f.seq("Tallied") - 1),
    ],
)
def test_replay_catches_a_calibration_that_does_not_follow_from_its_file(project, run, people, forge):
    project.ok(f"calibrate {run} {HUMAN}")
    forgery = Forgery(project.ledger(run))
    forge(forgery, forgery.payload("Calibrated"))
    forgery.write()
    assert mismatch(project, run)["seq"] == forgery.seq("Calibrated")


def test_a_weighted_panel_weights_the_people_too(project):
    run = tables.with_tables(project).ok(f"init {tables.PEOPLE} --weight w")["run"]
    survey.answered(project, run, lambda at: {"buys": at < 4, "reason": "So"})
    project.write("people.csv", "id,buys\nc1,yes\nc4,no\n")
    buys = project.ok(f"calibrate {run} {HUMAN}")["fields"]["buys"]
    assert (buys["model"]["estimate"], buys["people"]["estimate"], buys["bias"]["estimate"]) == (0.8, 0.2, 0.6)


def test_people_rate_a_jurys_items_and_the_sheet_shows_them_the_texts(project):
    run = tables.with_tables(project).ok(f"init {tables.ITEMS}")["run"]
    tables.judge(project, run, {"a": (5, 4, 3), "b": (3, 2, 1), "c": (4, 4, 4), "d": (None, None, None)})
    rows = sheet(project.ok(f"calibrate {run} --pick 3")["file"])
    assert {row["id"]: row["item_text"] for row in rows} == {id: tables.TEXTS[id] for id in "abc"}
    assert list(rows[0]) == ["id", "rater", "item_text", "good", "stars", "theme"]
    project.write("people.csv", "id,rater,stars\na,x,5\na,y,4\nb,x,1\n")
    found = project.ok(f"calibrate {run} {HUMAN}")
    stars = found["fields"]["stars"]
    assert (found["of"], stars["units"], stars["model"]["estimate"], stars["people"]["estimate"]) == (
        "item", 3, 3.3333, 2.75,
    )  # fmt: skip


@pytest.mark.skipif(not ratings.FOLDER.is_dir(), reason="../shared/human-ratings is absent")
def test_the_command_gives_the_published_alt_test_and_a_stricter_epsilon_another(project):
    _, models = ratings.load("relations")
    values = sorted({said for model in models.values() for said in model.values()})
    rated = (ratings.FOLDER / "relations-people.csv").read_text("utf-8")
    values = sorted({*values, *(line.split(",")[2] for line in rated.splitlines()[1:])})
    survey.define(project, {"rating": {"type": "enum", "values": values}}, {"counts": ["rating"]})
    project.write("pairs.csv", "id,segment,age\n" + "".join(f"{id},any,1\n" for id in models["gpt-4o"]))
    run = project.ok("init --definition panel.json --people pairs.csv --context pitch=pitch.md --approved")["run"]
    survey.answered(project, run, lambda at: {"rating": list(models["gpt-4o"].values())[at]})
    project.write("people.csv", rated)
    test = project.ok(f"calibrate {run} {HUMAN}")["fields"]["rating"]["altTest"]
    assert (test["winningRate"], round(test["advantage"], 2), test["passed"]) == (0.5, 0.73, True)
    assert project.ok(f"calibrate {run} {HUMAN} --epsilon 0")["fields"]["rating"]["altTest"]["winningRate"] < 0.5


def test_a_sample_with_gaps_is_told_with_how_many_did_not_reply(project, run):
    ids = project.ok(f"calibrate {run} --pick 40")["ids"]
    project.write("people.csv", "id,buys\n" + "".join(f"{id},{'yes' if at % 4 else ''}\n" for at, id in enumerate(ids)))
    found = project.ok(f"calibrate {run} {HUMAN}")
    assert not found["picked"] and "30 of the first 40 that --pick draws. That leaves 10 with" in found["assumption"]
    project.write("people.csv", f"id,buys\n{ids[20]},yes\n{ids[39]},no\n")
    assert "cannot tell" in project.ok(f"calibrate {run} {HUMAN}")["assumption"]
