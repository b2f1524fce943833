"""The manual's commands for model servers, with every address turned to the mock's."""

import inspect
import json
import re
from typing import get_args

import pytest
from anthropic.types import Model
from openai.types import ChatModel
from openai.types.chat import completion_create_params

from ledger.agents.endpoints import prices
from tests.support.images import image
from tests.support.mock_endpoint import Said
from tests.support.project import REPOSITORY

# Model-written.
BUYER = {"today": "I cook the same meals.", "reaction": "Recipes are free everywhere.", "objection": "no need"}


@pytest.fixture(autouse=True)
def buyers(server):
    server.script = lambda sent: Said(json.dumps({"id": sent.unit, **BUYER, "buys": False, "would_pay": 0}))


def blocks(page, language):
    return "".join(re.findall(rf"(?ms)^```{language}\n(.*?)^```$", (REPOSITORY / page).read_text("utf-8")))


@pytest.mark.parametrize("page", ["README.md", "docs/guides/ask-a-model.md"])
def test_the_commands_run(page, project, server):
    project.write("poster.png", image())
    if page == "README.md":
        project.write("dinners.toml", blocks(page, "toml"))
        server.script = lambda sent: Said(json.dumps({"id": sent.unit, "buys": False}))
    for line in re.findall(r"(?m)^swarm ((?:new|run|show|report) [^#\n]*)", blocks(page, "shell")):
        project.ok(re.sub(r"--base-url \S+", f"--base-url {server.url}", line))
    assert len(server.sent) >= 20


def test_the_python_runs(project, monkeypatch, capsys):
    project.ok("new panel launch")
    monkeypatch.chdir(project.root)
    exec(blocks("docs/reference/python.md", "py"))
    assert "agents=20" in capsys.readouterr().out


def test_every_model_that_the_manual_or_the_help_names_is_served_and_has_a_price():
    files = [REPOSITORY / "README.md", *REPOSITORY.glob("docs/**/*.md"), *REPOSITORY.glob("cli/**/*.py")]
    files += REPOSITORY.glob("ledger/data/**/*.md")
    text = "".join(file.read_text("utf-8") for file in files)
    named = set(re.findall(r"""model"?[ =:]+"?((?:gpt-|claude-|o\d)[\w.-]*\w)""", text))
    to_be_shut_down = inspect.getsource(completion_create_params).partition("Deprecated values:")[2].partition('"""')[0]
    served = {*get_args(ChatModel), *get_args(get_args(Model)[0])} - set(re.findall(r'"(.+?)"', to_be_shut_down))
    assert (len(named) > 1, named - served, "gpt-5-mini" in served) == (True, set(), False)
    assert all(prices.listed(model, "", "openai" if model.startswith("gpt") else "anthropic") for model in named)
