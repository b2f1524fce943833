"""A jury that compares systems, from its files to its page, and people's votes on its pairs."""

import csv
import io
import json
import random
import re
from itertools import combinations
from statistics import fmean

import pytest

import ledger
from tests.support import pairs
from tests.support.pairs import begun, briefs, fair, judged, outputs, write_rows

EVEN = [("good", "poor"), ("poor", "good")]
SPARSE = [
    {"id": "one", "x": "good 1", "y": "poor 1"},
    {"id": "two", "x": "good 2", "y": "", "z": "poor 2"},
    {"id": "all", "x": "poor 3", "y": "good 3", "z": "poor 4"},
    {"id": "alone", "z": "good 5"},
]


def shares(found):
    return {name: one["estimate"] for name, one in found["systems"].items()}


@pytest.fixture
def run(project):
    write_rows(project, outputs(24))
    judged(project, run := begun(project, top='group_by = "item.topic"\n'))
    return run


def refusal(project, line):
    done = project.swarm(line)
    assert done.code and "Traceback" not in done.err
    return done.err


def test_the_result_has_the_shares_the_winner_the_biases_and_the_losses(project, run):
    found = project.ok(f"show {run}")["pairs"]
    assert (shares(found), found["winner"]) == ({"new": 0.75, "old": 0.25}, "new")
    assert 0.5 < found["systems"]["new"]["low"] < 0.6 and found["systems"]["new"]["cards"] == 24
    biases = found["jurors"]["judge"]
    assert [biases[name]["estimate"] for name in ("position", "length", "contradiction")] == [0.5, 0.75, 0]
    assert [loss["item"] for loss in found["losses"]] == [f"q{at}" for at in range(0, 24, 4)]
    assert found["groups"]["item.topic"]["a"]["new"]["estimate"] == 0.5
    assert shares(project.ok(f"show {run} --where item.topic=b")["pairs"]) == {"new": 1, "old": 0}
    assert shares(project.ok(f"show {run} --where first=new")["pairs"]) == {"new": None, "old": None}
    rows = list(ledger.rows(run, directory=project.root))
    assert sum(row["preferred_better"] == "new" for row in rows) == 36 and len(rows) == 48


def test_the_page_has_the_texts_and_the_reasons_and_an_erasure_takes_them_out(project, run):
    project.ok(f"report {run} --proof --out page.html")
    page = (project.root / "page.html").read_text("utf-8")
    assert all(text in page for text in ("A good reply to 4.", "A long, poor reply to 4.", "judge read new first"))
    assert "“new” wins" in project.swarm("verify page.html").out
    project.ok(f"calibrate {run} --pick 24 --out sheet.csv")
    project.write("sheet.csv", filled(project, lambda row: "tie"))
    project.ok(f"calibrate {run} --human sheet.csv")
    (project.root / "sheet.csv").unlink()
    project.ok(f"redact {run} --item q4 --reason 'Its author asked'")
    project.ok(f"replay {run}")
    assert b"reply to 4." not in project.ledger(run).read_bytes()
    assert project.ok(f"show {run}")["pairs"]["systems"]["new"]["model"]["estimate"] == 0.75


def test_nothing_that_a_juror_is_sent_tells_a_name_or_the_order(project):
    write_rows(project, [{"id": f"alpha-vs-beta-{at}", "alpha": f"A {at}", "beta": f"B {at}"} for at in range(30)])
    sent = briefs(project, begun(project, "--items outputs.jsonl --pair alpha,beta", name="alpha-vs-beta.toml"))
    assert len(sent) == 60 and not re.search("alpha|beta", "".join(sent.values()).replace(str(project.root), ""))
    assert 5 < sum("<first>\nA" in brief for unit, brief in sent.items() if unit.endswith("-1")) < 25


@pytest.mark.parametrize(
    ("brief", "said"),
    [
        ("{{pair.first}} {{pair.second}} {{item.old}}", "{{item.old}} would tell"),
        ("{{pair.first}} {{pair.second}} {{card.first}}", "{{card.first}} would tell"),
        ("{{pair.first}}", "Put {{pair.second}} in it"),
    ],
)
def test_a_brief_that_is_not_blind_or_shows_one_text_is_refused(project, brief, said):
    write_rows(project, outputs(2))
    project.write("own.toml", f'brief.text = "{brief}"\n{pairs.QUESTIONS}')
    assert said in refusal(project, "init own.toml --items outputs.jsonl --pair old,new")


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("--items outputs.jsonl --pair old", "2 to 50 different"),
        ("--items outputs.jsonl --pair old,nwe", "nwe"),
        ("--pair old,new", "names no folder"),
        ("", "needs two texts"),
    ],
)
def test_a_slip_in_naming_the_systems_is_told(project, options, said):
    write_rows(project, outputs(2))
    project.write("own.toml", pairs.QUESTIONS)
    assert said in refusal(project, f"init own.toml {options}")


def test_jurors_see_what_the_texts_reply_to_and_no_other_column(project):
    rows = [{"id": "a", "Prompt": "Why is it?", "note": "Private", "old": "So.", "new": "Because."}]
    write_rows(project, rows)
    assert all("Why is it?" in one and "Private" not in one for one in briefs(project, begun(project)).values())
    assert not any("Why" in one for one in briefs(project, begun(project, top="cards = []\n")).values())
    run = ledger.init("replies.toml", items=rows, pair=["old", "new"], directory=project.root).run
    assert ledger.show(run, "a-judge-1", directory=project.root).brief.count("Because.") == 1
    project.write("replies.toml", f'cards = ["text"]\n{pairs.QUESTIONS}')
    aliased = "init replies.toml --items outputs.jsonl --pair old,new --column text=old"
    assert "{{item.text}} would tell" in refusal(project, aliased)


def test_a_judge_that_always_picks_the_first_or_answers_one_order_makes_no_winner(project):
    write_rows(project, outputs(12))
    always = judged(project, first := begun(project), lambda *_: "first")
    assert (shares(always), always["winner"], always["losses"]) == ({"old": 0.5, "new": 0.5}, None, [])
    assert (
        always["jurors"]["judge"]["position"]["estimate"] == always["jurors"]["judge"]["contradiction"]["estimate"] == 1
    )
    halved = judged(
        project, second := begun(project), lambda a, _: None if "long" in a and "to 0" not in a else "first"
    )
    assert (shares(halved), halved["verdicts"], halved["unmatched"]) == ({"old": 0.5, "new": 0.5}, 1, 11)
    assert project.ok(f"compare {first} {second}")["pairs"]["systems"]["new"]["change"]["estimate"] == 0


def test_compare_is_of_the_shares_and_not_of_first_and_second(project, run):
    judged(project, other := begun(project), lambda a, b: fair(b, a))
    found = project.ok(f"compare {run} {other}")
    change = found["pairs"]["systems"]["new"]["change"]
    assert (change["estimate"], change["clear"], found["comparison"]["counts"]) == (-0.5, True, {})
    project.ok(f"report {run} {other} --out both.html")


def test_a_sparse_table_costs_only_the_pairs_that_exist(project):
    write_rows(project, SPARSE)
    run = begun(project, "--items outputs.jsonl --pair x,y,z", 'jurors = ["Facts", "Tone"]\n')
    assert len(briefs(project, run)) == 5 * 2 * 2
    assert shares(judged(project, run)) == {"y": 0.6667, "x": 0.625, "z": 0.1667}
    project.ok(f"redact {run} --item two --reason 'Asked'")
    project.ok(f"replay {run}")


@pytest.mark.parametrize(
    ("options", "top"),
    [
        ("--items out --pair old,new", ""),
        ("--pair out/old,out/new/", ""),
        ("--items 'out/*.md' --pair old --pair new", ""),
        ("--items out/asked.csv --pair old,new", 'cards = ["topic"]\n'),
    ],
)
def test_folders_give_what_columns_give(project, options, top):
    for row in outputs(4):
        project.write(f"out/old/{row['id']}.md", row["old"])
        project.write(f"out/new/{row['id']}.md", row["new"])
    project.write("out/new/stray.md", "It has no match.")
    project.write("out/asked.csv", "id,topic\n" + "".join(f"q{at},Topic {at}\n" for at in range(4)))
    assert shares(judged(project, run := begun(project, options, top))) == {"new": 0.75, "old": 0.25}
    assert "Its items are those that" in project.swarm(f"replay {run}").out


def sheet(project):
    return list(csv.DictReader(io.StringIO((project.root / "sheet.csv").read_text("utf-8-sig"))))


def filled(project, vote, without=()):
    rows = [row | {"better": row["better"] or vote(row)} for row in sheet(project)]
    writer = csv.DictWriter(text := io.StringIO(), [n for n in rows[0] if n not in without], extrasaction="ignore")
    writer.writeheader()
    writer.writerows(rows[::-1])
    return text.getvalue()


def for_the_old(row):
    return "second" if "long" in row["item_first"] else "first"


def test_the_blind_sheet_reads_back_and_people_overturn_the_jurors(project, run):
    project.ok(f"calibrate {run} --pick 10 --out sheet.csv")
    assert not re.search(r"\b(old|new)\b", (project.root / "sheet.csv").read_text("utf-8"))
    project.write("bare.csv", filled(project, for_the_old, without=["pair"]))
    assert "nothing tells which system was" in refusal(project, f"calibrate {run} --human bare.csv")
    project.write("votes.csv", filled(project, for_the_old))
    found = project.ok(f"calibrate {run} --human votes.csv")["pairs"]
    assert (found["winner"], shares(found)) == ("old", {"old": 1, "new": 0})
    (project.root / "sheet.csv").unlink()
    project.ok(f"calibrate {run} --pick 24 --out sheet.csv")
    kept = [row for row in sheet(project) if row["better"]]
    assert len(kept) == 10 and all(row["better"] == for_the_old(row) for row in kept)
    assert set(map(for_the_old, sheet(project))) == {"first", "second"}
    project.write("votes.csv", filled(project, for_the_old))
    assert "dropped or changed" not in str(project.ok(f"calibrate {run} --human votes.csv")["caveats"])
    assert project.ok(f"show {run}")["pairs"]["systems"]["new"]["model"]["estimate"] == 0.75
    project.ok(f"replay {run}")


@pytest.mark.parametrize(
    "votes",
    [
        "id,better\nq0,old\nq1,New\nq2,tie\nq3,old\n",
        "id,pair,vote\nq0,1,old\nq1,2,new\nq2,3,draw\nq3,4,old\n",
        "id,first,second,person\nq0,old,new,first\nq1,new,old,first\nq2,new,old,tie\nq3,new,old,second\n",
        "id,model_a,model_b,winner\nq0,old,new,model_a\nq1,old,new,B\nq2,old,new,tie (bothbad)\nq3,new,old,old\n",
    ],
)
def test_votes_may_name_the_system_or_give_the_order(project, votes):
    write_rows(project, outputs(4))
    judged(project, run := begun(project))
    project.write("votes.csv", votes)
    assert shares(project.ok(f"calibrate {run} --human votes.csv")["pairs"]) == {"old": 0.625, "new": 0.375}
    project.write("votes.csv", "id,better\nq0,older\n")
    assert '"older" is not first, second, tie' in refusal(project, f"calibrate {run} --human votes.csv")


def test_the_better_system_wins_under_a_judge_that_favours_the_first():
    chance, systems = random.Random(1), ("new", "old")
    assert {pairs.winner(pairs.simulated(chance, [[systems]] * 500, 0.62, 0.48), systems) for _ in range(10)} == {"new"}


@pytest.mark.parametrize(("systems", "each"), [("ab", 1), ("abcd", 6), ("abcd", 1)])
def test_equal_systems_seldom_have_a_winner(systems, each):
    chance, every = random.Random(2), list(combinations(systems, 2))
    runs = (pairs.simulated(chance, [chance.sample(every, each) for _ in range(30)], 0.5, 0.3) for _ in range(200))
    assert sum(bool(pairs.winner(verdicts, systems)) for verdicts in runs) <= 10


@pytest.mark.skipif(not pairs.ARENA.exists(), reason="the shared votes are absent")
@pytest.mark.parametrize("judge", pairs.JUDGES)
def test_corrected_intervals_hold_the_arenas_win_rates(judge):
    (rows, truth), chance = pairs.arena(), random.Random(3)
    assert (
        fmean(held for _ in range(15) for held in pairs.arena_held(chance.choices(rows, k=1500), truth, judge, 500))
        >= 0.93
    )


@pytest.mark.parametrize(("systems", "voted"), [(2, 20), (2, 60), (4, 60)])
def test_votes_seldom_leave_a_false_winner_of_a_biased_judge(systems, voted):
    chance = random.Random(5)
    assert pairs.false_winner_after_votes(chance, 2, 400, 0)
    assert fmean(pairs.false_winner_after_votes(chance, systems, 150, voted) for _ in range(200)) <= 0.08


def test_a_winner_must_survive_the_missing_answers(project):
    rows = [{"id": f"q{at}", "old": f"{x} {at}", "new": f"fresh {y} {at}"} for at, (x, y) in enumerate(EVEN * 15)]
    write_rows(project, rows)
    run = begun(project)
    found = judged(project, run, lambda a, b: None if "fresh good" in b else fair(a, b))
    assert (shares(found), found["winner"], found["missing"]) == ({"old": 1, "new": 0}, None, 15)
    assert [found["systems"]["old"][end] for end in ("lowest", "highest")] == [0.5, 0.75]
    assert "the 15 judged of the 30 items" in project.ok(f"show {run}")["uncertainty"]["basis"]
    write_rows(project, outputs(40))
    found = judged(project, begun(project), lambda a, b: None if "to 1." in a else fair(a, b))
    assert (found["winner"], found["missing"], found["systems"]["new"]["lowest"]) == ("new", 2, 0.725)


def test_the_tally_and_other_tries_name_the_systems(project, run):
    wins = json.loads((project.folder(run) / "tally.json").read_text("utf-8"))["wins"]
    assert wins == {"better": {"new": {"share": 0.75, "items": 24}, "old": {"share": 0.25, "items": 24}}}
    assert "| new | 75% | 24 |" in (project.folder(run) / "tally.md").read_text("utf-8")
    judged(project, again := begun(project), lambda *_: "tie")
    assert f"{run}: new 75% of wins on 24 items" in project.swarm(f"verify {again}").out


def test_the_tally_has_the_shares_of_the_analysis_for_a_sparse_table(project):
    write_rows(project, SPARSE)
    found = judged(
        project, run := begun(project, "--items outputs.jsonl --pair x,y,z", 'jurors = { a = "A", b = "B" }\n')
    )
    wins = json.loads((project.folder(run) / "tally.json").read_text("utf-8"))["wins"]["better"]
    assert {name: one["share"] for name, one in wins.items()} == pytest.approx(shares(found), abs=1e-4)


def test_a_juror_that_is_named_after_a_system_is_not_told_so(project):
    write_rows(project, [{"id": "q", "alpha": "A", "beta": "B"}])
    sent = briefs(project, begun(project, "--items outputs.jsonl --pair alpha,beta", 'models = ["alpha", "beta"]\n'))
    assert len(sent) == 4 and not re.search("alpha|beta", "".join(sent.values()).replace(str(project.root), ""))


def test_a_sheet_takes_all_of_too_few_items_and_votes_without_ids_are_not_sent_to_benchmark(project, run):
    picked = project.ok(f"calibrate {run} --pick 100")
    assert len(picked["ids"]) == 24 and "only 24 answered items" in picked["warnings"][0]
    project.write("votes.csv", "first,second,better\nold,new,first\n")
    said = refusal(project, f"calibrate {run} --human votes.csv")
    assert 'column "id"' in said and "--benchmark" not in said


def test_a_second_sheet_and_texts_that_changed_places_are_refused(project, run):
    project.ok(f"calibrate {run} --pick 10 --out sheet.csv")
    project.write("votes.csv", votes := filled(project, for_the_old))
    assert "takes one table" in refusal(project, f"calibrate {run} --human sheet.csv --human votes.csv")
    project.write("turned.csv", votes.replace("item_first,item_second", "item_second,item_first"))
    assert refusal(project, f"calibrate {run} --human turned.csv").count("another text of this item") == 1


def test_the_jurors_losses_are_not_told_as_corrected(project, run):
    project.write("votes.csv", "id,better\n" + "".join(f"q{at},old\n" for at in range(24)))
    project.ok(f"calibrate {run} --human votes.csv")
    said = project.swarm(f"verify {run}").out
    assert "By the jurors alone, “old” loses on 18 items" in said and "old 100% (24 voted on)" in said
