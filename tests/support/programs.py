"""The real agent programs that `scripts/install_tools.py` puts in `.tools/`, cut off from everything but a mock model.

    with MockModel(script) as model:
        env = programs.environment(tmp_path / "home", model.url)
        subprocess.run([programs.program("pi"), "-p", "Hello"], env=env, stdin=subprocess.DEVNULL)

Pass `env` as the whole environment. For code that runs in the test's own process, use `enter(monkeypatch, env)`.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

from tests.support.mock_model import ToolCall

TOOLS = Path(__file__).resolve().parents[2] / ".tools"
NAMES = ("claude", "pi", "codex", "llm")
KEY = "dummy-key-for-the-mock-model"
MODELS = {"claude": "claude-sonnet-4-5", "pi": "mock-model", "codex": "mock-model", "llm": "mock-model"}
"""Each program's default model. pi also has `unpriced-model`, and all four take `other-model`."""

_HOW = "run scripts/install_tools.py"


def program(name):
    """The path of our own copy of a program. Skips the test if it is absent."""
    if sys.platform == "win32":
        pytest.skip("the test environment of the agent programs is made for POSIX")
    if not _path(name).exists():
        pytest.skip(f"{name} is not in .tools/: {_HOW}")
    if name in ("pi", "codex"):
        node()
    return _path(name)


def node():
    """The path of a Node new enough for pi. Skips the test if there is none."""
    return _node() or pytest.skip(f"no Node 22.19 or later: {_HOW}")


def environment(home, url, *, logged_in=True):
    """Make a scratch home whose settings point each program at `url`, and return the whole environment to go with it.

    PATH holds our copies, git, Python and the system's basics. The name of a program that we lack leads to a script
    that fails, never to a copy that the machine happens to have.
    """
    home = Path(home)
    _link_programs(home / "bin")
    _configure_pi(home / ".pi/agent", url)
    _configure_codex(home / ".codex", url)
    _configure_llm(home / ".llm", url, logged_in)
    _write(home / ".gitconfig", "[user]\nname = Test\nemail = test@example.invalid\n")
    (home / "tmp").mkdir(exist_ok=True)
    keys = {"ANTHROPIC_API_KEY": KEY, "MOCK_API_KEY": KEY} if logged_in else {}
    return keys | {
        "HOME": str(home),
        "TMPDIR": str(home / "tmp"),
        "PATH": os.pathsep.join([str(home / "bin"), str(Path(sys.executable).parent), "/usr/bin", "/bin"]),
        "LANG": "C.UTF-8",
        "DO_NOT_TRACK": "1",
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_MODEL": MODELS["claude"],
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_AUTOUPDATER": "1",
        "DISABLE_TELEMETRY": "1",
        "PI_OFFLINE": "1",
        "PI_SKIP_VERSION_CHECK": "1",
        "PI_TELEMETRY": "0",
        "LLM_USER_PATH": str(home / ".llm"),
    }


def enter(monkeypatch, env):
    """Replace this process's whole environment with `env` until the test ends."""
    for name in os.environ.keys() - {"PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
    for name, value in env.items():
        monkeypatch.setenv(name, value)


def shell_call(name, command):
    """The tool call by which a model has that program run a shell command."""
    return {
        "claude": ToolCall("Bash", {"command": command}),
        "pi": ToolCall("bash", {"command": command}),
        "codex": ToolCall("exec_command", {"cmd": command, "login": False}),
    }[name]


def write_call(name, path, text):
    """The tool call by which a model has that program write a file."""
    return {
        "claude": ToolCall("Write", {"file_path": str(path), "content": text}),
        "pi": ToolCall("write", {"path": str(path), "content": text}),
        "codex": shell_call("codex", f"printf %s {shlex.quote(text)} > {shlex.quote(str(path))}"),
    }[name]


def _path(name):
    return TOOLS / ("llm/bin" if name == "llm" else "npm/node_modules/.bin") / name


@cache
def _node():
    for path in filter(None, [shutil.which("node", path=TOOLS / "node/bin"), shutil.which("node")]):
        version = subprocess.run([path, "--version"], capture_output=True, encoding="utf-8", check=True).stdout
        if [int(part) for part in version.lstrip("v").split(".")[:2]] >= [22, 19]:
            return Path(path)
    return None


def _link_programs(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name, target in ({name: _path(name) for name in NAMES} | {"node": _node(), "git": shutil.which("git")}).items():
        link = folder / name
        link.unlink(missing_ok=True)
        if target and Path(target).exists():
            link.symlink_to(target)
        else:
            _write(link, f"#!/bin/sh\necho '{name}: not found' >&2\nexit 127\n")
            link.chmod(0o755)


def _configure_pi(folder, url):
    cost = {"input": 3, "output": 15, "cacheRead": 0, "cacheWrite": 0}  # Dollars per million tokens.
    models = [{"id": name, "cost": cost, "contextWindow": 2_000_000} for name in ("mock-model", "other-model")]
    provider = {
        "baseUrl": f"{url}/v1",
        "api": "openai-completions",
        "apiKey": "$MOCK_API_KEY",
        "models": [*models, {"id": "unpriced-model"}],
    }
    settings = {"defaultProvider": "mock", "defaultModel": "mock-model"}
    _write(folder / "models.json", json.dumps({"providers": {"mock": provider}}))
    _write(folder / "settings.json", json.dumps(settings))


def _configure_codex(folder, url):
    _write(
        folder / "config.toml",
        f"""\
model = "mock-model"
model_provider = "mock"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false

[model_providers.mock]
name = "Mock"
base_url = "{url}/v1"
env_key = "MOCK_API_KEY"
wire_api = "responses"
""",
    )


def _configure_llm(folder, url, logged_in):
    models = [
        {"model_id": name, "model_name": name, "api_base": f"{url}/v1", "api_key_name": "mock"}
        | {"supports_schema": name == "mock-model"}
        for name in ("mock-model", "other-model")
    ]
    _write(folder / "extra-openai-models.yaml", json.dumps(models))
    _write(folder / "default_model.txt", "mock-model")
    _write(folder / "keys.json", json.dumps({"mock": KEY} if logged_in else {}))


def _write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8", newline="\n")
