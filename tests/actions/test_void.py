import json

import pytest

from tests.support.project import answer


@pytest.fixture
def run(project):
    run = project.jury()
    project.write_answer(run, "J001")
    return run


def test_voiding_reopens_the_unit_and_keeps_the_old_answer_in_the_log(project, run):
    project.ok(f"void {run} J001 --reason 'saw the others' --by ops-lead")
    assert "answers/J001.json" not in project.tree(run)
    assert project.swarm(f"check {run} --json").json["pending"][0]["reason"] == "the answer was voided"
    assert project.ok(f"briefs {run}")["pending"] == 3
    filed, voided = project.events(run, "AnswerFiled", "AnswerVoided")
    assert (filed["payload"]["answer"], voided["actor"]["name"]) == (answer("J001"), "ops-lead")


def test_every_later_tally_discloses_it(project, run):
    project.ok(f"void {run} J001 --reason 'saw the others' --by ops-lead")
    project.write_answer(run, "J001", buys=False)
    for _ in range(2):
        assert "voided by ops-lead: saw the others" in project.swarm(f"tally {run}").err
        tree = project.tree(run)
        assert b"saw the others" in tree["tally.md"] and b"saw the others" in tree["tally.json"]
        assert json.loads(tree["tally.json"])["rate"]["all"] == {"yes": 0, "of": 1, "rate": 0}
    assert project.ok(f"replay {run}")["status"] == "verified"


def test_an_edit_made_before_the_voiding_does_not_become_the_new_answer(project, run):
    project.ok(f"tally {run}")
    project.write_answer(run, "J001", buys=False)
    project.ok(f"void {run} J001 --reason edited")
    assert project.ok(f"tally {run}")["tally"]["units"]["valid"] == 0
    assert len(project.events(run, "AnswerRefused")) == 1


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ("J002 --reason why", "has no valid answer to void"),
        ("J009 --reason why", "Unknown unit J009"),
        ("J001 --reason ' '", "--reason must say why"),
        ("J001", "--reason"),
    ],
)
def test_voiding_needs_an_answer_and_a_reason(project, run, arguments, error):
    done = project.swarm(f"void {run} {arguments}")
    assert done.code == 1 and error in done.err
    assert project.ok(f"inspect {run}")["counts"]["valid"] == 1


def test_an_agent_may_not_void(project, run, monkeypatch):
    monkeypatch.setenv("SWARM_INSIDE", run)
    assert "cannot void an answer" in project.swarm(f"void {run} J001 --reason mine").err
    assert project.events(run, "AnswerVoided") == []
