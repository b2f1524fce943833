"""A panel whose cards are the rows of a table."""

import io
import sys

import openpyxl
import pytest

import ledger
from tests.support.project import FILES, overridden
from tests.support.tables import CUSTOMERS, ITEMS, PEOPLE, judge

BUYER = """import json, re, sys
brief = sys.stdin.read()
buys = "retired" in brief or "cheap" in brief
print(json.dumps({"id": re.search(r"You are ([\\w-]+)", brief)[1], "buys": buys, "reason": "so"}))
"""


def cards(project, options=""):
    run = project.ok(f"init {PEOPLE} {options}")["run"]
    return project.events(run)[0]["payload"]["cards"]


def answered(project, options="--weight w", yes=("c3", "c4")):
    run = project.ok(f"init {PEOPLE} {options}")["run"]
    for at in range(1, 7):
        buys = f"c{at}" in yes
        project.write_answer(run, f"c{at}", buys=buys, price=10 * at, worry="none" if buys else "cost")
    project.ok(["tally", run])
    return run


def stored(project):
    return b"".join(path.read_bytes() for path in (project.root / ".bmad-plus").rglob("*") if path.is_file())


def workbook(rows):
    book, data = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(data)
    return data.getvalue()


def agent(project):
    return ["--agent", "command", "--command", f"{sys.executable} {project.write('buyer.py', BUYER)}"]


def test_each_row_is_a_card_of_the_used_columns_alone(project):
    assert project.ok(f"init {PEOPLE} --dry-run")["columns"] == ["age", "segment"]
    found = cards(project)
    assert len(found) == 6 and found[4] == {"id": "c5", "age": 45, "segment": "café owner"}
    assert not any(text in stored(project) for text in (b"example.org", b"Abel", b"llamas", b"12.25"))


def test_a_seed_draws_the_same_sample_however_the_table_is_sorted(project):
    rows = [f"p{at},kind {at},{at}\n" for at in range(100)]
    project.write("customers.csv", "id,segment,age\n" + "".join(rows))
    ids = [{card["id"] for card in cards(project, f"--n 10 --seed {seed}")} for seed in (7, 8)]
    assert len(ids[0]) == 10 and ids[0] != ids[1]
    assert sum(f'"kind {at}"'.encode() in stored(project) for at in range(100)) == len(ids[0] | ids[1])
    project.write("customers.csv", "id,segment,age\n" + "".join(reversed(rows)))
    assert {card["id"] for card in cards(project, "--n 10 --seed 7")} == ids[0]


def test_rows_without_an_id_are_numbered(project):
    project.write("customers.csv", "segment,age\nstudent,20\n\nretired,\n")
    made = project.ok(f"init {PEOPLE}")
    assert (made["units"], made["seed"]) == (["U001", "U002"], None)
    assert 'column "age" is empty in 1 row (U002)' in made["warnings"][0]


CLEAN = [{"id": "1001", "age": 21.5, "segment": "café", "w": 1.5}, {"id": "1002", "age": 30, "segment": "b", "w": 2}]


@pytest.mark.parametrize(
    ("data", "options"),
    [
        ("Our customers\n\nID;Âge;Segment;W\r\n1001.0;21,5;café;1,5\r\n;;;\r\n1002;30;b;2\r\n", ""),
        ("id\tage\tsegment\tw\n1001\t21.50\tcafé\t1.5\n1002\t30\tb\t2\n".encode("utf-16"), ""),
        ("id,age,segment,w\n1001,21.5,café,1.5\n1002,30,b,2\n".encode("cp1252"), "--encoding windows-1252"),
        (workbook([["Customers"], ["Id", "Age", "Segment", "W"], [1001, 21.5, "café", 1.5], [1002, 30, "b", 2]]), ""),
    ],
    ids=["semicolons", "utf-16", "code page", "workbook"],
)
def test_a_table_as_people_save_it_gives_the_same_cards(project, data, options):
    project.write("customers.csv", data)
    assert cards(project, f"--weight W {options}") == CLEAN
    assert "Its cards are those that customers.csv gives" in project.swarm("replay latest").out


@pytest.mark.parametrize("cells", [("01234", "75001"), ("1.1", "1.10"), ("+4930", "12"), ("1E5", "3")])
def test_what_only_looks_like_an_amount_stays_as_typed(project, cells):
    project.write("customers.csv", "segment,age\n" + "".join(f"a,{cell}\n" for cell in cells))
    assert tuple(card["age"] for card in cards(project)) == cells


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (workbook([["Pages"], ["ID", "Scope", "Topic"], ["tea", "docs/tea.md", "thé"]]), ""),
        ("id;scope;topic\ntea;docs/tea.md;thé\n".encode("cp1252"), "--encoding cp1252"),
    ],
    ids=["workbook", "code page"],
)
def test_a_units_file_is_read_the_same_way(project, data, options):
    project.write("pages.xlsx" if not options else "pages.csv", data)
    run = project.ok(f"init --definition fanout.json --units pages.{'csv' if options else 'xlsx'} {options}")["run"]
    assert project.ok(["show", run, "tea"])["card"] == {"id": "tea", "scope": ["docs/tea.md"], "topic": "thé"}
    project.ok(["replay", run])


@pytest.mark.parametrize(
    ("table", "options", "told"),
    [
        (CUSTOMERS, "--n 7", "--n is 7, and customers.csv has 6 rows"),
        (CUSTOMERS, "--n 0", "--n must be an integer from 1"),
        (CUSTOMERS, "--seed -1", "--seed must be an integer from 0"),
        (CUSTOMERS, "--profile profile.json", "--profile or --people, not both"),
        (CUSTOMERS, "--definition jury.json", "Only a panel takes --people"),
        (CUSTOMERS, "--weight spent", 'For "spend", did you mean "spent"?'),
        (CUSTOMERS, "--weight name", 'line 2, column name must be a number. In customers.csv, it is "Ann Abel"'),
        (CUSTOMERS, "--weight ''", "--weight takes a column of numbers"),
        (CUSTOMERS, "--encoding klingon", '--encoding "klingon" is unknown'),
        ("id,segment,age,w\na,x,1,0\n", "--weight w", "line 2, column w must be above 0"),
        ("id,segment,age,w\na,x,1,\n", "--weight w", "line 2, column w must be a number, since it is the weight"),
        ('id,segment,age,w\na,x,1,"1,234"\n', "--weight w", "could be two numbers"),
        ("id,segment,age\nann@example.org,x,1\n", "", "An id stays in the log for good"),
        ("id,segment,age\n1.23457E+11,x,1\n", "", "A spreadsheet has rounded it"),
        ("id,segment,age\n7,x,1\n7.0,y,2\n", "--n 1", "line 3, column id comes twice"),
        ("segment,age\n" + "x,1\n" * 1001, "", "Draw a sample with --n"),
        (CUSTOMERS + "Total,,,,247,77,10,\n", "", "line 8 looks like a total"),
        ("", "", "must be a table with a header"),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_table_is_refused_with_the_place_and_the_fix(project, table, options, told):
    project.write("customers.csv", table)
    done = project.swarm(overridden(f"init {PEOPLE}", options))
    assert done.code == 1 and told in done.err and not (project.root / ".bmad-plus").exists()


def test_personal_columns_are_warned_of_before_any_agent_starts(project):
    rows = "name,contact,reach,segment,joined,has_phone,email\n"
    rows += "Ann,ann@example.org,+49 30 1234567,a,01.02.2020,yes,a@b.org\n"
    project.write("customers.csv", rows)
    project.write("buyer.md", "".join(f"{{{{card.{name}}}}}" for name in rows.split(",")[:6]))
    done = project.swarm([*f"run {PEOPLE} --dry-run".split(), *agent(project)])
    told = [line.split(": customers")[0].split("column ")[1] for line in done.err.splitlines() if "looks as if" in line]
    assert told == [
        '"contact" looks as if it holds email addresses',
        '"name" looks as if it holds names',
        '"reach" looks as if it holds phone numbers',
    ]
    assert "ann@" not in done.err


@pytest.mark.parametrize(
    ("options", "id", "like"),
    [(PEOPLE, "0170123456", "phone numbers"), (ITEMS, "ann@example.org", "email addresses"), (PEOPLE, "000012345", "")],
)
def test_ids_that_tell_who_someone_is_are_refused_since_redact_leaves_them(project, options, id, like):
    project.write("customers.csv", CUSTOMERS.replace("\nc", f"\n{id}"))
    project.write("essays.csv", f"id,text\n{id}1,Hello\n")
    assert project.swarm(f"init {options}").code == bool(like)
    told = [warning for warning in project.ok(f"init {options} --allow-secret")["warnings"] if "have ids" in warning]
    assert [warning.split("look like ")[1].split(":")[0] for warning in told] == ([like] if like else [])
    erased = project.swarm(f"redact latest --{'unit' if options == PEOPLE else 'item'} {id}1 --reason Asked")
    assert (erased.code, "Only deleting those runs" in erased.out) == (bool(like), bool(like))


def test_every_figure_is_weighted(project):
    shown = project.ok(["show", run := answered(project)])
    tally, doubts = shown["tally"], shown["uncertainty"]
    assert tally["rate"]["all"] == {"yes": 2, "of": 6, "rate": 0.6} and doubts["rate"]["all"]["rate"] == 0.6
    assert tally["counts"]["worry"]["all"] == {"cost": 2.4, "time": 0, "none": 3.6}
    assert tally["numbers"]["price"]["all"]["mean"] == doubts["means"]["price"]["all"]["mean"] == 36.5
    assert tally["weight"] == {"column": "w", "effectiveSize": 4.1} and doubts["effectiveSize"] == 4.1
    page = (project.root / project.ok(["report", run])["file"]).read_text(encoding="utf-8")
    for text in (project.swarm(["show", run]).out, project.swarm(["verify", run]).out, page):
        assert "the effective sample size is 4.1, of 6 answers" in text
    assert "weighted by w" in (project.folder(run) / "tally.md").read_text(encoding="utf-8")
    assert [row["weight"] for row in ledger.rows(run, directory=project.root)] == [1, 1, 2, 4, 0.5, 1.5]


def test_another_try_is_told_by_its_weighted_rate(project):
    first, second = answered(project), answered(project, yes=())
    assert f"{first}: 60% (6 weighted answers)" in project.swarm(["show", second]).out


def test_a_comparison_is_weighted_and_pairs_the_same_people(project):
    a = answered(project)
    project.write("buyer.md", "You are {{unit.id}}, a {{card.segment}} who spends {{card.spend}}.")
    b = answered(project, yes=("c3",))
    found = project.ok(["compare", a, b])["comparison"]
    assert found["paired"] and found["change"]["change"] == -0.4 and "Weighted" in found["basis"]
    assert "2.4 -> 4.8" in project.swarm(["compare", a, b]).out
    project.ok(["report", a, b])
    assert "unlike weights" in project.swarm(["compare", a, answered(project, "")]).err


def test_redact_erases_a_row_and_keeps_the_figures(project):
    project.write("buyer.md", "You are {{unit.id}}, {{card.name}}, who {{card.secret_note}}.")
    before = project.ok(["show", run := answered(project)])
    project.ok(["briefs", run])
    assert b"llamas" in stored(project)
    project.ok(f"redact {run} --unit c4 --reason 'Request 41'")
    assert not any(text in stored(project) for text in (b"llamas", b"Di Dunn")) and b"pigeons" in stored(project)
    assert project.ok(["show", run])["uncertainty"]["rate"] == before["uncertainty"]["rate"]
    project.ok(["replay", run, "--head", before["head"]])


def test_a_follow_up_keeps_the_weights(project):
    run = project.ok(
        f"init --definition panel.json --context pitch=pitch.md --from {answered(project)} --where buys=true"
    )["run"]
    project.write_answer(run, "c3", buys=True)
    project.write_answer(run, "c4", buys=False)
    assert project.ok(["tally", run])["tally"]["rate"]["all"]["rate"] == 0.3333
    project.ok(["replay", run])


def test_a_study_of_weighted_people_from_a_folder_can_lose_a_row(project):
    project.write("buyer.md", "You are {{unit.id}}, a {{card.segment}} who {{card.secret_note}}. It is {{vary.cost}}.")
    project.write("panel.json", FILES["panel.json"] | {"brief": {"template": "buyer.md"}})
    saved = {"definition": "panel.json", "people": "customers.csv", "weight": "w", "vary": {"cost": ["cheap", "dear"]}}
    project.write("options.json", {"schemaVersion": 1, **saved})
    done = project.ok(["run", "./", *agent(project)])
    found = done["study"]
    assert [each["estimate"] for each in found["variants"]] == [1, 0.6] and found["weight"] == "w"
    project.ok(f"redact {done['run']} --unit c4 --reason 'Request 41'")
    assert b"llamas" not in stored(project)
    project.ok(["replay", done["run"]])
    project.ok(["report", done["run"]])


def test_a_study_of_a_jury_goes_by_item(project):
    project.write("critic.md", "You are {{unit.id}}. {{item.text}} It is {{vary.cost}}.")
    said = '"good": buys, "stars": 3, "why": "so"'
    script = project.write("critic.py", BUYER.replace('"buys": buys, "reason": "so"', said))
    command = f"{sys.executable} {script}"
    done = project.ok([*f"run {ITEMS} --vary cost=cheap,dear --agent command --command".split(), command])
    found = done["study"]
    assert (found["items"], found["winner"], found["variants"][1]["behind"]["p"]) == (4, None, 0.125)
    project.ok(f"redact {done['run']} --item b --reason Asked")
    assert b"bakers" not in stored(project)
    project.ok(["replay", done["run"]])


def test_the_same_command_goes_on_with_its_sample_unless_the_weight_differs(project):
    line = [*f"run {PEOPLE} --n 3 --json".split(), *agent(project)]
    project.write("buyer.py", "print('No answer')")
    first, again, weighted = (project.swarm([*line, *more]).json["run"] for more in ([], [], ["--weight", "w"]))
    assert first == again != weighted


def test_an_approved_run_has_the_rows_as_they_were(project):
    project.write("customers.csv", "segment,age\n" + "x,1\n" * 30)
    refused = project.swarm(f"init {PEOPLE} --json").json["run"]
    project.write("customers.csv", CUSTOMERS)
    made = project.ok(["approve", refused, "--yes"])
    assert made["n"] == 30 and "customers.csv has changed" in made["warnings"][0]
    assert "not held to customers.csv" in project.swarm(["replay", made["run"]]).out


@pytest.mark.parametrize(("heading", "name"), [("N° client", "n_client"), ("CustomerID", "customerid"), ("id", None)])
def test_customer_numbers_under_another_heading_are_not_dropped_in_silence(project, heading, name):
    project.write("customers.csv", f"Income,{heading},segment,age\n900,1001,student,21\n1200,1002,retired,70\n")
    warnings = [each for each in project.ok(f"init {PEOPLE} --dry-run")["warnings"] if "who is who" in each]
    assert [f'by "{heading}", add: --id' in each for each in warnings] == [True] * bool(name)


@pytest.mark.parametrize("options", ["--weight w", ""])
def test_a_jury_over_a_weighted_panel_keeps_its_weights(project, options):
    project.ok(f"export {answered(project, options)} --out said.csv")
    project.write("critic.md", "{{unit.id}} good stars why: {{item.answer_reason}}")
    made = project.ok("init --definition essays.json --items said.csv")
    assert any("its items are weighted" in each for each in made["warnings"]) == bool(options)
    tally = judge(project, made["run"], {f"c{at}": [5 if at in (3, 4) else 1] * 3 for at in range(1, 7)})["tally"]
    assert tally["rate"]["all"]["rate"] == pytest.approx(0.6 if options else 1 / 3, abs=0.001)
    assert "are those that said.csv gives" in project.swarm(f"replay {made['run']}").out


def buyer(project):
    project.write("buyer.md", "You are {{unit.id}}, a {{card.segment}} who {{card.secret_note}}.")
    project.write("agent.py", BUYER)
    return f"--agent command --command '{sys.executable} {project.root / 'agent.py'}'"


def test_a_follow_up_leaves_out_whoever_was_erased_after_the_tally(project):
    project.ok(f"redact {(first := answered(project))} --unit c4 --reason Asked")
    made = project.ok(f"init --definition panel.json --context pitch=pitch.md --from {first} --where buys=true")
    assert project.events(made["run"])[0]["payload"]["units"] == ["c3"]
    assert any("not asked: c4" in warning for warning in made["warnings"]) and project.ok(["replay", made["run"]])


@pytest.mark.parametrize("edit", ["", "\n"])
def test_no_new_run_takes_an_erased_row_from_the_table_again(project, edit):
    agent = buyer(project)
    project.ok(f"redact {answered(project)} --unit c4 --reason Asked")
    project.write("customers.csv", CUSTOMERS + edit)
    for line in (f"init {PEOPLE}", f"run {PEOPLE} {agent} --new", f"run {PEOPLE} {agent} --repeat 2"):
        assert "customers.csv still has c4" in project.swarm(line).err
    assert len(project.ok("runs")["runs"]) == 1
    project.write("customers.csv", "".join(row for row in CUSTOMERS.splitlines(True) if not row.startswith("c4")))
    project.ok(f"init {PEOPLE}")


def test_nobody_is_told_to_ask_an_erased_person_again(project):
    agent = buyer(project)
    project.ok(f"init {PEOPLE}")
    project.ok("redact latest --unit c4 --reason Asked")
    said = project.swarm(f"run latest {agent}").out
    assert "c4  missing: erased before" in said and "same command" not in said


def test_a_refused_run_that_lost_a_row_is_not_offered_for_approval(project):
    agent = buyer(project)
    project.write("customers.csv", CUSTOMERS + "".join(f"d{at},N,e,student,20,1,1,hums {at}\n" for at in range(99)))
    assert project.swarm(f"init {PEOPLE} --json").json["status"] == "needs-approval"
    project.ok("redact latest --unit c4 --reason Asked")
    said = project.swarm(f"run latest {agent}").err
    assert "can ask no more agents" in said and "swarm approve" not in said


def test_a_follow_up_drops_the_units_that_a_folder_names(project):
    options = {"definition": "../panel.json", "profile": "../profile.json", "contexts": {"pitch": "../pitch.md"}}
    (project.root / "again").mkdir()
    project.write("again/options.json", {"schemaVersion": 1, "n": 30, "seed": 7} | options)
    ran = project.ok(f"run again {buyer(project)} --from {answered(project)} --where buys=true")
    assert ran["tally"]["units"]["total"] == 2


def test_an_unfinished_run_holds_up_only_a_run_on_the_same_table(project):
    script = project.write("flaky.py", BUYER.replace("buys =", "assert 'You are c6' not in brief\nbuys =", 1))
    asked = ["--agent", "command", "--command", f"{sys.executable} {script}"]
    assert project.swarm([*f"run {PEOPLE} --json".split(), *asked]).json["status"] == "incomplete"
    project.write("copy.csv", CUSTOMERS)
    refused = project.swarm([*f"run {PEOPLE} --n 2".replace("customers", "copy").split(), *agent(project)])
    assert "would buy them again" in refused.err
    project.write("others.csv", CUSTOMERS.replace("\nc", "\nd"))
    assert project.ok([*f"run {PEOPLE}".replace("customers", "others").split(), *agent(project)])["verified"]
