"""Our requests and our mock's replies, held to the types in the makers' own packages."""

from collections.abc import Iterator

import anthropic
import openai
import pytest
from anthropic.types.message_create_params import MessageCreateParamsNonStreaming
from openai.types.chat import ChatCompletion
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from pydantic import BaseModel, TypeAdapter

from tests.support.images import image
from tests.support.mock_endpoint import Said, completion, message

REQUESTS = {"openai": CompletionCreateParamsNonStreaming, "anthropic": MessageCreateParamsNonStreaming}


def drained(value):
    """Pydantic checks an Iterable only as it is read."""
    if isinstance(value, dict):
        return {key: drained(inner) for key, inner in value.items()}
    return [drained(inner) for inner in value] if isinstance(value, list | Iterator) else value


def unknown_keys(value):
    if isinstance(value, BaseModel):
        return [*(value.model_extra or ()), *unknown_keys(list(value.__dict__.values()))]
    return [key for inner in value for key in unknown_keys(inner)] if isinstance(value, list) else []


def test_our_requests_fit_and_hold_no_key_that_the_types_lack(each, panel, server, project):
    panel(n=1, agent=each)
    project.write("pitch.md", image())
    project.write("buyer.md", "{{context.pitch}}" + "\nCoffee" * 400 + "\nYou are {{unit.id}}. Write {{answer.path}}")
    panel("--model gpt-5.6 --max-tokens 500" + " --temperature 0.5" * (each == "openai"), n=2, agent=each)
    assert "cache" in str(server.sent[-1].blocks)
    project.write(
        "c.json",
        {
            "agents": {"a": {"tools": "", "system": "Hi"}},
            "chains": {"c": {"steps": [{"agent": "a", "prompt": '"id": "x"'}]}},
        },
    )
    project.ok(f"chain c tea --file c.json --agent {each} --model m --price 1,1")
    adapter = TypeAdapter(REQUESTS[each])
    assert [drained(adapter.validate_python(sent.body)) for sent in server.sent] == [sent.body for sent in server.sent]
    assert len(server.sent) == 4


@pytest.mark.parametrize("stop", ["stop", "length", "content_filter"])
@pytest.mark.parametrize(("shape", "official"), [(completion, ChatCompletion), (message, anthropic.types.Message)])
def test_the_mocks_replies_fit_and_hold_no_key_that_the_types_lack(shape, official, stop):
    assert unknown_keys(official.model_validate(shape("m", Said("Hi", stop, cached=5, written=5, reasoning=5)))) == []


def test_the_official_clients_go_to_the_same_paths_and_sign_in_the_same_way(panel, server, monkeypatch):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.setenv(name, "dummy-key")
    asked = {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": '"id": "U001"'}]}
    openai.OpenAI(base_url=server.url).chat.completions.create(**asked)
    anthropic.Anthropic(base_url=server.origin).messages.create(**asked)
    panel(n=1), panel(n=1, agent="anthropic")
    names = ("authorization", "content-type")
    seen = [(sent.path, [sent.headers.get(name) for name in names]) for sent in server.sent]
    assert seen[2:] == seen[:2]
