"""--max-cost is held against what the server itself bills, at $1 in and $10 out for a million tokens."""

import itertools
import os
import signal
import subprocess
import threading
import time

import pytest

import ledger
from tests.support.mock_endpoint import Raw, Said, completion, error, valid
from tests.support.project import PANEL, SWARM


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
        lambda sent, said: Raw(0),
        lambda sent, said: error(504),
    ],
    ids=["no usage", "failed", "dropped", "gateway timeout"],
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
