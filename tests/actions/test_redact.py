import base64
import json
import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import pytest

import ledger
from ledger.actions.redact import NotErased
from tests.golden import scenes
from tests.support.project import FILES, PANEL, REPOSITORY, Project, answer
from tests.support.scripted import Scripted, assert_whole, background, make_repository, until

PERSON = "Zebulon Quarrington"
KEY = "sk-live0Zq81mmPaa93Kd0eLw7Rt5"
PASSWORD = "hunter2-Zq81mm"
ONE_PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
GOLDEN = REPOSITORY / "tests/golden/format-1"


@pytest.fixture(autouse=True)
def _scripted(tmp_path, monkeypatch):
    for name, value in scenes.surroundings(tmp_path).items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def agent(tmp_path):
    return Scripted(tmp_path / "agent")


def holding(project, text):
    """The files under .bmad-plus/ in which these bytes lie, in use or not."""
    files = (path for path in (project.root / ".bmad-plus").rglob("*") if path.is_file())
    return sorted(path.relative_to(project.root).as_posix() for path in files if text.encode() in path.read_bytes())


def left(project, what):
    """The places that an erasure names, which must fail for them."""
    done = project.swarm(f"redact {what} --reason asked --json")
    assert (done.code, done.json["status"]) == (1, "incomplete"), done.out
    return done.json["remains"]


def figures(project, run):
    tally = json.loads((project.folder(run) / "tally.json").read_bytes())
    return tally["units"]["valid"], tally["rate"], tally["counts"], tally["numbers"]


def caveats(project, run):
    return {caveat["kind"]: caveat["message"] for caveat in project.ok(f"show {run}")["caveats"]}


def test_all_that_a_unit_ever_said_is_erased_and_heads_and_counts_hold(project):
    run = project.panel(3)
    project.ok(f"briefs {run}")
    project.write("reply.txt", json.dumps(answer("U001", **{PERSON: 1})) + f" {PERSON} " * 20_000)
    assert project.swarm(f"save {run} U001 --input reply.txt").code == 1
    project.swarm(f"tally {run}")
    project.write_answer(run, "U001", reason=f"First, {PERSON}")
    project.ok(f"void {run} U001 --reason Twice")
    project.write_answer(run, "U001", reason=f"I am {PERSON}", buys=False, price=3)
    project.write_answer(run, "U002", reason="Kept word for word")
    head = project.ok(f"tally {run} --out .bmad-plus/swarm/reports/{run}/mine.md")["head"]
    project.ok(f"report {run}")
    project.ok(f"export {run} --format sqlite")
    project.write_answer(run, "U001", reason=f"{PERSON} again, and not yet on record")
    before = figures(project, run)
    assert len(holding(project, PERSON)) >= 6

    done = project.ok(f"redact {run} --unit U001 --reason 'request 41' --by dpo")

    assert holding(project, PERSON) == [] and done["remains"] == []
    assert [Path(path).name for path in done["removed"]] == ["export.sqlite", "report.html"]
    assert figures(project, run) == before
    assert "Kept word for word" in (project.root / f".bmad-plus/swarm/reports/{run}/mine.md").read_text()
    replayed = project.ok(f"replay {run} --head {head}")
    assert (replayed["checked"]["tallies"], replayed["checked"]["answers"]) == (2, 1)
    assert any("cannot check that the answers counted for U001" in note for note in replayed["notes"])
    assert caveats(project, run)["redacted"].endswith("(U001), which replay can no longer check (dpo: request 41).")
    assert [(e["actor"]["name"], e["summary"]) for e in project.events(run, "Redacted")] == [
        ("dpo", "Texts of U001 erased: request 41")
    ]
    for line in (f"report {run}", f"export {run}", f"show {run} U001", f"log {run}", f"tally {run}"):
        assert PERSON not in json.dumps(project.ok(line))
    assert holding(project, PERSON) == [] and figures(project, run) == before


def test_copies_in_the_unused_pages_of_the_ledger_go_too(project):
    run = project.jury()
    project.write_answer(run, "J001", reason=PERSON)
    project.ok(f"tally {run}")
    with closing(sqlite3.connect(project.ledger(run), isolation_level=None)) as db:
        db.executescript(f"PRAGMA secure_delete = OFF; CREATE TABLE t AS SELECT '{PERSON * 5000}' AS c; DROP TABLE t")
    project.ok(f"redact {run} --unit J001 --reason asked")
    assert holding(project, PERSON) == []
    with closing(sqlite3.connect(project.ledger(run))) as db, pytest.raises(sqlite3.IntegrityError):
        db.execute("UPDATE blobs SET content = x''")


def customers(project):
    rows = [("a", PERSON, "Lyon"), ("b", "Yolanda Verhoeven", "Lyon"), ("c", "Xerxes Underhill", "Timbuktu")]
    project.write("units.csv", "id,scope,name,town\n" + "".join(f"{i},docs/{i}.md,{n},{t}\n" for i, n, t in rows))
    project.write("writer.md", "Write to {{card.name}} in {{card.scope}}, then {{answer.path}}\n")
    project.write("fanout.json", FILES["fanout.json"] | {"tally": {"rate": "buys", "groupBy": ["town"]}})
    return project.ok("init --definition fanout.json --units units.csv")["run"]


def test_a_row_is_erased_with_its_file_and_its_group_keeps_its_count(project):
    run = customers(project)
    project.ok(f"plan {run}")
    for unit in "abc":
        project.write_answer(run, unit, buys=unit != "b")
    project.ok(f"tally {run}")
    project.ok(f"redact {run} --unit a --reason asked")
    assert holding(project, PERSON) == [] and "Yolanda" in (project.folder(run) / "briefs/b.md").read_text()
    assert figures(project, run)[1]["groups"]["town"]["Lyon"] == {"yes": 1, "of": 2, "rate": 0.5}
    project.ok(f"redact {run} --unit c --reason asked")
    assert holding(project, "Timbuktu") == []
    project.ok(f"redact {run} --unit b --reason asked")
    assert holding(project, "Lyon") == [] and figures(project, run)[1]["all"]["yes"] == 2
    assert_whole(project, run)


def test_an_erased_number_stays_in_its_band(project):
    units = [{"id": id, "scope": f"{id}.md", "income": income} for id, income in (("a", 73519), ("b", 20), ("c", 9))]
    project.write("units.json", {"schemaVersion": 1, "units": units})
    tally = {"rate": "buys", "groupBy": ["income", "answer.worry"], "bands": {"income": [10, 50000]}}
    project.write("fanout.json", FILES["fanout.json"] | {"tally": tally})
    run = project.fanout()
    for unit in "abc":
        project.write_answer(run, unit, buys=unit == "a", worry="cost")
    project.ok(f"tally {run}")
    before = project.tree(run)["tally.json"]
    for unit in "ac":
        project.ok(f"redact {run} --unit {unit} --reason asked")
    assert holding(project, ": 73519") == [] and project.tree(run)["tally.json"] == before


def test_the_digest_of_a_rows_brief_confirms_no_guess(project):
    runs = [customers(project) for _ in range(2)]
    for run in runs:
        project.ok(f"briefs {run}")
    first, second = (project.events(run, "BriefsWritten")[0]["payload"]["briefs"]["a"] for run in runs)
    assert first != second  # The two briefs are the same text.


def test_no_agent_is_asked_about_an_erased_row(project, agent):
    run = customers(project)
    project.ok(f"redact {run} --unit a --reason asked")
    assert project.swarm(f"run {run} {agent.does('answer()')} --json").json["verified"]
    assert agent.units() == ["b", "c"]


def test_a_context_goes_from_the_briefs_and_from_the_replies_that_repeat_it(project, agent):
    project.write("pitch.md", f"Coffee every day.\nDB_PASSWORD={PASSWORD}\n")
    script = f"answer(reason='I saw {PASSWORD}.' if unit == 'U002' else 'Kept word for word')"
    ran = project.ok(f"run {PANEL} --n 3 --allow-secret {agent.does(script)}")
    run, before = ran["run"], figures(project, ran["run"])
    assert project.ok(f"redact {run} --context pitch --reason leak --dry-run")["units"] == ["U002"]
    assert len(holding(project, PASSWORD)) > 5 and project.events(run, "Redacted") == []
    assert project.ok(f"redact {run} --context pitch --reason leak")["units"] == ["U002"]
    assert holding(project, PASSWORD) == [] and figures(project, run) == before
    assert "Kept word for word" in (project.folder(run) / "tally.md").read_text()
    assert project.ok(f"replay {run} --head {ran['head']}")["checked"]["answers"] == 2
    assert "can ask no more agents" in project.swarm(f"run {run} {agent.does(script)}").err
    assert_whole(project, run)


def test_other_runs_and_files_with_the_same_text_are_named_and_a_comparison_is_removed(project):
    project.write("pitch.md", f"Coffee every day.\nkey: {KEY}\n")
    refused = project.panel(30, "--seed 7 --allow-secret")
    run = project.ok(f"approve {refused} --yes")["run"]
    project.write("pitch.md", "Tea every day.\n")
    clean = project.panel(30, "--approved --seed 7")
    for one in (clean, run):
        project.write_answer(one, "U001")
        project.ok(f"tally {one}")
    page = project.ok(f"report {clean} {run}")["file"]
    project.write(".bmad-plus/notes.txt", KEY)
    done = project.swarm(f"redact {run} --context pitch --reason leak")
    assert f"To erase it: swarm redact {refused} --context pitch" in done.out and not Path(page).exists()
    assert done.code == 1 and "Not erased: .bmad-plus/notes.txt holds some of the same text" in done.out
    assert [one["path"] for one in left(project, f"{refused} --context pitch")] == [".bmad-plus/notes.txt"]
    assert holding(project, KEY) == [".bmad-plus/notes.txt"]
    assert project.ok(f"replay {refused}")["status"] == "verified"


def test_a_phrase_that_every_unit_says_does_not_bury_a_copy_of_the_key(project):
    run, stock = project.panel(25), "It is too dear for what it offers me."
    for number in range(1, 26):
        project.write_answer(run, f"U{number:03}", reason=f"{stock}\n{KEY}" if number in (1, 25) else stock)
    project.ok(f"tally {run}")
    [key] = left(project, f"{run} --unit U001")
    assert key["commands"] == [f"swarm redact {run} --unit U025"]
    project.ok(f"redact {run} --unit U025 --reason leak")
    assert project.ok(f"redact {run} --unit U001 --reason leak")["status"] == "unchanged"


def test_an_address_that_stays_in_an_issue_or_a_reason_is_named(project, agent):
    run = project.panel(1)
    project.write_answer(run, "U001")
    project.ok(f"void {run} U001 --reason 'zeb@example.org asked'")
    [event] = left(project, f"{run} --unit U001")
    assert "(AnswerVoided), which its hashes cover" in event["message"]

    make_repository(project)
    project.write("12-mean.md", (project.root / "12-mean.md").read_text() + "\n## Who\n\nhans@example.org\n")
    script = "(commit('calc.py', 'x = 1'), print('Done')) if role == 'coder' else verdict()"
    run = project.ok(f"review 12-mean.md {agent.does(script, '--coder')}")["run"]
    assert [one["path"] for one in left(project, f"{run} --unit 12")] == holding(project, "hans@example.org") != []


def test_a_tree_from_bmad_plus_loses_its_copies(project, tmp_path):
    project.write("pitch.md", f"Coffee every day.\nkey: {KEY}\n")
    run = project.panel(2, "--allow-secret")
    project.ok(f"briefs {run}")
    project.write_answer(run, "U001", reason=PERSON)
    project.ok(f"tally {run}")
    project.ledger(run).unlink()
    project.ok(f"import {run}")
    project.ok(f"redact {run} --context pitch --reason leak")
    project.ok(f"redact {run} --unit U001 --reason asked")
    assert holding(project, KEY) == holding(project, PERSON) == []
    assert_whole(project, run)


def test_a_chains_task_and_a_steps_reply_go_from_every_later_step(project, agent):
    steps = [{"agent": "planner", "prompt": "Do $INPUT"}] * 2
    project.write(
        ".pi/agents/factory-chain.json",
        {"agents": {"planner": {"tools": "read", "system": "You plan."}}, "chains": {"two": {"steps": steps}}},
    )
    script = f"print('Write to {PERSON} about it today' if unit.startswith('1') else prompt)"
    run = project.ok(f"chain two 'log in with password={PASSWORD}' --allow-secret {agent.does(script)}")["run"]
    assert project.ok(f"redact {run} --context task --reason leak")["units"] == []
    assert holding(project, PASSWORD) == [] and holding(project, PERSON)
    assert project.ok(f"redact {run} --unit 1-planner --reason asked")["units"] == ["1-planner", "2-planner"]
    assert holding(project, PERSON) == []
    assert_whole(project, run)


def test_an_issues_diff_reports_and_verdicts_go(project, agent):
    script = (
        f"(commit('calc.py', '# {PERSON}'), print('{PERSON}')) if role == 'coder' else verdict('{PERSON} is in it')"
    )
    make_repository(project)
    line = f"review 12-mean.md {agent.does(script, '--coder')} --gate 'cat calc.py' --rounds 1 --json"
    run = project.swarm(line).json["run"]
    project.ok(f"redact {run} --unit 12 --reason asked")
    assert holding(project, PERSON) == []
    assert project.ok(f"override {run} 12 --reason Fine")["status"] == "overridden"
    assert_whole(project, run)


@pytest.mark.parametrize("what", ["--context pitch", "--unit U001"])
def test_a_study_is_redacted_in_every_cell(project, agent, what):
    text = KEY if "context" in what else PERSON
    project.write("pitch.md", f"Coffee every day.\nkey: {KEY}\n")
    project.write("other.md", f"Tea every day.\nkey: {KEY}\n")
    script = f"answer(reason={PERSON!r} if unit == 'U001' else 'Fine')"
    inputs = "--definition panel.json --profile profile.json --vary pitch=pitch.md,other.md --n 2 --allow-secret"
    ran = project.ok(f"run {inputs} {agent.does(script)}")
    done = project.ok(f"redact {ran['run']} {what} --reason leak")
    assert holding(project, text) == [] and done["remains"] == []
    assert project.ok(f"replay {ran['run']} --head {ran['head']}")["status"] == "verified"
    assert "redacted" in caveats(project, ran["run"])


def test_format_1_loses_what_it_can_and_names_the_event_that_keeps_the_rest(project):
    run = project.ok(["import", GOLDEN / "panel.db"])["run"]
    shutil.copy(GOLDEN / "panel.db", project.ledger(run))
    before = figures(project, run)
    places = left(project, f"{run} --unit U002")
    assert holding(project, "It is close by") == [f".bmad-plus/swarm/ledger/{run}.db"]
    assert holding(project, "maybe") == [] and figures(project, run) == before
    assert f"is in run {run}'s event 8 (AnswerFiled)" in places[0]["message"]


def _everything_goes(project, run):
    first = project.events(run)[0]["payload"]
    head = project.ok(f"replay {run}")["head"]
    units = dict.fromkeys(event["payload"].get("unit") for event in project.events(run))
    contexts = ["task"] if "task" in first else first.get("inputs", {}).get("contexts", [])
    for what in [{"unit": unit} for unit in units if unit] + [{"context": name} for name in contexts]:
        with suppress(NotErased):  # Format 1 keeps texts in its events.
            ledger.redact(run, **what, reason="asked", directory=project.root)
    assert project.ok(f"replay {run} --head {head}")["checked"]["erased"]
    project.ok(f"report {run}")


@pytest.mark.parametrize("name", ["refused", "panel", "fanout", "imported", "chain", "review"])
def test_every_unit_and_context_of_a_released_ledger_can_be_erased(project, name):
    run = project.ok(["import", GOLDEN / f"{name}.db"])["run"]
    shutil.copy(GOLDEN / f"{name}.db", project.ledger(run))
    _everything_goes(project, run)


@pytest.mark.parametrize("name", ["panel", "review", "gone_on"])
def test_every_unit_and_context_of_an_eventful_run_can_be_erased(project, name):
    _everything_goes(project, scenes.SCENES[name](project))


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ("--reason x", "takes one of --unit UNIT and --context NAME"),
        ("--unit U001 --context pitch --reason x", "takes one of"),
        ("--unit U01 --reason x", "Unknown unit U01"),
        ("--context pich --reason x", 'has no context "pich". Did you mean "pitch"?'),
        ("--unit U001 --reason ' '", "--reason must say why"),
        (f"--unit U001 --reason '{PERSON} asked'", "--reason repeats some of what is to be erased"),
        ("--unit U001 --reason x --sign no-such-key", "There is none at"),
    ],
)
def test_a_refused_redaction_changes_nothing(project, options, error):
    run = project.panel(2)
    project.write_answer(run, "U001", reason=PERSON)
    head, files = project.ok(f"tally {run}")["head"], project.tree(run)
    done = project.swarm(f"redact {run} {options}")
    assert done.code == 1 and error in done.err
    replayed = project.ok(f"replay {run}")
    assert (replayed["head"], replayed["checked"]["erased"], project.tree(run)) == (head, 0, files)


def test_redacting_twice_records_once(project):
    run = project.panel(2)
    statuses = [project.ok(f"redact {run} --context pitch --reason leak")["status"] for _ in range(2)]
    assert statuses == ["redacted", "unchanged"] and len(project.events(run, "Redacted")) == 1


def test_a_run_whose_agents_are_at_work_is_not_redacted(project, agent):
    run, script = project.panel(1), "wait_for('go'); answer()"
    with background(project, f"run {run} {agent.does(script)}") as process:
        until(agent.starts)
        assert "Agents are at work" in project.swarm(f"redact {run} --context pitch --reason leak").err
        agent.release()
        assert process.wait(60) == 0


def test_a_page_with_proof_is_removed_and_a_new_one_verifies_with_its_caveat(project, tmp_path):
    run = project.panel(1)
    project.write_answer(run, "U001", reason=PERSON)
    head = project.ok(f"tally {run}")["head"]
    page = Path(project.ok(f"report {run} --proof")["file"])
    project.ok(f"redact {run} --unit U001 --reason asked")
    assert not page.exists()
    project.ok(f"report {run} --proof")
    other = Project(tmp_path / "stranger")
    assert other.swarm(["verify", page, "--head", head]).code == 1
    assert other.ok(["verify", page, "--head", head, "--allow", "redacted"])["status"] == "qualified"
    other.ok(["import", page])
    assert holding(other, PERSON) == [] and "erased U001: asked" in project.swarm("audit").out


def test_an_image_is_erased(project):
    (project.root / "ad.png").write_bytes(picture := base64.b64decode(ONE_PIXEL))
    run = project.ok("init --definition panel.json --profile profile.json --context pitch=ad.png --n 1")["run"]
    other = project.ok("init --definition panel.json --profile profile.json --context pitch=ad.png --n 2")["run"]
    project.ok(f"briefs {run}")
    assert f"swarm redact {other} --context pitch" in project.swarm(f"redact {run} --context pitch --reason face").out
    project.ok(f"redact {other} --context pitch --reason face")
    assert not any(picture in path.read_bytes() for path in (project.root / ".bmad-plus").rglob("*") if path.is_file())
    assert_whole(project, run)


def test_a_follow_up_that_copied_a_row_loses_it_too(project, agent):
    run = customers(project)
    for unit in "abc":
        project.write_answer(run, unit)
    project.ok(f"tally {run}")
    later = project.ok(f"init --definition fanout.json --from {run}")["run"]
    project.ok(f"plan {later}")
    assert project.ok(f"redact {run} --unit a --reason asked")["runs"] == [run, later]
    assert holding(project, PERSON) == []
    assert project.swarm(f"run {later} {agent.does('answer()')} --json").json["verified"] and agent.units() == [
        "b",
        "c",
    ]
