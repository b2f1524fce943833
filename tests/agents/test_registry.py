import re
import subprocess
import sys
from pathlib import Path

import pytest

from ledger.agents import agent_for
from ledger.agents.protocol import TOOLS, AgentChoice, Request
from ledger.errors import SwarmError

READING = ("read", "grep", "find", "ls")
FANOUT = (*READING, "edit", "write")


def command(text, model=None):
    return AgentChoice("command", model, text)


@pytest.mark.parametrize(
    ("choice", "tools", "exact", "complaint"),
    [
        (AgentChoice("cluade"), (), False, 'Unknown agent "cluade". Did you mean "claude"?'),
        (AgentChoice("command"), (), False, "needs a command"),
        (command("  "), (), False, "needs a command"),
        (command("run 'model"), (), False, "no closing quotation"),
        (command("run {model}"), (), False, "no model is named"),
        (AgentChoice("pi", command="pi"), (), False, "takes no --command"),
        (AgentChoice("pi", model="--help"), (), False, "not the name of a model"),
        (AgentChoice("pi"), ("Read",), False, 'Unknown tool "Read". Did you mean "read"?'),
        (AgentChoice("llm"), READING, False, "llm has no tools"),
        (AgentChoice("codex"), FANOUT, True, "no sandbox that enforces"),
        (AgentChoice("codex"), ("ls",), True, "no sandbox that enforces"),
        (AgentChoice("codex"), (), True, "no sandbox that enforces"),
        (command("run"), READING, True, "Put {tools} in --command"),
    ],
)
def test_what_cannot_work_is_refused_with_the_fix(choice, tools, exact, complaint):
    with pytest.raises(SwarmError, match=re.escape(complaint)):
        agent_for(choice).check(Request(prompt="", tools=tools, exact=exact))


@pytest.mark.parametrize(
    ("choice", "tools", "exact", "shown"),
    [
        (AgentChoice("claude"), ("find", "ls"), True, "--tools=Glob"),
        (AgentChoice("pi"), ("ls", "bash"), True, "ls,bash"),
        (AgentChoice("codex"), (), False, "read-only"),
        (AgentChoice("codex"), READING, True, "read-only"),
        (AgentChoice("codex"), FANOUT, False, "workspace-write"),
        (AgentChoice("codex"), TOOLS, True, "workspace-write"),
        (AgentChoice("llm"), (), True, "llm"),
        (command("run"), (), True, "run"),
        (command("run"), TOOLS, False, "run"),
        (command("run --allow {tools}"), READING, True, "read,grep,find,ls"),
    ],
)
def test_an_accepted_allowlist_shows_in_the_arguments_and_no_prompt_does(choice, tools, exact, shown):
    request = Request(prompt="PRIVATE", system="PRIVATE", env={"X": "PRIVATE"}, cwd=Path(), tools=tools, exact=exact)
    agent = agent_for(choice)
    agent.check(request)
    arguments = agent.arguments(request)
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
    shown = " ".join(agent_for(command(text)).arguments(Request(prompt="")))
    assert "hunter2" not in shown
    assert "[redacted" in shown


@pytest.mark.parametrize("start", ["sk-", "ghp_", "xoxb-", "sk_live_", "rk_live_", "glpat-", "pypi-", "npm_", "ASIA"])
def test_a_key_that_a_context_is_warned_for_is_kept_off_the_record_too(start):
    shown = agent_for(command(f"run {start}{'A1B2' * 9}")).arguments(Request(prompt=""))
    assert shown == ("run", "[redacted]")


def test_what_only_resembles_a_key_is_shown():
    text = "run --max-tokens 500 --tokenizer fast monkey=1 -o HostKeyAlias=node task-0123456789abcdef"
    text += " npm_config_global_prefix"
    assert agent_for(command(text)).arguments(Request(prompt="")) == tuple(text.split())


@pytest.mark.parametrize("name", ["claude", "pi", "codex", "llm"])
def test_an_absent_program_is_refused_with_how_to_install_it(name, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("FACTORY_PI_BIN", raising=False)
    with pytest.raises(SwarmError, match=f'"{name}" was not found. Install it with'):
        agent_for(AgentChoice(name)).require()


def test_factory_pi_bin_names_the_pi_program(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("FACTORY_PI_BIN", sys.executable)
    agent = agent_for(AgentChoice("pi"))
    agent.require()
    assert agent.arguments(Request(prompt=""))[0] == sys.executable


def test_one_agent_shows_each_request_with_its_own_tools_and_without_its_own_secrets():
    agent = agent_for(command("run {tools} hunter2-hunter2"))
    assert agent.arguments(Request(prompt="", tools=("ls",))) == ("run", "ls", "hunter2-hunter2")
    assert agent.arguments(Request(prompt="", tools=("read",))) == ("run", "read", "hunter2-hunter2")
    request = Request(prompt="", tools=("read",), env={"CI_TOKEN": "hunter2-hunter2"})
    assert agent.arguments(request) == ("run", "read", "[redacted]")


def test_the_names_load_no_agent_and_an_agent_loads_no_other():
    code = """
import sys
from ledger.agents import agent_for
from ledger.contracts.recorded import AGENTS
assert AGENTS == ("claude", "pi", "codex", "llm", "command", "openai", "anthropic")
assert not {"subprocess", "ledger.agents.programs"} & set(sys.modules)
from ledger.agents.protocol import AgentChoice
agent_for(AgentChoice("pi"))
print([name for name in AGENTS if f"ledger.agents.programs.{name}" in sys.modules])
"""
    assert subprocess.check_output([sys.executable, "-c", code], encoding="utf-8") == "['pi']\n"
