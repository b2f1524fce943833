"""How each real program fails, with its default retry settings. They wait a lot, so a program's cases run at once."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from ledger.agents.protocol import READ_TOOLS, AgentChoice, Request
from tests.support import programs
from tests.support.mock_model import Dropped, HttpError, Stopped, ToolCall

SCHEMA = {"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"], "additionalProperties": False}
NO_CREDIT = "You exceeded your current quota, please check your plan and billing details."
CASES = {
    "400": (HttpError(400, f"Refused for {programs.KEY}."), "error"),
    "401": (HttpError(401, f"Refused for {programs.KEY}."), "auth"),
    "404": (HttpError(404, "The model `x` does not exist.", "model_not_found"), "model"),
    "429": (HttpError(429, "Come back at 4pm"), "rate-limit"),
    "credit": (HttpError(429, NO_CREDIT, "insufficient_quota"), "auth"),
    "503": (HttpError(503), "outage"),
    "dropped": (Dropped(), "outage"),
    "length": (Stopped("Half a pl"), "cut-off"),
    "refusal": (Stopped("I would rather not.", "refusal"), "refused"),
}


@pytest.fixture
def agent(name, agent_for, model, tmp_path, monkeypatch):
    programs.program(name)
    programs.enter(monkeypatch, programs.environment(tmp_path / "home", model.url))
    return agent_for(AgentChoice(name))


def case_of(prompt):
    return re.search(r"CASE-(\w+)", prompt.user)[1]


def ask_each(agent, cases, **request):
    with ThreadPoolExecutor(len(cases)) as pool:
        outcomes = pool.map(lambda case: agent.ask(Request(prompt=f"CASE-{case}", timeout=300, **request)), cases)
        return dict(zip(cases, outcomes, strict=True))


@pytest.mark.parametrize("name", programs.NAMES)
def test_each_failure_is_named_and_does_not_give_the_key_away(name, agent, model):
    model.script = lambda prompt: CASES[case_of(prompt)][0]
    outcomes = ask_each(agent, CASES)
    assert {case: found.failure for case, found in outcomes.items()} == {case: CASES[case][1] for case in CASES}, {
        case: found.message for case, found in outcomes.items()
    }
    assert "Refused for [redacted]" in outcomes["401"].message
    assert not any(programs.KEY in found.message + found.raw.decode() for found in outcomes.values())
    assert outcomes["length"].tokens or name == "codex"
    assert name != "claude" or list(map(case_of, model.prompts)).count("401") <= 2


@pytest.mark.parametrize("name", ["claude"])
def test_claude_with_tools_is_left_to_retry_only_where_that_saves_work(agent, model):
    def script(prompt):
        if (case := case_of(prompt)) != "midway":
            return CASES[case][0]
        asked = list(map(case_of, model.prompts)).count(case)
        return ToolCall("Glob", {"pattern": "*"}) if asked == 1 else HttpError(503) if asked < 5 else "Done."

    model.script = script
    outcomes = ask_each(agent, ["401", "429", "midway"], tools=READ_TOOLS)
    assert [found.failure for found in outcomes.values()] == ["auth", "rate-limit", None]
    assert all(list(map(case_of, model.prompts)).count(case) < 6 for case in ("401", "429"))


@pytest.mark.parametrize(
    ("name", "tools"), [("claude", ()), ("claude", READ_TOOLS), ("codex", READ_TOOLS), ("llm", ()), ("pi", ())]
)
def test_a_program_that_takes_a_schema_gets_it(name, agent, model, tools):
    model.script = lambda prompt: '{"id": "é"}'
    outcome = agent.ask(Request(prompt="Answer.", schema=SCHEMA, tools=tools))
    assert (outcome.failure, outcome.message, json.loads(outcome.text)) == (None, "", {"id": "é"})
    assert outcome.used_schema == (name != "pi")
    assert [prompt.schema for prompt in model.prompts] == [None if name == "pi" else SCHEMA]


@pytest.mark.parametrize(("name", "chosen"), [("claude", None), ("codex", None), ("llm", "other-model")])
def test_a_refused_schema_is_dropped_once_and_for_all(name, agent, agent_for, model, chosen):
    agent = agent_for(AgentChoice(name, chosen))
    model.script = lambda prompt: HttpError(400, "Invalid schema.") if prompt.schema else '{"id": "a"}'
    first = agent.ask(Request(prompt="Answer.", schema=SCHEMA))
    assert (first.text, first.used_schema) == ('{"id": "a"}', False) and "schema was refused" in first.message
    model.prompts.clear()
    assert agent.ask(Request(prompt="Answer.", schema=SCHEMA)).message == ""
    assert [prompt.schema for prompt in model.prompts] == [None]


@pytest.mark.parametrize("name", ["claude"])
def test_a_model_that_cannot_meet_the_schema_is_asked_without_and_both_are_billed(agent, model):
    model.script = lambda prompt: '{"name": "a"}'
    outcome = agent.ask(Request(prompt="Answer.", schema=SCHEMA))
    assert (outcome.text, outcome.used_schema, outcome.tokens) == ('{"name": "a"}', False, 120 * len(model.prompts))
