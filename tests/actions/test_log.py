"""The log, and who it says acted."""

import re

import pytest

from tests.support.project import answer


@pytest.fixture
def run(project):
    project.panel(27)
    run = project.panel(27, "--seed 7 --approved --by ops-lead")
    project.write_answer(run, "U001")
    project.write("reply.txt", answer("U002", buys="maybe"))
    project.ok(f"briefs {run} --by scribe")
    project.swarm(f"save {run} U002 --input reply.txt --by scribe")
    return run


def test_the_log_tells_the_story_in_a_line_per_event(project, run):
    refused = project.ok("runs")["runs"][1]["id"]
    text = re.sub(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d", "yyyy-mm-dd hh:mm:ss", project.swarm(f"log {run}").out)
    assert text.splitlines() == [
        "#  time (UTC)           who       event",
        "1  yyyy-mm-dd hh:mm:ss  ops-lead  Run created: panel of 27, seed 7, budget 26",
        f"2  yyyy-mm-dd hh:mm:ss  ops-lead  Approved over budget (27 > 26) with --approved, after the refusal of {refused}",  # noqa: E501
        "3  yyyy-mm-dd hh:mm:ss  scribe    Answer of U001 filed from its file",
        "4  yyyy-mm-dd hh:mm:ss  scribe    Briefs written for 26 units, in waves of 10",
        '5  yyyy-mm-dd hh:mm:ss  scribe    Answer of U002 refused: field "buys" must be true or false',
    ]


@pytest.mark.parametrize(
    ("filters", "numbers"),
    [
        ("--type ApprovalGranted", [2]),
        ("--type answer-filed --type answer_refused", [3, 5]),
        ("--unit U001", [3]),
        ("--unit U002", [4, 5]),
        ("--unit U002 --type AnswerRefused", [5]),
        ("--type Tallied", []),
    ],
)
def test_filters_keep_the_events_numbers(project, run, filters, numbers):
    assert [event["seq"] for event in project.ok(f"log {run} {filters}")["events"]] == numbers


@pytest.mark.parametrize(("filters", "meant"), [("--type Talied", "Tallied"), ("--unit u001", "U001")])
def test_a_misspelt_filter_is_an_error_and_not_an_empty_log(project, run, filters, meant):
    done = project.swarm(f"log {run} {filters}")
    assert done.code == 1 and f'Did you mean "{meant}"?' in done.err


def test_json_has_the_whole_events(project, run):
    logged = project.ok(f"log {run}")
    assert list(logged["events"][2]) == ["seq", "time", "type", "version", "actor", "summary", "payload", "hash"]
    assert logged["events"][2]["payload"]["answer"] == answer("U001")
    assert logged["head"] == logged["events"][-1]["hash"]


def test_a_ledger_file_alone_tells_the_same_story(project, run, tmp_path):
    (copy := tmp_path / "sent.db").write_bytes(project.ledger(run).read_bytes())
    assert project.ok(["log", copy]) == project.ok(["log", run])


def last_actor(project, options=""):
    run = project.ok(f"init --definition jury.json {options}")["run"]
    return project.events(run)[0]["actor"]


def test_the_actor_is_the_flag_else_the_variable_else_the_login(project, monkeypatch):
    def named(options=""):
        actor = last_actor(project, options)
        return actor["name"], actor["source"]

    monkeypatch.setenv("LOGNAME", "build-user")
    monkeypatch.setenv("SWARM_ACTOR", " ")
    assert named() == ("build-user", "login")
    monkeypatch.setenv("SWARM_ACTOR", "night-job")
    assert named() == ("night-job", "env")
    assert named("--by ' équipe '") == ("équipe", "flag")


def test_a_user_with_no_name_is_unknown(project, monkeypatch):
    for name in ("LOGNAME", "USER", "LNAME", "USERNAME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("os.getuid", lambda: 987654)
    assert last_actor(project)["name"] == "unknown"


@pytest.mark.parametrize("name", ["", " ", "x" * 201])
def test_a_blank_or_endless_name_is_refused(project, name):
    assert "1 to 200 characters" in project.swarm(["init", "--definition", "jury.json", "--by", name]).err
    assert project.ok("runs")["runs"] == []


def test_the_assistant_that_relayed_a_command_is_named(project, monkeypatch):
    assert last_actor(project)["assistant"] is None
    monkeypatch.setenv("CLAUDECODE", "1")
    assert last_actor(project, "--by ops-lead --approved")["assistant"] == "claude-code"
    assert "  ops-lead via claude-code  " in project.swarm("log latest").out
    assert "Approved by ops-lead via claude-code at " in project.swarm("inspect latest").out
