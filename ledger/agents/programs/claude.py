"""Claude Code: `claude --print`, with exactly the allowlist offered and granted."""

import json
from pathlib import Path

from ledger.agents import failures
from ledger.agents.endpoints.anthropic import image_block
from ledger.agents.programs import (
    PLAIN_SYSTEM,
    Launch,
    Object,
    ProgramOutput,
    StatedFailure,
    count,
    dig,
    ended_oddly,
    items,
    objects,
    status,
    stopped_short,
    string,
    total,
)
from ledger.agents.protocol import AgentChoice, Request
from ledger.text.escaping import first_few

INSTALL = "Install it with: npm install -g @anthropic-ai/claude-code"
REPORTS_COST = True
SEES_IMAGES = True

MAX_SCHEMA = 20_000
"""In characters. The schema is an argument, and a command line on Windows holds 32,767."""
RETRIES = 1
"""Its own ten take three minutes. One lets it renew a login; the pauses after that are the run's."""

_TOOLS = {
    "read": "Read",
    "grep": "Grep",
    "find": "Glob",
    "ls": "Glob",
    "edit": "Edit",
    "write": "Write",
    "bash": "Bash",
}
_NULL = {"type": "null"}
_EDITING = {"Edit", "Write"}
_TOKENS = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")


def refusal(choice: AgentChoice, tools: tuple[str, ...], exact: bool) -> str | None:
    if choice.thinking == "minimal":
        return 'The agent claude has no thinking level "minimal". Use "low" or "off".'
    return None


def first_words(choice: AgentChoice) -> tuple[str, ...]:
    return ("claude", "--print")


def launch(choice: AgentChoice, first: tuple[str, ...], request: Request, scratch: Path) -> Launch:
    tools = list(dict.fromkeys(_TOOLS[tool] for tool in request.tools))
    # With tools it keeps its retries, which save long work from a short outage. The stream shows us each one.
    form = ("stream-json", "--verbose") if tools or request.images else ("json",)
    argv = [*first, "--output-format", *form, "--no-session-persistence"]
    argv += ["--strict-mcp-config", "--disable-slash-commands", f"--tools={','.join(tools)}"]
    # The mode grants edits inside the working folders alone; granting Edit or Write by name would open the disk.
    argv += ["--permission-mode", "dontAsk" if _EDITING.isdisjoint(tools) else "acceptEdits"]
    if granted := [tool for tool in tools if tool not in _EDITING]:
        argv += [f"--allowedTools={','.join(granted)}"]
    argv += [f"--add-dir={folder}" for folder in request.writable]
    if choice.model:
        argv += ["--model", choice.model]
    if choice.thinking == "off":
        argv += ['--settings={"alwaysThinkingEnabled":false}']
    elif choice.thinking:
        argv += ["--effort", choice.thinking]
    path, files = scratch / "system.md", {}
    if not tools:
        files[path] = request.system or PLAIN_SYSTEM
        argv += ["--safe-mode", "--system-prompt-file", str(path)]
    elif request.system:
        files[path] = request.system
        argv += ["--append-system-prompt-file", str(path)]
    if request.untrusted:
        argv += ["--setting-sources=user", *(["--safe-mode"] if tools else [])]
    schema = json.dumps(_optional_again(request.schema or {}), separators=(",", ":"))
    if has_schema := request.schema is not None and len(schema) <= MAX_SCHEMA:
        argv += [f"--json-schema={schema}"]
    # Claude Code takes a leading slash for a command of its own, and answers it without asking the model.
    stdin = f"\n{request.prompt}" if request.prompt.startswith("/") else request.prompt
    if request.images:
        argv += ["--input-format", "stream-json"]
        content = [*(image_block(image) for image in request.images), {"type": "text", "text": stdin}]
        stdin = json.dumps({"type": "user", "message": {"role": "user", "content": content}}) + "\n"
    return Launch(
        argv=tuple(argv),
        stdin=stdin,
        # It would paste in any file that the brief names after an @, tools or no tools.
        env={} if "Read" in tools and not request.untrusted else {"CLAUDE_CODE_DISABLE_ATTACHMENTS": "1"},
        files=files,
        has_schema=has_schema,
        defaults={} if tools else {"CLAUDE_CODE_MAX_RETRIES": str(RETRIES)},
    )


def _optional_again(schema: Object) -> Object:
    """A field that may be null may be absent. It checks the answer afterwards, and would pay for another turn."""
    optional = [name for name in items(schema, "required") if _NULL in items(schema, "properties", name, "anyOf")]
    return schema | {"required": [name for name in items(schema, "required") if name not in optional]}


def read(stdout: bytes, stderr: bytes = b"") -> ProgramOutput:
    events = list(objects(stdout))
    turns = [event for event in events if event.get("type") in ("assistant", "result") or _is_retry(event)]
    last = turns[-1] if turns else {}
    if _is_retry(last):
        return _retrying(last, has_worked=not all(map(_is_retry, turns)))
    if last.get("type") != "result":
        return ProgramOutput()
    usage = last.get("modelUsage")
    models = usage if isinstance(usage, dict) else {}
    # For a model that it does not know, it states a cost all the same, at another model's price.
    guessed = any(dig(used, "costBasis") == "unknown" for used in models.values())
    return ProgramOutput(
        text=_reply(last),
        tokens=count(dig(used, kind) for used in models.values() for kind in _TOKENS),
        cost_usd=None if guessed else total([last.get("total_cost_usd")]),
        model=max(models, key=lambda name: count([dig(models, name, "outputTokens")]) or 0, default=None),
        error=stopped_short(last.get("stop_reason")) or _error(last) or ended_oddly(last.get("stop_reason")),
        ended=True,
        warning=_denials(last),
    )


def _is_retry(event: Object) -> bool:
    return event.get("subtype") == "api_retry"


def _retrying(retry: Object, *, has_worked: bool) -> ProgramOutput:
    code, http = string(retry, "error"), status(retry, "error_status")
    delay = total([retry.get("retry_delay_ms")])
    # With no status, the connection failed.
    named = failures.of_error("", status=http or 503, code=code, retry_after=delay and delay / 1000)
    words = f"API Error: {http} {code}" if http else "API Error: no answer from the server"
    worth_waiting = has_worked and named.failure in ("rate-limit", "outage")
    futile = (count([retry.get("attempt")]) or 0) > RETRIES and not worth_waiting
    return ProgramOutput(error=StatedFailure(named, words), futile=futile)


def _reply(result: Object) -> str:
    if result.get("is_error") is True:
        return ""
    if isinstance(structured := result.get("structured_output"), dict):
        # Half a surrogate pair goes back to its escape, since UTF-8 cannot hold it.
        return json.dumps(structured, ensure_ascii=False).encode("utf-8", "backslashreplace").decode("utf-8")
    return string(result, "result")


def _error(result: Object) -> StatedFailure | None:
    if result.get("is_error") is not True and not string(result, "subtype").startswith("error"):
        return None
    words = string(result, "result") or " ".join(map(str, items(result, "errors"))) or string(result, "subtype")
    code = f"{string(result, 'api_error')} {string(result, 'api_error_type')}"
    return StatedFailure(failures.of_error(words, status=status(result, "api_error_status"), code=code), words)


def _denials(result: Object) -> str:
    named = list(dict.fromkeys(map(_call, items(result, "permission_denials"))))
    return f"claude was denied permission for: {first_few(named, 3)}." if named else ""


def _call(denial: object) -> str:
    target = string(denial, "tool_input", "file_path") or string(denial, "tool_input", "command")
    return f"{string(denial, 'tool_name')} {target}".strip()
