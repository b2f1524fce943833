import json
import re
import shutil

import pytest

import ledger
from tests.replay.forging import Forgery, mismatch
from tests.support.project import FILES, PANEL, overridden
from tests.support.scripted import assert_whole
from tests.support.survey import WHY, answered, cards, define, surveyed, usual


@pytest.fixture
def first(project):
    """Of 12 units, U012 has no answer and U011 skipped every question."""
    define(project)
    return surveyed(project, lambda at: None if at == 11 else {} if at == 10 else usual(at))


@pytest.fixture
def agent(project):
    project.write("agent.sh", 'cat > /dev/null; echo "{\\"id\\": \\"$SWARM_UNIT\\", \\"sways\\": true}"')
    return ["--agent", "command", "--command", f"sh {project.root / 'agent.sh'}"]


def followed(project, run, where="buys=false"):
    made = ledger.init("why.json", from_run=run, where=where, directory=project.root).run
    project.ok(f"briefs {made}")
    return answered(project, made, lambda at: {"sways": at < 2})


def test_a_follow_up_asks_the_same_units_with_what_each_said(project, first, agent):
    head = project.ok(f"show {first}")["head"]
    ran = project.ok(["run", "--definition", "why.json", "--from", first, "--where", "buys=false", *agent])
    run, theirs = ran["run"], cards(project, first)
    assert ran["verified"] and cards(project, run) == [theirs[at] for at in (1, 2, 4, 5, 7, 8)]
    brief = project.ok(f"show {run} U003")["brief"]
    assert f"aged {theirs[2]['age']}. You said false: My reason is number 2" in brief and "At 2.5, then?" in brief
    assert project.ok(f"inspect {run}")["run"]["from"] == {"run": first, "head": head, "where": ["buys=false"]}
    assert "it asks 6 of the 11 units that answered there, those with buys=false" in ran["warnings"][0]
    assert [rate["of"] for rate in ran["tally"]["rate"]["groups"]["earlier.appeal"].values()] == [1, 1, 2, 1, 1]
    with pytest.warns(UserWarning, match="follow-up"):
        row = ledger.rows(run, directory=project.root)[0]
    assert (row["earlier_appeal"], row["answer_sways"]) == (2, True)
    assert b"Secret" not in project.ledger(run).read_bytes()
    assert_whole(project, run)


@pytest.mark.parametrize(
    ("where", "units"),
    [
        ([], range(1, 12)),
        (["buys = Yes"], [1, 4, 7, 10]),
        (["buys!=true", "appeal>=4"], [5, 9]),
        (["appeal=1,5.0"], [1, 5, 6, 10]),
        (["price<2"], [1, 2]),
        (["extras=delivery"], [4, 8]),
        (["extras!=oat milk"], [1, 5, 9]),
        (["plans=weekly", "card.id=U002,U003"], [2]),
        (["age<=22"], [9]),
    ],
)
def test_conditions_choose_among_the_units_that_answered(project, first, where, units):
    shown = ledger.init("why.json", from_run=first, where=where, dry_run=True, directory=project.root)
    assert shown.units == tuple(f"U{number:03}" for number in units)


def test_a_skipped_question_is_said_to_be_so(project, first):
    assert "You said (no answer): (no answer)" in project.ok(["show", followed(project, first, []), "U011"])["brief"]


@pytest.mark.parametrize(
    ("options", "told"),
    [
        ("--where buys", "--where is written FIELD=VALUE"),
        ("--where byus=true", 'Did you mean "buys"?'),
        ("--where buys=maybe", "must be true or false"),
        ("--where plans=dayly", 'Did you mean "daily"?'),
        ("--where plans>2", "takes a field that is a number"),
        ("--where price=nan", "must be a number"),
        ("--where reason=no", "is free text"),
        ("--where price>99", "None of the 11 answers"),
        ("--n 3 --profile profile.json", "Leave out --profile and --n."),
        ("--definition jury.json", "its follow-up must be one too"),
    ],
)
def test_a_follow_up_that_cannot_be_made_is_refused_with_the_reason(project, first, options, told):
    done = project.swarm(overridden(f"init --definition why.json --from {first}", options))
    assert done.code == 1 and told in done.err and len(project.ok("runs")["runs"]) == 1


def test_a_condition_needs_a_run_and_the_run_needs_answers(project):
    assert "--from RUN" in project.swarm(f"init {PANEL} --n 2 --where buys=true").err
    assert "no counted answer" in project.swarm(f"init --definition panel.json --from {project.panel()}").err


def test_the_budget_holds_and_the_same_command_goes_on_after_the_approval(project, first, agent):
    project.write("_bmad/config.yaml", "swarm:\n  budget: 2\n")
    command = ["run", "--definition", "why.json", "--from", "latest", "--where", "buys=false", *agent]
    assert project.swarm(command).code == 2
    approved = project.ok("approve latest --yes")["run"]
    assert project.ok(command)["run"] == approved


def test_latest_is_the_follow_up_itself_for_another_definition(project, first):
    second = followed(project, first, [])
    project.write("third.json", WHY | {"answer": {"fields": {"sure": {"type": "boolean"}}}, "tally": {}})
    project.write("why.md", "{{unit.id}} said {{earlier.sways}}.")
    third = project.ok("init --definition third.json --from latest")["run"]
    assert project.ok(f"inspect {third}")["run"]["from"]["run"] == second


def test_replay_holds_it_to_the_earlier_run_where_that_is_at_hand(project, first, tmp_path):
    run = followed(project, first)
    project.ok(f"report {run} --proof --out why.html")
    assert "those with buys=false" in " ".join(ledger.verify("why.html", directory=project.root).notes)
    project.ok(f"void {first} U002 --reason Later")
    assert any(f"are those of run {first}" in note for note in project.ok(f"replay {run}")["notes"])
    shutil.copy(project.ledger(run), alone := tmp_path / "alone.db")
    assert any("is not at hand" in note for note in ledger.replay(alone, directory=tmp_path).notes)


def change_answers(forgery, **said):
    groups = forgery.payload("RunCreated")["origin"]["answers"]
    groups[0] = forgery.blob(json.dumps([one | said for one in json.loads(forgery.blobs[groups[0]])]).encode())


@pytest.mark.parametrize(
    ("forge", "told"),
    [
        (lambda f: f.payload("RunCreated")["origin"].update(head="0" * 64), "which that log does not have"),
        (lambda f: f.payload("RunCreated")["origin"].update(where=[]), "are not those of run"),
        (lambda f: f.payload("RunCreated")["origin"].update(among=6), "are not those of run"),
        (lambda f: f.change_cards("RunCreated", lambda card: card | {"segment": "x"}), "are not those of run"),
        (lambda f: change_answers(f, extras=[]), "are not those of run"),
        (lambda f: change_answers(f, buys=True), "do not meet its conditions"),
        (lambda f: f.payload("RunCreated")["requires"].remove("follow-up"), "the recorded requires"),
    ],
)
def test_a_forged_origin_is_found(project, first, forge, told):
    run = project.ok(f"init --definition why.json --from {first} --where buys=false")["run"]
    forge(forgery := Forgery(project.ledger(run)))
    forgery.write()
    assert told in mismatch(project, run)["problem"]
    shutil.copy(project.ledger(run), project.root / "sent.db")
    assert told in ledger.verify("sent.db", directory=project.root).problem


def test_a_redaction_erases_what_the_brief_quoted_and_both_runs_still_replay(project, first):
    run = followed(project, first)
    project.ok(f"redact {first} --unit U002 --reason Asked")
    assert "but for 1 redacted unit" in " ".join(project.ok(f"replay {run}")["notes"])
    project.ok(f"redact {run} --unit U002 --reason Asked")
    held = b"".join([project.ledger(run).read_bytes(), *project.tree(run).values()])
    assert b"number 1 of them" not in held and b"number 2 of them" in held
    assert project.ok(f"replay {run}")["status"] == "verified"


def test_a_fanouts_follow_up_keeps_its_scopes_and_a_row_can_be_erased(project):
    first = answered(project, project.fanout(), lambda at: {"buys": False, "reason": "Not done", "price": at})
    project.write("why.json", FILES["fanout.json"] | {"answer": WHY["answer"], "tally": {"rate": "sways"}})
    run = followed(project, first)
    assert cards(project, run) == cards(project, first)
    project.ok(f"redact {run} --unit tea --reason Asked")
    assert b"docs/tea.md" not in project.ledger(run).read_bytes() and project.ok(f"replay {run}")


def test_a_study_can_follow_up_and_vary_a_wording(project, first, agent):
    fields = {"sways": {"type": "boolean", "ask": "At {{vary.price}}, not {{earlier.price}}?"}}
    project.write("why.json", WHY | {"answer": {"required": ["sways"], "fields": fields}})
    options = ["--definition", "why.json", "--from", first, "--where", "buys=false", "--vary", "price=1,2"]
    study = project.ok(["run", *options, *agent])["run"]
    assert any(f"are those of run {first}" in note for note in project.ok(f"replay {study}")["notes"])
    assert project.ok(f"export {study} --out study.csv")["rows"] == 12


def test_a_model_is_shown_one_order_in_its_brief_its_note_and_its_schema(project, model, monkeypatch):
    define(project, {"plans": {"type": "ranking", "values": list("abcdef"), "shuffle": True}}, {}, ["plans"])
    seen = {}

    def reply(prompt):
        unit, order = re.search(r"U\d+", prompt.user)[0], prompt.schema["properties"]["plans"]["items"]["enum"]
        seen[unit] = order, prompt.user.count(json.dumps(order)[1:-1])
        return json.dumps({"id": unit, "plans": order})

    model.script = reply
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    run = project.ok(f"run {PANEL} --n 3 --seed 7 --agent openai --model m --base-url {model.url}/v1")["run"]
    assert seen == {row["unit"]: (row["order_plans"], 2) for row in ledger.rows(run, directory=project.root)}
    assert len({tuple(order) for order, _ in seen.values()}) == 3
