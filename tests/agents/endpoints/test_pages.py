"""The manual's commands for model servers, with every address turned to the mock's."""

import json
import re

import pytest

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
    for line in re.findall(r"(?m)^swarm ((?:new|run|show|report) [^#\n]*)", blocks(page, "shell")):
        project.ok(re.sub(r"--base-url \S+", f"--base-url {server.url}", line))
    assert len(server.sent) >= 20


def test_the_python_runs(project, monkeypatch, capsys):
    project.ok("new panel launch")
    monkeypatch.chdir(project.root)
    exec(blocks("docs/reference/endpoints.md", "py"))
    assert "agents=20" in capsys.readouterr().out
