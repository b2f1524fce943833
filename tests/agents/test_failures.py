"""The naming of failures. The providers' bodies are model-written, after their documentation."""

import json
import time
from email.utils import formatdate

import pytest

from ledger.agents import failures

QUOTA = "You exceeded your current quota, please check your plan and billing details."


def body(message="No.", **error):
    return json.dumps({"error": {"message": message, **error}})


def gemini(quota_id, message=QUOTA):
    details = [{"violations": [{"quotaId": quota_id}]}, {"retryDelay": "34s"}]
    return f"[{body(message, code=429, status='RESOURCE_EXHAUSTED', details=details)}]"


@pytest.mark.parametrize(
    ("status", "words", "failure", "wait"),
    [
        (429, "Come back at 4pm", "rate-limit", None),
        (429, body("Please try again in 1m30.5s.", code="rate_limit_exceeded"), "rate-limit", 90.5),
        (429, body("Please try again in 250ms."), "rate-limit", 0.25),
        (429, body(QUOTA, type="insufficient_quota"), "auth", None),
        (None, f"Error: Error code: 429 - {QUOTA}", "auth", None),
        (None, f"Error: Error code: 429 - {QUOTA} Please retry in 3.5s.", "rate-limit", 3.5),
        (429, body(code="credit_balance_exhausted"), "auth", None),
        (429, body(code="project_spend_limit_exceeded"), "auth", None),
        (429, body(type="rate_limit_error", details={"error_code": "enforced_spend_limit_reached"}), "auth", None),
        (429, body("Request too large for this model", code="rate_limit_exceeded"), "error", None),
        (429, gemini("GenerateRequestsPerMinutePerProject"), "rate-limit", 34),
        (429, gemini("GenerateRequestsPerDayPerProject"), "auth", None),
        (429, gemini("RequestsPerMinute", "Quota exceeded, limit: 0, model: x"), "auth", None),
        (400, body("API key not valid. Please pass a valid API key."), "auth", None),
        (400, body("Your credit balance is too low."), "auth", None),
        (400, body("You have reached your specified API usage limits."), "auth", None),
        (400, body("acme/x is not a valid model ID"), "model", None),
        (400, body("The prompt about rate limits is too long; not logged in"), "error", None),
        (400, body(code="content_filter"), "refused", None),
        (401, "Slow down: too many requests", "auth", None),
        (402, "", "auth", None),
        (403, body(), "auth", None),
        (403, body("Your input was flagged by moderation"), "refused", None),
        (404, body("model 'x' not found"), "model", None),
        (413, "", "error", None),
        *((status, "Not logged in", "outage", None) for status in (408, 409, 500, 502, 503, 529)),
        (200, body(code=502), "outage", None),
        (200, body(type="overloaded_error"), "outage", None),
        (None, "429: exceeded your current quota of requests per minute; retry in 2s", "rate-limit", 2),
        (None, "API Error: Request rejected (429) · Try later.", "rate-limit", None),
        (None, "unexpected status 401 Unauthorized", "auth", None),
        (None, "The refresh token is spent; sign in again.", "auth", None),
        (None, "Rate limit reached for unauthenticated callers", "rate-limit", None),
        (None, "Error: Connection error.", "outage", None),
        (None, "Error: 'Unknown model: x'", "model", None),
        (None, "Could not read src/authentication.py", "error", None),
    ],
)
def test_a_stated_error_is_named_by_what_would_mend_it(status, words, failure, wait):
    assert failures.of_error(words, status=status) == (failure, wait)


def test_a_given_code_and_delay_outrank_the_words():
    assert failures.of_error("Slow down.", status=429, code="insufficient_quota") == ("auth", None)
    assert failures.of_error("Retry in 2s", status=429, retry_after=7) == ("rate-limit", 7)


@pytest.mark.parametrize(
    ("words", "failure", "wait"),
    [
        ("502 Bad Gateway", "outage", None),
        ("curl: (22) The requested URL returned error: 503", "outage", None),
        ("ssh: connect to host gpu1 port 22: Connection refused", "outage", None),
        ("HTTP 429: try again in 3 hours", "rate-limit", failures.LONGEST_HINT),
        ("SyntaxError in src/authentication.py", "error", None),
        ("No such file: src/rate-limit.js, overloaded.py or api_error.py", "error", None),
        ("AssertionError: expected status 429", "error", None),
        ("HTTP 401: not logged in", "error", None),
        ("HTTP 429: insufficient_quota", "error", None),
        ("Wrote 14290 bytes in 0.401 s, then crashed at src/app.js:429:7", "error", None),
        ('Traceback:\n  File "a.py", line 429, in main\n    wait("rate limit")\nOSError: 1', "error", None),
    ],
)
def test_a_units_own_stderr_may_pause_a_run_but_never_stops_it(words, failure, wait):
    assert failures.of_stderr(words) == (failure, wait)


@pytest.mark.parametrize("words", ["Not logged in. Run /login\n", "me@gpu1: Permission denied (publickey)."])
def test_a_process_that_says_only_that_it_is_signed_out_is_believed(words):
    assert failures.of_stderr(words).failure == "auth"
    assert failures.of_stderr(f"Testing the site\n{words}").failure == "error"


def test_a_stop_reason_tells_a_whole_reply_from_one_that_is_not():
    reasons = ["stop", "end_turn", None, [], "length", "MAX_TOKENS", "refusal", "content_filter"]
    assert list(map(failures.of_stop_reason, reasons)) == [None] * 4 + ["cut-off"] * 2 + ["refused"] * 2


def test_retry_after_is_seconds_or_a_date():
    assert list(map(failures.seconds_to_wait, ["2.5", "-1", "soon", "nan", "", None])) == [2.5, 0] + [None] * 4
    assert 3000 < failures.seconds_to_wait(formatdate(time.time() + 3600, usegmt=True)) <= 3600


def test_a_long_message_keeps_both_ends_on_one_plain_line():
    message = failures.shorten("\x1b[31mError\x1b[0m:\x07\n" + "frame\n" * 10_000 + "the reason")
    assert message.startswith("Error: frame") and message.endswith("frame the reason")
    assert len(message) <= failures.MAX_MESSAGE
