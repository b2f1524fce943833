"""A jury over items: what is read, what each juror is told, and what the ledger keeps."""

import sys

import pytest

import ledger
from tests.support.project import overridden
from tests.support.tables import ITEMS, JURY, TEXTS, judge

STARS = {"a": (5, 4, 3), "b": (2, 2, 1), "c": (5, 3, 1), "d": (5, 5, 4)}
CODER = """import json, re, sys
brief = sys.stdin.read()
print(json.dumps({"id": re.search(r"You are (\\S+)\\.", brief)[1], "good": "oven" in brief or "Dear" in brief,
                  "stars": 4 if "oven" in brief else 2, "why": "so"}))
"""


def brief(project, run, unit):
    return project.ok(["show", run, unit])["brief"]


def refusal(project, line):
    done = project.swarm(line)
    assert done.code == 1 and not (project.root / ".bmad-plus").exists(), done.out
    return done.err


def test_every_juror_judges_every_item(project):
    made = project.ok(f"init {ITEMS}")
    assert made["units"] == [f"{item}-{juror}" for item in TEXTS for juror in ("kind", "fair", "harsh")]
    assert brief(project, made["run"], "b-harsh").startswith(f"Be harsh.\n{TEXTS['b']}\nYou are b-harsh.")
    project.ok(["briefs", made["run"]])
    judge(project, made["run"], STARS)
    replayed = project.swarm(["replay", made["run"]])
    assert replayed.code == 0 and "Its items are those that essays.csv gives" in replayed.out


def test_the_ledger_has_each_item_once_and_no_unused_column(project):
    kept = project.ledger(project.ok(f"init {ITEMS}")["run"]).read_bytes()
    assert kept.count(TEXTS["a"].encode()) == 1
    assert b"author aaa" not in kept


def test_rows_name_the_item_and_the_juror(project):
    run = project.ok(f"init {ITEMS}")["run"]
    judge(project, run, STARS)
    row = list(ledger.rows(run, directory=project.root))[4]
    assert (row["item"], row["juror"], row["item_text"], row["answer_stars"]) == ("b", "fair", TEXTS["b"], 2)


def test_agents_judge_the_items_that_a_folder_names(project):
    project.write("coder.py", CODER)
    project.write("options.json", {"schemaVersion": 1, "definition": "essays.json", "items": "essays.csv"})
    command = f"{sys.executable} {project.root / 'coder.py'}"
    line = ["run", "./", "--agent", "command", "--command", command]
    assert project.ok([*line, "--dry-run"])["agents"] == 12
    ran = project.ok(line)
    assert ran["verified"] and ran["tally"]["rate"]["all"] == {"yes": 3, "of": 12, "rate": 0.25}


def test_files_are_items_with_room_for_whole_documents(project):
    long = "A paragraph of a long report, in which {{unit.id}} stays as typed.\n" * 20_000
    for name, text in {"one.md": long, "sub/Second draft é.md": "Short.", "empty.md": " \n", ".hidden.md": "x"}.items():
        project.write(f"docs/{name}", text)
    made = project.ok("init --definition essays.json --items 'docs/**/*.md'")
    assert made["units"][::3] == ["one-kind", "sub-Second-draft-kind"]
    assert made["warnings"] == ["Left out 1 item with nothing to judge (empty): docs/**/*.md."]
    assert long.strip() in brief(project, made["run"], "one-fair")
    assert project.ok(["show", made["run"], "sub-Second-draft-kind"])["card"]["item"] == "sub/Second draft é"
    assert "those that docs/**/*.md gives" in project.swarm(["replay", made["run"]]).out
    project.write("docs/one.md", "Rewritten.")
    assert "not held to docs/**/*.md" in project.swarm(["replay", made["run"]]).out


@pytest.mark.filterwarnings("ignore:.*no tally")
def test_ids_that_make_no_unit_id_are_kept_as_keys(project):
    project.write("essays.csv", "id,text\n日本,one\n中国,two\n")
    made = project.ok(f"init {ITEMS}")
    assert made["units"][::3] == ["item001-kind", "item002-kind"]
    assert [row["item"] for row in ledger.rows(made["run"], directory=project.root)][::3] == ["日本", "中国"]


@pytest.mark.parametrize("format", ["csv", "csv --semicolons"])
def test_an_export_is_the_items_of_another_run(project, format):
    panel = project.panel(3)
    project.write_answer(panel, "U001", reason="- Dear, for what it is; =1+1")
    project.write_answer(panel, "U003", reason="Close by")
    project.ok(["tally", panel])
    project.ok(f"export {panel} --format {format} --out said.csv")
    project.write("critic.md", "{{unit.id}} good stars why: {{item.answer_reason}}")
    project.write("essays.json", JURY | {"tally": {"rate": "good", "groupBy": ["item.card_segment"]}})
    made = project.ok("init --definition essays.json --items said.csv")
    assert made["units"][::3] == ["U001-kind", "U003-kind"]
    assert "Left out 1 item with nothing to judge (U002)" in made["warnings"][0]
    assert brief(project, made["run"], "U001-kind").endswith(": - Dear, for what it is; =1+1")


def test_a_tally_groups_by_juror_and_by_an_items_column(project):
    project.write("essays.json", JURY | {"tally": {"rate": "good", "groupBy": ["juror", "item.form"]}})
    groups = judge(project, project.ok(f"init {ITEMS}")["run"], STARS)["tally"]["rate"]["groups"]
    assert {name: rate["yes"] for name, rate in groups["juror"].items()} == {"kind": 3, "fair": 3, "harsh": 2}
    assert {name: rate["yes"] for name, rate in groups["item.form"].items()} == {"short": 3, "long": 5}


@pytest.mark.parametrize(
    ("files", "options", "told"),
    [
        (
            {"essays.csv": "id,text\na,x\nA,y\n"},
            "",
            'comes twice. In essays.csv, "A" is also at line 2',
        ),
        ({"essays.csv": "id,text\na,x\n,y\n"}, "", "line 3, column id is empty"),
        ({"essays.csv": "key,text\na,x\n"}, "", "--id key"),
        ({"essays.csv": "id,txt\na,x\n"}, "", 'For "txt", did you mean "text"?'),
        ({"essays.csv": "id,text\na,one, two\n"}, "", "line 2 has a cell under no heading"),
        ({"essays.csv": "id,text\na,\n"}, "", "Items are all empty"),
        ({"essays.csv": "id,text\na,café\n".encode("cp1252")}, "", "--encoding windows-1252"),
        ({"critic.md": "{{unit.id}}"}, "", "The brief template shows no item"),
        (
            {"essays.csv": "id,text\n" + "".join(f"{i},x\n" for i in range(334))},
            "",
            "are 1002 units, and the limit",
        ),
        ({}, "--items 'none/*.md'", "--items matches no file"),
        ({"docs/a.md": "x"}, "--items docs", "'docs/*.md'"),
        ({"docs/a.md": "x"}, "--items docs/a.md", "or a pattern in quotes"),
        ({"docs/a.md": b"\x89PNG\0\xff"}, "--items 'docs/*'", "docs/a.md"),
        ({"docs/a.md": "x", "critic.md": "{{item.txt}}"}, "--items 'docs/*'", 'have no "txt"'),
        ({"a/1.md": "x", "a/2.md": "y"}, "--items a/1.md a/2.md", "goes in quotes"),
        ({}, "--items a/1.md a/2.md a/3.md", "goes in quotes"),
        ({}, "--items '../*.md'", "must be inside the project"),
        ({}, "--weight w", 'no row names the column "w"'),
        ({}, "--definition fanout.json --units units.json", "Only a jury takes --items"),
        ({}, "--definition missing.json", "Definition does not exist"),
    ],
)
def test_bad_items_are_refused_with_the_place_and_the_fix(project, files, options, told):
    for name, content in files.items():
        project.write(name, content)
    assert told in refusal(project, overridden(f"init {ITEMS}", options))


def test_a_template_with_an_item_asks_for_items(project):
    assert "--items FILE" in refusal(project, "init --definition essays.json")


def test_a_secret_in_an_item_is_refused_and_not_repeated(project):
    key = "ghp_" + "a1B2c3D4e5F6" * 3
    project.write("essays.csv", f"id,text\na,use {key}\n")
    assert "holds a secret" in refusal(project, f"init {ITEMS}")
    [warning] = project.ok(f"init {ITEMS} --allow-secret")["warnings"]
    assert "holds a secret" in warning and key not in warning
