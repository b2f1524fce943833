"""Claude Code: `claude --print`, with exactly the allowlist offered and granted."""

from pathlib import Path

from ledger.agents.envelope import count, dig, items, objects, string, total
from ledger.agents.protocol import PLAIN_SYSTEM, Agent, Launch, Reading, Request

INSTALL = "Install it with: npm install -g @anthropic-ai/claude-code"
REPORTS_COST = True

_TOOLS = {
    "read": "Read",
    "grep": "Grep",
    "find": "Glob",
    "ls": "Glob",
    "edit": "Edit",
    "write": "Write",
    "bash": "Bash",
}
_TOKENS = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")


def program(agent: Agent) -> str:
    return "claude"


def refusal(agent: Agent, tools: tuple[str, ...], exact: bool) -> str | None:
    return None


def launch(agent: Agent, request: Request, scratch: Path) -> Launch:
    tools = ",".join(dict.fromkeys(_TOOLS[tool] for tool in request.tools))
    argv = ["claude", "--print", "--output-format", "json", "--no-session-persistence"]
    argv += ["--strict-mcp-config", "--disable-slash-commands", "--permission-mode", "dontAsk", f"--tools={tools}"]
    argv += [f"--allowedTools={tools}"] if tools else ["--safe-mode"]
    argv += [f"--add-dir={folder}" for folder in request.writable]
    if agent.model:
        argv += ["--model", agent.model]
    files = {}
    if request.system or not tools:
        files[scratch / "system.md"] = request.system or PLAIN_SYSTEM
        argv += ["--append-system-prompt-file" if tools else "--system-prompt-file", str(scratch / "system.md")]
    return Launch(argv=tuple(argv), stdin=request.prompt, files=files)


def read(stdout: bytes, stderr: str) -> Reading:
    result = next((event for event in reversed(list(objects(stdout))) if event.get("type") == "result"), {})
    usage = result.get("modelUsage")
    models = usage if isinstance(usage, dict) else {}
    text = string(result, "result")
    failed = result.get("is_error") is True
    return Reading(
        text="" if failed else text,
        tokens=count(dig(used, kind) for used in models.values() for kind in _TOKENS),
        cost_usd=total([result.get("total_cost_usd")]),
        model=max(models, key=lambda name: count([dig(models, name, "outputTokens")]) or 0, default=None),
        error=(text or " ".join(map(str, items(result, "errors"))) or string(result, "subtype")) if failed else None,
    )
