"""What every result says of its answers in our own words, whatever the disclosure claims."""

import html
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from ledger.core.provenance import _command
from tests.results.samples import tallied
from tests.support.mock_endpoint import MockEndpoint, Raw, Said, completion, valid
from tests.support.project import FILES, PANEL
from tests.verify.test_caveats import says

NOT_PEOPLE = "The units are simulated, not people."


def page_of(project, run):
    return html.unescape(Path(project.ok(f"report {run}")["file"]).read_text("utf-8"))


def test_every_result_says_that_no_people_answered_whatever_the_disclosure_claims(project):
    project.write("panel.json", FILES["panel.json"] | {"disclosure": "Real customers, by phone."})
    told, line = f"{NOT_PEOPLE} A model or a program gave their answers.", f"run {PANEL} --n 2 {says(project, True)}"
    run, other, study = (project.ok(f"{line} {more}")["run"] for more in ("--seed 1", "--seed 2", "--repeat 2"))
    lines = [f"{verb} {one}" for verb in ("verify", "show", "tally", "replay", "report") for one in (run, study)]
    for command in (*lines, f"{line} --new", f"compare {run} {other}", f"export {run} --out rows.csv"):
        assert f"Provenance: {told}" in project.swarm(command).out, command
        assert project.swarm(f"{command} --json").json["provenance"] == told, command
    assert told in page_of(project, run) and told in page_of(project, study)
    assert f"phone.\n\n> {NOT_PEOPLE}\n" in project.tree(run)["tally.md"].decode().replace("\\", "")
    assert (project.root / "rows.csv").read_text("utf-8").count(told) == 2


def test_answers_that_were_handed_in_are_not_said_to_be_a_models(project):
    run = tallied(project, "y-")
    handed_in = f"{NOT_PEOPLE} Their answers were handed in, and what wrote them is not on record."
    assert project.swarm(f"verify {run} --json").json["provenance"] == handed_in
    project.ok(f"run {run} {says(project, True)}")
    assert "gave some answers. The rest were handed in" in project.swarm(f"verify {run}").out


def test_a_script_with_a_models_name_is_named_and_so_is_its_one_voice(project):
    run = project.ok(f"run {PANEL} --n 12 {says(project, True)} --model gpt-5")["run"]
    found, text = project.ok(f"verify {run}"), project.swarm(f"verify {run}").out
    [answerer] = found["claims"][0]["answerers"]
    assert (answerer["answers"], answerer["model"], answerer["modelName"]) == (12, "gpt-5", "declared")
    told = f"command/gpt-5 (12), from the command `{answerer['command']}`. The model's name was only declared"
    assert told in text and told in page_of(project, run) and str(project.root) not in answerer["command"]
    [voice] = (warning for warning in found["warnings"] if "voice repeated" in warning)
    assert f"Warning: {voice}" in text


@pytest.mark.parametrize(("stated", "name"), [("small", "stated"), ("model.gguf", "stated"), (None, "declared")])
def test_a_server_is_named_by_its_host_with_who_named_the_model(project, stated, name):
    with MockEndpoint(lambda sent: Raw(200, completion(stated, Said(valid(sent))))) as server:
        run = project.ok(f"run {PANEL} --n 2 --agent openai --base-url {server.url} --model small")["run"]
    told = f"openai/{stated or 'small'} (2), from the server {urlsplit(server.url).netloc}."
    assert told in project.swarm(f"verify {run}").out and told in page_of(project, run)
    assert project.ok(f"verify {run}")["claims"][0]["answerers"][0]["modelName"] == name


@pytest.mark.parametrize(
    ("words", "shown"),
    [
        ("/usr/bin/python3 -S /home/ana/yes.py", "python3 -S yes.py"),
        ("curl -u me:hunter -H X-Key:hunter https://host/hunter", "curl -u … -H …"),
        ("env KEY=hunter ./ask --token=hunter -phunter --key hunter Hunter22", "env … ask --token … -p … --key …"),
    ],
)
def test_a_command_is_shown_without_what_may_be_a_credential_or_a_path(words, shown):
    assert _command(words.split()) == shown
