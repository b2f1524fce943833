"""How a process's end, and what it stated before, become an outcome. The programs here are stand-ins."""

import json
import re
import shlex
import sys

import pytest

from ledger.agents.failures import END, excerpt
from ledger.agents.programs import agent as program_agent
from ledger.agents.protocol import AgentChoice, Request
from tests.agents.test_reading import pi_says
from tests.agents.test_runner import posix, python

pytestmark = posix

SAID = {"type": "item.completed", "item": {"type": "agent_message", "text": "Yes."}}
WHOLE = {
    "claude": [{"type": "result", "result": "Yes."}],
    "pi": [pi_says("Yes.", stopReason="stop")],
    "codex": [SAID, {"type": "turn.completed"}],
    "llm": [[{"response": "Yes."}]],
}


@pytest.fixture
def ask(agent_for, tmp_path, monkeypatch):
    """Asks a shell script of that program's name, which prints the events and then goes on as told."""
    monkeypatch.setattr(program_agent, "LINGER", 0)
    monkeypatch.setenv("PATH", f"{tmp_path}:/usr/bin:/bin")
    monkeypatch.setenv("CODEX_HOME", str(tmp_path))
    monkeypatch.delenv("FACTORY_PI_BIN", raising=False)

    def ask(name, events, then="exit 0", timeout=10**6):
        printed = "".join(f"printf '%s\\n' {shlex.quote(json.dumps(event))}\n" for event in events)
        (tmp_path / name).write_text(f"#!/bin/sh\n{printed}{then}\n", encoding="utf-8")
        (tmp_path / name).chmod(0o755)
        return agent_for(AgentChoice(name)).ask(Request(prompt="", timeout=timeout))

    return ask


@pytest.mark.parametrize("name", WHOLE)
@pytest.mark.parametrize(("then", "warning"), [("exit 3", "code 3"), ("exec sleep 30", "did not exit")])
def test_a_whole_result_counts_and_its_process_is_not_waited_for(ask, name, then, warning):
    outcome = ask(name, WHOLE[name], then)
    assert (outcome.failure, outcome.text) == (None, "Yes.") and warning in outcome.message


@pytest.mark.parametrize(("name", "events"), [("codex", [SAID]), ("pi", [pi_says("Hm.", stopReason="toolUse")])])
def test_a_silent_program_with_no_result_is_still_at_work(ask, name, events):
    assert ask(name, events, "exec sleep 30", timeout=1.6).failure == "timeout"


def test_a_program_that_is_still_retrying_at_the_timeout_met_an_outage(ask):
    retry = {"type": "error", "message": "Reconnecting... 1/5 (unexpected status 502 Bad Gateway)"}
    assert ask("codex", [retry], "exec sleep 30", timeout=1.5).failure == "outage"


@pytest.mark.parametrize(
    ("name", "events", "then", "failure"),
    [
        ("claude", [{"type": "result", "is_error": True, "api_error_status": 429, "result": "4pm"}], "", "rate-limit"),
        ("claude", [{"type": "result", "result": "Half", "stop_reason": "max_tokens"}], "", "cut-off"),
        ("claude", [], "echo 'SyntaxError in src/authentication.py' >&2; exit 1", "error"),
        ("codex", [{"type": "turn.failed", "error": {"message": "The refresh token is spent"}}], "exit 1", "auth"),
        ("codex", [SAID], "echo 'test_login: HTTP 401' >&2; exit 1", "error"),
        ("llm", [], "echo '429: exceeded your current quota; retry in 2s' >&2; exit 1", "rate-limit"),
        ("llm", [[{"response": "Half", "response_json": {"stop_reason": "max_tokens"}}]], "", "cut-off"),
        ("pi", [pi_says("Let me look.", stopReason="toolUse"), pi_says("", stopReason="stop")], "", "empty"),
    ],
)
def test_a_failure_is_named_by_what_the_program_states(ask, name, events, then, failure):
    assert ask(name, events, then).failure == failure


def reporting(agent_for, *lines, then="print('Yes.')"):
    code = f"import sys; print(*sys.argv[1:], sep='\\n', file=sys.stderr); {then}"
    return agent_for(python(code, *lines)).ask(Request(prompt=""))


def test_a_commands_bills_add_up_even_if_it_fails(agent_for):
    lines = 'SWARM_USAGE {"model": "m", "tokens": 429, "costUsd": 1}', 'SWARM_USAGE {"tokens": 1, "costUsd": 0.5}'
    outcome = reporting(agent_for, *lines, then="sys.exit('boom')")
    assert (outcome.model, outcome.tokens, outcome.cost_usd) == ("m", 430, 1.5)
    assert (outcome.failure, outcome.message) == ("error", "boom")
    assert reporting(agent_for, 'SWARM_USAGE {"costUsd": 0}').cost_usd == 0


def test_every_bill_counts_once_in_a_stderr_that_is_too_long_to_keep(agent_for):
    bill = 'SWARM_USAGE {"model": "m", "tokens": 1}'
    then = f"sys.stderr.write(({bill!r} + '\\n' + '.' * 333 + '\\n') * 9000 + 'debug\\n' * 400_000); print('Yes.')"
    outcome = reporting(agent_for, then=then)
    assert (outcome.failure, outcome.message, outcome.model, outcome.tokens) == (None, "", "m", 9000)


@pytest.mark.parametrize("usage", ['{"costUsd": -1}', '{"cost": 1}', '{"costUsd": "1"}', '{"costUsd": NaN}', "$1"])
def test_a_bill_that_cannot_be_read_is_named_and_the_reply_stands(agent_for, usage):
    outcome = reporting(agent_for, f"SWARM_USAGE {usage}")
    assert (outcome.failure, outcome.cost_usd) == (None, None) and "SWARM_USAGE line was not counted" in outcome.message


@pytest.mark.parametrize(
    ("error", "named"),
    [
        ({"status": 401}, ("auth", None)),
        ({"status": 429, "retryAfter": 90}, ("rate-limit", 90)),
        ({"status": 429, "code": "insufficient_quota"}, ("auth", None)),
        ({"code": "length"}, ("cut-off", None)),
    ],
)
def test_a_command_can_state_its_failure(agent_for, error, named):
    outcome = reporting(agent_for, f"SWARM_ERROR {json.dumps(error)}")
    assert (outcome.failure, outcome.retry_after) == named


def test_of_a_reply_past_its_limit_only_the_start_and_the_end_are_kept(agent_for):
    agent = agent_for(
        AgentChoice("command", command=shlex.join([sys.executable, "-c", "print('<', 'x' * 2**21, '>')"]))
    )
    outcome = agent.ask(Request(prompt="", longest_reply=1 << 20))
    assert (outcome.failure, outcome.message) == ("cut-off", "The reply exceeds 1 MiB.")
    assert outcome.raw.decode() == outcome.text and len(outcome.raw) < 2 * END + 100
    assert outcome.text.startswith("< x") and outcome.text.endswith("x >\n")


def test_an_endless_reply_is_read_no_further_than_its_limit_needs(agent_for):
    outcome = agent_for(AgentChoice("command", command="yes")).ask(Request(prompt="", longest_reply=1 << 20))
    assert outcome.failure == "cut-off" and int(re.search(r"(\d+) bytes left out", outcome.text)[1]) < 5 << 20


def test_codex_is_not_left_to_wait_for_the_network_before_it_has_begun(ask):
    waiting = {"type": "error", "message": "Reconnecting... waiting for network (Connection failed: error sending)"}
    assert ask("codex", [waiting], 'sleep 30; echo \'{"type": "turn.completed"}\'').failure == "outage"
    assert ask("codex", [SAID, waiting], 'sleep 2; echo \'{"type": "turn.completed"}\'').text == "Yes."


def test_no_part_of_a_secret_is_left_where_output_is_cut():
    side = b"." * (END - 8)
    kept = excerpt(side + b"hunter2-hunter2-x" + b"." * END + b"hunter2-hunter2-x" + side, ["hunter2-hunter2-x"])
    assert b"bytes left out" in kept and b"nter2" not in kept
