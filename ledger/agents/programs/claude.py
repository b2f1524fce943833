"""Claude Code: `claude --print`, with exactly the allowlist offered and granted."""

from pathlib import Path

from ledger.agents.programs.adapter import PLAIN_SYSTEM, Launch, ProgramOutput
from ledger.agents.programs.envelope import count, dig, items, objects, string, total
from ledger.agents.protocol import AgentChoice, Request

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
_EDITING = {"Edit", "Write"}
_TOKENS = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")


def program(choice: AgentChoice) -> str:
    return "claude"


def refusal(choice: AgentChoice, tools: tuple[str, ...], exact: bool) -> str | None:
    return None


def first_words(choice: AgentChoice) -> tuple[str, ...]:
    return ("claude", "--print", "--output-format", "json", "--no-session-persistence")


def launch(choice: AgentChoice, first: tuple[str, ...], request: Request, scratch: Path) -> Launch:
    tools = list(dict.fromkeys(_TOOLS[tool] for tool in request.tools))
    argv = list(first)
    argv += ["--strict-mcp-config", "--disable-slash-commands", f"--tools={','.join(tools)}"]
    # The mode grants edits inside the working folders alone; granting Edit or Write by name would open the disk.
    argv += ["--permission-mode", "dontAsk" if _EDITING.isdisjoint(tools) else "acceptEdits"]
    if granted := [tool for tool in tools if tool not in _EDITING]:
        argv += [f"--allowedTools={','.join(granted)}"]
    argv += [f"--add-dir={folder}" for folder in request.writable]
    if choice.model:
        argv += ["--model", choice.model]
    path, files = scratch / "system.md", {}
    if not tools:
        files[path] = request.system or PLAIN_SYSTEM
        argv += ["--safe-mode", "--system-prompt-file", str(path)]
    elif request.system:
        files[path] = request.system
        argv += ["--append-system-prompt-file", str(path)]
    return Launch(
        argv=tuple(argv),
        # Claude Code takes a leading slash for a command of its own, and answers it without asking the model.
        stdin=f"\n{request.prompt}" if request.prompt.startswith("/") else request.prompt,
        # It would also paste in any file that the brief names after an @, tools or no tools.
        env={} if "Read" in tools else {"CLAUDE_CODE_DISABLE_ATTACHMENTS": "1"},
        files=files,
    )


def read(stdout: bytes) -> ProgramOutput:
    result = next((event for event in reversed(list(objects(stdout))) if event.get("type") == "result"), {})
    usage = result.get("modelUsage")
    models = usage if isinstance(usage, dict) else {}
    text = string(result, "result")
    failed = result.get("is_error") is True
    # For a model that it does not know, it states a cost all the same, at another model's price.
    guessed = any(dig(used, "costBasis") == "unknown" for used in models.values())
    return ProgramOutput(
        text="" if failed else text,
        tokens=count(dig(used, kind) for used in models.values() for kind in _TOKENS),
        cost_usd=None if guessed else total([result.get("total_cost_usd")]),
        model=max(models, key=lambda name: count([dig(models, name, "outputTokens")]) or 0, default=None),
        error=(text or " ".join(map(str, items(result, "errors"))) or string(result, "subtype")) if failed else None,
    )
