"""What is made of the responses that real servers give: their endings, their causes and their bills."""

import pytest

from ledger.agents.endpoints import anthropic, openai
from ledger.usage import Usage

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
