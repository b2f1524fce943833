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


def test_a_second_chance_is_held_to_the_length_of_its_text_and_says_so(llama, panel, project):
    fields = {"essay": {"type": "string", "min": 1, "max": 2}, "buys": {"type": "boolean"}}
    project.write("panel.json", FILES["panel.json"] | CLOSED | {"answer": {"required": [*fields], "fields": fields}})
    ran = panel(f"--base-url {llama}/v1 --temperature 0 --max-tokens 200", n=1)
    assert (ran["status"], ran["verified"], ran["bill"]["agents"]) == ("complete", True, 2), ran["missing"]
    told = ["to its length" in event["payload"]["message"] for event in project.events(ran["run"], "AgentFinished")]
    assert told == [False, True] and "to its length" in " ".join(ran["warnings"])


def test_a_reply_at_the_token_cap_is_cut_off_in_either_protocol(each, llama, panel):
    ran = panel(f"--base-url {llama}/v1 --max-tokens 2 --temperature 0", n=1, agent=each)
    assert "Raise --max-tokens" in ran["missing"][0]["reason"]


def test_a_prompt_beyond_its_context_and_an_image_are_refused_in_its_own_words(llama, panel, project):
    project.write("pitch.md", "Coffee comes to your door every single morning. " * 500)
    assert "context" in panel(f"--base-url {llama}/v1", n=1)["missing"][0]["reason"]
    project.write("pitch.md", image())
    assert 'The context "pitch" is an image' in panel(f"--base-url {llama}/v1", n=1)["message"]
