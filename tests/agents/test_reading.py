"""Output that the real programs print only now and then."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ledger.agents.programs import claude, codex, command, llm, pi
from ledger.agents.programs.agent import of_agent
from ledger.agents.programs.processes import Exit
from ledger.agents.protocol import Request
from ledger.methods.replies import enclosed


def lines(*events):
    return b"\n".join(event if isinstance(event, bytes) else json.dumps(event).encode() for event in events)


def pi_says(text, **message):
    content = [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": text}]
    usage = {"totalTokens": 10, "cost": {"total": 0.25}}
    return {"type": "message_end", "message": {"role": "assistant", "content": content, "usage": usage, **message}}


@pytest.mark.parametrize(("reason", "failure"), [("stop", None), (None, None), ("an_unknown_one", "error")])
def test_only_a_known_good_ending_is_whole(reason, failure):
    said = [
        llm.read(lines({"response": "Half", "response_json": {"finish_reason": reason}})),
        claude.read(lines({"type": "result", "result": "Half", "stop_reason": reason})),
    ]
    assert [reading.error and reading.error.named.failure for reading in said] == [failure] * 2


def test_pi_is_billed_for_compacting_too():
    compacted = {"type": "compaction_end", "result": {"usage": {"totalTokens": 90, "cost": {"total": 1}}}}
    reading = pi.read(lines(compacted, pi_says("Yes.", stopReason="stop")))
    assert (reading.text, reading.tokens, reading.cost_usd) == ("Yes.", 100, 1.25)


def test_llm_passes_on_the_cost_that_a_gateway_states():
    usage = {"cost": 0.002, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.04}}
    assert llm.read(lines({"response": "Yes.", "response_json": {"usage": usage}})).cost_usd == 0.042


def test_a_transcript_that_is_too_long_to_read_is_still_billed():
    flood = lines(pi_says("Wait.", stopReason="toolUse"), b"x" * (5 << 20))
    outcome = of_agent(Exit(code=None, stdout=flood, cut="interrupted"), pi, Request(prompt=""), (), enveloped=True)
    assert (outcome.failure, outcome.text, outcome.cost_usd) == ("interrupted", "", 0.25)


def test_a_command_that_prints_a_programs_transcript_has_its_reply_and_its_bill():
    printed = lines({"type": "tool_execution_end", "result": "A file"}, pi_says("Yes.", stopReason="stop"))
    reading = command.read(printed)
    assert (reading.text, reading.cost_usd) == ("Yes.", 0.25)
    assert command.read(printed, b'SWARM_USAGE {"costUsd": 1}').cost_usd == 1
    assert command.read(b"It printed:\n" + printed).text.endswith(printed.decode())


def test_claude_may_print_an_array_and_use_several_models():
    usage = {"small": {"inputTokens": 5, "outputTokens": 1}, "big": {"cacheReadInputTokens": 90, "outputTokens": 4}}
    result = {"type": "result", "result": "Yes.", "total_cost_usd": 0.5, "modelUsage": usage}
    reading = claude.read(json.dumps([{"type": "system"}, result], indent=2).encode())
    assert (reading.text, reading.tokens, reading.cost_usd, reading.model) == ("Yes.", 100, 0.5, "big")


def test_claude_may_fail_with_no_result_text():
    result = {"type": "result", "is_error": True, "subtype": "error_max_turns", "total_cost_usd": 0.5}
    reading = claude.read(lines(b"A warning", result))
    assert (reading.error.words, reading.cost_usd) == ("error_max_turns", 0.5)


def test_pi_answers_with_its_last_message_and_bills_every_message():
    retried = pi_says("", stopReason="error", errorMessage="429")
    reading = pi.read(lines(b"noise", pi_says("First."), retried, pi_says(" "), pi_says("Last.")))
    assert (reading.text, reading.tokens, reading.cost_usd, reading.error) == ("Last.", 40, 1.0, None)


def test_pi_fails_if_its_last_message_does_whatever_it_said_before():
    output = lines(pi_says("Let me look."), pi_says("", stopReason="error", errorMessage="Overloaded"))
    assert pi.read(output).error.named.failure == "outage"


def test_a_codex_turn_that_completes_has_got_over_its_errors():
    said = {"type": "item.completed", "item": {"type": "agent_message", "text": "Yes."}}
    reading = codex.read(lines({"type": "error", "message": "Reconnecting"}, said, {"type": "turn.completed"}))
    assert (reading.text, reading.error, reading.tokens) == ("Yes.", None, None)


@pytest.mark.parametrize(
    ("adapter", "message"),
    [
        (claude, {"type": "result", "result": "Yes."}),
        (pi, pi_says("Yes.")),
        (codex, {"type": "item.completed", "item": {"type": "agent_message", "text": "Yes."}}),
    ],
)
def test_save_finds_the_same_reply_in_a_programs_output_as_its_adapter(adapter, message):
    assert enclosed(message) == adapter.read(lines(message)).text == "Yes."


WORDS = st.sampled_from(
    ["result", "message_end", "assistant", "error", "item.completed", "turn.completed", "turn.failed", "\ud800"]
)
KEYS = st.sampled_from(
    ["type", "message", "role", "content", "text", "usage", "modelUsage", "result", "item", "is_error", "response"]
)
JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=5),
)
EVENTS = st.builds(lambda kind, rest: {**rest, "type": kind}, WORDS, st.dictionaries(KEYS, JSON, max_size=4))


@settings(deadline=None)
@given(st.lists(EVENTS | st.binary(), max_size=3))
def test_output_of_any_shape_is_read_as_text_that_can_be_stored(events):
    for adapter in (claude, codex, command, llm, pi):
        text = adapter.read(lines(*events)).text
        assert text.encode("utf-8").decode("utf-8") == text
