import json

import pytest

import ledger
from tests.support.project import FILES, PANEL

HEADER = "id;scope;topic;words;note\n"
PEA = "pea;m/pea.md;Pea;90;short\n"
FANOUT = "init --definition fanout.json --units"


def warnings(project, line):
    return project.ok(line)["warnings"]


def of_table(project, table):
    project.write("units.csv", table)
    return warnings(project, f"{FANOUT} units.csv")


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        (PEA + "leek;m/leek.md; img/leek;Leek;120\n", 'line 3 has a path, "img/leek", after its scope'),
        ('leek;"m/leek.md, img/leek";Leek;120;\n', '"m/leek.md, img/leek", which is read as one path'),
        ("leek;m/leek.md img/leek;Leek;120;\n", "which is read as one path"),
        ('leek;"m/leek.md; M/Leek.md";Leek;120;\n', 'the scope "m/leek.md" twice'),
    ],
)
def test_a_row_that_may_be_misread_is_named(project, rows, said):
    (warning,) = of_table(project, HEADER + rows)
    assert said in warning and "units.csv" in warning


@pytest.mark.parametrize("rows", ["leek;m/leek.md; img/leek;Leek;120;\n", PEA + "leek;m/leek.md;Leek;cream;120;\n"])
def test_a_row_with_more_cells_than_the_header_is_refused(project, rows):
    project.write("units.csv", HEADER + rows)
    assert "has more cells than the header" in project.swarm(f"{FANOUT} units.csv").err


@pytest.mark.parametrize(
    "table",
    [
        HEADER + PEA + 'leek;"m/leek.md; img/leek";Leek;120;\n',
        HEADER + "pea;m/pea.md;Pea;90;short;\nleek;My notes/leek soup.md;Leek;120;long;\n",
        "id,scope,source\npea,m/pea.md,src/pea.py\nleek,m/leek.md,src/leek.py\n",
    ],
)
def test_an_ordinary_table_gets_no_warning(project, table):
    assert of_table(project, table) == []


def test_any_heading_is_taken_and_one_that_gives_no_name_is_left_out(project):
    left_out = of_table(project, "id,scope,Durée (min),Prix €,prix,名前,2025\nx,y,5,3,4,a,b\n")
    run = project.ok("inspect latest")["run"]["id"]
    cards = json.loads(project.tree(run)["cards.json"])
    assert cards == [{"id": "x", "scope": ["y"], "duree_min": "5", "prix": "4", "名前": "a"}]
    assert [warning.split('"')[1] for warning in left_out] == ["Prix €", "2025"]
    assert project.ok("replay latest")["status"] == "verified"


@pytest.mark.parametrize(
    "typed", ["{card.age}", "{{card.age}", "{card.age}}", "{{ card.age", "card.age}}", "{ card.age }"]
)
def test_a_placeholder_that_lacks_a_brace_is_named(project, typed):
    project.write("buyer.md", f"{FILES['buyer.md']}Aged {typed} now.")
    (warning,) = warnings(project, f"init {PANEL} --n 2")
    assert "sent as typed: buyer.md, line 4" in warning and warning.endswith("write {{card.age}}.")


def test_braces_around_a_placeholder_are_no_slip(project):
    project.write("buyer.md", FILES["buyer.md"] + '{"id": "{{unit.id}}", "a": {"age": {{ card.age }}}} {{{card.age}}}')
    assert warnings(project, f"init {PANEL} --n 2") == []


@pytest.mark.parametrize(("file", "key"), [("panel.json", "title"), ("profile.json", "share")])
def test_a_key_that_comes_twice_is_named(project, file, key):
    project.write(file, json.dumps(FILES[file]).replace(f'"{key}"', f'"{key}": 0, "{key}"'))
    (warning,) = warnings(project, f"init {PANEL} --n 2")
    assert f'the key "{key}" twice in one object: {file}' in warning


def test_a_review_briefs_slips_are_told_and_the_packaged_briefs_have_none(project):
    project.write("1.md", "Acceptance criteria: it works")
    project.write(".swarm/coder.md", "{{issue.text}}\nFollow {patterns}.")
    said = project.swarm("review 1.md --dry-run").err
    assert said.count("sent as typed") == 1 and ".swarm/coder.md, line 2" in said


def test_a_chains_slips_are_told(project):
    steps = '[{"agent": "a", "prompt": "x", "prompt": "Check ${INPUT}"}]'
    project.write("c.json", '{"agents": {"a": {"tools": "read"}}, "chains": {"c": {"steps": ' + steps + "}}}")
    told = []
    ledger.chain("c", "task", file="c.json", dry_run=True, notify=told.append, directory=project.root)
    assert 'the key "prompt" twice' in told[0] and "step 1 has ${INPUT}, which is sent as typed" in told[1]


@pytest.mark.parametrize(
    ("unit", "said"),
    [
        (lambda i: {"id": f"u{i}", "scope": f"{i}.md", "tags": [i]}, "units[0].tags must be a text"),
        (lambda i: {"id": f"u{i}", "scope": f"{i}.md", "Word Count": i}, 'rename "Word Count"'),
        (lambda i: {"id": f"u{i}", "scope": "docs"}, "Units u0 and u1 share a write scope."),
    ],
)
def test_a_slip_in_every_unit_is_one_problem(project, unit, said):
    project.write("units.json", {"schemaVersion": 1, "units": [unit(i) for i in range(150)]})
    (problem,) = project.swarm(f"{FANOUT} units.json --json").json["problems"]
    assert said in problem and "The same goes for 14" in problem
