"""Every output credits an answer to whoever gave it, and to nobody else."""

from pathlib import Path

import pytest

import ledger
from tests.support.project import answer
from tests.support.scripted import Scripted


@pytest.fixture
def scripted(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return Scripted(tmp_path / "scripted")


def credits(project, run):
    return [(row["source"], row["model"]) for row in ledger.rows(run, directory=project.root)]


def page(project, *runs):
    return Path(project.ok(["report", *runs])["file"]).read_text("utf-8")


def lines_with(text, *words):
    return [line for line in text.splitlines() if all(word in line for word in words)]


def test_a_model_that_only_refused_is_not_credited_with_answers_typed_in_afterwards(project, scripted):
    run, other = project.panel(2), project.panel(2)
    refuses = scripted.does("print('I refuse')")
    assert project.swarm(f"run {run} {refuses} --model refuser").code == 1
    project.ok(f"run {other} {scripted.does('answer()')} --model willing")
    for unit in ("U001", "U002"):
        project.write("reply.txt", answer(unit))
        project.ok(f"save {run} {unit} --input reply.txt")
    outputs = {"tally": project.swarm(f"tally {run}").out, "show": project.swarm(f"show {run}").out}

    assert credits(project, run) == [("save", None)] * 2
    assert project.ok(f"show {run}")["sources"] == {"save": 2}
    source = project.ok(f"show {run} U001")["source"]
    assert source == {"via": "save", "agent": None, "model": None, "attempt": None, "reused": None}
    for format in ("csv", "jsonl", "sqlite"):
        exported = Path(project.ok(f"export {run} --format {format} --out out.{format}")["file"]).read_bytes()
        assert b"It is close by" in exported and b"refuser" not in exported
    for flag in ("", "--json"):
        compared = project.swarm(f"compare {run} {other} {flag}").out
        assert "willing" in compared and "refuser" not in compared
    for text in outputs.values():
        [credit] = lines_with(text, "Answers from", "save")
        assert "refuser" not in credit
    for text in (page(project, run), page(project, run, other)):
        assert "no model on record, handed in by save (2)" in text and not lines_with(text, "refuser", "from the")


def test_a_fanout_agents_own_answer_file_is_its_own(project, scripted):
    run = project.fanout()
    writes = "write(prompt.split()[-1], json.dumps({'id': unit, 'buys': True, 'reason': 'Written'})); print('Done')"
    project.ok(f"run {run} --no-isolate {scripted.does(writes)} --model writer")
    assert {event["payload"]["via"] for event in project.events(run, "AnswerFiled")} == {"file"}
    assert credits(project, run) == [("agent", "command/writer")] * 2
    assert project.ok(f"show {run}")["sources"] == {"command/writer": 2}


def test_an_answer_that_was_voided_and_given_again_is_the_second_models(project, scripted):
    run, answers = project.panel(2), scripted.does("answer()")
    project.ok(f"run {run} {answers} --model first")
    project.ok(f"void {run} U002 --reason Duplicate")
    project.ok(f"run {run} {answers} --model second")
    assert credits(project, run) == [("agent", "command/first"), ("agent", "command/second")]
    assert project.ok(f"show {run}")["sources"] == {"command/first": 1, "command/second": 1}
    assert project.ok(f"show {run} U002")["source"]["attempt"] == project.events(run, "AgentStarted")[-1]["seq"]
