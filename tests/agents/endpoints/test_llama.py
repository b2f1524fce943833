"""A real server and a real, very small model. Which answers it gives is its own business."""

import json

import pytest

from tests.support.images import image
from tests.support.llama import llama_server
from tests.support.project import FILES

CLOSED = {
    "answer": {
        "required": ["buys"],
        "fields": {"buys": {"type": "boolean"}, "worry": {"type": "enum", "values": ["cost", "time", "none"]}},
    },
    "tally": {"rate": "buys"},
}


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    with llama_server(tmp_path_factory.mktemp("llama")) as origin:
        yield origin


def test_a_panel_is_held_to_its_schema_billed_and_replayed(llama, panel, project):
    project.write("panel.json", FILES["panel.json"] | CLOSED)
    ran = panel(f"--base-url {llama}/v1 --temperature 0 --max-tokens 60 --wave 2")
    assert (ran["status"], ran["verified"], ran["bill"]["agents"]) == ("complete", True, 3), ran["missing"]
    assert ran["bill"]["cachedTokens"] > 0 and ran["bill"]["costUsd"] > 0
    assert all('"schema": true' in json.dumps(event) for event in project.events(ran["run"], "AgentFinished"))


def test_a_shared_start_is_read_from_its_cache_and_not_taken_for_a_cut_in_either_protocol(each, llama, panel, project):
    project.write("pitch.md", "Coffee comes to your door every single morning.\n" * 50)
    project.write("buyer.md", "{{context.pitch}}You are {{unit.id}}. Write {{answer.path}}\n")
    ran = panel(f"--base-url {llama}/v1 --temperature 0 --max-tokens 2", n=2, agent=each)
    assert ["Raise --max-tokens" in unit["reason"] for unit in ran["missing"]] == [True, True]
    assert ran["bill"]["cachedTokens"] > 3 * 400


def test_a_reply_at_the_token_cap_is_cut_off_in_either_protocol(each, llama, panel):
    ran = panel(f"--base-url {llama}/v1 --max-tokens 2 --temperature 0", n=1, agent=each)
    assert "Raise --max-tokens" in ran["missing"][0]["reason"]


def test_a_prompt_beyond_its_context_and_an_image_are_refused_in_its_own_words(llama, panel, project):
    project.write("pitch.md", "Coffee comes to your door every single morning. " * 500)
    assert "context" in panel(f"--base-url {llama}/v1", n=1)["missing"][0]["reason"]
    project.write("pitch.md", image())
    assert 'The context "pitch" is an image' in panel(f"--base-url {llama}/v1", n=1)["message"]
