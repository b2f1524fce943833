"""One TOML file, or one dict, says a whole panel, study or jury."""

import json
import tomllib

import jsonschema
import pandas as pd
import polars as pl
import pytest

import ledger

DINNERS = """\
title = "Dinner plans"
n = 6
vary.price = [4, 7, 10]

[contexts]
pitch.text = "Five dinners, planned for you, for {{vary.price}} euros a month."    # or: pitch = "pitch.docx"

[cards]    # or, at the top: people = "customers.xlsx"
segment = { parent = 0.4, "lives alone" = 0.35, retired = 0.25 }
age = [22, 80]

[questions.buys]
type = "boolean"
ask = "Would you pay for it this week?"

[questions.effort]
type = "scale"
min = 1
max = 5
labels = ["Very easy", "Very hard"]
best = "low"
ask = "How much effort would it take?"
optional = true
"""
PANEL = DINNERS.replace("vary.price = [4, 7, 10]", "seed = 7").replace("{{vary.price}}", "7")
BUYS = '[questions.buys]\ntype = "boolean"\n'
QUESTIONS = {"buys": {"type": "boolean", "ask": "Would you buy it?"}}
AGENT = ["--agent", "command", "--command", """sh -c 'printf "{\\"id\\": \\"$SWARM_UNIT\\", \\"buys\\": true}"'"""]
CUSTOMERS = "Customer,Email,Plan,Months with us\nc1,c1@example.org,family,14\nc2,c2@example.org,single,3\n"


def brief(project, text, more=""):
    project.write("x.toml", text)
    return project.ok(f"init x.toml --dry-run {more}")["brief"]["text"]


def outcome(project, line):
    """The cards, briefs and tally of a run, without its id."""
    run = project.ok(line)
    project.ok(f"briefs {run['run']}")
    for at, unit in enumerate(run["units"]):
        project.write_answer(run["run"], unit, {"id": unit, "buys": at % 3 == 0} | ({"effort": at} if at else {}))
    project.ok(f"tally {run['run']}")
    project.ok(f"replay {run['run']}")
    folder = project.folder(run["run"])
    files = [folder / "cards.json", folder / "tally.json", folder / "tally.md", *sorted(folder.glob("briefs/*"))]
    return [file.read_text().replace(run["run"], "RUN") for file in files]


def test_a_run_file_and_its_json_twin_give_the_same_cards_briefs_and_tally(project):
    project.write("twin.md", template := "{{context.pitch}} {{card.segment}} {{card.age}} {{unit.id}}\n{{questions}}")
    project.write(
        "dinners.toml", f"disclosure = 'Simulated.'\ngroup_by = 'segment'\nbrief.text = '''{template}'''\n{PANEL}"
    )
    project.write("pitch.md", "Five dinners, planned for you, for 7 euros a month.")
    values = [{"value": v, "share": s} for v, s in (("parent", 0.4), ("lives alone", 0.35), ("retired", 0.25))]
    profile = {"dimensions": [{"name": "segment", "values": values}], "ranges": {"age": [22, 80]}}
    project.write("buyers.json", {"schemaVersion": 1, "subject": "Dinners", "target": "Adults", **profile})
    effort = {"type": "scale", "min": 1, "max": 5, "labels": ["Very easy", "Very hard"], "best": "low"}
    fields = {
        "buys": {"type": "boolean", "ask": "Would you pay for it this week?"},
        "effort": effort | {"ask": "How much effort would it take?"},
    }
    twin = {"schemaVersion": 1, "id": "dinners", "kind": "panel", "title": "Dinner plans", "disclosure": "Simulated."}
    twin |= {"units": {"source": "profile", "idPrefix": "B"}, "brief": {"template": "twin.md", "context": ["pitch"]}}
    twin |= {"answer": {"required": ["buys"], "fields": fields}, "tally": {"rate": "buys", "groupBy": ["segment"]}}
    project.write("twin.json", twin)
    ours = outcome(project, "init dinners.toml")
    theirs = outcome(
        project, "init --definition twin.json --profile buyers.json --context pitch=pitch.md --n 6 --seed 7"
    )
    assert len(ours) == 9 and ours == theirs


def test_a_study_runs_from_one_file_and_its_page_verifies(project):
    project.write("dinners.toml", DINNERS)
    study = project.ok(["run", "dinners.toml", "--n", "2", *AGENT])
    assert study["verified"] and study["run"].startswith("dinners-")
    assert "for 10 euros a month" in project.swarm("show cell03 B001").out
    project.ok("report latest --proof --out page.html")
    project.ok("verify page.html")


def test_the_same_command_goes_on_though_a_comment_or_a_limit_has_changed(project):
    project.write("x.toml", "n = 3\n" + BUYS)
    flaky = [*AGENT[:-1], AGENT[-1].replace("'printf", f"'[ $SWARM_UNIT = B001 -o -e {project.root}/up ] && printf")]
    first = project.swarm(["run", "x.toml", *flaky, "--json"]).json
    project.write("up", "")
    project.write("x.toml", "# Three will do.\nn = 3\nwave = 1\n" + BUYS)
    assert len(first["missing"]) == 2 and project.ok(["run", "x.toml", *flaky])["run"] == first["run"]


@pytest.mark.parametrize(
    "saved", [lambda t: t.replace("\n", "\r\n").encode("utf-8-sig"), lambda t: t.encode("utf-16"), str.rstrip]
)
def test_a_file_as_an_editor_saves_it_gives_the_same_brief(saved, project):
    def told(text):
        return brief(project, text).partition("If you can write")[0]

    assert told(saved(PANEL)) == told(PANEL)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("title", "titel", 'In x.toml, line 1, remove or rename it. Did you mean "title"?'),
        ("optional", "optinal", 'In x.toml, line 23, remove or rename it. Did you mean "optional"?'),
        ("labels", "lables", 'In x.toml, line 20, remove or rename it. Did you mean "labels"?'),
        ('"boolean"', '"bool"', 'In x.toml, line 13, it is "bool". Did you mean "boolean"?'),
        ("0.35", "0.3", "cards.segment must have shares that add up to 1. In x.toml, line 9, they add up to 0.95"),
        ("0.4", "40", "In x.toml, line 9, it is 40. Write 25% as 0.25."),
        ("[22, 80]", "[80, 22]", "cards.age must be [low, high]"),
        ("n = 6", "n = 0", "It is set in x.toml, line 2 (n)."),
        ("n = 6", "n = nan", "Run file n must be an integer"),
        ("n = 6", "n = 2026-01-01", "Run file n must be an integer"),
        ("n = 6", 'measure = "efort"', 'In x.toml, line 2, it is "efort". Did you mean "effort"?'),
        ("n = 6", 'group_by = ["segmnt"]', "x.toml, line 2 (groupBy)"),
        ("n = 6", "tally = 3", "Run file tally must be a table. In x.toml, line 2"),
        ("n = 6", 'command = "touch x"', "In x.toml, line 2, remove it, and give --command on the command line."),
        ("n = 6", "n = 6\nn = 7", "line 3: Cannot overwrite a value. That key is given twice."),
        ('"Dinner plans"', "Dinner plans", "x.toml, line 1: Invalid value. Put each text in quotes"),
        ('"Dinner plans"', "“Dinner plans”", "Use straight quotes"),
        ('"lives alone"', "lives alone", "Put a key with spaces or accents in quotes."),
        ("= true", "= True", "line 23: Invalid value. Write true or false"),
        ("optional = true", "n = 5", "move it up, above the first [table]."),
        ("age = [22, 80]", 'people = "c.csv"', "In x.toml, line 10, move it up"),
        ("pitch.text =", "pitch =", 'write contexts.pitch.text = "...".'),
        ("pitch.text =", 'pitch = "gone.md" #', "It is set in x.toml, line 6 (contexts.pitch)."),
        ("pitch.text =", 'pitch = "../out.md" #', "must be inside the project"),
        ("for you", "for {{card.segment}}", "nothing would fill {{card.segment}}. In x.toml, line 6"),
        ("this week", "at {{card.agee}}", 'x.toml, line 14 (questions.buys.ask). Did you mean "age"?'),
        ("seed = 7", "vary.price = [4, 7]", "--vary price would change nothing"),
    ],
)
def test_each_mistake_is_told_with_its_place_and_its_fix(old, new, said, project):
    project.write("x.toml", PANEL.replace(old, new, 1))
    done = project.swarm("run x.toml --agent llm --dry-run")
    assert (done.code, said in done.err) == (1, True), done.err


@pytest.mark.parametrize(
    "vary",
    [
        '[vary.pitch]\ntime.text = "Save an hour a day."\nwaste = "b.md"',
        'vary.pitch = ["Save an hour a day.", "Throw nothing away."]',
        'vary.pitch = [{text = "Save an hour a day."}, {text = "Throw nothing away."}]',
        'vary.pitch = ["a.md", "b.md"]',
        'vary.pitch = ["Save an hour a day.", "b.md"]',
    ],
)
def test_varied_pitches_may_be_texts_or_files(vary, project):
    project.write("in/a.md", "Save an hour a day.")
    project.write("in/b.md", "Throw nothing away.")
    project.write("in/x.toml", f"n = 1\n{vary}\n{BUYS}")
    project.ok(["run", "in/x.toml", *AGENT])
    first, second = (project.swarm(f"show {cell} B001").out for cell in ("cell01", "cell02"))
    assert ("Save an hour" in first, "Throw nothing" in first, "Throw nothing away." in second) == (True, False, True)


def test_erasing_a_varied_text_leaves_none_of_its_words_in_the_ledgers(project):
    project.write("x.toml", f'n = 1\nvary.pitch = ["Zebra dinners for you.", "Other dinners for you."]\n{BUYS}')
    run = project.ok(["run", "x.toml", *AGENT])["run"]
    project.ok(f"redact {run} --context pitch --reason private")
    assert not [
        path for path in (project.root / ".bmad-plus").rglob("*") if path.is_file() and b"Zebra" in path.read_bytes()
    ]


def test_typed_options_win_over_the_files(project):
    project.write("other.md", "A kettle that sings.")
    assert "A kettle that sings." in brief(project, PANEL, "--context pitch=other.md")
    project.write("x.toml", DINNERS)
    assert project.ok("run x.toml --vary price=5,9 --n 4 --agent llm --dry-run")["agents"] == 8


@pytest.mark.parametrize("names", ['cards = ["Months with us"]', 'columns = ["Months with us"]'])
def test_only_the_columns_that_the_file_names_are_shown(names, project):
    project.write("c.csv", CUSTOMERS)
    told = brief(project, f'people = "c.csv"\nid = "Customer"\ngroupBy = ["Plan"]\n{names}\n{BUYS}')
    assert "- Months with us: 14\n" in told and '"id": "c1"' in told
    assert "example.org" not in told and "family" not in told
    project.write("x.toml", f'people = "c.csv"\n{BUYS}')
    assert "names no column" in project.swarm("init x.toml").err


def test_a_heading_in_any_script_can_be_shown_and_split_by(project):
    project.write("c.csv", "年齢,Größe,2024 spend\n30,5,7\n40,6,8\n")
    told = brief(project, f'people = "c.csv"\ncards = ["年齢", "Größe", "2024 spend"]\ngroupBy = "Größe"\n{BUYS}')
    assert "- 年齢: 30\n- Größe: 5\n- 2024 spend: 7\n" in told


def test_a_follow_up_shows_the_card_the_contexts_and_the_earlier_answers_again(project):
    project.write("dinners.toml", PANEL)
    outcome(project, "init dinners.toml")
    told = brief(project, f'from = "dinners"\nwhere = "buys=false"\n{BUYS}')
    assert all(
        part in told for part in ("for 7 euros", "- Segment: ", "Would you pay for it this week?\n  false", "B002")
    )
    assert project.ok(["run", "x.toml", *AGENT])["tally"]["units"]["valid"] == 4


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_python_takes_dicts_texts_and_data_frames(frame, project):
    asked = {"agent": "command", "command": AGENT[-1], "directory": project.root}
    people = frame({"id": ["c1", "c2"], "Plan": ["family", "single"], "Secret": ["hush", "hush"]})
    run = {"people": people, "cards": ["Plan"], "contexts": {"pitch": "Five dinners a week."}, "questions": QUESTIONS}
    for done in (ledger.run(run, **asked), ledger.run(**run, **asked)):
        told = project.swarm(f"show {done.run} c2").out
        assert done.verified and "Plan: single" in told and "Five dinners a week." in told and "hush" not in told
    judged = ledger.run(items=frame({"id": ["a", "b"], "text": ["One", "Two"]}), questions=QUESTIONS, **asked)
    assert judged.tally["units"]["valid"] == 2


def test_python_takes_a_json_definition_and_a_profile_as_dicts(project):
    files = {
        key: json.loads((project.root / f"{name}.json").read_text())
        for key, name in (("definition", "panel"), ("profile", "profile"))
    }
    found = ledger.init(**files, contexts={"pitch": {"text": "Tea"}}, n=2, dry_run=True, directory=project.root)
    assert "\nTea\n" in found.brief.text


def test_an_approval_says_that_the_run_file_has_changed_since_the_refusal(project):
    project.write("x.toml", PANEL.replace("n = 6", "n = 30"))
    runs = [project.swarm("init x.toml --json").json["run"] for _ in range(2)]
    assert "x.toml" not in project.swarm(f"approve {runs[0]} --yes").err
    project.write("x.toml", PANEL.replace("7 euros", "9 euros"))
    assert "x.toml" in project.swarm(f"approve {runs[1]} --yes").err


def test_a_run_file_outside_the_project_may_name_only_what_lies_beside_it(project, tmp_path_factory):
    (away := tmp_path_factory.mktemp("away") / "in").mkdir()
    for path in (away / "a.md", away.parent / "b.md"):
        path.write_text("Five dinners")
    (away / "x.toml").write_text(f'n = 1\ncontexts.pitch = "a.md"\n{BUYS}')
    run = project.ok(["run", away / "x.toml", *AGENT])["run"]
    assert str(away) not in project.swarm(f"log {run} --json").out
    (away / "x.toml").write_text(f'contexts.pitch = "../b.md"\n{BUYS}')
    assert "only files in its own folder" in project.swarm(["run", away / "x.toml", *AGENT]).err


@pytest.mark.parametrize("kind", ["panel", "customers", "study", "jury", "items", "pairs", "follow-up"])
def test_each_starter_fits_a_screen_and_the_schema_and_works_as_it_is(kind, project):
    project.write("first.toml", "n = 1\n" + BUYS)
    if kind == "follow-up":
        project.ok(["run", "first.toml", *AGENT])
    project.ok(f"new {kind} x")
    text = (project.root / "swarm/x/run.toml").read_text()
    assert len(text.splitlines()) <= 40
    jsonschema.validate(tomllib.loads(text), ledger.schema("run"))
    assert len(project.ok("init swarm/x --dry-run")["warnings"]) == (kind == "study")


def test_the_schema_refuses_a_misspelt_key():
    jsonschema.validate(tomllib.loads("max_cost = 1\n" + DINNERS), schema := ledger.schema("run"))
    for old in ("title", "labels"):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(tomllib.loads(DINNERS.replace(old, "x" + old)), schema)


def test_commands_that_name_a_starters_json_files_and_its_brief_still_work(project):
    project.ok("new panel tea")
    files = "--definition swarm/tea/panel.json --profile swarm/tea/buyers.json --context pitch=swarm/tea/pitch.md"
    assert project.ok(f"init {files} --n 3")["n"] == 3
    assert project.ok(f"init {files.replace('swarm/tea/panel', 'panel')} --n 2")["n"] == 2
    project.write("swarm/tea/brief.md", "Mine: {{context.pitch}} {{card.age}}")
    assert project.ok("init swarm/tea --dry-run")["brief"]["text"].startswith("Mine: Five dinners")
