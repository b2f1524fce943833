"""Failures by status and code, and the pace under limits."""

import gzip
import itertools
import json
import threading
import time

import pytest

from ledger.agents.protocol import AgentChoice, Request
from tests.support.mock_endpoint import Raw, Said, completion, error, valid

GEMINI_LIMIT = [{"error": {"code": 429, "message": "You exceeded your quota.", "details": [{"retryDelay": "7s"}]}}]
REFUSAL = {"choices": [{"message": {"content": None, "refusal": "I cannot."}, "finish_reason": "stop"}]}


@pytest.fixture
def ask(agent_for, server):
    def ask(reply, name="openai", **more):
        server.script = lambda _: reply
        return agent_for(AgentChoice(name, "unlisted")).ask(Request(prompt="Hello", **more))

    return ask


@pytest.mark.parametrize(
    ("reply", "failure", "wait"),
    [
        (error(401), "auth", None),
        (error(402), "auth", None),
        (error(404), "model", None),
        (error(400), "error", None),
        (error(429, retry_after="3"), "rate-limit", 3),
        (error(429, retry_after="1", retry_after_ms="250"), "rate-limit", 0.25),
        (error(429, code="insufficient_quota"), "auth", None),
        (Raw(429, GEMINI_LIMIT), "rate-limit", 7),
        (error(529), "outage", None),
        (Raw(502, b"<html>Bad gateway</html>"), "outage", None),
        (Raw(200, {"error": {"code": 502, "message": "Provider down"}}), "outage", None),
        (Raw(0), "outage", None),
        (Raw(200, b"<html>Welcome</html>"), "error", None),
        (Raw(200, b"[" * 100_000), "error", None),
        (Raw(200, {"choices": []}), "error", None),
        (Said("{", stop="length"), "cut-off", None),
        (Said("", stop="content_filter"), "refused", None),
        (Said(" "), "empty", None),
        (Said("Rate limit, error 429: invalid api key"), None, None),
    ],
)
def test_a_failure_is_named_by_its_status_and_code(each, reply, failure, wait, ask):
    outcome = ask(reply, each)
    assert (outcome.failure, outcome.retry_after, bool(outcome.message)) == (failure, wait, bool(failure))


def test_a_refusal_in_the_messages_own_field_is_one(ask):
    assert ask(Raw(200, REFUSAL)).failure == "refused"


def test_half_an_emoji_in_a_reply_stops_nothing(panel, server):
    server.script = lambda sent: Raw(200, completion("m\ud83d", Said(f"\ud83d {valid(sent)}")))
    assert panel()["verified"] is True


def test_a_server_that_keeps_a_reply_alive_for_ever_times_out_and_one_that_floods_is_cut_off(ask):
    assert ask(Raw(200, (time.sleep(0.02) or b" " for _ in itertools.count())), timeout=0.2).failure == "timeout"
    assert "more than 16 MiB" in ask(Raw(200, itertools.repeat(b" " * 65536))).message


@pytest.mark.parametrize("stop", ["stop", "length"])
def test_of_an_oversized_reply_only_the_ends_and_the_bill_are_kept(ask, each, stop):
    outcome = ask(Said(f"Start {'and so on ' * 200_000}end", stop), each, longest_reply=1 << 20)
    assert (outcome.failure, outcome.message, outcome.tokens) == ("cut-off", "The reply exceeds 1 MiB.", 1100)
    assert (outcome.text[:5], outcome.text[-3:]) == ("Start", "end")
    assert len(outcome.text) < 140_000 and len(outcome.raw) < 140_000


def test_of_a_long_error_page_only_the_ends_are_kept(ask):
    outcome = ask(Raw(502, b"<p>Bad gateway</p>" * 100_000))
    assert outcome.failure == "outage" and len(outcome.raw) < 140_000


def test_stopping_cuts_the_requests_in_flight(agent_for, server):
    agent, over = agent_for(AgentChoice("openai", "m")), threading.Event()
    server.script = lambda _: (agent.stop(), over.wait(30), "Too late")[-1]
    assert [agent.ask(Request(prompt="Hello")).failure for _ in range(2)] == ["interrupted"] * 2
    assert (len(server.sent), server.at_once) == (1, 1)
    over.set()


def test_a_refused_key_stops_the_run_after_its_first_wave(panel, server):
    server.script = lambda _: error(401)
    ran = panel("--wave 2", n=20)
    assert (ran["stopped"], len(server.sent), "Set OPENAI_API_KEY" in ran["message"]) == ("error", 2, True)


def test_retry_after_is_obeyed(panel, server):
    times = []
    server.script = lambda sent: (
        times.append(time.monotonic()) or (valid(sent) if times[1:] else error(429, retry_after=0.3))
    )
    assert panel(n=1)["status"] == "complete"
    assert times[1] - times[0] >= 0.3


def test_the_wave_narrows_under_a_limit_and_widens_when_it_lifts(panel, server):
    first_wave, whole_again, crowds = threading.Barrier(8), threading.Barrier(8), []
    arrivals = itertools.count(1)

    def script(sent):
        if (number := next(arrivals)) <= 8:
            first_wave.wait(20)
            return error(429)
        crowds.append(server.at_once)
        if 40 < number <= 48:
            whole_again.wait(20)
        time.sleep(0.01)
        return valid(sent)

    server.script = script
    assert panel("--wave 8 --approved", n=60)["status"] == "complete"
    assert (max(crowds[:5]) <= 4, max(crowds)) == (True, 8)


def test_a_response_in_gzip_is_read_within_the_limit_and_an_echoed_key_is_removed(ask, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy-key-for-the-mock")
    zipped, body = {"Content-Encoding": "gzip"}, json.dumps(completion("m", Said("Hi dummy-key-for-the-mock")))
    outcome = ask(Raw(200, gzip.compress(body.encode()), zipped))
    assert (outcome.failure, outcome.text, outcome.tokens) == (None, "Hi [redacted]", 1100)
    assert "more than 16 MiB" in ask(Raw(200, gzip.compress(b" " * (17 << 20)), zipped)).message
    assert ask(Raw(200, body.encode(), zipped)).failure == "outage"


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (Raw(200, b"<html>Welcome</html>", {"Content-Type": "text/html"}), "it is a web page. Check --base-url."),
        (Raw(200, {"error": {"code": 402, "message": "Provider error"}}), "HTTP 200, with error 402: Provider error."),
    ],
)
def test_a_failure_says_what_to_mend(reply, said, ask):
    assert said in ask(reply).message


def test_a_failed_trial_gives_its_reason_and_the_reply_in_one_sentence(panel, server):
    server.script = lambda _: Said("{", stop="length")
    assert 'context length; the first reply was "{"' in panel(n=6)["message"]
