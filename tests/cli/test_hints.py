"""A command that a result suggests works as it is printed."""

import json
import shlex

import pytest

from tests.starters.test_run_folder import json_folder
from tests.support.mock_endpoint import MockEndpoint, error
from tests.support.project import PANEL
from tests.support.study import INPUTS, Buyers


def suggested(out, lead):
    [line] = [line for line in out.splitlines() if line.startswith(lead)]
    return line.partition(": swarm ")[2]


@pytest.mark.parametrize("study", [False, True])
def test_after_an_error_the_run_is_named_with_its_agents_options(project, study):
    buyers = Buyers(project)
    buyers.also("exit 3")
    project.write("typed.md", "Plain coffee for 9 euros.\n")
    line = buyers.line() if study else f"run {INPUTS} --context pitch=typed.md --n 6 {buyers.agent}"
    out = project.swarm(f"{line} --wave 5 --timeout 20").out
    assert "Once that is mended" in out and "same command" not in out
    buyers.also("")
    hint = suggested(out, "To change an option")
    assert f"{buyers.agent} --wave 5 --timeout 20 -d " in hint
    assert project.ok(hint)["run"] == project.ok("inspect latest")["run"]["id"]


def test_the_hint_has_a_folders_saved_options_and_the_typed_address(project, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy-key")
    monkeypatch.setenv("no_proxy", "*")
    json_folder(project)
    saved = json.loads((project.root / "swarm/tea/options.json").read_text("utf-8"))
    saved |= {"agent": "openai", "model": "m", "price": [1, 2], "params": {"stop": ["x"]}, "n": 2}
    project.write("swarm/tea/options.json", json.dumps(saved))
    with MockEndpoint(lambda _: error(404)) as server:
        url = server.url
        hint = suggested(
            project.swarm(f"run swarm/tea --base-url {url}?code=s3 --max-tokens 9").out, "To change an option"
        )
    options = shlex.split(hint)[2:]
    assert dict(zip(options[::2], options[1::2], strict=True)) == {
        "--agent": "openai",
        "--model": "m",
        "--base-url": f"{url}?[redacted-d06f]",
        "--max-tokens": "9",
        "--param": 'stop=["x"]',
        "--price": "1,2",
        "-d": str(project.root),
    }


def test_a_key_in_a_command_is_not_printed_again(project):
    done = project.swarm(f"run {PANEL} --n 1 --agent command --command 'false --api-key hunter2'")
    assert "--command 'false --api-key " in done.out and "hunter2" not in done.out + done.err


def test_a_name_that_fits_a_run_and_its_refusal_means_the_run(project):
    refused = project.panel(30)
    name = refused.rsplit("-", 2)[0]
    approved = project.ok(f"approve {name} --yes")["run"]
    assert project.ok(f"inspect {name}")["run"]["id"] == approved != refused
    assert project.swarm(f"inspect {refused} --json").json["run"]["id"] == refused
    project.panel()
    assert "is part of 3 run ids" in project.swarm(f"inspect {name}").err


def test_a_name_that_fits_a_run_and_another_runs_refusal_is_ambiguous(project):
    project.panel(30)
    assert "is part of 2 run ids" in project.swarm(f"inspect {project.panel().rsplit('-', 2)[0]}").err


def test_models_with_commas_are_pointed_to_vary(project):
    line = f"run {PANEL} --n 1 --agent command --command true --dry-run --model"
    assert "--vary model=a,b" in project.swarm(f"{line} a,b").err
    assert "--vary" not in project.swarm(f"{line} a").err


def test_a_starter_leads_to_run_first(project):
    *_, run, init = project.swarm("new jury plan").out.splitlines()
    assert run.startswith("Next: swarm run swarm/plan ")
    assert init.startswith("Or, ") and init.endswith("swarm init swarm/plan")


def test_the_hint_for_a_fanout_that_works_in_the_project_says_so(project):
    out = project.swarm(f"run {project.fanout()} --no-isolate --agent command --command false").out
    assert "--no-isolate" in suggested(out, "To change an option")
