"""Codex: `codex exec --json`. It does everything through a shell, so it has sandbox modes in place of an allowlist."""

import json
import os
import tomllib
from collections.abc import Iterator
from pathlib import Path

from ledger.agents import failures
from ledger.agents.programs import (
    PLAIN_SYSTEM,
    Launch,
    ProgramOutput,
    StatedFailure,
    count,
    dig,
    image_files,
    objects,
    string,
)
from ledger.agents.protocol import READ_TOOLS, AgentChoice, Request

INSTALL = "Install it with: npm install -g @openai/codex"
REPORTS_COST = False
SEES_IMAGES = True

MAX_INPUT = 1 << 20
"""Codex refuses a longer message, counted in characters."""

_WRITING = {"edit", "write", "bash"}
# What reaches past the sandbox, or is on no allowlist. "never" refuses every request to leave the sandbox.
_CONFINED = (
    "approval_policy=never",
    "web_search=disabled",
    "agents.enabled=false",
    "tools.experimental_request_user_input.enabled=false",
    *(f"features.{name}=false" for name in ("apps", "plugins", "goals", "image_generation", "sleep_tool")),
)
_ISOLATED = (
    "project_doc_max_bytes=0",
    "developer_instructions=",
    "skills.include_instructions=false",
    "include_environment_context=false",
    "include_permissions_instructions=false",
    *(f"features.{name}=false" for name in ("shell_tool", "view_image", "hooks", "memories")),
)


def refusal(choice: AgentChoice, tools: tuple[str, ...], exact: bool) -> str | None:
    # Not even the empty list is exact: some models are always offered a patch tool, which only the sandbox stops.
    if not exact or set(tools) == set(READ_TOOLS) or set(tools) >= {"read", *_WRITING}:
        return None
    return (
        f'The agent codex has no sandbox that enforces the allowlist "{",".join(tools)}". '
        "Allow read,grep,find,ls or at least read,edit,write,bash, or use claude or pi."
    )


def first_words(choice: AgentChoice) -> tuple[str, ...]:
    return ("codex", "exec", "--json", "--ephemeral", "--skip-git-repo-check")


def launch(choice: AgentChoice, first: tuple[str, ...], request: Request, scratch: Path) -> Launch:
    argv = list(first)
    if _WRITING.isdisjoint(request.tools):
        argv += ["--sandbox", "read-only"]
    else:
        argv += ["--sandbox", "workspace-write", *(f"--add-dir={folder}" for folder in _writable(request))]
    if choice.model:
        argv += ["--model", choice.model]
    settings = list(_CONFINED)
    if choice.thinking:
        settings += [f"model_reasoning_effort={'none' if choice.thinking == 'off' else choice.thinking}"]
    # As a table, since Codex splits a setting's name at every dot, quoted or not, and a server's name may hold one.
    if servers := [f"{json.dumps(name, ensure_ascii=False)}={{enabled=false}}" for name in _mcp_servers(request)]:
        settings += [f"mcp_servers={{{','.join(servers)}}}"]

    if request.untrusted:
        settings += _untrusting(request.cwd)

    # A file of instructions replaces the built-in prompt, which an agent with tools needs.
    if request.tools:
        instructions = ""
        message = f"{request.system}\n\n{request.prompt}" if request.system else request.prompt
        settings += ["features.memories=false"]  # With them, it adds a block of citations to its reply.
    else:
        instructions, message = request.system or PLAIN_SYSTEM, request.prompt
        settings += _ISOLATED
    if len(message) > MAX_INPUT:
        instructions, message = f"{instructions}\n\n{message}", "Do the task given in your instructions."
    files = {scratch / "system.md": instructions} if instructions else {}
    settings += [f"model_instructions_file={path}" for path in files]
    if has_schema := request.schema is not None:
        files[scratch / "schema.json"] = json.dumps(request.schema)
        argv += ["--output-schema", str(scratch / "schema.json")]
    images = image_files(request, scratch)
    argv += [f"--image={path}" for path in images]
    argv += [*(f"--config={setting}" for setting in settings), "-"]
    links = {} if request.tools else _home_without_instructions(_home(request), scratch / "home")
    env = {"CODEX_HOME": str(scratch / "home")} if links else {}
    return Launch(argv=tuple(argv), stdin=message, env=env, files=files | images | links, has_schema=has_schema)


def _home(request: Request) -> Path:
    named = request.env.get("CODEX_HOME") or os.environ.get("CODEX_HOME") or os.path.expanduser("~/.codex")
    return Path(named).absolute()


def _home_without_instructions(home: Path, other: Path) -> dict[Path, Path]:
    """No setting keeps Codex from the AGENTS.md in its home. It renews a login through the links, under its lock."""
    names = set(os.listdir(home)) if os.access(home, os.R_OK) and home.is_dir() else set()
    instructions = {name for name in names if name.lower() in ("agents.md", "agents.override.md")}
    return {other / name: home / name for name in (names | {"auth.lock"}) - instructions} if instructions else {}


def read(stdout: bytes, stderr: bytes = b"") -> ProgramOutput:
    text, words, ended, has_worked, tokens = "", "", False, False, []
    for event in objects(stdout):
        has_worked = has_worked or dig(event, "item", "type") not in (None, "error")
        match event.get("type"), dig(event, "item", "type"):
            case "item.completed", "agent_message":
                text, words = string(event, "item", "text"), ""
            case "item.started" | "item.completed", "command_execution" | "file_change":
                text, words = "", ""  # What it says before it calls a tool is no reply.
            case "error", _:
                # It prints one for each retry. Any later work shows that it has got over them.
                words = string(event, "message")
            case "turn.failed", _:
                words, ended = string(event, "error", "message") or words or "The turn failed.", True
            case "turn.completed", _:
                words, ended = "", True
                tokens += [dig(event, "usage", "input_tokens"), dig(event, "usage", "output_tokens")]
    error = StatedFailure(failures.of_error(words), words) if words else None
    # It would buy a refused reply five times more, and wait for a server that is down until the timeout.
    refused = error is not None and error.named.failure == "refused"
    futile = refused or ("waiting for network" in words and not has_worked)
    return ProgramOutput(text=text, tokens=count(tokens), error=error, ended=ended, futile=futile)


def _untrusting(cwd: Path | None) -> list[str]:
    """A worktree inherits the trust in its repository, and a skill is loaded wherever the prompt has its $name."""
    settings = ["project_doc_max_bytes=0", "skills.include_instructions=false", "features.hooks=false"]
    if cwd is None or not (tops := [folder for folder in (cwd, *cwd.parents) if (folder / ".git").is_file()]):
        return settings
    folders = [folder.resolve() for folder in (cwd, *cwd.parents) if folder.is_relative_to(tops[0])]
    distrusted = (f'{_quoted(folder)}={{trust_level="untrusted"}}' for folder in folders)
    skills = (path for folder in folders for name in (".agents", ".codex") for path in _skills(folder / name, set()))
    disabled = (f"{{path={_quoted(path)},enabled=false}}" for path in skills)
    return [*settings, f"projects={{{','.join(distrusted)}}}", f"skills.config=[{','.join(disabled)}]"]


def _quoted(path: Path) -> str:
    return json.dumps(str(path), ensure_ascii=False)


def _skills(folder: Path, seen: set[str]) -> Iterator[Path]:
    """Codex follows links to find them."""
    for top, folders, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(top)) in seen:
            folders.clear()
        else:
            seen.add(real)
            yield from (Path(os.path.realpath(Path(top, name))) for name in names if name.upper() == "SKILL.MD")


def _writable(request: Request) -> list[Path]:
    """Codex keeps a worktree's own git folder read-only, even inside a writable one, unless it is named itself."""
    if request.cwd is None:
        return list(request.writable)
    try:
        pointer = (request.cwd / ".git").read_text(encoding="utf-8")
        own = (request.cwd / pointer.removeprefix("gitdir:").strip()).resolve()
    except (OSError, ValueError):
        return list(request.writable)
    granted = any(own.is_relative_to(folder.resolve()) for folder in request.writable)
    return [*request.writable, own] if granted else list(request.writable)


def _mcp_servers(request: Request) -> list[str]:
    """The user's MCP servers. They run outside the sandbox, and can only be turned off one by one."""
    try:
        servers = tomllib.loads((_home(request) / "config.toml").read_text(encoding="utf-8")).get("mcp_servers")
    except (OSError, ValueError):
        return []  # Codex reports a broken file better than we could.
    return list(servers) if isinstance(servers, dict) else []
