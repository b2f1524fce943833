"""The price before a run, the cap during it, and the bill after it."""

import itertools
import time

import genai_prices
import pytest

import ledger
from ledger.agents.endpoints import prices
from ledger.usage import Usage
from tests.support.mock_endpoint import Raw, Said, completion, error, valid
from tests.support.project import PANEL

LONG_PITCH = "Coffee comes to your door every single morning.\n" * 100


def test_a_dry_run_gives_tokens_and_money_and_sends_nothing(each, panel, server, project):
    project.write("pitch.md", LONG_PITCH)
    found = panel("--dry-run", n=20, agent=each)["estimate"]
    assert 20 * len(LONG_PITCH) / 4 < found["inputTokens"] < 20 * (len(LONG_PITCH) + 1500) / 4
    assert found["costUsd"] == pytest.approx((found["inputTokens"] + 10 * found["outputTokens"]) / 1e6)
    assert (found["requests"], server.sent, project.ok("runs")["runs"]) == (20, [], [])


@pytest.mark.parametrize(("model", "known"), [("gpt-4o-mini", True), ("llama3.2", False), ("gpt-oss-20b", False)])
def test_a_listed_model_has_a_price_and_an_unknown_price_is_unknown(model, known, panel):
    cost, billed = (
        panel(f"--model {model} --dry-run")["estimate"]["costUsd"],
        panel(f"--model {model}")["bill"]["costUsd"],
    )
    assert (cost > 0, billed > 0) == (True, True) if known else (cost, billed) == (None, None)


def test_a_study_is_priced_as_the_sum_of_its_cells(panel):
    one, study = (panel(f"--dry-run {more}")["estimate"] for more in ("", "--vary model=a,b --repeat 2"))
    assert (study["requests"], study["costUsd"]) == (12, pytest.approx(4 * one["costUsd"], rel=0.02))


def test_the_request_for_approval_gives_the_price_then_and_later(panel, project):
    expected, refused = panel("--dry-run", n=30)["estimate"], panel(n=30)
    assert (refused["status"], refused["estimate"]["costUsd"]) == ("needs-approval", expected["costUsd"])
    assert "Estimate: 30 requests" in project.swarm(f"run {PANEL} --n 30 --agent openai --model m --price 1,10").out
    asked = []
    ledger.approve(refused["run"], confirm=lambda proposal: not asked.append(proposal), directory=project.root)
    assert asked[0].estimate.cost_usd == expected["costUsd"]
    project.ok(["replay", refused["run"]])


@pytest.mark.parametrize(("agent", "model"), [("openai", "gpt-5-mini"), ("anthropic", "claude-haiku-4-5")])
def test_the_bill_counts_cached_and_reasoning_tokens_as_the_price_list_does(agent, model, panel, server):
    server.script = lambda sent: Said(valid(sent), input=5000, cached=3000, written=1000, output=700, reasoning=600)
    bill = panel(f"--model {model}", n=2, agent=agent)["bill"]
    used = genai_prices.Usage(input_tokens=5000, cache_read_tokens=3000, cache_write_tokens=1000, output_tokens=700)
    assert bill["costUsd"] == pytest.approx(
        2 * float(genai_prices.calc_price(used, model, provider_id=agent).total_price)
    )
    assert (bill["tokens"], bill["cachedTokens"], bill["reasoningTokens"]) == (11400, 6000, 1200)


@pytest.mark.parametrize("size", [1000, 200_000, 200_001])
def test_a_price_that_rises_with_the_prompts_size_is_that_of_the_package(size):
    tariff = prices.listed("claude-sonnet-4-5", "http://127.0.0.1:1", "anthropic")
    theirs = genai_prices.calc_price(genai_prices.Usage(input_tokens=size, output_tokens=50), "claude-sonnet-4-5")
    assert tariff.at(size).of(Usage(size, 50)) == pytest.approx(float(theirs.total_price))


@pytest.mark.parametrize(("stated", "cost"), [({"total_tokens": 2000}, 0.011), ({"cost": 0.5}, 0.5)])
def test_thinking_that_is_only_in_the_total_is_billed_and_a_stated_cost_wins(stated, cost, panel, server):
    def script(sent):
        body = completion("m", Said(valid(sent)))
        return Raw(200, body | {"usage": body["usage"] | stated})

    server.script = script
    assert panel(n=1)["bill"]["costUsd"] == cost


@pytest.mark.parametrize("wave", [1, 7, 50])
def test_the_cap_holds_at_any_wave_is_nearly_used_and_a_higher_one_goes_on(wave, each, panel, server):
    server.script = lambda sent: time.sleep(0.01) or Said(valid(sent), output=900)  # A cent, far over the estimate.
    options = f"--wave {wave}" + " --max-tokens 900" * (each == "anthropic")
    ran = panel(f"{options} --max-cost 0.155", n=26, agent=each)
    assert (ran["stopped"], ran["bill"]["costUsd"], len(server.sent)) == ("max-cost", 0.15, 15)
    assert (server.most_at_once > 1) == (wave > 1)
    assert panel(f"{options} --max-cost 1", n=26, agent=each)["bill"]["costUsd"] == 0.26


def test_with_a_token_cap_it_holds_though_the_first_reply_was_cheap(panel, server):
    lengths = itertools.chain([1], itertools.repeat(900))
    server.script = lambda sent: time.sleep(0.01) or Said(valid(sent), input=100, output=next(lengths))
    assert 0.04 < panel("--wave 50 --max-cost 0.05 --max-tokens 900", n=26)["bill"]["costUsd"] <= 0.05


def test_the_token_cap_that_anthropic_requires_makes_the_cap_firm_too(panel, server):
    lengths = itertools.chain([1], itertools.repeat(4096))
    server.script = lambda sent: time.sleep(0.01) or Said(valid(sent), input=100, output=next(lengths))
    assert 0.15 < panel("--wave 50 --max-cost 0.2", n=26, agent="anthropic")["bill"]["costUsd"] <= 0.2


def test_a_higher_token_cap_keeps_the_answers_if_the_run_is_named(panel, project, server):
    server.script = lambda sent: Said("{", "length") if sent.unit == "U002" else valid(sent)
    ran = panel("--max-tokens 20")
    assert "name the run" in ran["missing"][0]["reason"]
    server.script, before = valid, len(server.sent)
    done = project.ok(f"run {ran['run']} --agent openai --model m --max-tokens 200")
    assert (done["status"], len(server.sent) - before) == ("complete", 1)


def test_a_cap_below_one_request_sends_none_and_one_with_no_price_says_so(panel, server):
    assert (panel("--max-cost 0.00001")["stopped"], server.sent) == ("max-cost", [])
    assert any("Give --price" in warning for warning in panel("--model unlisted --max-cost 1")["warnings"])


def test_a_starters_shared_start_is_cached_and_the_first_request_writes_it_alone(project, server):
    project.ok("new panel tea")
    project.write("swarm/tea/pitch.md", LONG_PITCH)
    crowds = []
    server.script = lambda _: time.sleep(0.05) or crowds.append(server.at_once) or Said("No.", input=2000)
    project.swarm("run swarm/tea --n 5 --agent anthropic --model m --price 1,5")
    [shared] = {sent.blocks[0]["text"] for sent in server.sent}
    assert (LONG_PITCH in shared, crowds[0], max(crowds) > 1) == (True, 1, True)
    assert all(["cache_control" in block for block in sent.blocks] == [True, False] for sent in server.sent)


@pytest.mark.parametrize("status", [429, 529])
def test_a_first_request_that_is_turned_away_leaves_the_cache_to_one_other(status, panel, project, server):
    project.write("pitch.md", LONG_PITCH)
    project.write("buyer.md", "{{context.pitch}}\nYou are {{unit.id}}. Write to {{answer.path}}")
    crowds = []

    def script(sent):
        time.sleep(0.05)
        crowds.append(server.at_once)
        return error(status) if len(crowds) == 1 else Said(valid(sent), input=2000)

    server.script = script
    assert (panel(n=6, agent="anthropic")["status"], crowds[:2]) == ("complete", [1, 1])


@pytest.mark.parametrize(("pitch", "n"), [("Short.", 2), (LONG_PITCH, 1)])
def test_the_cache_is_not_paid_for_where_it_cannot_pay(pitch, n, project, server):
    project.ok("new panel tea")
    project.write("swarm/tea/pitch.md", pitch)
    project.swarm(f"run swarm/tea --n {n} --agent anthropic --model m --price 1,5")
    assert {"cache_control" in str(sent.body) for sent in server.sent} == {False}


@pytest.mark.parametrize("wave", [1, 10])
def test_the_cap_holds_where_the_server_states_no_token_counts(wave, panel, server):
    server.script = lambda sent: Raw(200, completion("m", Said(valid(sent))) | {"usage": None})
    options = f"--price 0.0,10 --max-tokens 1000 --wave {wave} --max-cost"  # At most a cent each.
    ran = panel(f"{options} 0.055", n=20)
    assert (ran["stopped"], len(server.sent), ran["bill"]["costUsd"]) == ("max-cost", 5, None)
    assert ("may have cost $0.05" in ran["message"], "Give --price" in str(ran)) == (True, False)
    assert (panel(f"{options} 0.085", n=20)["stopped"], len(server.sent)) == ("max-cost", 8)
    assert "the server stated no token counts" in str(panel(f"{options} 1", n=20)["warnings"])


def test_a_dry_run_says_when_the_cap_is_below_the_estimate_and_what_is_spent(panel):
    def warned(cap):
        return "may stop before it is done" in str(panel(f"--dry-run --max-cost {cap}", n=20)["warnings"])

    assert (warned(0.001), warned(1)) == (True, False)
    spent, left = panel("--max-cost 0.02", n=20)["bill"]["costUsd"], panel("--dry-run", n=20)["estimate"]["costUsd"]
    assert (warned(left + spent / 2), warned(left + spent * 2)) == (True, False)
