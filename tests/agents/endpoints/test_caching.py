"""Shared text is read from the cache, on a mock that caches as the providers do."""

import json
import time

import pytest

from ledger.core import pacing
from tests.support.mock_endpoint import Raw, Said, completion, error, valid
from tests.support.project import FILES, PANEL

PITCH = "Coffee comes to your door every single morning.\n" * 300
TOKENS = len(PITCH) // 4
MODELS = ["openai --model gpt-5.6", "openai --model anthropic/claude-haiku-5.5", "anthropic --model claude-haiku-5-5"]


class Provider:
    """It reads and writes only at marks, the schema is part of what must match, and a write shows when it has ended."""

    def __init__(self):
        self.kept, self.said, self.answer = set(), [], valid

    def __call__(self, sent):
        ends = [at + 1 for at, part in enumerate(sent.blocks) if {"cache_control", "prompt_cache_breakpoint"} & {*part}]
        assert len(ends) <= 4
        if sent.body["model"] == "gpt-5.6" and "prompt_cache_options" not in sent.body:
            ends.append(len(sent.blocks))
        starts = [(json.dumps(sent.schema), "".join(part["text"] for part in sent.blocks[:end])) for end in ends]
        read = max((len(start[1]) // 4 for start in starts if start in self.kept), default=0)
        written = max((len(text) // 4 for _, text in starts), default=0) - read
        time.sleep(0.02)
        self.kept.update(starts)
        self.said.append(said := Said(self.answer(sent), input=len(sent.text) // 4, cached=read, written=written))
        return said

    def pitches(self, part):
        """How many times the pitch's length was `written` or `cached`."""
        return round(sum(getattr(said, part) for said in self.said) / TOKENS)


@pytest.fixture
def provider(server, project):
    project.write("pitch.md", PITCH)
    project.write("buyer.md", "{{context.pitch}}You are {{unit.id}}, aged {{card.age}}. Write {{answer.path}}\n")
    server.script = Provider()
    return server.script


@pytest.fixture(params=MODELS)
def run(request, project):
    return lambda options: project.ok(f"run {options} --agent {request.param} --price 1,5")


def test_a_pitch_is_written_once_and_read_by_the_others_and_by_second_chances(provider, run):
    provider.answer = lambda sent: valid(sent) if "could not be accepted" in sent.text else "No."
    assert run(f"{PANEL} --n 4")["verified"] is True
    assert (provider.pitches("written"), provider.pitches("cached")) == (1, 7)


def test_a_pitch_on_the_same_line_as_the_card_is_cached(provider, run, project):
    project.write("pitch.md", PITCH.replace("\n", " "))
    run(f"{PANEL} --n 3")
    assert (provider.pitches("written"), provider.pitches("cached")) == (1, 2)


def test_under_shuffle_the_schema_shows_no_order_and_the_brief_its_own(provider, run, project, server):
    definition = json.loads(json.dumps(FILES["panel.json"]))
    definition["answer"]["fields"]["worry"]["shuffle"] = True
    project.write("panel.json", definition)
    provider.answer = lambda sent: valid(sent, worry="price" if len(server.sent) == 1 else "cost")
    run(f"{PANEL} --n 6 --seed 7")
    assert (provider.pitches("written"), provider.pitches("cached")) == (1, 5)
    assert len({sent.text.rpartition("one of")[2][:24] for sent in server.sent}) > 1
    [held_to_options] = [sent for sent in server.sent if "cost" in json.dumps(sent.schema)]
    assert 'field "worry" must be one of' in held_to_options.text


@pytest.mark.parametrize("n", [1, 3])
def test_the_cells_of_a_study_share_what_comes_before_their_values(n, provider, run, project):
    project.write("pitch.md", PITCH + "It costs {{vary.price}}.\n")
    run(f"{PANEL} --n {n} --vary price=4,7,9")
    assert (provider.pitches("written"), provider.pitches("cached")) == (1, 3 * n - 1)


def test_a_jury_writes_its_background_once_and_each_item_once(provider, run, project):
    project.write("juror.md", PITCH + "{{item.text}}\nYou are {{unit.id}}: {{card.lens}}. Write {{answer.path}}\n")
    project.write("items.csv", "id,text\n" + "".join(f'{id},"{id} {PITCH}"\n' for id in "ab"))
    run("--definition jury.json --items items.csv")
    assert (provider.pitches("written"), provider.pitches("cached")) == (3, 9)


@pytest.mark.parametrize(("pitch", "n"), [("Short.", 2), (PITCH, 1)], ids=["short", "alone"])
def test_nothing_is_written_that_nobody_will_read(pitch, n, provider, run, project):
    project.write("pitch.md", pitch)
    run(f"{PANEL} --n {n}")
    assert {said.written for said in provider.said} == {0}


@pytest.mark.parametrize(("model", "waits"), [("gpt-5-mini", False), ("o3", False), ("claude-opus-5", True)])
def test_a_first_request_goes_alone_only_if_its_provider_caches_so_short_a_start(
    model, waits, provider, panel, project
):
    project.write("pitch.md", PITCH[: 600 * 4])
    kinds = [event["type"] for event in project.events(panel(f"--model {model}")["run"])]
    assert kinds[kinds.index("AgentStarted") + 1] == ("AgentFinished" if waits else "AgentStarted")


@pytest.mark.parametrize("model", ["gpt-5.5", "gpt-4o", "gpt-35-turbo", "gpt-oss-120b", "llama3.2"])
def test_a_model_that_takes_no_mark_is_sent_none(model, provider, panel, server):
    assert panel(f"--model {model}")["status"] == "complete"
    assert not any("cache" in json.dumps(sent.body) for sent in server.sent)


def test_a_server_that_refuses_the_marks_is_asked_without_them_and_keeps_its_schema(provider, panel, server):
    server.script = lambda sent: error(400, "Unknown field") if "cache" in json.dumps(sent.body) else provider(sent)
    ran = panel("--model gpt-5.6")
    assert (ran["status"], [bool(sent.schema) for sent in server.sent]) == ("complete", [True] * 4)
    assert sum("refused the marks" in warning for warning in ran["warnings"]) == 1


def test_a_deployment_is_marked_once_its_reply_has_named_the_model(provider, panel, server):
    server.script = lambda sent: Raw(200, completion("gpt-6-2026-10-01", Said(valid(sent), input=TOKENS)))
    panel("--model ours")
    assert ["prompt_cache_breakpoint" in sent.blocks[0] for sent in server.sent] == [False, True, True]


@pytest.mark.parametrize("status", [429, 529])
def test_a_first_request_that_is_turned_away_leaves_the_cache_to_one_other(status, provider, run, server):
    server.script = lambda sent: provider(sent) if server.sent[1:] else error(status)
    run(f"{PANEL} --n 6")
    assert provider.pitches("written") == 1


def test_a_pause_holds_back_those_that_wait_for_the_first_writer(provider, run, server, project):
    server.script = lambda sent: provider(sent) if server.sent[2:] else error(429, Retry_After=0.05)
    ran = run(f"{PANEL} --n 6")
    kinds = [event["type"] for event in project.events(ran["run"]) if event["type"].startswith("Agent")]
    assert kinds[:6] == ["AgentStarted", "AgentFinished"] * 3


def test_a_start_that_may_have_expired_is_written_by_one_request_again(provider, panel, server, monkeypatch):
    monkeypatch.setattr(pacing, "KEPT_SECONDS", 0)
    assert (panel(n=4, agent="anthropic")["status"], server.most_at_once) == ("complete", 1)
