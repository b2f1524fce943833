import re
import sys
from pathlib import Path

import pytest

from ledger.agents import registry
from ledger.agents.protocol import TOOLS, Agent, Request
from ledger.errors import SwarmError

READING = ("read", "grep", "find", "ls")
FANOUT = (*READING, "edit", "write")


def command(text, model=None):
    return Agent("command", model, text)


@pytest.mark.parametrize(
    ("agent", "tools", "exact", "complaint"),
    [
        (Agent("cluade"), (), False, 'Unknown agent "cluade". Did you mean "claude"?'),
        (Agent("command"), (), False, "needs a command"),
        (command("  "), (), False, "needs a command"),
        (command("run 'model"), (), False, "no closing quotation"),
        (command("run {model}"), (), False, "no model is named"),
        (Agent("pi", command="pi"), (), False, "takes no --command"),
        (Agent("pi", model="--help"), (), False, "not the name of a model"),
        (Agent("pi"), ("Read",), False, 'Unknown tool "Read". Did you mean "read"?'),
        (Agent("llm"), READING, False, "llm has no tools"),
        (Agent("codex"), FANOUT, True, "no sandbox that enforces"),
        (Agent("codex"), ("ls",), True, "no sandbox that enforces"),
        (Agent("codex"), (), True, "no sandbox that enforces"),
        (command("run"), READING, True, "Put {tools} in --command"),
    ],
)
def test_what_cannot_work_is_refused_with_the_fix(agent, tools, exact, complaint):
    with pytest.raises(SwarmError, match=re.escape(complaint)):
        registry.check(agent, tools, exact)


@pytest.mark.parametrize(
    ("agent", "tools", "exact", "shown"),
    [
        (Agent("claude"), ("find", "ls"), True, "--tools=Glob"),
        (Agent("pi"), ("ls", "bash"), True, "ls,bash"),
        (Agent("codex"), (), False, "read-only"),
        (Agent("codex"), READING, True, "read-only"),
        (Agent("codex"), FANOUT, False, "workspace-write"),
        (Agent("codex"), TOOLS, True, "workspace-write"),
        (Agent("llm"), (), True, "llm"),
        (command("run"), (), True, "run"),
        (command("run"), TOOLS, False, "run"),
        (command("run --allow {tools}"), READING, True, "read,grep,find,ls"),
    ],
)
def test_an_accepted_allowlist_shows_in_the_arguments_and_no_prompt_does(agent, tools, exact, shown):
    registry.check(agent, tools, exact)
    request = Request(prompt="PRIVATE", system="PRIVATE", env={"X": "PRIVATE"}, cwd=Path(), tools=tools, exact=exact)
    arguments = registry.arguments(agent, request)
    assert shown in arguments
    assert not re.search("PRIVATE|danger|bypass|yolo", " ".join(arguments))


@pytest.mark.parametrize(
    "text",
    [
        "run --api-key hunter2",
        "run --token=hunter2",
        "env ACME_API_KEY=hunter2 run",
        "ssh node 'PASSWORD=hunter2 run'",
        "ssh node 'run --key hunter2'",
        "curl -H 'Authorization: Bearer hunter2'",
        "curl -H 'x-api-key: hunter2'",
        "curl https://me:hunter2@example.invalid/",
        "curl https://example.invalid/?key=hunter2",
        "run sk-hunter2hunter2hunter2",
        "run hunter2-from-the-environment",
    ],
)
def test_a_key_in_a_command_is_not_shown(text, monkeypatch):
    monkeypatch.setenv("ACME_SECRET", "hunter2-from-the-environment")
    shown = " ".join(registry.arguments(command(text), Request(prompt="", cwd=Path())))
    assert "hunter2" not in shown
    assert "[redacted]" in shown


@pytest.mark.parametrize("start", ["sk-", "ghp_", "xoxb-", "sk_live_", "rk_live_", "glpat-", "pypi-", "npm_", "ASIA"])
def test_a_key_that_a_context_is_warned_for_is_kept_off_the_record_too(start):
    shown = registry.arguments(command(f"run {start}{'A1B2' * 9}"), Request(prompt="", cwd=Path()))
    assert shown == ("run", "[redacted]")


def test_what_only_resembles_a_key_is_shown():
    text = "run --max-tokens 500 --tokenizer fast monkey=1 -o HostKeyAlias=node task-0123456789abcdef"
    text += " npm_config_global_prefix"
    assert registry.arguments(command(text), Request(prompt="", cwd=Path())) == tuple(text.split())


@pytest.mark.parametrize("name", ["claude", "pi", "codex", "llm"])
def test_an_absent_program_is_refused_with_how_to_install_it(name, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("FACTORY_PI_BIN", raising=False)
    with pytest.raises(SwarmError, match=f'"{name}" was not found. Install it with'):
        registry.require(Agent(name))


def test_factory_pi_bin_names_the_pi_program(monkeypatch):
    monkeypatch.setenv("FACTORY_PI_BIN", sys.executable)
    assert registry.locate(Agent("pi")) == sys.executable
