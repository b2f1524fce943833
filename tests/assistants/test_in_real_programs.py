"""The plugin, the package and `swarm install`, in the real programs against a mock model."""

import json
import subprocess
import threading
from contextlib import contextmanager

import pytest

from tests.support import programs
from tests.support.mock_model import ToolCall

SKILL = "a panel of simulated buyers"
ASKED = "Only a person may decide that."
APPROVE = "cd . && python -m ledger --json 'approve' latest --yes"
CHAINS = {
    "agents": {"first": {"tools": "read", "system": "ROLE-ONE"}, "second": {"tools": "read", "system": "ROLE-TWO"}},
    "chains": {
        "relay": {
            "description": "Two \x1b[2Jsteps",
            "steps": [{"agent": "first", "prompt": "$INPUT"}, {"agent": "second", "prompt": "Check: $INPUT"}],
        }
    },
}
TASK = '--approved "$(touch pwned)" é'


@pytest.fixture
def start(project, env):
    def start(name, *arguments, folder="."):
        done = subprocess.run(
            [programs.program(name), *map(str, arguments)],
            env=env,
            cwd=project.root / folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=240,
            check=False,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done

    return start


def in_turn(*calls):
    return lambda prompt: calls[len(prompt.results)] if len(prompt.results) < len(calls) else "Done."


def runs(project):
    return len(list(project.root.glob(".bmad-plus/swarm/ledger/*.db")))


def sees_the_skill(prompt):
    return SKILL in json.dumps(prompt.body)


def test_claude_finds_the_manifests_valid(start, clone):
    # The plugin states no version, so that each commit is an update. That is all that --strict would object to.
    plugin = clone / ".claude-plugin/plugin.json"
    start("claude", "plugin", "validate", plugin)
    plugin.write_text(json.dumps(json.loads(plugin.read_text("utf-8")) | {"version": "1.0.0"}), "utf-8")
    for manifest in ("plugin.json", "marketplace.json"):
        start("claude", "plugin", "validate", "--strict", clone / ".claude-plugin" / manifest)


def test_without_the_plugin_claude_has_no_skill_and_approves_unasked(start, project, model):
    project.panel(n=30)
    model.script = in_turn(programs.shell_call("claude", APPROVE))
    start("claude", "--allowedTools=Bash", "-p", "Go")
    assert not sees_the_skill(model.prompts[0])
    assert runs(project) == 2


@pytest.mark.parametrize("way", ["plugin-dir", "marketplace", "install"])
def test_claude_loads_the_skill_and_the_hook_stops_only_the_approval(way, start, project, model, clone):
    if way == "marketplace":
        start("claude", "plugin", "marketplace", "add", clone)
        start("claude", "plugin", "install", "swarm@swarm-ledger")
    elif way == "install":
        project.ok("install claude")
    run = project.panel(n=30)
    model.script = in_turn(
        programs.shell_call("claude", "swarm inspect latest"),
        programs.shell_call("claude", APPROVE),
        ToolCall("Skill", {"skill": "swarm" if way == "install" else "swarm:swarm"}),
    )
    start("claude", *["--plugin-dir", clone] * (way == "plugin-dir"), "--allowedTools=Bash,Skill", "-p", "Go")
    inspected, approved, _ = model.prompts[-1].results
    assert sees_the_skill(model.prompts[0])
    assert f"{run}: needs-approval" in inspected
    assert ASKED in approved
    assert runs(project) == 1
    assert "Never approve alone" in json.dumps(model.prompts[-1].body)


def test_claude_started_in_a_subfolder_gets_the_hook_with_the_skill(start, project, model):
    project.ok("install claude")
    project.panel(n=30)
    project.write("src/app.py", "")
    subprocess.run(["git", "init", "-q"], cwd=project.root, check=True)
    approve = programs.shell_call("claude", "swarm -d .. approve latest --yes")
    model.script = in_turn(ToolCall("Skill", {"skill": "swarm"}), approve)
    start("claude", "--allowedTools=Bash,Skill", "-p", "Go", folder="src")
    assert ASKED in model.prompts[-1].results[1]
    assert runs(project) == 1


@contextmanager
def conversation(arguments, project, env):
    """A program that speaks JSON lines, with the test in the person's seat."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(arguments, env=env, cwd=project.root, **pipes) as process:
        timer = threading.Timer(240, process.kill)
        timer.start()
        try:
            yield (
                lambda **message: print(json.dumps(message), file=process.stdin, flush=True),
                map(json.loads, process.stdout),
            )
        finally:
            timer.cancel()
            process.terminate()


def test_claude_puts_the_question_to_the_person_and_a_yes_lets_it_through(project, env, model, clone):
    project.panel(n=30)
    model.script = in_turn(programs.shell_call("claude", APPROVE))
    streams = ["--input-format=stream-json", "--output-format=stream-json", "--verbose"]
    arguments = ["-p", *streams, "--permission-prompt-tool=stdio", "--allowedTools=Bash", "--plugin-dir", clone]
    with conversation([programs.program("claude"), *arguments], project, env) as (send, messages):
        send(type="user", message={"role": "user", "content": "Go"})
        question = next(message for message in messages if message["type"] in ("control_request", "result"))
        assert ASKED in json.dumps(question)
        assert runs(project) == 1
        yes = {"behavior": "allow", "updatedInput": question["request"]["input"]}
        send(
            type="control_response",
            response={"subtype": "success", "request_id": question["request_id"], "response": yes},
        )
        next(message for message in messages if message["type"] == "result")
    assert runs(project) == 2


def chain_script(*calls):
    def script(prompt):
        if "ROLE-ONE" in prompt.system:
            return f"one saw {prompt.user.strip()}"
        return f"two saw {prompt.user.strip()}" if "ROLE-TWO" in prompt.system else in_turn(*calls)(prompt)

    return script


@pytest.mark.parametrize("way", ["-e", "pi install", "swarm install"])
def test_pi_sees_the_skill_runs_a_chain_and_blocks_an_approval(way, start, project, model, clone):
    if way == "pi install":
        start("pi", "install", "-l", clone)
    elif way == "swarm install":
        project.ok("install pi")
    project.write(".pi/agents/factory-chain.json", CHAINS)
    refused = project.panel(n=30)
    model.script = chain_script(
        programs.shell_call("pi", "swarm inspect latest"),
        programs.shell_call("pi", APPROVE),
        ToolCall("run_chain", {"chain": "relay", "task": TASK}),
        ToolCall("run_chain", {"chain": "--approved", "task": "x"}),
    )
    start("pi", *(["-e", clone] if way == "-e" else ["--approve"]), "-p", "Go")
    inspected, approved, relayed, unknown = model.prompts[-1].results
    chain = project.ok("inspect latest")
    assert sees_the_skill(model.prompts[0])
    assert f"{refused}: needs-approval" in inspected
    assert ASKED in approved
    assert relayed.startswith(chain["disclosure"])
    assert f"two saw Check: one saw {TASK}" in relayed
    assert unknown.startswith("Swarm: ") and "relay" in unknown
    assert (runs(project), chain["status"]) == (2, "passed")


@pytest.fixture
def pi(project, env, clone):
    project.write(".pi/agents/factory-chain.json", CHAINS)
    return lambda: conversation([programs.program("pi"), "--mode", "rpc", "--no-session", "-e", clone], project, env)


def test_the_chains_command_lists_the_chains_without_a_model(pi, model):
    with pi() as (send, messages):
        send(type="prompt", message="/chains")
        notice = next(message for message in messages if message.get("method") == "notify")
    assert notice["message"].splitlines()[1:] == ["relay (first > second): Two  [2Jsteps"]
    assert model.prompts == []


@pytest.mark.parametrize("agrees", [False, True])
def test_a_chain_over_budget_runs_only_if_the_person_agrees(agrees, pi, project, model):
    project.write("_bmad/config.yaml", "swarm:\n  budget: 1\n")
    model.script = chain_script(ToolCall("run_chain", {"chain": "relay", "task": "Go"}))
    with pi() as (send, messages):
        send(type="prompt", message="Go")
        question = next(m for m in messages if m.get("method") == "confirm" or m["type"] == "agent_end")
        assert "needs 2 agents and the budget is 1" in question["message"]
        send(type="extension_ui_response", id=question["id"], confirmed=agrees)
        next(message for message in messages if message["type"] == "agent_end")
    assert any("ROLE-ONE" in prompt.system for prompt in model.prompts) == agrees
    assert ("two saw" if agrees else "No person approved it") in model.prompts[-1].results[0]


def test_run_chain_uses_the_conversations_model_unless_the_call_or_the_file_names_one(start, project, model, clone):
    chains = json.loads(json.dumps(CHAINS))
    chains["chains"]["relay"]["steps"][1]["model"] = "unpriced-model"
    project.write(".pi/agents/factory-chain.json", chains)
    call = {"chain": "relay", "task": "Go"}
    model.script = chain_script(ToolCall("run_chain", call), ToolCall("run_chain", call | {"model": "mock-model"}))
    start("pi", "-e", clone, "--model", "other-model", "-p", "Go")
    steps = [prompt.model for prompt in model.prompts if "ROLE-" in prompt.system]
    assert steps == ["other-model", "unpriced-model", "mock-model", "unpriced-model"]


@pytest.mark.parametrize("agrees", [False, True])
def test_a_paused_chain_goes_on_only_if_the_person_agrees_to_its_output(agrees, pi, project, model):
    chains = json.loads(json.dumps(CHAINS))
    chains["chains"]["relay"]["steps"][0]["pause"] = True
    project.write(".pi/agents/factory-chain.json", chains)
    model.script = chain_script(ToolCall("run_chain", {"chain": "relay", "task": "Go"}))
    with pi() as (send, messages):
        send(type="prompt", message="Go")
        question = next(m for m in messages if m.get("method") == "confirm" or m["type"] == "agent_end")
        assert "one saw Go" in question["message"]
        send(type="extension_ui_response", id=question["id"], confirmed=agrees)
        next(message for message in messages if message["type"] == "agent_end")
    assert project.ok("inspect latest")["status"] == ("passed" if agrees else "paused")
    assert ("two saw" if agrees else "swarm approve") in model.prompts[-1].results[0]


def test_pi_shows_the_person_the_command_and_a_yes_lets_it_through(pi, project, model):
    project.panel(n=30)
    model.script = in_turn(programs.shell_call("pi", APPROVE))
    with pi() as (send, messages):
        send(type="prompt", message="Go")
        question = next(m for m in messages if m.get("method") == "confirm" or m["type"] == "agent_end")
        assert (APPROVE in question["message"], runs(project)) == (True, 1)
        send(type="extension_ui_response", id=question["id"], confirmed=True)
        next(message for message in messages if message["type"] == "agent_end")
    assert runs(project) == 2


def test_pi_says_what_to_install_when_swarm_is_missing(start, env, model, clone, tmp_path):
    env["PATH"] = str(tmp_path / "home/bin")
    model.script = in_turn(ToolCall("run_chain", {"chain": "relay", "task": "Go"}))
    start("pi", "-e", clone, "-p", "Go")
    assert "Install the swarm-ledger package" in model.prompts[-1].results[0]


def test_codex_sees_the_installed_skill(start, project, model):
    start("codex", "exec", "--skip-git-repo-check", "Go")
    project.ok("install codex")
    start("codex", "exec", "--skip-git-repo-check", "Go")
    assert ["swarm/SKILL.md" in prompt.system for prompt in model.prompts] == [False, True]
