"""A context that is an image."""

import base64
import json
import shutil
from pathlib import Path

import pytest

from ledger.agents.protocol import AgentChoice, Request
from ledger.contracts.definitions.brief import image_in
from tests.results.conftest import browser, visit  # noqa: F401 (fixtures)
from tests.support import programs
from tests.support.images import image
from tests.support.mock_endpoint import error
from tests.support.project import PANEL


def encoded(data):
    return base64.b64encode(data).decode()


@pytest.fixture(autouse=True)
def poster(project):
    return project.write("pitch.md", image())  # Its bytes tell, and not its name.


@pytest.mark.parametrize("format", ["png", "jpeg", "webp"])
def test_an_image_is_frozen_once_and_sent_with_every_brief(format, each, panel, server, project):
    project.write("pitch.md", data := image(format))
    ran = panel(agent=each)
    assert (ran["status"], ran["verified"], project.ledger(ran["run"]).read_bytes().count(data)) == (
        "complete",
        True,
        1,
    )
    assert all(
        encoded(data) in str(sent.blocks[0]) and f"image/{format}" in str(sent.blocks[0]) for sent in server.sent
    )
    shutil.rmtree(project.folder(ran["run"]))
    project.ok("rebuild latest")
    assert project.tree(ran["run"])[f"context/pitch.{format}"] == data


def test_a_brief_tells_an_assistants_sub_agent_where_the_image_is(project):
    assert "context/pitch.png" in project.ok(f"init {PANEL} --n 1 --dry-run")["brief"]["text"]
    run = project.panel(1)
    project.ok("briefs latest")
    path = project.tree(run)["briefs/U001.md"].decode().split("file ")[1].split("]")[0]
    assert (project.root / path).read_bytes() == image()


def test_the_report_shows_it_and_a_redaction_takes_it_away(panel, project, visit):  # noqa: F811
    run = panel()["run"]
    assert visit(run).evaluate("[...document.images].map(one => one.naturalWidth)") == [40]
    project.ok(f"redact {run} --context pitch --reason Private")
    project.ok(f"replay {run}")
    assert not [
        path for path in project.root.glob(".bmad-plus/**/*") if path.is_file() and image() in path.read_bytes()
    ]


def test_a_study_gives_each_cell_its_own_image_and_compare_tells_two_apart(panel, server, project, visit):  # noqa: F811
    project.write("blue.png", blue := image(colour="blue", size=(50, 30)))
    study = panel("--vary pitch=pitch.md,blue.png", n=2)
    assert (study["verified"], sum(encoded(blue) in str(sent.body) for sent in server.sent)) == (True, 2)
    assert sorted(visit(study["run"]).evaluate("[...document.images].map(one => one.naturalWidth)")) == [40, 50]
    a = panel()["run"]
    project.write("pitch.md", blue)
    [found] = project.ok(["compare", a, panel()["run"]])["comparison"]["differences"]
    assert (found["what"], found["diff"][1][:14]) == ("context pitch", "-An image: png")


def test_an_agent_or_a_model_that_cannot_see_is_refused_by_name(panel, server, project):
    done = project.swarm(f"run {PANEL} --n 2 --agent command --command cat")
    assert ('agent command cannot see, and the context "pitch"' in done.err, project.ok("runs")["runs"]) == (True, [])
    server.script = lambda _: error(500, "image input is not supported")
    ran = panel("--wave 1")
    assert (len(server.sent), 'The context "pitch" is an image' in ran["message"]) == (1, True)


@pytest.mark.parametrize(
    ("data", "said"),
    [(image("GIF"), "not a PNG, JPEG or WebP"), (image()[:60], "lacks its end"), (image() + bytes(5 << 20), "5 MiB")],
    ids=["gif", "cut", "large"],
)
def test_an_image_that_no_provider_takes_is_refused_before_the_run(data, said, panel, project):
    project.write("pitch.md", data)
    assert said in panel()["error"]


@pytest.mark.parametrize("name", ["claude", "codex", "llm"])
def test_a_real_program_passes_the_image_on(name, agent_for, model, env, monkeypatch):
    programs.program(name)
    programs.enter(monkeypatch, env)
    listed = Path(env["LLM_USER_PATH"], "extra-openai-models.yaml")
    listed.write_text(json.dumps([one | {"vision": True} for one in json.loads(listed.read_bytes())]))
    outcome = agent_for(AgentChoice(name, programs.MODELS[name])).ask(
        Request(prompt="Look.", images=(image_in("ad", image()),))
    )
    assert (outcome.failure, outcome.text) == (None, "Hello."), outcome.message
    assert (encoded(image()) in json.dumps(model.prompts[-1].body), "Look." in model.prompts[-1].user) == (True, True)
