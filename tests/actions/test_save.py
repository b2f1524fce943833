import json

import pytest

from tests.support.project import answer


def save(project, run, reply, unit="J001"):
    project.write("reply.txt", reply)
    return project.swarm(f"save {run} {unit} --input reply.txt")


@pytest.mark.parametrize(
    ("reply", "error"),
    [
        (answer("J001", buys="yes"), 'Reply of unit J001 refused: field "buys" must be true or false.'),
        (answer("J002"), 'Reply of unit J001 refused: id is "J002", expected "J001".'),
        ("I would rather not.", "No JSON object found in the reply filed for unit J001."),
        ("", "No JSON object found in the reply filed for unit J001."),
        (json.dumps(answer("J001")) + " " * (2 << 20), "Reply exceeds 1048576 bytes."),
    ],
    ids=["wrong type", "wrong id", "prose", "empty", "oversized"],
)
def test_a_refused_reply_is_recorded_and_changes_nothing_else(project, reply, error):
    run = project.jury()
    before = project.tree(run)
    done = save(project, run, reply)
    assert done.code == 1 and done.err.startswith(f"Swarm: {error}")
    assert [event["payload"]["via"] for event in project.events(run, "AnswerRefused")] == ["save"]
    assert project.tree(run) == before
    assert project.ok(f"inspect {run}")["counts"]["missing"] == 3
    assert project.ok(f"replay {run}")["checked"]["refusals"] == 1


def test_a_second_reply_is_recorded_and_the_first_is_kept(project):
    run = project.jury()
    assert save(project, run, answer("J001")).code == 0
    assert "Unit J001 already has a valid answer; it is kept." in save(project, run, answer("J001", buys=False)).err
    assert json.loads(project.tree(run)["answers/J001.json"])["buys"] is True
    assert [event["payload"]["cause"] for event in project.events(run, "AnswerRefused")] == ["answered"]


def test_the_units_own_file_comes_first_and_other_files_wait(project):
    run = project.jury()
    project.write_answer(run, "J001")
    project.write_answer(run, "J002")
    assert save(project, run, answer("J001", buys=False)).code == 1
    assert [(e["payload"]["unit"], e["payload"]["via"]) for e in project.events(run, "AnswerFiled")] == [
        ("J001", "file")
    ]


def test_an_invalid_file_is_recorded_before_a_reply_replaces_it(project):
    run = project.jury()
    path = project.write_answer(run, "J001", "{oops")
    assert save(project, run, answer("J001")).code == 0
    assert [event["type"] for event in project.events(run)][1:] == ["AnswerRefused", "AnswerFiled"]
    assert json.loads(path.read_bytes()) == answer("J001")


def test_saving_leaves_the_run_record_as_it_was(project):
    run = project.jury()
    before = project.tree(run)["run.json"]
    assert save(project, run, answer("J001")).code == 0
    assert project.tree(run)["run.json"] == before


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ("j001 --input pitch.md", 'Did you mean "J001"?'),
        ("J001", "save needs --input FILE"),
        ("J001 --input absent.txt", "Reply does not exist: absent.txt"),
        ("J001 --input ../reply.txt", "must be inside the project"),
        ("J001 --input .", "is not a regular file"),
    ],
)
def test_a_slip_in_the_command_is_no_refusal_of_the_unit(project, arguments, error):
    run = project.jury()
    assert error in project.swarm(f"save {run} {arguments}").err
    assert len(project.events(run)) == 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_dash_reads_standard_input(project, encoding):
    run = project.jury()
    reply = json.dumps(answer("J001", reason="très bien"), ensure_ascii=False).encode(encoding)
    assert project.spawn(f"save {run} J001 --input -", input=reply).code == 0
    assert json.loads(project.tree(run)["answers/J001.json"])["reason"] == "très bien"


def test_an_endless_standard_input_is_refused(project):
    assert "Reply exceeds" in project.spawn(f"save {project.jury()} J001 --input -", input=b"y\n" * (2 << 20)).err
