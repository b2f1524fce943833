"""pi: `pi --print --mode json`. Our tool names are its own."""

import os
from pathlib import Path

from ledger.agents.programs.adapter import PLAIN_SYSTEM, Launch, ProgramOutput
from ledger.agents.programs.envelope import count, dig, items, objects, string, total
from ledger.agents.protocol import AgentChoice, Request

INSTALL = "Install it with: npm install -g @earendil-works/pi-coding-agent, or name it in FACTORY_PI_BIN."
REPORTS_COST = True

_ISOLATION = ("--no-tools", "--no-extensions", "--no-skills", "--no-context-files", "--no-approve")


def program(choice: AgentChoice) -> str:
    return os.environ.get("FACTORY_PI_BIN") or "pi"


def refusal(choice: AgentChoice, tools: tuple[str, ...], exact: bool) -> str | None:
    return None


def first_words(choice: AgentChoice) -> tuple[str, ...]:
    return (program(choice), "--print", "--mode", "json", "--no-session", "--no-mcp", "--no-prompt-templates")


def launch(choice: AgentChoice, first: tuple[str, ...], request: Request, scratch: Path) -> Launch:
    argv = list(first)
    if choice.model:
        argv += ["--model", choice.model]
    path, files = scratch / "system.md", {}
    if request.tools:
        argv += ["--tools", ",".join(request.tools)]
        if request.system:
            files[path] = request.system
            argv += ["--append-system-prompt", str(path)]
    else:
        files[path] = request.system or PLAIN_SYSTEM
        # Appending nothing keeps it from appending the user's APPEND_SYSTEM.md.
        argv += [*_ISOLATION, "--system-prompt", str(path), "--append-system-prompt", ""]
    return Launch(argv=tuple(argv), stdin=request.prompt, files=files)


def read(stdout: bytes) -> ProgramOutput:
    messages = [
        event["message"]
        for event in objects(stdout)
        if event.get("type") == "message_end" and dig(event, "message", "role") == "assistant"
    ]
    last = messages[-1] if messages else {}
    texts = ["".join(string(part, "text") for part in items(message, "content")) for message in messages]
    failed = last.get("stopReason") in ("error", "aborted")
    return ProgramOutput(
        text=next((text for text in reversed(texts) if text.strip()), ""),
        tokens=count(dig(message, "usage", "totalTokens") for message in messages),
        cost_usd=total(dig(message, "usage", "cost", "total") for message in messages),
        model=string(last, "responseModel") or string(last, "model") or None,
        error=(string(last, "errorMessage") or last["stopReason"]) if failed else None,
    )
