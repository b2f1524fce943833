"""The price before a run, and the bill after it."""

import genai_prices
import pytest

import ledger
from ledger.agents.endpoints import prices
from ledger.usage import Usage
from tests.support.mock_endpoint import Raw, Said, completion, valid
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


@pytest.mark.parametrize("tier", ["flex", "priority", "default"])
def test_a_reply_is_billed_at_the_price_of_the_tier_that_served_it(tier, panel, server):
    server.script = lambda sent: Raw(200, completion("m", Said(valid(sent))) | {"service_tier": tier})
    used = genai_prices.Usage(input_tokens=1000, output_tokens=100)
    theirs = genai_prices.calc_price(used, "gpt-6-luna", provider_id="openai", price_context={"service_tier": tier})
    assert panel("--model gpt-6-luna", n=1)["bill"]["costUsd"] == pytest.approx(float(theirs.total_price))


def test_a_failed_reply_is_billed_for_the_tokens_that_it_states(panel, server):
    replies = iter([Said("{", "error", output=8000)])
    server.script = lambda sent: next(replies, None) or valid(sent)
    assert panel(n=1)["bill"]["costUsd"] == 0.083


def test_a_higher_token_cap_keeps_the_answers_if_the_run_is_named(panel, project, server):
    server.script = lambda sent: Said("{", "length") if sent.unit == "U002" else valid(sent)
    ran = panel("--max-tokens 20")
    assert "name the run" in ran["missing"][0]["reason"]
    server.script, before = valid, len(server.sent)
    done = project.ok(f"run {ran['run']} --agent openai --model m --max-tokens 200")
    assert (done["status"], len(server.sent) - before) == ("complete", 1)


def test_a_dry_run_says_when_the_cap_is_below_the_estimate_and_what_is_spent(panel):
    def warned(cap):
        return "may stop before it is done" in str(panel(f"--dry-run --max-cost {cap}", n=20)["warnings"])

    assert (warned(0.001), warned(1)) == (True, False)
    spent, left = panel("--max-cost 0.02", n=20)["bill"]["costUsd"], panel("--dry-run", n=20)["estimate"]["costUsd"]
    assert (warned(left + spent / 2), warned(left + spent * 2)) == (True, False)
