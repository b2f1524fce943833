"""What an endpoint is sent, and what is made of its reply."""

import json
import subprocess
import sys

import pytest

import ledger
from ledger.agents.endpoints.responses import PromptCuts
from tests.support.mock_endpoint import Raw, Said, completion, error, valid
from tests.support.project import PANEL
from tests.support.scripted import make_repository


def test_a_panel_is_answered_tallied_and_replayed_over_connections_that_stay_open(each, panel, server, project):
    ran = panel("--wave 2", n=12, agent=each)
    assert (ran["status"], ran["verified"], ran["sources"]) == ("complete", True, {f"{each}/m": 12})
    assert len({sent.port for sent in server.sent}) <= 2
    assert "A café crème" in server.sent[0].text


def test_no_grammar_is_asked_to_end_a_text_in_mid_sentence(panel, server):
    def overrunning(sent):
        reply = valid(sent, reason="long " * (2 if "maxLength" in json.dumps(sent.schema) else 1000))
        return Raw(200, completion("m", Said(reply)), {"Server": "llama.cpp"})

    server.script = overrunning
    assert "is longer than" in panel(n=1)["missing"][0]["reason"]


@pytest.mark.parametrize("starter", ["panel", "jury"])
def test_a_server_is_told_no_folder_of_the_users(each, starter, project, server):
    project.ok(f"new {starter} tea")
    server.script = lambda _: "No."
    project.swarm(f"run swarm/tea --agent {each} --model m")
    assert all(" to .bmad-plus/swarm/runs/" in sent.text for sent in server.sent) and server.sent
    assert not any(str(project.root.parent) in str(sent) for sent in server.sent)


@pytest.mark.parametrize(
    ("model", "level", "more", "sent"),
    [
        ("claude-sonnet-5-5", "off", "", {"thinking": {"type": "between_tools"}}),
        ("claude-haiku-5-5", "off", "", {"thinking": {"type": "disabled"}}),
        ("claude-opus-5", "off", "", {"thinking": {"type": "disabled"}}),
        ("claude-opus-5-5", "low", "", {"thinking": {"type": "adaptive"}, "output_config": {"effort": "low"}}),
        ("claude-haiku-4-5", "low", "", {"thinking": {"type": "enabled", "budget_tokens": 2048}, "max_tokens": 6144}),
        (
            "claude-sonnet-4-20250514",
            "high",
            "--max-tokens 3000",
            {"thinking": {"type": "enabled", "budget_tokens": 1500}},
        ),
        ("claude-opus-5-5", "off", "", "always thinks"),
        ("claude-sonnet-5-6", "off", "", "always thinks"),
        ("claude-fable-5", "off", "", "always thinks"),
        ("claude-haiku-4-5", "low", "--max-tokens 1000", "a --max-tokens of 2048"),
    ],
)
def test_a_thinking_level_is_asked_for_as_the_model_takes_it(model, level, more, sent, project, server):
    steps = [{"agent": "a", "prompt": "$INPUT", "thinking": level}]
    project.write("c.json", {"agents": {"a": {"tools": ""}}, "chains": {"c": {"steps": steps}}})
    server.script = lambda _: "Done"
    done = project.swarm(f"chain c tea --file c.json --agent anthropic --model {model} {more}")
    if isinstance(sent, str):
        assert (sent in done.err, server.sent) == (True, [])
    else:
        assert sent.items() <= server.sent[0].body.items()
        assert ("output_config" in server.sent[0].body) == ("output_config" in sent)


def test_nothing_is_sent_that_was_not_given_or_required(each, panel, server):
    panel(agent=each)
    expected = {"openai": {"response_format"}, "anthropic": {"output_config", "max_tokens"}}[each]
    assert set(server.sent[0].body) == {"model", "messages", *expected}


def test_every_unit_is_held_to_one_schema_in_which_null_means_absent(each, panel, server, project):
    run = panel(agent=each)["run"]
    [schema] = {json.dumps(sent.schema) for sent in server.sent}
    assert json.loads(schema)["required"] == ["id", "buys", "reason", "price", "worry"]
    filed = json.loads((project.folder(run) / "answers/U001.json").read_bytes())
    assert filed == {"id": "U001", "buys": True, "reason": "It is close by"}


def test_under_a_schema_the_request_says_whose_answer_it_is_and_without_one_the_reply_must(panel, server, project):
    server.script = lambda sent: valid(sent, id="customer 1")
    ran = panel()
    assert (ran["status"], ran["verified"]) == ("complete", True)
    assert json.loads((project.folder(ran["run"]) / "answers/U002.json").read_bytes())["id"] == "U002"
    assert len(panel("--param response_format=null")["missing"]) == 3
    assert "response_format" not in server.sent[-1].body


def test_our_validator_still_decides(panel, server):
    server.script = lambda sent: valid(sent, price=-1)
    assert '"price"' in panel(n=1)["missing"][0]["reason"]
    assert "could not be accepted" in server.sent[1].text


def test_a_server_that_refuses_the_schema_is_asked_without_one_once_and_on_record(each, panel, server, project):
    server.script = lambda sent: error(400, "Unknown field") if sent.schema else valid(sent)
    ran = panel("--wave 1", agent=each)
    assert (ran["status"], [bool(sent.schema) for sent in server.sent]) == ("complete", [True, False, False, False])
    finishes = project.events(ran["run"], "AgentFinished")
    assert ["refused the schema" in json.dumps(event) for event in finishes] == [True, False, False]
    assert sum("refused the schema" in warning for warning in ran["warnings"]) == 1


def test_one_units_bad_request_does_not_cost_the_others_their_schema(panel, server):
    server.script = lambda sent: error(400, "Too long") if sent.unit == "U001" else valid(sent)
    assert [unit["id"] for unit in panel("--wave 1")["missing"]] == ["U001"]
    assert all(sent.schema for sent in server.sent if sent.unit != "U001")


def test_parameters_are_sent_and_recorded_and_compare_names_those_that_differ(each, panel, server, project):
    a = panel("--temperature 0.2 --max-tokens 300 --param top_p=0.9", agent=each)["run"]
    assert {"temperature": 0.2, "max_tokens": 300, "top_p": 0.9}.items() <= server.sent[0].body.items()
    assert "temperature=0.2" in json.dumps(project.events(a, "AgentStarted")[0])
    b = panel("--temperature 1 --max-tokens 300", agent=each)["run"]
    found = {one["what"]: (one["a"], one["b"]) for one in project.ok(f"compare {a} {b}")["comparison"]["differences"]}
    assert found == {"temperature": ("0.2", "1.0"), "param top_p": ("0.9", "not set")}


def test_a_parameter_joins_the_schema_in_their_common_field(panel, server):
    panel("""--param 'output_config={"effort": "low"}'""", agent="anthropic")
    assert (server.sent[0].body["output_config"]["effort"], bool(server.sent[0].schema)) == ("low", True)


def test_the_same_command_goes_on_with_its_run_and_another_temperature_does_not(panel, server):
    server.script = lambda sent: "No." if sent.unit == "U002" else valid(sent)
    first = panel("--temperature 0")["run"]
    server.script = valid
    assert first in str(panel("--temperature 1"))
    assert panel("--temperature 1 --new")["run"] != first
    assert panel("--temperature 0")["run"] == first


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("--agent openai", "needs --model"),
        ("--agent claude --temperature 1", "takes no --base-url"),
        ("--param top_p", "NAME=JSON"),
        ("--param effort=low", "A text needs quotes"),
        ("--param top_p=0,9", "--param top_p=0.9"),
        ("--param top_p=.9", "--param top_p=0.9"),
        ("--param logprobs=False", "--param logprobs=false"),
        ("--param reasoning={effort:low}", "Keep its quotes from the shell"),
        ("--vary temperature=0,1", "one run for each value"),
        ("--price 0,25", "a decimal comma"),
        ("--param top_p=NaN", "must be a JSON value"),
        ("--param a=1 --param a=2", "given twice"),
        ("--param temperature=1 --temperature 1", "given twice"),
        ("--max-tokens 20 --param max_completion_tokens=50", "given twice"),
        ("--param max_tokens=500.0", "must be an integer"),
        ("--param 'max_completion_tokens=\"500\"'", "must be an integer"),
        ("--param stream=true", 'cannot set "stream"'),
        ("--temperature nan", "--temperature takes"),
        ("--max-tokens 0", "--max-tokens must be"),
        ("--price 1", "--price takes IN,OUT"),
        ("--price 0,15,0,60", "--price takes IN,OUT"),
        ("--base-url 127.0.0.1:8080", "must be an http://"),
        ("--base-url http://me:secret@127.0.0.1:1/v1", "may not hold a user or a password"),
    ],
)
def test_a_slip_is_refused_before_anything_is_recorded(options, said, project, server):
    agent = "" if "--agent" in options else "--agent openai --model m"
    done = project.swarm(f"run {PANEL} --n 2 {agent} {options}")
    assert (done.code, said in done.err, "secret" in done.err) == (1, True, False), done.err
    assert (project.ok("runs")["runs"], server.sent) == ([], [])


def test_work_that_needs_tools_is_refused(project):
    assert (
        "has no tools" in project.swarm("run --definition fanout.json --units units.json --agent openai --model m").err
    )


def test_python_takes_the_same_options_and_so_does_a_runs_folder(project, server):
    saved = {"schemaVersion": 1, "definition": "../jury.json", "agent": "openai", "model": "m", "maxTokens": 99}
    project.write("saved/options.json", saved | {"params": {"top_p": 0.5, "seed": 1}, "price": [1, 10]})
    ran = ledger.run("saved", base_url=server.url, temperature=0, params={"seed": 2}, directory=project.root)
    assert (ran.succeeded, ran.bill.cost_usd) == (True, 0.006)
    assert {"max_tokens": 99, "top_p": 0.5, "seed": 2, "temperature": 0}.items() <= server.sent[0].body.items()


def test_a_chain_whose_steps_need_no_tools_is_priced_and_run(each, project, server):
    steps = [{"agent": "a", "prompt": "First: $INPUT"}, {"agent": "a", "prompt": "Then: $INPUT"}]
    project.write("c.json", {"agents": {"a": {"tools": "", "system": "Be brief"}}, "chains": {"c": {"steps": steps}}})
    server.script = lambda sent: sent.text.upper()
    line = f"chain c tea --file c.json --agent {each} --model m --price 1,10"
    assert project.ok(f"{line} --dry-run")["estimate"]["costUsd"] == pytest.approx(0.021, abs=0.001)
    assert project.ok(line)["output"] == "THEN: FIRST: TEA"
    assert "Be brief" in json.dumps(server.sent[0].body)


def test_a_step_with_no_tools_is_told_no_folder_that_an_earlier_one_named(project, server):
    steps = [{"agent": "a", "prompt": "First: $INPUT"}, {"agent": "a", "prompt": "Then: $INPUT"}]
    project.write("c.json", {"agents": {"a": {"tools": ""}}, "chains": {"c": {"steps": steps}}})
    server.script = lambda _: f"I read {project.root}/tea.md"
    ran = project.ok("chain c tea --file c.json --agent openai --model m")
    assert server.sent[1].text == "Then: I read [project]/tea.md"
    project.ok(f"replay {ran['run']}")


def test_an_endpoint_can_review_what_a_program_coded(project, server, tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "none"))
    make_repository(project)
    project.write("issues/7-tea.md", "# Tea\n\n## Acceptance criteria\n\n- There is tea.\n")
    server.script = lambda _: json.dumps({"id": "7", "summary": "Met.", "findings": [], "verdict": "Approved"})
    coder = [
        "--coder",
        "command",
        "--command",
        f"{sys.executable} -c \"print(open('tea', 'w').write('green'))\" {{tools}}",
    ]
    judge = ["--reviewer", "openai", "--reviewer-model", "m", "--temperature", "0"]
    slip = project.swarm(["review", "issues/7-tea.md", *coder, "--reviewer", "openai", "--model", "m"])
    assert "needs --reviewer-model" in slip.err
    assert project.ok(["review", "issues/7-tea.md", *coder, *judge])["status"] == "approved"
    assert server.sent[0].schema["properties"]["id"]["enum"] == ["7"]
    assert ("+green" in server.sent[0].text, server.sent[0].body["temperature"]) == (True, 0)


def test_a_prompt_that_the_server_cut_in_silence_gives_no_answer(each, panel, server, project):
    project.write("pitch.md", "Coffee comes to your door every single morning. " * 1000)
    server.script = lambda sent: Said(valid(sent), input=4096)
    ran = panel(agent=each)
    assert (len(ran["missing"]), ran["verified"]) == (3, True)
    assert "The server cut the prompt: it read 4,096 tokens" in ran["missing"][0]["reason"]
    server.script = lambda sent: Said(valid(sent), input=9200, cached=9000)
    assert panel(agent=each)["status"] == "complete"


def test_a_count_that_leaves_out_what_was_cached_is_no_cut(each, panel, server, project):
    project.write("pitch.md", "Coffee comes to your door every single morning. " * 1000)
    server.script = lambda sent: Said(valid(sent), input=60 if server.sent[1:] else 9200)
    assert (panel("--wave 1", n=8, agent=each)["status"], len(server.sent)) == ("complete", 8)


def test_a_low_count_excuses_no_prompt_that_is_longer_than_any_read_whole():
    cuts, sentence = PromptCuts(), "Coffee comes to your door every single morning. "
    assert cuts.found(sentence * 400, 60) and not cuts.found(sentence * 400, 3600)
    assert cuts.found(sentence * 2000, 4096) and cuts.found(sentence * 2000, 1)


@pytest.mark.parametrize(("counted", "missing"), [(4096, 1), (4098, 1), (4400, 0)])
def test_a_small_cut_by_ollama_is_known_by_its_count(counted, missing, panel, server, project):
    project.write("pitch.md", "Coffee comes to your door every single morning. " * 480)
    named = {"system_fingerprint": "fp_ollama"}
    server.script = lambda sent: Raw(200, completion("m", Said(valid(sent), input=counted)) | named)
    assert len(panel(n=1)["missing"]) == missing


def test_the_http_and_price_libraries_are_loaded_only_when_needed():
    code = "import sys, ledger.cli.driving, ledger.actions.run, ledger.agents.endpoints.agent\n"
    code += "print({'aiohttp', 'genai_prices'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout.strip() == b"set()"


@pytest.mark.parametrize("more", ["", "--vary model=a,b"])
def test_a_report_states_the_parameters_and_not_the_address(more, panel, project, server):
    def page(options):
        project.ok(["report", panel(options)["run"], "--out", f"{len(options)}.html"])
        return (project.root / f"{len(options)}.html").read_text("utf-8")

    told = page(f"--temperature 0.2 --param top_p=0.9 {more}")
    assert ("<code>temperature=0.2, top_p=0.9</code>" in told, server.origin in told) == (True, False)
    assert "Asked with" not in page(more)


def test_a_chain_that_needs_tools_says_how_to_do_without(project):
    assert '"tools": ""' in project.swarm("chain plan-only tea --agent openai --model m").err
