"""Codex: `codex exec --json`. It does everything through a shell, so it has sandbox modes in place of an allowlist."""

import os
import tomllib
from pathlib import Path

from ledger.agents.programs.adapter import PLAIN_SYSTEM, Launch, ProgramOutput
from ledger.agents.programs.envelope import count, dig, objects, string
from ledger.agents.protocol import READ_TOOLS, AgentChoice, Request

INSTALL = "Install it with: npm install -g @openai/codex"
REPORTS_COST = False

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


def program(choice: AgentChoice) -> str:
    return "codex"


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
    settings = [*_CONFINED, *(f"mcp_servers.{name}.enabled=false" for name in _mcp_servers(request))]

    # A file of instructions replaces the built-in prompt, which an agent with tools needs.
    if request.tools:
        instructions = ""
        message = f"{request.system}\n\n{request.prompt}" if request.system else request.prompt
    else:
        instructions, message = request.system or PLAIN_SYSTEM, request.prompt
        settings += _ISOLATED
    if len(message) > MAX_INPUT:
        instructions, message = f"{instructions}\n\n{message}", "Do the task given in your instructions."
    files = {scratch / "system.md": instructions} if instructions else {}
    settings += [f"model_instructions_file={path}" for path in files]
    return Launch(argv=(*argv, *(f"--config={setting}" for setting in settings), "-"), stdin=message, files=files)


def read(stdout: bytes) -> ProgramOutput:
    text, error, tokens = "", None, []
    for event in objects(stdout):
        match event.get("type"):
            case "item.completed" if dig(event, "item", "type") == "agent_message":
                said = string(event, "item", "text")
                text = said if said.strip() else text
            case "error" | "turn.failed":
                error = string(event, "message") or string(event, "error", "message") or "The turn failed."
            case "turn.completed":
                # It also prints an error for each retry; a turn that completes has got over them.
                error = None
                tokens += [dig(event, "usage", "input_tokens"), dig(event, "usage", "output_tokens")]
    return ProgramOutput(text=text, tokens=count(tokens), error=error)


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
    home = request.env.get("CODEX_HOME") or os.environ.get("CODEX_HOME") or os.path.expanduser("~/.codex")
    try:
        servers = tomllib.loads(Path(home, "config.toml").read_text(encoding="utf-8")).get("mcp_servers")
    except (OSError, ValueError):
        return []  # Codex reports a broken file better than we could.
    return list(servers) if isinstance(servers, dict) else []
