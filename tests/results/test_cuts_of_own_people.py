"""What a researcher does with a finished run of their own customers: cuts, a follow-up and themes."""

import re
from pathlib import Path

import pytest

import ledger
from tests.support.survey import answered

QUESTIONS = """
questions.buys = { type = "boolean", ask = "Would you pay?" }
questions.effort = { type = "scale", min = 1, max = 5 }
questions.plan = { type = "enum", values = ["free", "gold"] }
questions.rec = { type = "scale", min = 0, max = 10 }
questions.why = { type = "string" }
"""
ROWS = [
    f"C{at:02},{'Gold' if at % 2 else 'Free'},{3 if at < 5 else 1},{7001 + 13 * at},Town{at % 3}" for at in range(20)
]
HEADER = "id,Plan,W,Monthly spend,Home"


def said(at):
    return {"buys": at < 8, "effort": at % 5 + 1, "plan": "gold", "rec": at % 11, "why": f"Reason {at}"}


def run_of(project, text, say, name="run.toml"):
    project.write(name, text)
    return answered(project, project.ok(f"init {name} --approved")["run"], say)


def page(project, line):
    return Path(project.ok(f"report {line} --proof")["file"])


@pytest.fixture
def run(project):
    project.write("c.csv", "\n".join([HEADER, *ROWS]))
    return run_of(project, f'people = "c.csv"\ncards = ["Plan"]\nweight = "W"{QUESTIONS}', said)


def test_a_column_that_no_model_saw_cuts_the_run_and_stays_out_of_the_ledger(project, run):
    before = project.ledger(run).read_bytes()
    found = ledger.show(run, split="Monthly spend=7100", where="home!=town2", directory=project.root)
    groups = found.questions["buys"].groups["monthly_spend"]
    assert {label: (one.base, one.rate.count) for label, one in groups.items()} == {
        "under 7100": (6, 6),
        "7100 and over": (8, 0),
    }
    assert "cannot vouch for monthly_spend or home" in found.cut.sentence
    assert project.ledger(run).read_bytes() == before and b"Town" not in before


def test_its_page_has_only_the_bands_and_verifies_without_the_table(project, run):
    assert "monthly" not in page(project, run).read_text("utf-8").lower()
    file = page(project, f"{run} --split 'Monthly spend=7100' --where Home=Town1")
    body = file.read_text("utf-8").partition("<!-- swarm-ledger ledger")[0]
    assert not re.search(r"\b(7014|7053|7248|Town0|Town2)\b", body)
    assert project.ok(["verify", file])["caveats"] == []
    (project.root / "c.csv").unlink()
    verified = project.swarm(["verify", file])
    assert "unchecked-cut" in verified.out and "cannot vouch" in verified.out
    assert "buys where monthly_spend is under 7100: 100% of 3 answers" in verified.out
    assert "c.csv, which is not in the project" in project.swarm(f"show {run} --split Home").err


def test_a_page_that_was_cut_by_an_edited_table_fails_beside_the_true_one(project, run):
    project.write("c.csv", "\n".join([HEADER, *(row[:-1] + str(int(at < 8)) for at, row in enumerate(ROWS))]))
    assert "has changed since the run" in project.ok(f"show {run} --where Home=Town1")["cut"]["sentence"]
    file = page(project, f"{run} --where Home=Town1")
    assert "unchecked-cut" in project.swarm(["verify", file]).out
    project.write("c.csv", "\n".join([HEADER, *ROWS]))
    verified = project.swarm(["verify", file])
    assert verified.code and "not what the people's table gives" in verified.out + verified.err


def test_an_export_with_the_same_ids_for_other_people_is_refused_until_the_first_is_found(project, run):
    project.write("c.csv", "\n".join([HEADER, *(f"C{at:02}{row[3:]}" for at, row in enumerate(reversed(ROWS)))]))
    assert "C00 has another plan than its card" in project.swarm(f"show {run} --split Home").err
    project.write("old/first.csv", "\n".join([HEADER, *ROWS]))
    groups = ledger.show(run, split="Home", directory=project.root).questions["buys"].groups["home"]
    assert (groups["Town0"].base, groups["Town0"].rate.count) == (7, 3)


def test_a_table_gives_its_amounts_and_its_headings_but_nobodys_name(project):
    rows = (f"C{at},Gold,Person {at},p{at % 2}@example.org,{at}.50 €,{at}%,North" for at in range(12))
    project.write("c.csv", "\n".join(["id,Plan,Name,Email,Paid,Share,Region", *rows]))
    run = run_of(project, f'people = "c.csv"\ncards = ["Plan", "Share"]{QUESTIONS}', said)
    for name in ("Name", "Email"):
        assert "tell who each person is" in project.swarm(f"report {run} --split {name}").err
    assert [project.ok(f"show {run} --where {one}")["cut"]["kept"] for one in ("Paid>=10", "Share<4")] == [2, 4]
    assert project.ok(f"show {run} --split Paid=10")["cut"]["bands"] == {"paid": [10]}
    assert 'Did you mean "Region"?' in project.swarm(f"show {run} --split Regoin").err


def test_a_column_that_cannot_be_read_says_how_to_have_it_next_time(project):
    questions = {"buys": {"type": "boolean"}}
    people = [{"plan": "gold", "home": "Bath"}, {"plan": "free", "home": "York"}]
    panel = ledger.init({"cards": ["plan"], "questions": questions}, people=people, directory=project.root).run
    assert "came from no file" in project.swarm(f"show {panel} --split home").err
    project.write("i.csv", "id,text,kind\na,One,x\nb,Two,y\n")
    jury = run_of(project, 'items = "i.csv"\nquestions.buys.type = "boolean"', lambda _: {"buys": True})
    assert "name the column in the next run's groupBy" in project.swarm(f"show {jury} --where kind=x").err


def test_a_follow_up_by_a_column_that_was_not_named_says_what_to_do(project, run):
    project.write("w.toml", f'from = "{run}"\nwhere = "Home=Town1"{QUESTIONS}')
    assert "ask them all, and give --where to show" in project.swarm("init w.toml --dry-run").err


def test_an_erased_person_gets_no_value_from_the_table(project, run):
    project.ok(f"redact {run} --unit C00 --reason Asked")
    groups = ledger.show(run, split="Home", directory=project.root).questions["buys"].groups["home"]
    assert groups["Town0"].base == 6


def test_rows_without_ids_are_matched_only_in_the_same_file(project):
    rows = [row.partition(",")[2] for row in (HEADER, *ROWS)]
    project.write("c.csv", "\n".join(rows))
    run = run_of(project, f'people = "c.csv"\ncards = ["Plan"]{QUESTIONS}', said)
    assert project.ok(f"show {run} --where 'Monthly spend<7030'")["cut"]["kept"] == 3
    project.write("c.csv", "\n".join([rows[0], *reversed(rows[1:])]))
    assert "has changed" in project.swarm(f"show {run} --split Home").err


def test_a_name_of_both_a_card_and_a_question_is_refused_and_a_heading_is_the_card(project, run):
    for cut in ("--split plan", "--where plan=gold"):
        assert "Write card.plan or answer.plan." in project.swarm(f"show {run} {cut}").err
    kept = [project.ok(f"show {run} --where {one}=gold")["cut"]["kept"] for one in ("Plan", "card.plan", "answer.plan")]
    assert kept == [10, 10, 20]


def test_the_headline_of_a_cut_is_of_what_was_asked_for(project, run):
    assert "of them said yes" not in project.swarm(f"show {run} --measure plan").out
    assert "Net promoter score of “rec”: -" in project.swarm(f"show {run} --nps rec").out
    low = ledger.show(run, measure="effort", best="low", directory=project.root)
    assert low.questions["effort"].all.top_two.estimate == pytest.approx(12 / 30)
    assert low.questions["effort"].best == "low" and "lower is better on effort" in low.cut.sentence


def test_a_follow_up_says_whom_it_asked_and_a_page_with_a_caveat_opens_with_its_answer(project, run):
    text = f'from = "{run}"\nwhere = "buys=no"\nquestions.half = {{ type = "boolean", ask = "At half?" }}'
    again = run_of(project, text, lambda at: {"half": at < 3} if at < 11 else None, "why.toml")
    among = "those who had said no to “Would you pay?”"
    assert project.swarm(f"show {again}").out.count(among) == 2  # The headline, and the row of the chart.
    html = page(project, again).read_text("utf-8")
    assert html.index(f"27% said yes to “At half?”, among {among}") < html.index('class="caveats"')


def test_another_try_is_quoted_with_its_measure_where_that_differs(project, run):
    text = f'people = "c.csv"\ncards = ["Plan"]\nmeasure = "effort"{QUESTIONS}'
    other = run_of(project, text, said, "other.toml")
    assert f"{other}, which measured effort and not buys: a mean of 3" in project.swarm(f"show {run}").out


@pytest.mark.parametrize("export", ["reactions.csv", "reactions.csv --semicolons", "reactions.jsonl"])
def test_themes_of_a_weighted_panel_are_weighted(project, run, export):
    project.ok(f"export {run} --out {export}")
    text = f'items = "{export.split()[0]}"\ncards = ["answer_why"]\njurors = ["One", "Two"]\n'
    text += 'questions.theme = { type = "enum", values = ["cost", "time"] }'
    coded = run_of(project, text, lambda at: {"theme": "cost" if at < 10 else "time"}, "themes.toml")
    shown = ledger.show(coded, directory=project.root)
    # The first five of twenty people weigh 3 each.
    assert shown.items.themes["theme"].options["cost"].estimate == pytest.approx(15 / 30)
    assert shown.questions["theme"].all.options["cost"].estimate == pytest.approx(15 / 30)


def test_a_jury_names_its_best_item_and_ranks_none_on_other_jurors(project):
    questions = {"effort": {"type": "scale", "min": 1, "max": 5, "best": "low"}}
    made = ledger.init(
        {"jurors": ["One", "Two"], "questions": questions}, items=["Easy", "Hard"], directory=project.root
    )
    run = answered(project, made.run, lambda at: {"effort": [1, 3, 4, 5][at]})
    assert "“Easy” (1) ranks first of 2 items" in project.swarm(f"tally {run}").out
    cut = ledger.show(run, where="effort>=3", directory=project.root).items
    assert cut.outcome.startswith("No item is ranked") and [one.rank for one in cut.ranking] == [None, None]
    assert re.search(r"2 +Hard", project.swarm(f"show {run}").out)


def test_a_run_file_keeps_the_spelling_of_a_price_and_refuses_decimal_commas(project):
    rest = f'\nn = 20\ncontexts.pitch.text = "It costs {{{{vary.price}}}} a week."{QUESTIONS}'
    project.write("s.toml", f"vary.price = [4.50, 7.90]{rest}")
    out = project.swarm("init s.toml --dry-run").out
    assert "It costs 4.50 a week." in out and "20 units in a study of 40" in out
    project.write("s.toml", f"vary.price = [4,50,7,90]{rest}")
    refused = project.swarm("init s.toml --dry-run").err
    assert '["4,50", "7,90"]' in refused and "line 1" in refused


def test_an_empty_cell_among_numbers_is_missing_in_the_rows(project):
    project.write("c.csv", "id,Age\nA,30\nB,\nC,41\n")
    run = run_of(project, f'people = "c.csv"\ncards = ["Age"]{QUESTIONS}', said)
    assert [row["card_age"] for row in ledger.rows(run, directory=project.root)] == [30, None, 41]


def test_voids_and_empty_columns_each_have_one_warning(project):
    project.write("c.csv", "id,Age,Town\nA,30,\nB,,Bath\nC,41,York\n")
    run = run_of(project, f'people = "c.csv"\ncards = ["Age", "Town"]{QUESTIONS}', said)
    [empty] = [one for one in project.ok("init run.toml --dry-run")["warnings"] if "is empty" in one]
    assert '"age" is empty in 1 row (B), "town" is empty in 1 row (A)' in empty
    for unit in "AB":
        project.ok(f"void {run} {unit} --reason 'Copied {unit}'")
    [voided] = [one for one in project.ok(f"tally {run}")["warnings"] if "voided" in one]
    assert "Copied A" in voided and "Copied B" in voided
