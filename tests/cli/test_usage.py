"""What every verb has in common."""

import re

import pytest

import ledger
from ledger.cli.main import VERBS
from tests.support.project import REPOSITORY


@pytest.mark.parametrize("verb", VERBS)
def test_every_verb_has_the_shared_options_and_an_example(project, verb):
    done = project.swarm([verb, "--help"])
    assert done.code == 0 and all(option in done.out for option in ("--json", "--directory", "--by"))
    assert f"swarm {verb}" in re.split(r"Examples?:", done.out)[1]


@pytest.mark.parametrize("verb", VERBS)
def test_a_usage_error_exits_1_and_is_json_when_asked(project, verb):
    text, as_json = project.swarm([verb, "--no-such"]), project.swarm([verb, "--no-such", "--json"])
    assert (text.code, text.out) == (1, "") and text.err.startswith("Swarm: ")
    assert (as_json.code, as_json.err) == (1, "")
    assert as_json.json == {"schemaVersion": 1, "status": "error", "error": text.err.strip()}


@pytest.mark.parametrize(
    ("line", "error"),
    [
        ("taly latest", 'Did you mean "tally"?'),
        ("tally", "Missing argument"),
        ("tally a b", "extra argument"),
        ("init --n many", "--n"),
        ("init", "init needs --definition FILE."),
        ("init --context pitch", "A context is written NAME=FILE: pitch"),
        ("init --context a=x --context a=y", 'Context "a" is given twice'),
        ("runs -d /no/such/folder", "The project folder does not exist"),
    ],
)
def test_a_slip_is_explained_with_exit_1(project, line, error):
    done = project.swarm(line)
    assert done.code == 1 and error in done.err


def test_shared_options_go_on_either_side_of_the_verb(project):
    project.jury()
    assert project.swarm("--json --by early briefs latest").json == project.ok("briefs latest --by late")
    assert [event["actor"]["name"] for event in project.events("latest", "BriefsWritten")] == ["early", "late"]


def test_version_names_the_distribution(project):
    done = project.swarm("--version")
    assert (done.code, done.out) == (0, f"swarm-ledger {ledger.__version__}\n")


def test_the_help_and_the_reference_list_every_verb(project):
    shown, page = project.swarm("--help").out, (REPOSITORY / "docs/reference/commands.md").read_text("utf-8")
    assert [verb for verb in VERBS if f"\n  {verb} " not in shown] == []
    assert [verb for verb in VERBS if f"[`{verb}`]" not in page] == []
