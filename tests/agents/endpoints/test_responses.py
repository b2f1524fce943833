"""What is made of the responses that real servers give: their endings, their causes and their bills."""

import json

import pytest

from ledger.agents.endpoints import anthropic, openai
from ledger.agents.protocol import AgentChoice, Request
from ledger.methods.reading import option_meant
from ledger.usage import Usage
from tests.support.mock_endpoint import Raw, Said, error, message, valid

COUNTS = {"prompt_tokens": 100, "completion_tokens": 10}
UPSTREAM = {"cost_details": {"upstream_inference_cost": 0.04}}


@pytest.mark.parametrize(
    ("usage", "cost"),
    [
        ({"cost": 0, "is_byok": True, **UPSTREAM}, 0.04),
        ({"cost": 0.002, "is_byok": True, **UPSTREAM}, 0.042),
        ({"cost": 0.04, "is_byok": False, **UPSTREAM}, 0.04),
        ({"cost": 0, "is_byok": True}, None),
        ({"cost": {"total_cost": 0.0061}}, 0.0061),
        ({"cost": 0.5, "prompt_tokens": "many"}, 0.5),
        ({"cost": True}, None),
        ({"cost": -1}, None),
    ],
)
@pytest.mark.parametrize("dialect", [openai, anthropic])
def test_a_stated_cost_is_all_that_the_user_pays(dialect, usage, cost):
    assert dialect.stated({"usage": usage}).cost_usd == pytest.approx(cost)


@pytest.mark.parametrize(
    ("usage", "read"),
    [
        ({"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}, None),
        ({"prompt_tokens": 100.0, "total_tokens": 110}, Usage(100, 10)),
        (COUNTS | {"total_tokens": 150}, Usage(100, 50, reasoning=40)),
        (COUNTS | {"total_tokens": 110, "prompt_tokens_details": {"cached_tokens": 80}}, Usage(100, 10, 80)),
        (COUNTS | {"total_tokens": 190, "prompt_tokens_details": {"cached_tokens": 80}}, Usage(180, 10, 80)),
        (COUNTS | {"total_tokens": 110, "prompt_tokens_details": {"cached_tokens": 900}}, Usage(1000, 10, 900)),
        (COUNTS | {"cache_read_input_tokens": 900, "cache_creation_input_tokens": 50}, Usage(1050, 10, 900, 50)),
        (COUNTS | {"prompt_cache_hit_tokens": 64, "prompt_tokens_details": "none"}, Usage(100, 10, 64)),
    ],
)
def test_the_prompts_tokens_include_the_cached_ones_however_a_server_counts(usage, read):
    assert openai.stated({"usage": usage}).usage == read


def test_the_tier_that_served_is_read_and_counts_of_zero_are_unknown():
    assert openai.stated({"service_tier": "flex"}).tier == "flex"
    stated = anthropic.stated({"usage": {"input_tokens": 0, "output_tokens": 0, "service_tier": "priority"}})
    assert (stated.tier, stated.usage) == ("priority", None)


def ended(reason, said=None, **more):
    choice = {"finish_reason": reason, **({"message": said} if said else {}), **more}
    return Raw(200, {"choices": [choice], "usage": COUNTS})


@pytest.fixture
def ask(agent_for, server):
    def ask(reply, name="openai"):
        server.script = lambda _: reply
        return agent_for(AgentChoice(name, "unlisted")).ask(Request(prompt="Hello"))

    return ask


HALF = {"content": "The invalid_api_key error means"}
UPSTREAM_ERROR = json.dumps({"error": {"message": "The schema is too deep"}})


@pytest.mark.parametrize(
    ("reply", "failure", "said"),
    [
        (ended("eos", HALF), None, ""),
        (ended("insufficient_system_resource", HALF), "outage", "(insufficient_system_resource)"),
        (ended("sensitive", HALF), "refused", "(sensitive)"),
        (ended("tool_calls", HALF), "error", "(tool_calls)"),
        (ended(None, HALF), "error", "no reason is given"),
        (ended("error", HALF), "outage", "(error)"),
        (ended("error", HALF, error={"code": 429, "message": "Slow down"}), "rate-limit", "Slow down"),
        (ended("content_filter: PROHIBITED_CONTENT"), "refused", "PROHIBITED_CONTENT"),
        (ended("content_filter", native_finish_reason="RECITATION"), "refused", "RECITATION"),
        (error(402, code="in_flight_budget_exhausted", retry_after=2), "rate-limit", "HTTP 402"),
        (error(400, code="organization_on_hold"), "auth", "HTTP 400"),
        (error(400, '"thinking.type.disabled" is not supported for this model.'), "model", "Change that setting"),
        (error(400, "Unsupported value: 'temperature' does not support 0.2."), "model", "Change that setting"),
        (error(400, "Unsupported parameter: 'response_format'. This model is for thinking."), "error", "HTTP 400"),
        (
            Raw(400, {"error": {"message": "Provider returned error", "metadata": {"raw": UPSTREAM_ERROR}}}),
            "error",
            "Provider returned error: The schema is too deep.",
        ),
    ],
)
def test_only_a_known_good_ending_is_whole_and_any_other_gives_its_cause(reply, failure, said, ask):
    outcome = ask(reply)
    assert (outcome.failure, said in outcome.message) == (failure, True), outcome.message


def test_anthropics_reason_for_a_refusal_is_shown_and_a_paused_turn_is_not_whole(ask):
    details = {"stop_details": {"type": "refusal", "category": "bio", "explanation": "It asks for lab methods."}}
    refusal = ask(Raw(200, message("m", Said("", "content_filter")) | details), "anthropic")
    assert "(refusal, bio: It asks for lab methods)" in refusal.message
    assert ask(Raw(200, message("m", Said("Half")) | {"stop_reason": "pause_turn"}), "anthropic").failure == "error"


@pytest.mark.parametrize("ending", ["sensitive", "something_new"])
def test_a_reply_with_a_bad_ending_is_neither_counted_nor_passed_on(ending, panel, project, server):
    server.script = lambda sent: ended(ending, {"content": valid(sent)})
    assert len(panel(n=2)["missing"]) == 2
    steps = [{"agent": "a", "prompt": "First: $INPUT"}, {"agent": "a", "prompt": "Then: $INPUT"}]
    project.write("c.json", {"agents": {"a": {"tools": ""}}, "chains": {"c": {"steps": steps}}})
    server.script = lambda _: ended(ending, HALF)
    assert project.swarm("chain c tea --file c.json --agent openai --model m").code == 1
    assert server.sent[-1].text.startswith("First: tea")


@pytest.mark.parametrize("passing", [ended("error"), error(402, code="in_flight_budget_exhausted", retry_after=0.01)])
def test_a_passing_failure_is_waited_out(passing, panel, server):
    server.script = lambda sent: passing if len(server.sent) <= 3 else valid(sent)
    assert panel(n=1)["status"] == "complete"


def test_an_organization_on_hold_stops_the_run_at_once(panel, server):
    on_hold = {"type": "invalid_request_error", "message": "No.", "details": {"error_code": "organization_on_hold"}}
    server.script = lambda sent: Raw(400, {"error": on_hold}) if len(server.sent) > 3 else valid(sent)
    assert (panel("--wave 1", n=20, agent="anthropic")["stopped"], len(server.sent)) == ("error", 4)


@pytest.mark.parametrize(("content", "field"), [("", "reasoning_content"), (None, "reasoning")])
def test_an_answer_that_is_filed_as_reasoning_counts_and_a_draft_does_not(content, field, panel, server):
    server.script = lambda sent: ended("stop", {"content": content, field: valid(sent)})
    assert (panel(n=8)["verified"], len(server.sent)) == (True, 8)
    for ending, draft in (("stop", "Maybe {}"), ("stop", "{} Or not."), ("length", "{}")):
        server.script = lambda sent, e=ending, d=draft: ended(e, {"content": content, field: d.format(valid(sent))})
        assert len(panel("--new", n=1)["missing"]) == 1


def test_under_a_schema_an_option_in_another_case_is_that_option(project, server):
    project.ok("new panel tea")
    answer = {"today": "I boil a kettle.", "reaction": "It is not for me, thank you.", "buys": False, "would_pay": 0}
    server.script = lambda sent: json.dumps({"id": sent.unit, **answer, "objection": "no Need"})
    line = "run swarm/tea --n 2 --agent anthropic --model m"
    ran = project.ok(line)
    assert (ran["verified"], len(server.sent)) == (True, 2)
    assert (
        json.loads((project.folder(ran["run"]) / f"answers/{server.sent[0].unit}.json").read_bytes())["objection"]
        == "no need"
    )
    assert project.swarm(f"{line} --param output_config=null").code == 1
    assert option_meant(("IT", "it", "Law"), ["It", "it", "LAW", 3]) == ["It", "it", "Law", 3]
