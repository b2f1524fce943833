"""Our requests and our mock's replies, held to the types in the makers' own packages."""

import json
from collections.abc import Iterator

import anthropic
import openai
import pytest
from anthropic.types.message_create_params import MessageCreateParamsNonStreaming
from anthropic.types.messages import batch_create_params as anthropic_batches
from openai.types.chat import ChatCompletion
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from pydantic import BaseModel, TypeAdapter

from tests.support.images import image
from tests.support.mock_batches import Ended, MockBatches
from tests.support.mock_endpoint import Said, completion, error, message, valid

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


def test_our_batches_fit_and_hold_no_key_that_the_types_lack(each, panel, server):
    service = MockBatches(server)
    panel("--batch", agent=each)
    (batch,) = service.batches
    shape = {"openai": openai.types.BatchCreateParams, "anthropic": anthropic_batches.BatchCreateParams}[each]
    for kind, bodies in ((shape, [batch.asked]), (REQUESTS[each], [*batch.requests.values()])):
        adapter = TypeAdapter(kind)
        assert [drained(adapter.validate_python(body)) for body in bodies] == bodies


def _mixed(server):
    """A service whose batches end in one of each kind of line, and the bodies that give them."""
    fates = {"U2": error(400), "U3": Ended("expired"), "U4": Ended("cancelled")}
    service = MockBatches(server, lambda sent: fates.get(sent.unit) or valid(sent))
    asked = {f"U{n}": [{"role": "user", "content": f'"id": "U{n}"'}] for n in range(1, 5)}
    return service, {id: {"model": "m", "max_tokens": 9, "messages": messages} for id, messages in asked.items()}


def test_openais_own_client_takes_all_that_the_batch_mock_says(server):
    (service, bodies), path = _mixed(server), "/v1/chat/completions"
    client = openai.OpenAI(base_url=server.url, api_key="dummy-key", _strict_response_validation=True)
    lines = (json.dumps({"custom_id": id, "method": "POST", "url": path, "body": body}) for id, body in bodies.items())
    file = client.files.create(file=("a.jsonl", "\n".join(lines).encode()), purpose="batch")
    asked = {"input_file_id": file.id, "endpoint": path, "completion_window": "24h", "metadata": {"a": "b"}}
    made = [client.batches.create(**asked) for _ in range(4)]
    said = [file, client.batches.cancel(made[1].id), ended := client.batches.retrieve(made[0].id)]
    assert len(listed := list(client.batches.list())) == 4 and list(client.files.list(purpose="batch")) == [file]
    reply = ChatCompletion.model_validate(client.files.content(ended.output_file_id).json()["response"]["body"])
    assert unknown_keys([*said, *made, *listed, reply, client.files.delete(file.id)]) == []
    assert file.id not in service.left


def test_anthropics_own_client_takes_all_that_the_batch_mock_says(server):
    service, bodies = _mixed(server)
    client = anthropic.Anthropic(base_url=server.origin, api_key="dummy-key", _strict_response_validation=True)
    batches, requests = client.messages.batches, [{"custom_id": id, "params": body} for id, body in bodies.items()]
    made = [batches.create(requests=requests) for _ in range(4)]
    said = [batches.cancel(made[1].id), batches.retrieve(made[0].id), *(listed := list(batches.list()))]
    shape = anthropic.types.messages.MessageBatchIndividualResponse
    results = [shape.model_validate(line) for line in service.batches[0].lines]
    kinds = [line.result.type for line in batches.results(made[0].id)]
    assert (kinds, len(listed)) == (["canceled", "expired", "errored", "succeeded"], 4)
    assert unknown_keys([*made, *said, *results]) == [] and batches.delete(made[0].id).id not in service.left
