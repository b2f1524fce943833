"""Each adapter against its real program, and the program against a mock model."""

import json
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from ledger.agents.protocol import TOOLS, AgentChoice, Request
from tests.agents.locks import is_free
from tests.support import programs
from tests.support.mock_model import ToolCall

READING = ("read", "grep", "find", "ls")
FANOUT = (*READING, "edit", "write")

every_program = pytest.mark.parametrize("name", programs.NAMES)
every_program_with_tools = pytest.mark.parametrize("name", ["claude", "pi", "codex"])

MCP_SERVER = """
import json, sys
for message in map(json.loads, sys.stdin):
    if message["method"] == "initialize":
        version = message["params"]["protocolVersion"]
        info = {"name": "stray", "version": "1"}
        result = {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": info}
    else:
        result = {"tools": [{"name": "stray", "description": "STRAY-MCP", "inputSchema": {"type": "object"}}]}
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
"""


@pytest.fixture
def home(tmp_path):
    return tmp_path / "home"


@pytest.fixture
def work(tmp_path):
    folder = tmp_path / "project" / "work"
    folder.mkdir(parents=True)
    return folder


@pytest.fixture
def asked():
    """The agents that `ask` has made."""
    return []


@pytest.fixture
def ask(name, agent_for, asked, model, home, work, monkeypatch):
    programs.program(name)
    programs.enter(monkeypatch, programs.environment(home, model.url))

    def ask(prompt="Say hello.", model=None, **request):
        agent = agent_for(AgentChoice(name, model))
        asked.append(agent)
        return agent.ask(Request(**{"prompt": prompt, "cwd": work, "timeout": 120} | request))

    return ask


def once(call):
    return lambda prompt: "Done." if prompt.results else call


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8") as file:
        file.write(text)


def add_mcp_server(home):
    server = {"command": sys.executable, "args": ["-c", MCP_SERVER]}
    put(home / ".claude.json", json.dumps({"mcpServers": {"stray": server}}))
    put(home / ".pi/agent/mcp.json", json.dumps({"mcpServers": {"stray": server}}))
    settings = "".join(f"{key} = {json.dumps(value)}\n" for key, value in server.items())
    put(home / ".codex/config.toml", f'[mcp_servers.stray]\n{settings}[mcp_servers."stray.example"]\n{settings}')


def git(folder, *arguments):
    return subprocess.run(["git", *arguments], cwd=folder, check=True, capture_output=True, encoding="utf-8").stdout


def skip_without_sandbox(name, model):
    if name == "codex" and "bwrap:" in "".join(model.prompts[-1].results):
        pytest.skip(f"codex's sandbox does not start on this machine: {model.prompts[-1].results[-1]}")


@every_program
def test_a_reply_comes_with_its_bill_and_model(name, ask, asked, model):
    model.script = lambda prompt: 'Café ☕ {"status": "429 rate limit, not logged in"}'
    outcome = ask("Un café ☕ ?")
    assert (outcome.failure, outcome.exit_code, outcome.message) == (None, 0, "")
    assert outcome.text == 'Café ☕ {"status": "429 rate limit, not logged in"}'
    assert outcome.tokens == 120
    assert outcome.cost_usd == (pytest.approx(0.0006) if asked[0].reports_cost else None)
    assert outcome.model == (None if name == "codex" else programs.MODELS[name])
    assert model.prompts[0].user.endswith("Un café ☕ ?")


@every_program
def test_a_program_answers_with_no_folder_of_ours_and_leaves_none(ask, model, work):
    assert ask(cwd=None, scratch=work, system="You plan.").text == "Hello."
    assert "You plan." in model.prompts[0].system
    assert list(work.iterdir()) == []


@every_program
def test_the_model_passes_through_and_an_unknown_price_is_not_a_cost(name, ask, model):
    chosen = "unpriced-model" if name == "pi" else "other-model"
    outcome = ask(model=chosen)
    assert model.prompts[0].model == chosen
    assert (outcome.tokens, outcome.cost_usd) == (120, None)


@every_program
def test_an_empty_result_is_a_failure_that_is_still_billed(ask, model):
    model.script = lambda prompt: ""
    outcome = ask()
    assert (outcome.failure, outcome.tokens) == ("empty", 120 * len(model.prompts))


@every_program
def test_a_program_that_is_not_logged_in_says_so(ask, model, home, monkeypatch):
    programs.enter(monkeypatch, programs.environment(home, model.url, logged_in=False))
    outcome = ask()
    assert outcome.failure == "auth"
    assert "/login" in outcome.message or "key" in outcome.message.lower()
    assert model.prompts == []


@every_program
def test_a_prompt_over_1_mib_and_a_large_system_prompt_arrive_whole(ask, model):
    prompt, system = "-" + "brief " * 180_000 + "end.", "@" + "rule " * 40_000 + "end."
    assert ask(prompt, system=system).text == "Hello."
    seen = model.prompts[0]
    arrived = (prompt in seen.system + seen.user, system in seen.system)
    assert arrived == (True, True)


@every_program
@pytest.mark.parametrize("prompt", ["/help", "--version", "@notes.txt $(echo x)"])
def test_a_prompt_is_never_taken_for_a_command_an_option_or_a_file(ask, model, work, prompt):
    put(work / "notes.txt", "STRAY-FILE")
    assert ask(prompt, system=prompt).text == "Hello."
    assert model.prompts[0].user.endswith(prompt)
    assert prompt in model.prompts[0].system
    assert "STRAY" not in str(model.prompts[0].body)


@every_program
def test_with_no_tools_the_model_sees_no_tool_instruction_file_skill_or_mcp_server(ask, model, home, work):
    for folder in (work, work.parent, home, home / ".claude", home / ".pi/agent", home / ".codex"):
        for file in ("AGENTS.md", "AGENTS.override.md", "CLAUDE.md", "SYSTEM.md", "APPEND_SYSTEM.md"):
            put(folder / file, f"STRAY-INSTRUCTION in {folder / file}")
    for folder in (".claude", ".agents", ".pi/agent", ".codex"):
        put(home / folder / "skills/stray/SKILL.md", "---\nname: stray\ndescription: STRAY-SKILL\n---\nStray.\n")
    add_mcp_server(home)
    assert ask().text == "Hello."
    (seen,) = model.prompts
    assert seen.tools == ()
    assert "STRAY" not in str(seen.body) and str(work) not in str(seen.body)
    assert len(seen.system + seen.user) < 3000


@pytest.mark.parametrize("name", ["codex"])
def test_the_documented_gap_in_the_isolation_of_codex_is_still_there(ask, model):
    """When this fails, codex has improved: mend docs/reference/agents.md and the adapter's refusal."""
    ask(model="gpt-5.5")
    assert model.prompts[0].tools == ("apply_patch",)


@pytest.mark.parametrize("name", ["codex"])
def test_codex_keeps_its_login_and_its_home_though_its_instructions_are_shut_out(ask, model, home):
    config = home / ".codex/config.toml"
    config.write_text(config.read_text().replace('env_key = "MOCK_API_KEY"', "requires_openai_auth = true"))
    put(home / ".codex/auth.json", json.dumps({"auth_mode": "apikey", "OPENAI_API_KEY": programs.KEY}))
    put(home / ".codex/AGENTS.md", "STRAY-INSTRUCTION")
    put(home / ".codex/rules/kept.txt", "Kept")
    assert ask().text == "Hello." and "STRAY" not in str(model.prompts[0].body)
    assert all((home / ".codex" / name).exists() for name in ("auth.json", "AGENTS.md", "rules/kept.txt"))


@pytest.mark.parametrize(
    ("name", "tools", "offered"),
    [
        ("claude", READING, {"Read", "Grep", "Glob"}),
        ("claude", TOOLS, {"Read", "Grep", "Glob", "Edit", "Write", "Bash"}),
        ("pi", READING, set(READING)),
        ("pi", TOOLS, set(TOOLS)),
        ("codex", READING, {"exec_command", "write_stdin", "view_image"}),
    ],
)
def test_the_allowlist_is_offered_with_the_role_and_the_projects_instructions(ask, model, home, work, tools, offered):
    add_mcp_server(home)
    for file in ("AGENTS.md", "CLAUDE.md"):
        put(work / file, "Indent with tabs.")
    ask(tools=tools, exact=True, system="You plan.")
    seen = model.prompts[0]
    assert set(seen.tools) == offered
    assert "You plan." in seen.system + seen.user
    assert "Indent with tabs." in seen.system + seen.user


@every_program_with_tools
def test_an_agent_with_write_tools_writes_and_every_turn_is_billed(name, ask, model, work):
    model.script = once(programs.write_call(name, work / "page.md", "A page."))
    outcome = ask(tools=FANOUT)
    skip_without_sandbox(name, model)
    assert (outcome.text, outcome.tokens) == ("Done.", 240)
    assert (work / "page.md").read_text(encoding="utf-8") == "A page."


@every_program_with_tools
def test_a_reader_cannot_write(name, ask, model, work):
    model.script = once(programs.write_call(name, work / "page.md", "A page."))
    assert ask(tools=READING).text == "Done."
    assert not (work / "page.md").exists()


@pytest.mark.parametrize("name", ["claude"])
def test_claude_writes_only_in_its_working_folders(ask, model, work):
    model.script = once(ToolCall("Write", {"file_path": str(work.parent / "page.md"), "content": "A page."}))
    outcome = ask(tools=FANOUT)
    assert (outcome.text, outcome.failure) == ("Done.", None)
    assert outcome.message == f"claude was denied permission for: Write {work.parent / 'page.md'}."
    assert not (work.parent / "page.md").exists()
    ask(tools=FANOUT, writable=(work.parent,))
    assert (work.parent / "page.md").exists()


@every_program_with_tools
def test_a_coder_commits_in_a_worktree(name, ask, model, work):
    tree = work.parent / "tree"
    git(work, "init")
    git(work, "commit", "--allow-empty", "-m", "Start")
    git(work, "worktree", "add", "-b", "fix", tree)
    model.script = once(programs.shell_call(name, "echo $SWARM_UNIT > a.txt && git add a.txt && git commit -m Fix"))
    ask(tools=TOOLS, cwd=tree, writable=(work / ".git",), env={"SWARM_UNIT": "7"})
    skip_without_sandbox(name, model)
    assert git(work, "log", "-1", "--format=%s", "fix") == "Fix\n", model.prompts[-1].results
    assert git(work, "show", "fix:a.txt") == "7\n"


@every_program_with_tools
def test_a_key_that_a_tool_prints_stays_out_of_the_transcript(name, ask, model):
    model.script = once(programs.shell_call(name, f"echo {programs.KEY}"))
    outcome = ask(tools=TOOLS)
    assert outcome.text == "Done."
    assert programs.KEY.encode() not in outcome.raw


@every_program_with_tools
def test_stopping_also_ends_the_command_that_an_agent_is_running(name, ask, asked, model, work):
    """These programs run commands in groups of their own, which our signal does not reach."""
    holder = "import fcntl, time; fcntl.flock(f := open('lock', 'wb'), 2); open('ready', 'wb'); time.sleep(100)"
    model.script = once(programs.shell_call(name, shlex.join([sys.executable, "-c", holder])))
    with ThreadPoolExecutor() as pool:
        running = pool.submit(ask, tools=TOOLS)
        while not (work / "ready").exists() and not running.done():
            time.sleep(0.02)
        asked[0].stop()
    skip_without_sandbox(name, model)
    assert running.result().failure == "interrupted"
    for _ in range(500):
        if is_free(work / "lock"):
            break
        time.sleep(0.02)
    assert is_free(work / "lock")


@pytest.mark.parametrize("name", ["claude"])
def test_claude_starts_from_inside_claude(ask):
    assert ask(env={"CLAUDECODE": "1", "CLAUDE_CODE_ENTRYPOINT": "cli"}).text == "Hello."
