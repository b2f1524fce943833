"""--max-cost is held against what the server itself bills, at $1 in and $10 out for a million tokens."""

import itertools
import os
import signal
import subprocess
import threading
import time

import pytest

import ledger
from ledger.core import pacing
from tests.support.mock_endpoint import Raw, Said, completion, error, valid
from tests.support.project import PANEL, SWARM
from tests.support.scripted import until


def writing(server, lengths, deliver=lambda sent, said: said):
    """Have the server write replies of these lengths, as far as each request lets it. Gives the list of its bills."""
    lengths, bills = iter(lengths), []

    def script(sent):
        wanted = next(lengths)
        output = min(wanted, sent.body.get("max_tokens", wanted))
        bills.append((1000 + 10 * output) / 1e6)
        time.sleep(0.01)
        return deliver(sent, Said(valid(sent), "stop" if output == wanted else "length", output=output))

    server.script = script
    return bills


@pytest.mark.parametrize("wave", [1, 7, 50])
def test_the_cap_holds_at_any_wave_is_nearly_used_and_a_higher_one_goes_on(wave, each, panel, server):
    writing(server, itertools.repeat(900))  # A cent, far over the estimate.
    options = f"--wave {wave}" + " --max-tokens 900" * (each == "anthropic")
    ran = panel(f"{options} --max-cost 0.155", n=26, agent=each)
    assert (ran["stopped"], ran["bill"]["costUsd"], len(server.sent)) == ("max-cost", 0.15, 15)
    assert panel(f"{options} --max-cost 1", n=26, agent=each)["bill"]["costUsd"] == 0.26
    assert (server.most_at_once > 1) == (wave > 1)


@pytest.mark.parametrize("later", [8000, 1_000_000])
@pytest.mark.parametrize("cap", [0.1, 0.5])
def test_the_cap_holds_however_long_the_replies_grow(later, cap, each, panel, server):
    bills = writing(server, itertools.chain([100], itertools.repeat(later)))
    for _ in range(2):
        ran = panel(f"--wave 50 --max-cost {cap}", n=26, agent=each)
    assert 0.04 < sum(bills) <= cap
    assert ran["bill"]["costUsd"] == pytest.approx(sum(bills))


def test_no_reply_is_bought_that_the_rest_of_the_cap_would_cut_off(panel, project, server):
    writing(server, itertools.repeat(8000))
    for _ in range(2):
        ran = panel("--max-cost 0.2", n=26)
    assert (len(server.sent), ran["tally"]["units"]["valid"]) == (2, 2)
    limits = [event["payload"]["replyLimit"] for event in project.events(ran["run"], "AgentStarted")]
    assert limits == [sent.body["max_tokens"] for sent in server.sent]


def test_the_limit_rises_for_a_model_that_reasons_at_length_and_none_is_sent_without_a_cap(panel, server):
    writing(server, itertools.repeat(12_000))
    assert (panel("--max-cost 5", n=4)["status"], len(server.sent)) == ("complete", 5)
    assert (panel(n=1)["status"], "max_tokens" in server.sent[-1].body) == ("complete", False)


@pytest.mark.parametrize(
    "deliver",
    [
        lambda sent, said: Raw(200, completion("m", said) | {"usage": None}),
        lambda sent, said: Said("{", "error", output=said.output),
        lambda sent, said: Said(said.text, output=0),
        lambda sent, said: Raw(0),
        lambda sent, said: error(504),
    ],
    ids=["no usage", "failed", "no output counted", "dropped", "gateway timeout"],
)
def test_the_cap_holds_over_several_passes_where_replies_fail_or_state_nothing(deliver, panel, server):
    bills = writing(server, itertools.repeat(8000), deliver)
    for _ in range(3):
        ran = panel("--max-cost 0.3", n=20)
    assert (ran["stopped"], 0.2 < sum(bills) <= 0.3) == ("max-cost", True)


def test_a_request_that_is_turned_away_takes_nothing_from_the_cap(panel, server):
    refusals = iter([error(429), error(503), error(529)])
    server.script = lambda sent: next(refusals, None) or valid(sent)
    assert panel("--max-cost 0.02")["status"] == "complete"


def test_the_cap_allows_for_a_dearer_tier_that_the_account_chose(panel, server):
    served = {"service_tier": "priority"}
    writing(server, itertools.repeat(10**6), lambda _, said: Raw(200, completion("m", said) | served))
    assert 0 < panel("--model gpt-6-sol --max-cost 0.1")["bill"]["costUsd"] <= 0.1


def test_a_server_that_ignores_the_limit_stops_the_run_at_its_first_reply(panel, server):
    server.script = lambda sent: Said(valid(sent), output=20_000)
    ran = panel("--max-cost 5", n=26)
    assert (ran["stopped"], len(server.sent), "--max-cost cannot be held" in ran["message"]) == ("error", 1, True)


def test_a_server_that_ignores_the_limit_after_a_short_reply_is_found_out_by_two_requests(panel, server):
    server.script = lambda sent: Said(valid(sent), output=8000 if server.sent[1:] else 100)
    ran = panel("--max-cost 0.1 --max-tokens 300 --wave 26", n=26)
    assert (len(server.sent), "8000 tokens where the limit was 300" in ran["message"]) == (3, True)


def test_a_reply_over_its_limit_stops_the_run_though_it_cost_less_than_it_could(panel, server):
    server.script = lambda sent: Said(valid(sent), input=300, output=110)
    assert (panel("--max-cost 5 --max-tokens 100")["stopped"], len(server.sent)) == ("error", 1)


@pytest.mark.parametrize("cap", [0.4, 1])
def test_the_cap_holds_over_several_passes_at_a_stated_price_above_ours(cap, panel, server):
    def deliver(_, said):
        body = completion("m", said)
        return Raw(200, body | {"usage": body["usage"] | {"cost": 3 * (1000 + 10 * said.output) / 1e6}})

    bills = writing(server, itertools.chain([100], itertools.repeat(8000)), deliver)
    for _ in range(2):
        ran = panel(f"--wave 26 --max-cost {cap}", n=26)
    assert (ran["stopped"], cap / 2 < 3 * sum(bills) <= cap) == ("max-cost", True)


def test_the_limit_is_that_of_the_field_which_the_server_reads(panel, server):
    bills = writing(server, itertools.chain([50], itertools.repeat(16_000)))
    panel("--param max_completion_tokens=100 --max-cost 0.1", n=26, agent="anthropic")
    assert 0.04 < sum(bills) <= 0.1


OTHER_NAME = (
    "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
)
TOO_LARGE = [
    "max_tokens is too large: {0}. This model supports at most 4096 completion tokens, whereas you provided {0}.",
    "max_tokens: {0} > 4096, which is the maximum allowed number of output tokens",
    "This model's maximum context length is 4500 tokens. However, you requested more ({0} in the completion).",
]


def refusing(server, words):
    def script(sent):
        limit = sent.body.get("max_tokens", 0)
        return error(400, words.format(limit)) if limit > (0 if words == OTHER_NAME else 4096) else valid(sent)

    server.script = script


@pytest.mark.parametrize("words", [OTHER_NAME, *TOO_LARGE])
def test_a_limit_of_ours_that_is_refused_is_mended_once(words, panel, server):
    refusing(server, words)
    assert (panel("--max-cost 5", n=6)["status"], len(server.sent)) == ("complete", 7)
    field, limit = ("max_completion_tokens", 8192) if words == OTHER_NAME else ("max_tokens", 4096)
    assert all(sent.body[field] == limit and sent.schema for sent in server.sent[1:])


def test_the_default_limit_of_anthropic_is_lowered_for_a_model_that_takes_less(panel, server):
    refusing(server, TOO_LARGE[1])
    assert panel("--wave 1", agent="anthropic")["status"] == "complete"
    assert [sent.body["max_tokens"] for sent in server.sent] == [16384, 8192, 4096, 4096, 4096]


@pytest.mark.parametrize("words", [OTHER_NAME, *TOO_LARGE])
def test_a_limit_of_the_users_that_is_refused_stops_the_run_and_says_what_to_give(words, panel, server):
    refusing(server, words)
    ran = panel("--max-cost 5 --max-tokens 5000", n=6)
    give = "--param max_completion_tokens=N" if words == OTHER_NAME else "a lower --max-tokens"
    assert (len(server.sent), give in ran["message"]) == (1, True)


def test_a_reply_that_the_rest_of_the_cap_cut_off_names_the_cap_and_uses_no_chance(panel, server):
    writing(server, itertools.repeat(5000))
    for cap in (0.02, 0.06):
        ran = panel(f"--max-cost {cap}", n=1)
        assert (ran["stopped"], "the rest of --max-cost" in ran["message"]) == ("max-cost", True)
    assert panel("--max-cost 1", n=1)["status"] == "complete"
    assert len(server.sent) == 3 and len({sent.text for sent in server.sent}) == 1


def test_a_cap_below_one_request_sends_none(panel, server):
    assert (panel("--max-cost 0.00001")["stopped"], server.sent) == ("max-cost", [])


def test_a_cap_with_no_price_asks_for_one_before_anything_is_sent_or_recorded(panel, project, server):
    assert "Give --price IN,OUT" in panel("--model unlisted --max-cost 1")["error"]
    assert (server.sent, project.ok("runs")["runs"]) == ([], [])


def test_a_free_model_needs_no_limit_and_fits_under_any_cap(panel, server):
    assert (panel("--price 0,0 --max-cost 0")["status"], "max_tokens" in server.sent[0].body) == ("complete", False)


def test_requests_that_a_kill_left_in_flight_count_at_their_worst(panel, project, server):
    def kill(sent, said):
        if len(server.sent) == 2:
            os.kill(process.pid, signal.SIGKILL)
        return said

    bills = writing(server, itertools.chain([100], itertools.repeat(8000)), kill)
    line = f"run {PANEL} --n 9 --seed 7 --agent openai --model m --price 1,10 --wave 1 --max-cost 0.2"
    with subprocess.Popen(SWARM + line.split(), cwd=project.root, stderr=subprocess.DEVNULL) as process:
        assert process.wait() == -signal.SIGKILL
    ran = panel("--max-cost 0.2", n=9)
    assert (len(bills), sum(bills) <= 0.2, "1 agent of unknown cost" in ran["message"]) == (3, True, True)


def test_a_stop_waits_for_the_replies_that_are_paid_for(project, server):
    stop = threading.Event()

    def script(sent):
        stop.set()
        time.sleep(0.4)
        return valid(sent)

    server.script = script
    inputs = {"definition": "panel.json", "profile": "profile.json", "contexts": {"pitch": "pitch.md"}, "n": 8}
    for told in (stop, None):
        ran = ledger.run(**inputs, agent="openai", model="m", wave=4, stop=told, directory=project.root)
    assert (ran.status, len(server.sent)) == ("complete", 8)


@pytest.mark.parametrize(("how", "seconds"), [(signal.SIGINT, 60), (signal.SIGTERM, 8), (signal.SIGHUP, 8)])
def test_a_signal_before_any_reply_waits_for_the_first_and_sends_no_other(how, seconds, panel, project, server):
    project.write("pitch.md", "Coffee comes to your door.\n" * 100)
    project.write("buyer.md", "{{context.pitch}}You are {{unit.id}}, aged {{card.age}}. Write {{answer.path}}\n")
    heard = threading.Event()
    server.script = lambda sent: heard.wait(60) and valid(sent)
    line = f"run {PANEL} --n 8 --seed 7 --agent openai --model m --wave 8"
    with subprocess.Popen(SWARM + line.split(), cwd=project.root, stderr=subprocess.PIPE, text=True) as process:
        until(lambda: server.sent)
        process.send_signal(how)
        note = next((said for said in process.stderr if "Waiting" in said), "")
        heard.set()
        process.communicate()
    assert (f"up to {seconds} s" in note, "second Ctrl-C" in note) == (True, how == signal.SIGINT)
    assert len(server.sent) == 1
    assert (panel(n=8)["status"], len(server.sent)) == ("complete", 8)


def test_a_stop_does_not_wait_for_ever_for_a_server_that_hangs(project, server, monkeypatch):
    monkeypatch.setattr(pacing, "UNATTENDED_GRACE", 0.05)
    stop, over = threading.Event(), threading.Event()
    server.script = lambda sent: (stop.set(), over.wait(30)) and valid(sent)
    inputs = {"definition": "panel.json", "profile": "profile.json", "contexts": {"pitch": "pitch.md"}, "n": 1}
    ran = ledger.run(**inputs, agent="openai", model="m", stop=stop, directory=project.root)
    over.set()
    assert [event["payload"]["failure"] for event in project.events(ran.run, "AgentFinished")] == ["interrupted"]
